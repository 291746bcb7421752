"""Bringing a database to the newest schema. Any number of processes may do so at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock
from sqlalchemy import Connection, func, select

from chaoscast_registry.database import Database
from chaoscast_registry.errors import RegistryError
from chaoscast_registry.settings import Settings

HISTORY = "chaoscast_migrations:history"
_LOCK_KEY = int.from_bytes(b"chaos")


def migrate(settings: Settings, history: str = HISTORY) -> None:
    """All of the upgrade is applied, or none of it."""
    with locked(settings) as connection:
        config = alembic_config(connection, history)
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if MigrationContext.configure(connection).get_current_revision() not in {None, *known}:
            raise RegistryError("The database was written by a newer chaoscast. Upgrade this one.")
        command.upgrade(config, "head")


def is_current(settings: Settings) -> bool:
    with locked(settings) as connection:
        head = ScriptDirectory.from_config(alembic_config(connection)).get_current_head()
        return MigrationContext.configure(connection).get_current_revision() == head


def alembic_config(connection: Connection, history: str = HISTORY) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", history)
    return config


@contextmanager
def locked(settings: Settings) -> Iterator[Connection]:
    """A transaction in which the schema may be changed, and nobody else is changing it."""
    db = Database(settings.database)
    try:
        with _locked_sqlite(db) if db.is_sqlite else _locked_postgresql(db) as connection:
            yield connection
    finally:
        db.close()


@contextmanager
def _locked_sqlite(db: Database) -> Iterator[Connection]:
    with FileLock(f"{db.engine.url.database}.lock"), db.read() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        # Altering a table means dropping it, which would cascade.
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield connection
        connection.commit()


@contextmanager
def _locked_postgresql(db: Database) -> Iterator[Connection]:
    with db.write() as connection:
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK_KEY)))
        yield connection
