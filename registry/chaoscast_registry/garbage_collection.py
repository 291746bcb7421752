"""Garbage collection in the array store: deleting the folders, or places, that belong to no dataset.

A place is marked before anything is written to it, and unmarked in the transaction that gives it to a dataset. The
sweeper deletes only what is marked, so even with the wrong database it cannot delete a dataset's arrays.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, delete, exists, select, update

from chaoscast_registry.database import Database, Now, insert_or_lock
from chaoscast_registry.errors import Unavailable
from chaoscast_registry.files import Files
from chaoscast_registry.tables import garbage, jobs, new_id

_PAUSE = "pauses/"


def mark(connection: Connection, place: str, job_id: str | None = None, keep_seconds: float = 0) -> None:
    """Two attempts that share a place may mark it at the same moment."""
    entry = {"job_id": job_id, "keep_until": Now() + keep_seconds}
    insert_or_lock(connection, garbage.c.place, place=place, **entry)
    connection.execute(update(garbage).where(garbage.c.place == place).values(entry))


def unmark(connection: Connection, place: str) -> None:
    connection.execute(delete(garbage).where(garbage.c.place == place))


@contextmanager
def paused(db: Database, seconds: float = 60) -> Iterator[None]:
    """Pause all garbage collection, for a backup. If this process dies, the pause lapses within `seconds`."""
    place, ended = _PAUSE + new_id(), threading.Event()

    def renew() -> bool:
        """Whether the pause has held until now."""
        holding = (garbage.c.place == place) & (garbage.c.keep_until > Now())
        with db.write() as connection:
            return bool(connection.execute(update(garbage).where(holding).values(keep_until=Now() + seconds)).rowcount)

    def keep_renewing() -> None:
        while not ended.wait(seconds / 6):
            with suppress(Unavailable):
                renew()

    with db.write() as connection:
        mark(connection, place, keep_seconds=seconds)
    try:
        threading.Thread(target=keep_renewing, daemon=True).start()
        yield
        if not renew():
            raise Unavailable("The copy stalled, so files may have been deleted under it. Try again.")
    finally:
        ended.set()
        with db.write() as connection:
            unmark(connection, place)


def collect(db: Database, files: Files) -> None:
    """Delete some places whose job has ended and whose time has passed."""
    needed = exists().where(jobs.c.id == garbage.c.job_id, jobs.c.stage.is_not(None))
    is_paused = exists().where(garbage.c.place.startswith(_PAUSE), garbage.c.keep_until > Now())
    with db.snapshot() as connection:
        if connection.scalar(select(is_paused)):
            return
        due = connection.execute(select(garbage).where(garbage.c.keep_until <= Now(), ~needed).limit(100)).all()
    for entry in due:
        with suppress(Unavailable):
            files.delete(entry.place)
            # An entry that was renewed in the meantime stands for files written since.
            same = (garbage.c.place == entry.place) & (garbage.c.keep_until == entry.keep_until)
            with db.write() as connection:
                connection.execute(delete(garbage).where(same))
