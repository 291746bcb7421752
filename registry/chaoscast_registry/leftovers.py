"""The ledger of places that no dataset owns.

A place is entered before anything is written to it, and struck out in the transaction that gives it to a dataset. The
sweeper deletes only what is entered, so even with the wrong database it cannot delete a dataset's arrays.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, delete, exists, select

from chaoscast_registry.database import Database, Now
from chaoscast_registry.errors import Unavailable
from chaoscast_registry.files import Files
from chaoscast_registry.tables import jobs, leftovers, new_id

_PAUSE = "pauses/"
_PAUSE_SECONDS = 3600


def enter(connection: Connection, place: str, job_id: str | None = None, keep_seconds: float = 0) -> None:
    strike(connection, place)
    connection.execute(leftovers.insert().values(place=place, job_id=job_id, keep_until=Now() + keep_seconds))


def strike(connection: Connection, place: str) -> None:
    connection.execute(delete(leftovers).where(leftovers.c.place == place))


@contextmanager
def kept(db: Database) -> Iterator[Callable[[], None]]:
    """Pause all sweeping, for a backup. The pause lapses in an hour unless the yielded function is called."""
    place, renewed = _PAUSE + new_id(), -math.inf

    def renew() -> None:
        nonlocal renewed
        if time.monotonic() > renewed + 60:
            with db.write() as connection:
                enter(connection, place, keep_seconds=_PAUSE_SECONDS)
            renewed = time.monotonic()

    renew()
    try:
        yield renew
    finally:
        with db.write() as connection:
            strike(connection, place)


def sweep(db: Database, files: Files) -> None:
    """Delete some places whose job has ended and whose time has passed."""
    needed = exists().where(jobs.c.id == leftovers.c.job_id, jobs.c.stage.is_not(None))
    paused = exists().where(leftovers.c.place.startswith(_PAUSE), leftovers.c.keep_until > Now())
    with db.snapshot() as connection:
        if connection.scalar(select(paused)):
            return
        due = connection.execute(select(leftovers).where(leftovers.c.keep_until <= Now(), ~needed).limit(100)).all()
    for entry in due:
        with suppress(Unavailable):
            files.delete(entry.place)
            # An entry that was renewed in the meantime stands for files written since.
            same = (leftovers.c.place == entry.place) & (leftovers.c.keep_until == entry.keep_until)
            with db.write() as connection:
                connection.execute(delete(leftovers).where(same))
