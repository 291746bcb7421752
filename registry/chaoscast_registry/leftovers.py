"""The ledger of places that no dataset owns.

A place is entered before anything is written to it, and struck out in the transaction that gives it to a dataset. The
sweeper deletes only what is entered, so even with the wrong database it cannot delete a dataset's arrays.
"""

from sqlalchemy import Connection, delete, exists, select

from chaoscast_registry.database import Database, Now
from chaoscast_registry.files import Files
from chaoscast_registry.tables import jobs, leftovers


def enter(connection: Connection, place: str, job_id: str | None = None, keep_seconds: float = 0) -> None:
    strike(connection, place)
    connection.execute(leftovers.insert().values(place=place, job_id=job_id, keep_until=Now() + keep_seconds))


def strike(connection: Connection, place: str) -> None:
    connection.execute(delete(leftovers).where(leftovers.c.place == place))


def sweep(db: Database, files: Files) -> int:
    """Delete some places whose job has ended and whose time has passed. Returns their number."""
    needed = exists().where(jobs.c.id == leftovers.c.job_id, jobs.c.stage.is_not(None))
    with db.read() as connection:
        due = connection.execute(select(leftovers).where(leftovers.c.keep_until <= Now(), ~needed).limit(100)).all()
    for entry in due:
        files.delete(entry.place)
    for entry in due:
        with db.write() as connection:
            # An entry renewed in the meantime stands for files written since.
            same = (leftovers.c.place == entry.place) & (leftovers.c.keep_until == entry.keep_until)
            connection.execute(delete(leftovers).where(same))
    return len(due)
