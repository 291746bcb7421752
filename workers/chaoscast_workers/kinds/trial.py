"""One candidate of a training. Its result is its scorecard, and its checkpoint is its model."""

import math
import time
from functools import partial
from typing import Any

from sqlalchemy import Connection

from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.selection import filling
from chaoscast_emulators.selection.plan import Trial
from chaoscast_emulators.selection.scorecard import OUT_OF_BUDGET
from chaoscast_emulators.selection.search import Search
from chaoscast_registry.errors import LeaseLost
from chaoscast_registry.leases import Checkpoint
from chaoscast_registry.work import TrainingWork
from chaoscast_workers.attempt import Attempt, retry_outages

TRIAL = "trial"
NETWORK_TRIAL = "network_trial"
_LEAST_GRACE_SECONDS = 3
_GRACE_SHARE = 0.1


def run(attempt: Attempt) -> None:
    registry, claim = attempt.registry, attempt.claim
    training_id = str(claim.parent_id)
    work = TrainingWork.of_job(registry, training_id)
    deadline = deadline_of(attempt, training_id, work.plan.trials_budget)
    if time.monotonic() > deadline and registry.leases.has_saved_part(training_id):
        retry_outages(lambda: registry.leases.give_up_parts(claim, OUT_OF_BUDGET))
        return
    attempt.gauges.overdue_at = deadline + max(_LEAST_GRACE_SECONDS, _GRACE_SHARE * (work.plan.budget_seconds or 0))
    trial = Trial.model_validate(registry.jobs.payload(claim.id))
    card, emulator = search_of(attempt, training_id, work).run(trial, deadline, attempt.progress())
    model = Checkpoint({}, emulator.to_artifact().to_bytes()) if emulator else None

    def store(connection: Connection) -> dict[str, Any]:
        if model:
            registry.leases.save_checkpoint(connection, claim, model)
        return card.model_dump(mode="json")

    attempt.succeed(store)


def search_of(attempt: Attempt, training_id: str, work: TrainingWork) -> Search:
    leases, limits = attempt.registry.leases, attempt.registry.settings.limits

    def fill(series: Observations, seed: int) -> Trajectories:
        """The training's first attempt fills the holes, and leaves the result as its checkpoint."""
        if saved := leases.checkpoint(training_id):
            return filling.from_bytes(saved.content, series.schema)
        if attempt.claim.id != training_id:
            raise LeaseLost  # the training has ended
        data = filling.filled(series, seed, deadline_of(attempt, training_id, work.plan.trials_budget))
        attempt.commit(
            partial(leases.save_checkpoint, claim=attempt.claim, checkpoint=Checkpoint({}, filling.to_bytes(data)))
        )
        return data

    reference = attempt.load(work.plan.reference) if work.plan.reference else None
    return Search(attempt.load(work.dataset), work.plan, reference, limits.model_parameters, fill)


def deadline_of(attempt: Attempt, training_id: str, budget: float | None) -> float:
    """When the budget will be spent, by `time.monotonic`. Its clock stands still while all of the training waits."""
    if budget is None:
        return math.inf
    return time.monotonic() + budget - attempt.registry.leases.seconds_running(training_id)
