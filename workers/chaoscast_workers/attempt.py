"""One attempt at a job, inside the child process that does the work."""

import ctypes
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import structlog
from sqlalchemy import Connection

from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.base import InputError, Progress
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_registry import Registry
from chaoscast_registry.errors import Damaged, LeaseLost, NotFound, StorageFull, Unavailable
from chaoscast_registry.leases import Claim
from chaoscast_registry.models import Resolved

log = structlog.get_logger()

OUT_OF_MEMORY = "The job ran out of memory. Ask for less data, a smaller model or fewer members."
_Result = TypeVar("_Result")


class Gauges(ctypes.Structure):
    """What the child tells its runner, through shared memory."""

    _fields_ = (("progress", ctypes.c_double), ("overdue_at", ctypes.c_double))
    progress: float
    overdue_at: float
    """When a trial will have overrun its budget, by `time.monotonic`."""

    def reset(self) -> None:
        self.progress, self.overdue_at = 0.0, math.inf


@dataclass(frozen=True)
class Attempt:
    registry: Registry
    claim: Claim
    gauges: Gauges

    @property
    def scratch(self) -> Path:
        """A folder, not yet made, that is swept when the job has ended."""
        return self.registry.settings.scratch / self.claim.id / str(self.claim.attempt)

    def progress(self, start: float = 0.0, end: float = 1.0) -> Progress:
        """For a piece of work that takes the job from `start` to `end`."""

        def report(share: float) -> None:
            self.gauges.progress = start + (end - start) * min(share, 1.0)

        return report

    def load(self, dataset_id: str) -> Observations:
        dataset = self.registry.datasets.get(dataset_id)
        self.registry.settings.limits.enforce("dataset_bytes", dataset.bytes, "dataset", "use a smaller one")
        return self.registry.datasets.open(dataset).load()

    def emulator(self, model: Resolved) -> Emulator:
        return Emulator.from_artifact(Artifact.from_bytes(self.registry.models.artifact(model)))

    def commit(self, write: Callable[[Connection], object]) -> None:
        """Write, if the job is still this attempt's."""

        def transaction() -> None:
            with self.registry.leases.fenced(self.claim) as connection:
                write(connection)

        retry_outages(transaction)

    def succeed(self, store: Callable[[Connection], dict[str, Any]]) -> None:
        """End the job. `store` writes what it made, in the same transaction, and returns the job's result."""
        self.commit(lambda connection: self.registry.leases.succeed(connection, self.claim, store(connection)))

    def succeed_with_dataset(self, data: Observations, *, name: str, source: dict[str, Any]) -> None:
        datasets, claim = self.registry.datasets, self.claim
        writer = datasets.writer(claim.place, claim.id, data.schema, len(data))
        writer.write(data)
        untidy = {"missing_values": data.missing_values, "own_times": data.stamps is not None}
        source = {"kind": claim.kind, **source, **{name: value for name, value in untidy.items() if value}}
        add = partial(datasets.add, written=writer, name=name, source=source, job_id=claim.id, notes=data.notes)
        self.succeed(lambda connection: {"dataset": add(connection)})


def retry_outages(action: Callable[[], _Result]) -> _Result:
    """Retry until the database is back, so that finished work is not thrown away. The job's time limit bounds this."""
    while True:
        try:
            return action()
        except StorageFull:
            raise
        except Unavailable:
            time.sleep(0.5)


def run_attempt(attempt: Attempt, work: Callable[[Attempt], None]) -> bool:
    """Do the work, which ends the attempt itself if all goes well, and otherwise record why it did not.

    Returns whether the job was postponed, because the database or the array store is away.
    """
    leases, claim = attempt.registry.leases, attempt.claim
    try:
        attempt.registry.files.check()
        work(attempt)
        return False
    except LeaseLost:
        raise
    except StorageFull as full:
        attempt.registry.files.delete(claim.place)  # the database may need this room to record the failure
        error = str(full)
    except (InputError, NotFound, Damaged) as refusal:
        error = str(refusal)
    except Unavailable as outage:
        cause = str(outage)
        retry_outages(lambda: leases.postpone(claim, cause))
        return True
    except MemoryError:
        error = OUT_OF_MEMORY
    except Exception as fault:
        log.exception("job raised")
        error = f"The job failed through a fault in chaoscast ({type(fault).__name__}). The service's log says where."
    log.warning("job failed", kind=claim.kind)  # the reason may quote the user's data, so only the job holds it
    retry_outages(lambda: leases.fail(claim, error))
    return False
