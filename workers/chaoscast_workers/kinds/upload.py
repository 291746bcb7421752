"""An uploaded file, read into a dataset."""

from chaoscast_emulators.data.readers import read
from chaoscast_emulators.data.readers.preview import preview
from chaoscast_registry.work import UploadWork
from chaoscast_workers.attempt import Attempt


def run(attempt: Attempt) -> None:
    registry = attempt.registry
    work = UploadWork.of_job(registry, attempt.claim.id)
    names = [work.filename, *work.more_filenames]
    paths = [registry.uploads.fetch(work.upload, attempt.scratch, at) for at in range(len(names))]
    attempt.progress()(0.1)
    reading = paths, names, work.options, registry.settings.limits.dataset_bytes
    if work.preview:
        result = {"preview": preview(*reading).model_dump(mode="json")}
        attempt.succeed(lambda _: result)
        return
    data = read(*reading)
    attempt.progress()(0.8)
    source = work.options.model_dump(mode="json", exclude_defaults=True) | {"files": names}
    if data.counted_times:
        source["counted_times"] = True
    attempt.succeed_with_dataset(data, name=work.name or work.filename, source=source)
