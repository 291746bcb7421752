"""Uploading, describing, downloading and deleting datasets."""

import hashlib
from collections.abc import Iterator
from pathlib import PurePath, PureWindowsPath
from typing import Annotated, Any, BinaryIO, Literal

import numpy as np
from fastapi import APIRouter, Depends, File, Query, Response

from chaoscast_api import encoding, openapi
from chaoscast_api.backpressure import reserve_stream
from chaoscast_api.decoding import json_body
from chaoscast_api.previews import beginning
from chaoscast_api.service import Serving
from chaoscast_api.shapes.common import FigureQuery, Listing, PagingQuery
from chaoscast_api.shapes.datasets import DatasetView, Download, Renaming, RowRange, RowsView, Thinned, Upload
from chaoscast_api.submitting import Submitting
from chaoscast_api.unknown_parameters import repeated_fields
from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data import writers
from chaoscast_emulators.data.calendar import has_calendar_dates, iso_dates
from chaoscast_emulators.reports import figures
from chaoscast_registry.arrays import StoredTrajectories
from chaoscast_registry.datasets import Dataset
from chaoscast_registry.jobs import Job
from chaoscast_registry.work import UploadWork

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])

_LONGEST_FILENAME = 200
_BLOCK_ROWS = 2**15


def _dataset(id: str, service: Serving) -> Dataset:
    return service.registry.datasets.get(id)


Found = Annotated[Dataset, Depends(_dataset)]


@router.post("", status_code=202)
def upload_dataset(
    upload: Annotated[Upload, File()],
    repeated: Annotated[list[str], Depends(repeated_fields)],
    service: Serving,
    submitter: Submitting,
) -> Job:
    """The job's result is `{"dataset": id}`. The dataset's `notes` say what the reader found and left out."""
    if single := [name for name in repeated if not isinstance(getattr(upload, name), tuple | list)]:
        raise InputError(f"{single[0]}: give this field only once.")
    # Only a label and a hint of the format: nothing is stored under this name.
    first, *others = (
        PureWindowsPath(file.filename or "").name[-_LONGEST_FILENAME:] or "upload" for file in upload.file
    )
    contents: list[Any] = [file.file for file in upload.file]

    def prepare() -> UploadWork:
        upload.check()
        if not all(file.size for file in upload.file):
            raise InputError("file: it is empty.")
        staged = service.registry.uploads.stage(*map(_chunks, contents))
        return UploadWork(
            upload=staged,
            filename=first,
            more_filenames=tuple(others),
            options=upload,
            name=upload.name,
            preview=upload.preview,
        )

    return submitter.submit(
        upload, prepare, lambda: b"".join(hashlib.file_digest(each, "sha256").digest() for each in contents)
    )


def _chunks(content: BinaryIO) -> Iterator[bytes]:
    content.seek(0)
    return iter(lambda: content.read(2**20), b"")


@router.get("")
def list_datasets(paging: PagingQuery, service: Serving) -> Listing[DatasetView]:
    page = service.registry.datasets.list(paging.limit, paging.cursor)
    learners = service.registry.datasets.learners([dataset.id for dataset in page.items])
    return Listing(items=[DatasetView.of(dataset, learners[dataset.id]) for dataset in page.items], next=page.next)


@router.get("/{id}")
def get_dataset(dataset: Found, service: Serving) -> DatasetView:
    return DatasetView.of(dataset, service.registry.datasets.learners([dataset.id])[dataset.id])


@router.patch("/{id}", openapi_extra=openapi.own_body(Renaming, plain={"name": "Tank 2, spring"}))
def rename_dataset(id: str, body: Annotated[Renaming, json_body(Renaming)], service: Serving) -> DatasetView:
    service.registry.datasets.rename(id, body.name)
    return get_dataset(_dataset(id, service), service)


@router.delete("/{id}", status_code=204)
def delete_dataset(id: str, service: Serving) -> None:
    """Refused while a job needs the dataset, or a model was trained on it."""
    service.registry.datasets.delete(id)


@router.get(
    "/{id}/data",
    response_class=Response,
    responses=openapi.files(*(each.media_type for each in writers.FORMATS.values())),
    dependencies=[Depends(reserve_stream)],
)
def download_dataset(dataset: Found, wanted: Annotated[Download, Query()], service: Serving) -> Response:
    """The rows as a file, streamed. With one fragment, `npy` is the states as `(time, variable)`."""
    stored = service.registry.datasets.open(dataset)
    start, stop = _span(wanted, stored)
    bounds = np.unique(np.clip(stored.bounds, start, stop))
    blocks = stored.row_blocks(start, stop)
    stamps = (lambda rows: stored.locate(start + rows)[1]) if stored.has_stamps else None
    content = writers.write(wanted.format, stored.schema, bounds - start, stored.locate(bounds[:-1])[1], blocks, stamps)
    form = writers.FORMATS[wanted.format]
    is_file = dataset.source["kind"] == "upload" and dataset.name in dataset.source.get("files", [dataset.name])
    filename = (PurePath(dataset.name).stem if is_file else dataset.name) + form.suffix
    return encoding.bytes_response(content, form.media_type, encoding.attachment(filename))


@router.get("/{id}/rows", response_model=RowsView, dependencies=[Depends(reserve_stream)])
def get_rows(dataset: Found, wanted: Annotated[Thinned, Query()], service: Serving) -> Response:
    """The rows as JSON, with their times, streamed."""
    stored = service.registry.datasets.open(dataset)
    rows, schema = range(*_span(wanted, stored), wanted.step), stored.schema
    asked = len(rows) * (len(schema.columns) + 2)
    service.limits.enforce("forecast_values", asked, "start, stop, step", "ask for fewer rows, or download the data")

    def located() -> Iterator[tuple[Integers, Floats]]:
        for first in range(0, len(rows), _BLOCK_ROWS):
            block = rows[first : first + _BLOCK_ROWS]
            yield stored.locate(np.arange(block.start, block.stop, block.step))

    def table(name: Literal["states", "forcing"]) -> Iterator[Any]:
        """A row of holes is a list of nulls, where an array's would be one null."""
        return (block.tolist() if stored.has_holes else block for block in stored.table_blocks(name, rows))

    has_dates = schema.has_dates and all(has_calendar_dates(schema, times) for _, times in located())
    return encoding.json_response(
        {
            "variables": schema.variables,
            "forcings": schema.forcings,
            "times": (iso_dates(schema, times) if has_dates else times for _, times in located()),
            "fragment": (fragment for fragment, _ in located()),
            "states": table("states"),
            "forcing": table("forcing"),
        }
    )


@router.get("/{id}/figure", response_class=Response, responses=openapi.files(*figures.FORMATS.values()))
async def draw_dataset(dataset: Found, picture: FigureQuery, service: Serving) -> Response:
    """A picture of the dataset's beginning."""
    stored = service.registry.datasets.open(dataset)
    drawn = await service.pools.figures.run(
        lambda: figures.draw_dataset(beginning(stored), picture.format, len(stored))
    )
    return Response(drawn, media_type=figures.FORMATS[picture.format])


def _span(wanted: RowRange, stored: StoredTrajectories) -> tuple[int, int]:
    start, stop, _ = slice(wanted.start, wanted.stop).indices(len(stored))
    if start >= stop and len(stored):
        raise InputError(f"start, stop: they leave none of the dataset's {len(stored)} rows.")
    return start, stop
