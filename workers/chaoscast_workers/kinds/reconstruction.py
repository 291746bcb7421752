"""A dataset as a model sees it, stored as a new one."""

from chaoscast_emulators.forecasting.reconstruction import reconstruct
from chaoscast_registry.work import ReconstructionWork
from chaoscast_workers.attempt import Attempt


def run(attempt: Attempt) -> None:
    work = ReconstructionWork.of_job(attempt.registry, attempt.claim.id)
    measured = attempt.registry.datasets.get(work.dataset)
    data = reconstruct(attempt.emulator(work.model), attempt.load(work.dataset), **dict(work.request))
    source = work.subject() | ({"counted_times": True} if "counted_times" in measured.source else {})
    attempt.succeed_with_dataset(data, name=str(work.model), source=source)
