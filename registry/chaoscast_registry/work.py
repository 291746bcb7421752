"""What each kind of job is asked to do: the API submits these, and workers read them back."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from chaoscast_emulators.base import Strict
from chaoscast_emulators.data.readers import ReadOptions
from chaoscast_emulators.forecasting.reconstruction import ReconstructionRequest
from chaoscast_emulators.forecasting.request import RolloutRequest
from chaoscast_emulators.reports.request import ReportRequest
from chaoscast_emulators.selection.backtest import BacktestRequest
from chaoscast_emulators.selection.plan import Plan, Trial
from chaoscast_emulators.selection.scorecard import Scorecard
from chaoscast_emulators.systems import Simulation
from chaoscast_registry.idempotency import Idempotency
from chaoscast_registry.jobs import Dependencies, Job, Kind
from chaoscast_registry.models import Resolved
from chaoscast_registry.registry import Registry


class Work(Strict):
    kind: ClassVar[Kind]

    @abstractmethod
    def subject(self) -> dict[str, Any]: ...

    def needs(self) -> Dependencies:
        return Dependencies()

    def submit(
        self, registry: Registry, idempotency: Idempotency | None = None, request_id: str | None = None, owner: str = ""
    ) -> Job:
        payload = self.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return registry.jobs.submit(self.kind, payload, self.subject(), self.needs(), idempotency, request_id, owner)

    @classmethod
    def of_job(cls, registry: Registry, job_id: str) -> Self:
        return cls.model_validate(registry.jobs.payload(job_id))


class SimulationWork(Work):
    kind = "simulation"
    simulation: Simulation
    name: str | None = None

    def subject(self) -> dict[str, Any]:
        return {"system": self.simulation.system}


class UploadWork(Work):
    kind = "upload"
    upload: str
    """From `UploadStore.stage`."""
    filename: str
    more_filenames: tuple[str, ...] = ()
    options: ReadOptions
    name: str | None = None
    preview: bool = False

    def subject(self) -> dict[str, Any]:
        return {"file": self.filename}

    def needs(self) -> Dependencies:
        return Dependencies(upload=self.upload)


class TrainingWork(Work):
    kind = "training"
    model: str
    dataset: str
    plan: Plan

    def subject(self) -> dict[str, Any]:
        return {"model": self.model, "dataset": self.dataset}

    def needs(self) -> Dependencies:
        return Dependencies(datasets=[self.dataset, *filter(None, [self.plan.reference])])


def scorecard_of(registry: Registry, trial: Job) -> Scorecard:
    """Of a training's part that has ended, also if it left no result."""
    if trial.result is not None:
        return Scorecard.model_validate(trial.result)
    return Scorecard.failed(Trial.model_validate(registry.jobs.payload(trial.id)), trial.error or trial.state)


class RolloutWork(Work):
    kind = "rollout"
    model: Resolved
    request: RolloutRequest
    after: str | None = None
    """The dataset of the rollout that this one continues."""
    name: str | None = None

    def subject(self) -> dict[str, Any]:
        return {"model": self.model.model, "version": self.model.version}

    def needs(self) -> Dependencies:
        return Dependencies(datasets=[self.after] if self.after else [], model=self.model)


class _WorkOnRecord(Work):
    model: Resolved
    dataset: str

    def subject(self) -> dict[str, Any]:
        return {"model": self.model.model, "version": self.model.version, "dataset": self.dataset}

    def needs(self) -> Dependencies:
        return Dependencies(datasets=[self.dataset], model=self.model)


class ReportWork(_WorkOnRecord):
    kind = "report"
    request: ReportRequest


class ReconstructionWork(_WorkOnRecord):
    kind = "reconstruction"
    request: ReconstructionRequest


class BacktestWork(_WorkOnRecord):
    kind = "backtest"
    request: BacktestRequest
