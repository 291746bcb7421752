"""Datasets: a row that describes each, and arrays that never change."""

import threading
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from cachetools import LRUCache, cached
from pydantic import Field
from sqlalchemy import Connection, delete, select

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.schema import Schema, listing
from chaoscast_registry import garbage_collection
from chaoscast_registry.arrays import ArrayWriter, StoredTrajectories
from chaoscast_registry.database import Database
from chaoscast_registry.errors import InUse, NotFound
from chaoscast_registry.files import Files
from chaoscast_registry.rows import Page, RowModel, read_page
from chaoscast_registry.tables import datasets, holds, new_id, versions

_DESCRIPTION = select(*(column for column in datasets.c if column.name != "continuation"))
_BRIEF = select(*(column for column in datasets.c if column.name not in ("continuation", "schema")))
_CACHED_COLUMNS = 500_000


class Dataset(RowModel):
    id: str
    name: str
    columns: Schema = Field(validation_alias="schema")
    samples: int
    fragments: int
    notes: tuple[str, ...]
    source: dict[str, Any]
    """How it was made: its `kind` is `upload`, `simulation`, `rollout` or `reconstruction`."""
    place: str
    job_id: str | None
    created_at: datetime

    @property
    def missing_values(self) -> int:
        return int(self.source.get("missing_values", 0))

    @property
    def even(self) -> bool:
        """Whether the rows of a fragment are all one `dt` apart."""
        return "own_times" not in self.source

    @property
    def bytes(self) -> int:
        return 8 * self.samples * (len(self.columns.variables) + len(self.columns.forcings))


class DatasetStore:
    def __init__(self, db: Database, files: Files) -> None:
        self._db = db
        self._files = files
        # A dataset never changes, and a large grid's schema takes longer to parse than a forecast takes to run.
        schemas: LRUCache[str, Schema] = LRUCache(_CACHED_COLUMNS, getsizeof=lambda schema: 100 + len(schema.columns))
        self._schema = cached(schemas, key=lambda dataset_id, _: dataset_id, lock=threading.Lock())(_read_schema)

    def get(self, dataset_id: str) -> Dataset:
        with self._db.read() as connection:
            row = connection.execute(_BRIEF.where(datasets.c.id == dataset_id)).mappings().first()
            if row is None:
                raise no_dataset(dataset_id)
            return Dataset.model_validate({**row, "schema": self._schema(dataset_id, connection)})

    def learners(self, dataset_ids: Sequence[str]) -> Mapping[str, Sequence[str]]:
        """The versions that were trained on each dataset, newest first."""
        query = select(versions.c.dataset_id, versions.c.model, versions.c.version).order_by(versions.c.serial.desc())
        found = {dataset_id: list[str]() for dataset_id in dataset_ids}
        with self._db.read() as connection:
            for dataset_id, model, version in connection.execute(query.where(versions.c.dataset_id.in_(dataset_ids))):
                found[dataset_id].append(f"{model}@{version}")
        return found

    def list(self, limit: int = 50, cursor: str | None = None) -> Page[Dataset]:
        with self._db.read() as connection:
            return read_page(connection, Dataset, _DESCRIPTION, datasets.c.serial, limit, cursor)

    def open(self, dataset: Dataset) -> StoredTrajectories:
        described = dataset.columns, dataset.samples, dataset.notes, dataset.missing_values > 0, not dataset.even
        return StoredTrajectories(self._files, dataset.place, *described)

    def continuation(self, dataset_id: str) -> bytes:
        """The checkpoint at which the rollout that made this dataset ended."""
        with self._db.read() as connection:
            row = connection.execute(select(datasets.c.continuation).where(datasets.c.id == dataset_id)).first()
        if row is None:
            raise no_dataset(dataset_id)
        if row.continuation is None:
            raise InputError(f"The dataset {dataset_id} is not the output of a rollout, so it cannot be continued.")
        return bytes(row.continuation)

    def writer(
        self, place: str, job_id: str, schema: Schema, capacity: int, series: int = 1, flushed: int | None = None
    ) -> ArrayWriter:
        """Nothing shows until `add`. Without that, the place is swept when the job has ended."""
        with self._db.write() as connection:
            garbage_collection.mark(connection, place, job_id)
        return ArrayWriter(self._files, place, schema, capacity, series, flushed)

    def add(
        self,
        connection: Connection,
        written: ArrayWriter,
        *,
        name: str,
        source: dict[str, Any],
        job_id: str,
        notes: Sequence[str] = (),
        continuation: bytes | None = None,
    ) -> str:
        """Make a closed writer's arrays a dataset, in the transaction that ends its job. Returns its id."""
        dataset_id = new_id()
        connection.execute(
            datasets.insert().values(
                id=dataset_id,
                name=name,
                schema=written.schema.model_dump(mode="json"),
                samples=written.series * written.rows,
                fragments=written.fragments,
                notes=notes,
                source=source,
                place=written.place,
                job_id=job_id,
                continuation=continuation,
            )
        )
        garbage_collection.unmark(connection, written.place)
        return dataset_id

    def rename(self, dataset_id: str, name: str) -> None:
        with self._db.write() as connection:
            if not connection.execute(datasets.update().where(datasets.c.id == dataset_id).values(name=name)).rowcount:
                raise no_dataset(dataset_id)

    def delete(self, dataset_id: str) -> None:
        with self._db.write() as connection:
            place = connection.scalar(select(datasets.c.place).where(datasets.c.id == dataset_id).with_for_update())
            if place is None:
                raise no_dataset(dataset_id)
            if job_id := connection.scalar(select(holds.c.job_id).where(holds.c.dataset_id == dataset_id).limit(1)):
                raise InUse(f"The dataset is in use by the job {job_id}. Wait for it or cancel it.")
            trained = select(versions.c.model, versions.c.version).where(versions.c.dataset_id == dataset_id)
            if names := [f"{model}@{version}" for model, version in connection.execute(trained)]:
                raise InUse(f"The dataset is in use as the training data of {listing(names)}. Delete the model first.")
            connection.execute(delete(datasets).where(datasets.c.id == dataset_id))
            garbage_collection.mark(connection, place)


def _read_schema(dataset_id: str, connection: Connection) -> Schema:
    if (stored := connection.scalar(select(datasets.c["schema"]).where(datasets.c.id == dataset_id))) is None:
        raise no_dataset(dataset_id)
    return Schema.model_validate(stored)


def no_dataset(dataset_id: str) -> NotFound:
    return NotFound(f"There is no dataset {dataset_id!r}.")
