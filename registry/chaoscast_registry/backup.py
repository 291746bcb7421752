"""Copying a whole registry, between any two kinds of database and array store."""

import obstore
from sqlalchemy import Connection, Table, delete, func, select, tuple_, update

from chaoscast_registry import garbage_collection, tables
from chaoscast_registry.errors import RegistryError, Unavailable
from chaoscast_registry.files import Files, storage_errors
from chaoscast_registry.registry import Registry
from chaoscast_registry.tables import checkpoints, datasets, jobs

_BULKY = (tables.artifacts, checkpoints, datasets, tables.payloads, tables.reports)


def copy_registry(source: Registry, target: Registry) -> dict[str, int]:
    """Copy one moment of a registry, which may be in use, into an empty one. Returns the rows of each table.

    The target shows all of it or nothing. Jobs that were running start again there.
    """
    everything = tables.metadata.sorted_tables
    # The pause ends before the target commits, so a pause that lapsed leaves the target empty.
    with target.db.write() as writing, garbage_collection.paused(source.db), source.db.snapshot() as reading:
        for connection in (reading, writing):
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        if any(writing.execute(select(1).select_from(table).limit(1)).first() for table in everything):
            raise RegistryError("The registry to be filled is not empty, so nothing was changed.")
        counts = {table.name: _copy_table(table, reading, writing) for table in everything}
        _forget_attempts(writing)
        for place in [*writing.scalars(select(datasets.c.place)), *writing.scalars(select(tables.garbage.c.place))]:
            _copy_place(place, source.files, target.files)
    return counts


def _copy_table(table: Table, reading: Connection, writing: Connection) -> int:
    key = table.primary_key.columns
    first = query = select(table).order_by(*key).limit(8 if table in _BULKY else 1000)
    count = 0
    while rows := [dict(row) for row in reading.execute(query).mappings()]:
        writing.execute(table.insert(), rows)
        count += len(rows)
        query = first.where(tuple_(*key) > tuple(rows[-1][column.name] for column in key))
    if count and "serial" in key and writing.dialect.name == "postgresql":
        writing.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "serial"), func.max(key.serial))))
    return count


def _forget_attempts(connection: Connection) -> None:
    """Of what unfinished jobs have in the array store, only uploads are copied: the rest is still changing."""
    connection.execute(update(jobs).where(jobs.c.stage == "leased").values(stage="ready", claimed_at=None))
    connection.execute(update(jobs).where(jobs.c.place.is_not(None)).values(place=None))
    connection.execute(delete(checkpoints).where(checkpoints.c.job_id.in_(select(jobs.c.id).filter_by(parent_id=None))))
    entry = tables.garbage.c
    unfinished = select(jobs.c.id).where(jobs.c.stage.is_not(None), jobs.c.id == entry.job_id).exists()
    connection.execute(delete(tables.garbage).where(~(entry.place.startswith("uploads/") & unfinished)))


def _copy_place(place: str, source: Files, target: Files) -> None:
    paths = source.paths(place)
    if not paths:
        raise Unavailable(f"The array store has nothing at {place}, where the database says there is.")
    for path in paths:
        with storage_errors(), obstore.open_writer(target.store, path) as file:
            for piece in source.read(path):
                file.write(piece)
    target.make_durable(place)
