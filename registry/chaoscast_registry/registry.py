"""All the stores of one service. Importing them loads no kernels, so administration starts quickly."""

from sqlalchemy import select

from chaoscast_registry.aliases import AliasStore
from chaoscast_registry.database import Database
from chaoscast_registry.datasets import DatasetStore
from chaoscast_registry.files import Files
from chaoscast_registry.jobs import JobStore
from chaoscast_registry.keys import KeyStore
from chaoscast_registry.leases import LeaseStore
from chaoscast_registry.models import ModelStore
from chaoscast_registry.notifier import Notifier
from chaoscast_registry.reports import ReportStore
from chaoscast_registry.settings import Settings
from chaoscast_registry.tables import jobs
from chaoscast_registry.uploads import UploadStore


class Registry:
    """One to a process, shared by its threads. Making it connects to nothing."""

    def __init__(self, settings: Settings, store_patience: float = 2) -> None:
        """`store_patience` is for how many seconds a request to the array store is tried again."""
        self.settings = settings
        self.db = Database(settings.database)
        self.files = Files(settings.arrays, store_patience)
        self.notifier = Notifier(settings)
        self.jobs = JobStore(self.db, self.notifier, settings.limits.queued_jobs)
        self.leases = LeaseStore(self.db, settings.lease_seconds)
        self.uploads = UploadStore(self.db, self.files)
        self.datasets = DatasetStore(self.db, self.files)
        self.models = ModelStore(self.db)
        self.aliases = AliasStore(self.db)
        self.reports = ReportStore(self.db)
        self.keys = KeyStore(self.db)

    def ping(self) -> None:
        """Raise `Unavailable` unless the database answers."""
        with self.db.read() as connection:
            connection.execute(select(jobs.c.serial).limit(1)).all()

    def close(self) -> None:
        self.notifier.close()
        self.db.close()
