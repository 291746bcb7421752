"""An uploaded file, read into a dataset."""

from chaoscast_emulators.data.readers import read
from chaoscast_registry.work import UploadWork
from chaoscast_workers.attempt import Attempt


def run(attempt: Attempt) -> None:
    registry = attempt.registry
    work = UploadWork.of_job(registry, attempt.claim.id)
    names = [work.filename, *work.more_filenames]
    paths = [registry.uploads.fetch(work.upload, attempt.scratch, at) for at in range(len(names))]
    attempt.progress()(0.1)
    data = read(paths, names, work.options, registry.settings.limits.dataset_bytes)
    attempt.progress()(0.8)
    source = work.options.model_dump(mode="json", exclude_defaults=True)
    if work.more_filenames:
        source["files"] = names
    if data.counted_times:
        source["counted_times"] = True
    attempt.succeed_with_dataset(data, name=work.filename, source=source)
