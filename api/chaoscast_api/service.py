"""The state that all requests of one API process share."""

from importlib.metadata import version
from typing import Annotated, TypeAlias

from fastapi import Depends, Request

from chaoscast_api.auth import KeyCache
from chaoscast_api.job_watch import JobWatch
from chaoscast_api.loaded_models import LoadedModels
from chaoscast_api.metrics import Metrics
from chaoscast_api.readiness import StoreCheck
from chaoscast_api.thread_pools import ThreadPools
from chaoscast_emulators.base import InputError
from chaoscast_emulators.selection.plan import Plan
from chaoscast_registry import Registry
from chaoscast_registry.datasets import Dataset
from chaoscast_registry.models import Resolved
from chaoscast_registry.settings import Settings

VERSION = version("chaoscast")


class Service:
    def __init__(self, settings: Settings) -> None:
        self.limits = settings.limits
        self.registry = Registry(settings)
        self.keys = KeyCache(self.registry.keys)
        self.models = LoadedModels(self.registry.models, self.limits.model_cache_bytes)
        self.pools = ThreadPools(self.limits.slow_forecasts)
        self.metrics = Metrics(self.registry.jobs)
        self.job_watch = JobWatch(self.registry.jobs)
        self.store_check = StoreCheck(self.registry.files)

    def plan_of(self, model: Resolved) -> Plan | None:
        """What its training asked for, unless it was imported."""
        plan = self.registry.models.get(model).plan
        return None if plan is None else Plan.model_validate(plan)

    def usable_dataset(self, dataset_id: str, field: str) -> Dataset:
        """The dataset, unless it is empty or too large for a job's memory, as a rollout's output may be."""
        dataset = self.registry.datasets.get(dataset_id)
        if not dataset.samples:
            raise InputError(f"{field}: it has no rows, because its rollout diverged at once.")
        self.limits.enforce("dataset_bytes", dataset.bytes, field, "use a smaller dataset")
        return dataset

    def close(self) -> None:
        self.pools.close()
        self.registry.close()


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _provide(request: Request) -> Service:
    # FastAPI would send a plain function to a thread.
    return service_of(request)


Serving: TypeAlias = Annotated[Service, Depends(_provide)]
