"""A training. Each attempt either queues a round of trials and gives up its worker, or registers the winner."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.selection.plan import Plan, Trial
from chaoscast_emulators.selection.search import Outcome
from chaoscast_registry.errors import LeaseLost
from chaoscast_registry.leases import JobPart
from chaoscast_registry.work import TrainingWork, scorecard_of
from chaoscast_workers.attempt import Attempt, retry_outages
from chaoscast_workers.kinds.trial import NETWORK_TRIAL, TRIAL, deadline_of, search_of

_TRIALS_PROGRESS = 0.9
_ROUND_PROGRESS = 0.3  # of what is left, when nobody knows how many rounds will follow


def run(attempt: Attempt) -> None:
    registry, claim = attempt.registry, attempt.claim
    work = TrainingWork.of_job(registry, claim.id)
    search = search_of(attempt, claim.id, work)
    cards = {part.id: scorecard_of(registry, part) for part in registry.jobs.parts(claim.id)}
    scorecards = list(cards.values())
    is_spent = time.monotonic() > deadline_of(attempt, claim.id, work.plan.trials_budget)
    may_go_on = not (is_spent and registry.leases.has_saved_part(claim.id))
    if may_go_on and (trials := search.next_round(scorecards)):
        parts = _parts(trials, work.plan, registry.jobs.get(claim.id).progress)
        retry_outages(lambda: registry.leases.split(claim, parts))
        return

    def load(index: int) -> Emulator:
        saved = registry.leases.checkpoint(next(part for part, card in cards.items() if card.index == index))
        if saved is None:
            raise LeaseLost  # the training has ended, and its trials have gone with it
        return Emulator.from_artifact(Artifact.from_bytes(saved.content))

    deadline = deadline_of(attempt, claim.id, work.plan.budget_seconds)
    _register(attempt, work, search.conclude(scorecards, load, deadline, attempt.progress(_TRIALS_PROGRESS, 0.99)))


def _parts(trials: Sequence[Trial], plan: Plan, progress: float) -> list[JobPart]:
    share = (_TRIALS_PROGRESS - progress) * (1 if plan.candidates else _ROUND_PROGRESS) / len(trials)
    return [
        JobPart(NETWORK_TRIAL if trial.spec.uses_torch else TRIAL, trial.model_dump(mode="json"), max(share, 0))
        for trial in trials
    ]


def _register(attempt: Attempt, work: TrainingWork, outcome: Outcome) -> None:
    artifact = outcome.emulator.to_artifact()

    def store(connection: Connection) -> dict[str, Any]:
        added = attempt.registry.models.add(
            connection,
            work.model,
            artifact,
            plan=work.plan.model_dump(mode="json", exclude_unset=True),
            summary=outcome.summary.model_dump(mode="json"),
            dataset_id=work.dataset,
            job_id=attempt.claim.id,
        )
        return {"model": added.model, "version": added.version}

    attempt.succeed(store)
