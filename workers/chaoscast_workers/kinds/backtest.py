"""Refits of a model at several points of a dataset. The job's result holds their errors."""

from chaoscast_emulators.selection.backtest import backtest
from chaoscast_emulators.selection.plan import Plan
from chaoscast_registry.work import BacktestWork
from chaoscast_workers.attempt import Attempt


def run(attempt: Attempt) -> None:
    work = BacktestWork.of_job(attempt.registry, attempt.claim.id)
    plan = attempt.registry.models.get(work.model).plan
    earlier, data = None if plan is None else Plan.model_validate(plan), attempt.load(work.dataset)
    found = backtest(attempt.emulator(work.model), data, earlier, attempt.progress(), **dict(work.request))
    attempt.succeed(lambda connection: found.model_dump(mode="json"))
