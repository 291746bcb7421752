"""A model's errors and climate on a dataset."""

from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.reports.report import make_report
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.split import usable
from chaoscast_registry.work import ReportWork
from chaoscast_workers.attempt import Attempt


def run(attempt: Attempt) -> None:
    registry, job_id = attempt.registry, attempt.claim.id
    work = ReportWork.of_job(registry, job_id)
    data = attempt.load(work.dataset)
    training = _training_rows(attempt, work, data)
    content = make_report(attempt.emulator(work.model), data, work.request, training, attempt.progress()).to_bytes()
    attempt.succeed(
        lambda connection: {
            "report": registry.reports.add(connection, content, of=work.model, dataset_id=work.dataset, job_id=job_id)
        }
    )


def _training_rows(attempt: Attempt, work: ReportWork, evaluated: Observations) -> Trajectories | None:
    version = attempt.registry.models.get(work.model)
    if version.dataset_id is None:
        return None
    data = evaluated if version.dataset_id == work.dataset else attempt.load(version.dataset_id)
    return usable(data, Plan.model_validate(version.plan)) or None
