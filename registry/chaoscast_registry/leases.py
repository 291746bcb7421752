"""Jobs as workers see them: claimed on a lease, and written to only while that lease is the current one.

A job may split into parts, which are jobs themselves. Whoever locks a part and its parent locks the parent first.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, delete, exists, func, select, update

from chaoscast_registry import garbage_collection, scheduling
from chaoscast_registry.database import Database, Now
from chaoscast_registry.errors import LeaseLost
from chaoscast_registry.jobs import State, end
from chaoscast_registry.tables import checkpoints, datasets, jobs, new_id, payloads

MOST_LOST_ATTEMPTS = 3
_SILENCE_SECONDS = 3  # a worker that has missed this many seconds of heartbeats is spending no budget


@dataclass(frozen=True)
class Claim:
    """One attempt at a job."""

    id: str
    kind: str
    attempt: int
    parent_id: str | None
    request_id: str | None
    earlier_seconds: float = 0
    """How long the job ran in its earlier turns."""
    handed_place: str | None = None
    """The place of the attempt before, if that one ended its turn and so is sure to write no more."""

    @property
    def place(self) -> str:
        """Where its arrays go. No other living attempt writes there."""
        return self.handed_place or f"datasets/{self.id}-{self.attempt}"


@dataclass(frozen=True)
class JobPart:
    kind: str
    payload: dict[str, Any]
    share: float
    """Of its parent's progress."""


@dataclass(frozen=True)
class Checkpoint:
    position: dict[str, Any]
    content: bytes


_CLAIM = (jobs.c.id, jobs.c.kind, jobs.c.attempt, jobs.c.parent_id, jobs.c.request_id, jobs.c.seconds, jobs.c.place)
_WORKED = jobs.c.seconds + Now() - jobs.c.claimed_at
_UNLEASED = {"lease_until": None, "claimed_at": None, "place": None}
_PART_ENDED = {"stage": None, "lease_until": None, "finished_at": Now(), "progress": 1, "outage": None}


class LeaseStore:
    def __init__(self, db: Database, lease_seconds: float) -> None:
        self._db = db
        self._lease_seconds = lease_seconds

    def needs_spare(self) -> bool:
        waiting = exists().where(jobs.c.stage == "ready", scheduling.suits_spare(jobs))
        with self._db.read() as connection:
            return bool(connection.scalar(select(waiting)))

    def claim(self, *, spare: bool = False) -> Claim | None:
        ready = jobs.alias()
        first = select(ready.c.serial).where(ready.c.stage == "ready").order_by(ready.c.turn, ready.c.serial).limit(1)
        if spare:
            first = first.where(scheduling.suits_spare(ready))
        taken = update(jobs).values(
            outage=None,
            state="running",
            stage="leased",
            attempt=jobs.c.attempt + 1,
            claimed_at=Now(),
            lease_until=Now() + self._lease_seconds,
            started_at=func.coalesce(jobs.c.started_at, Now()),
        )
        with self._db.write() as connection:
            for owner in scheduling.owners_in_order(connection):
                theirs = first.where(ready.c.owner == owner).with_for_update(skip_locked=True).scalar_subquery()
                if row := connection.execute(taken.where(jobs.c.serial == theirs).returning(*_CLAIM)).first():
                    return Claim(*row)
        return None

    @contextmanager
    def fenced(self, claim: Claim) -> Iterator[Connection]:
        """A transaction that begins only if the claim still stands, and during which it cannot be lost."""
        with self._db.write() as connection:
            _lock(connection, claim)
            yield connection

    def renew(self, claim: Claim, progress: float) -> None:
        with self.fenced(claim) as connection:
            _set(connection, claim, lease_until=Now() + self._lease_seconds, progress=_at_least(progress))
            _update_parent(connection, claim)

    def succeed(self, connection: Connection, claim: Claim, result: dict[str, Any]) -> None:
        """End the job in the `fenced` transaction that stores what it made."""
        _end(connection, claim, "succeeded", result=result, progress=1)

    def fail(self, claim: Claim, error: str) -> None:
        with self.fenced(claim) as connection:
            _end(connection, claim, "failed", error=error)

    def release(self, claim: Claim) -> None:
        """Hand the job back at no cost to it, as a worker does that is told to stop."""
        with self.fenced(claim) as connection:
            _set(connection, claim, stage="ready", **_UNLEASED)

    def end_turn(self, connection: Connection, claim: Claim) -> None:
        """Make way for other jobs, in the `fenced` transaction that saves a checkpoint. The attempt must then stop."""
        _charge(connection, claim)
        _set(connection, claim, stage="ready", seconds=_WORKED, lost_attempts=0, **_UNLEASED | {"place": claim.place})

    def evict(self, claim: Claim) -> None:
        """Take a job that was stopped off the spare worker. Its time there counts, so it does not come back."""
        with self.fenced(claim) as connection:
            _charge(connection, claim)
            _set(connection, claim, stage="ready", seconds=_WORKED, **_UNLEASED)

    def postpone(self, claim: Claim, outage: str) -> None:
        """Queue the job again at no cost to it, behind those that have not yet met the `outage`."""
        later = case((jobs.c.turn < Now(), Now()), else_=jobs.c.turn)
        with self.fenced(claim) as connection:
            _set(connection, claim, stage="ready", outage=outage, turn=later, **_UNLEASED)

    def lose(self, claim: Claim, cause: str) -> None:
        """Count the attempt as lost: the job is tried again, or fails with the `cause` if that was its last chance."""
        with self.fenced(claim) as connection:
            _lose(connection, claim, cause)

    def abandon(self, claim: Claim) -> None:
        """Mark the attempt's place as garbage again, as it may have written more after losing its lease."""
        with self._db.write() as connection:
            # A later attempt may have been handed this place, and must not make it a dataset in between.
            connection.scalar(select(jobs.c.id).where(jobs.c.id == claim.id).with_for_update())
            owned = exists().where(datasets.c.place == claim.place)
            if not connection.scalar(select(owned)):
                garbage_collection.mark(connection, claim.place, claim.id)

    def expire(self) -> list[Claim]:
        """Take back the jobs of workers that have gone silent."""
        silent = (jobs.c.stage == "leased") & (jobs.c.lease_until < Now())
        with self._db.read() as connection:
            claims = [Claim(*row) for row in connection.execute(select(*_CLAIM).where(silent))]
        expired = []
        for claim in claims:
            with suppress(LeaseLost), self._db.write() as connection:
                _lock(connection, claim, silent)
                _lose(connection, claim, "Its worker stopped answering.")
                expired.append(claim)
        return expired

    def split(self, claim: Claim, parts: Sequence[JobPart]) -> None:
        """Queue parts, and give up the worker. The last part to end queues the job again."""
        with self.fenced(claim) as connection:
            _charge(connection, claim)
            owner, turn = connection.execute(select(jobs.c.owner, jobs.c.turn).where(jobs.c.id == claim.id)).one()
            common = {"state": "queued", "stage": "ready", "owner": owner, "turn": turn, "parent_id": claim.id}
            ids = [new_id() for _ in parts]
            rows = [{"id": id_, "kind": part.kind, "share": part.share} for id_, part in zip(ids, parts, strict=True)]
            connection.execute(jobs.insert().values(request_id=claim.request_id, **common), rows)
            contents = [{"job_id": id_, "content": part.payload} for id_, part in zip(ids, parts, strict=True)]
            connection.execute(payloads.insert(), contents)
            _set(connection, claim, stage="waiting", seconds=_WORKED, lost_attempts=0, **_UNLEASED)

    def give_up_parts(self, claim: Claim, error: str) -> None:
        """Fail this part, and with it all those of its job that have not begun."""
        waiting = (jobs.c.parent_id == claim.parent_id) & (jobs.c.stage == "ready")
        with self.fenced(claim) as connection:
            connection.execute(update(jobs).where(waiting).values(state="failed", error=error, **_PART_ENDED))
            _end(connection, claim, "failed", error=error)

    def has_saved_part(self, job_id: str) -> bool:
        """Whether any part of the job has left a checkpoint."""
        saved = exists().where(jobs.c.parent_id == job_id, checkpoints.c.job_id == jobs.c.id)
        with self._db.read() as connection:
            return bool(connection.scalar(select(saved)))

    def is_unfinished(self, job_id: str) -> bool:
        with self._db.read() as connection:
            return connection.scalar(select(jobs.c.stage).where(jobs.c.id == job_id)) is not None

    def seconds_running(self, job_id: str) -> float:
        """The wall time during which the job or any of its parts has run. Waiting and lost attempts are free."""
        family = (jobs.c.id == job_id) | (jobs.c.parent_id == job_id)
        silent_since = jobs.c.lease_until - self._lease_seconds + _SILENCE_SECONDS
        until = func.coalesce(jobs.c.finished_at, case((silent_since < Now(), silent_since), else_=Now()))
        spans = select(jobs.c.claimed_at, until).where(family, jobs.c.claimed_at.is_not(None))
        with self._db.read() as connection:
            total: float = connection.scalar(select(jobs.c.seconds).where(jobs.c.id == job_id)) or 0.0
            covered = 0.0
            for began, ended in connection.execute(spans.order_by(jobs.c.claimed_at)):
                total += max(0.0, ended - max(began, covered))
                covered = max(covered, ended)
        return total

    def save_checkpoint(self, connection: Connection, claim: Claim, checkpoint: Checkpoint) -> None:
        """In a `fenced` transaction. It is kept until the submitted job ends."""
        connection.execute(delete(checkpoints).where(checkpoints.c.job_id == claim.id))
        connection.execute(checkpoints.insert().values(job_id=claim.id, **vars(checkpoint)))

    def checkpoint(self, job_id: str) -> Checkpoint | None:
        query = select(checkpoints.c.position, checkpoints.c.content).where(checkpoints.c.job_id == job_id)
        with self._db.read() as connection:
            row = connection.execute(query).first()
        return None if row is None else Checkpoint(*row)


def _lock(connection: Connection, claim: Claim, *conditions: ColumnElement[bool]) -> None:
    if claim.parent_id is not None:
        connection.scalar(select(jobs.c.id).where(jobs.c.id == claim.parent_id).with_for_update())
    fence = (jobs.c.id == claim.id, jobs.c.attempt == claim.attempt, jobs.c.stage == "leased")
    if connection.scalar(select(jobs.c.id).where(*fence, *conditions).with_for_update()) is None:
        raise LeaseLost


def _set(connection: Connection, claim: Claim, **values: Any) -> None:
    connection.execute(update(jobs).where(jobs.c.id == claim.id).values(values))


def _at_least(progress: float | ColumnElement[float]) -> ColumnElement[float]:
    """Progress never runs backwards, even when an attempt starts afresh."""
    return case((jobs.c.progress < progress, progress), else_=jobs.c.progress)


def _charge(connection: Connection, claim: Claim) -> None:
    seconds = connection.execute(select(Now() - jobs.c.claimed_at).where(jobs.c.id == claim.id)).scalar_one()
    scheduling.charge(connection, claim.parent_id or claim.id, max(seconds, 0))


def _lose(connection: Connection, claim: Claim, cause: str) -> None:
    lost = connection.execute(select(jobs.c.lost_attempts).where(jobs.c.id == claim.id)).scalar_one() + 1
    if lost < MOST_LOST_ATTEMPTS:
        _set(connection, claim, stage="ready", lost_attempts=lost, **_UNLEASED)
    else:
        error = f"The job was tried {lost} times and never finished. {cause}"
        _end(connection, claim, "failed", error=error, lost_attempts=lost)


def _end(connection: Connection, claim: Claim, state: State, **values: Any) -> None:
    _charge(connection, claim)
    if claim.parent_id is None:
        end(connection, claim.id, state, seconds=_WORKED, **values)
        return
    _set(connection, claim, state=state, **_PART_ENDED | values)
    _update_parent(connection, claim)
    part = jobs.alias()
    unfinished = exists().where(part.c.parent_id == claim.parent_id, part.c.state.in_(["queued", "running"]))
    connection.execute(update(jobs).where(jobs.c.id == claim.parent_id, ~unfinished).values(stage="ready"))


def _update_parent(connection: Connection, claim: Claim) -> None:
    if claim.parent_id is not None:
        done = select(func.sum(jobs.c.share * jobs.c.progress)).where(jobs.c.parent_id == claim.parent_id)
        progress = _at_least(connection.execute(done).scalar_one())
        connection.execute(update(jobs).where(jobs.c.id == claim.parent_id).values(progress=progress))
