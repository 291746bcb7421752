"""Jobs as users see them: submitting, following, cancelling and deleting. Workers use `leases`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias

from sqlalchemy import Connection, case, delete, exc, exists, func, literal, null, select, update

from chaoscast_registry import garbage_collection, scheduling
from chaoscast_registry.database import Database, Now
from chaoscast_registry.datasets import no_dataset
from chaoscast_registry.errors import InUse, NotFound, QueueFull
from chaoscast_registry.idempotency import Idempotency, earlier_row, key_columns
from chaoscast_registry.models import Resolved, is_version, no_version
from chaoscast_registry.notifier import Notifier
from chaoscast_registry.rows import Page, RowModel, read_page
from chaoscast_registry.tables import checkpoints, datasets, holds, jobs, new_id, payloads, versions

Kind: TypeAlias = Literal["simulation", "upload", "training", "rollout", "report", "reconstruction", "backtest"]
State: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]

_SUBMITTED = jobs.c.parent_id.is_(None)
_other = jobs.alias()
_own_parts = _other.c.parent_id == jobs.c.id
_is_at_work = (jobs.c.stage == "leased") | exists().where(_own_parts, _other.c.stage == "leased")
_parts_outage = select(func.max(_other.c.outage)).where(_own_parts).scalar_subquery()
_WAITING_REASON = case(
    (jobs.c.stage.is_(None) | _is_at_work, null()),
    else_=func.coalesce(
        literal("It waits for the service's storage. ") + func.coalesce(jobs.c.outage, _parts_outage),
        case(
            (~exists().where(_other.c.stage == "leased"), "It waits for a worker. None is running a job at present."),
            (jobs.c.state == "queued", "It waits for a worker to finish another job, or a turn of one."),
            else_="It waits for its next turn, as it shares the workers with other jobs.",
        ),
    ),
)
_JOBS = select(jobs, _WAITING_REASON.label("waiting_reason")).where(_SUBMITTED)


class Job(RowModel):
    id: str
    kind: str
    subject: dict[str, Any] | None
    """What it is about: some of `system`, `file`, `dataset`, `model` and `version`."""
    state: State
    waiting_reason: str | None = None
    """What an unfinished job waits for, while no worker has it."""
    progress: float
    result: dict[str, Any] | None
    error: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def has_ended(self) -> bool:
        return self.finished_at is not None


@dataclass(frozen=True)
class Dependencies:
    """The datasets, model and upload that a job needs. They cannot be deleted until it ends."""

    datasets: Sequence[str] = ()
    model: Resolved | None = None
    upload: str | None = None
    """Deleted when the job ends, or if it is not queued."""


@dataclass(frozen=True)
class Tally:
    kind: str
    state: State
    count: int
    seconds_queued: float
    """From submission to start, summed over the jobs that have started."""
    seconds_running: float
    """From start to end, summed over the jobs that have ended."""


class JobStore:
    def __init__(self, db: Database, notifier: Notifier, most_queued: int) -> None:
        self._db = db
        self._notifier = notifier
        self._most_queued = most_queued

    def submit(
        self,
        kind: Kind,
        payload: dict[str, Any],
        subject: dict[str, Any],
        needs: Dependencies,
        idempotency: Idempotency | None = None,
        request_id: str | None = None,
        owner: str = "",
    ) -> Job:
        """Queue a job for the key named `owner`, or return the one that this request made before."""
        job_id = new_id()
        row = {"id": job_id, "kind": kind, "subject": subject, "state": "queued", "stage": "ready", "owner": owner}
        row |= key_columns(idempotency)
        try:
            with self._db.write() as connection:
                connection.execute(jobs.insert().values(turn=scheduling.first_turn(kind), request_id=request_id, **row))
                self._refuse_if_full(connection, owner)
                connection.execute(payloads.insert().values(job_id=job_id, content=payload))
                _hold(connection, job_id, needs)
                job = _get(connection, job_id)
        except (exc.IntegrityError, QueueFull, NotFound):
            if needs.upload is not None:
                with self._db.write() as connection:
                    garbage_collection.mark(connection, needs.upload)
            if earlier := self.replay(idempotency):
                return earlier
            raise
        self._notifier.notify()
        return job

    def replay(self, idempotency: Idempotency | None) -> Job | None:
        """The job that an earlier request with this key made."""
        row = earlier_row(self._db, jobs, idempotency)
        return None if row is None else self.get(row["id"])

    def get(self, job_id: str) -> Job:
        with self._db.read() as connection:
            return _get(connection, job_id)

    def get_many(self, job_ids: Collection[str]) -> dict[str, Job]:
        """Those that exist, by their ids."""
        with self._db.read() as connection:
            rows = connection.execute(_JOBS.where(jobs.c.id.in_(job_ids))).mappings()
            return {row["id"]: Job.model_validate(row) for row in rows}

    def payload(self, job_id: str) -> dict[str, Any]:
        with self._db.read() as connection:
            content = connection.scalar(select(payloads.c.content).where(payloads.c.job_id == job_id))
        if content is None:
            raise no_job(job_id)
        return dict(content)

    def parts(self, job_id: str) -> Sequence[Job]:
        """The trials of an unfinished training, in order. The `result` of each that succeeded is its scorecard."""
        with self._db.read() as connection:
            rows = connection.execute(select(jobs).where(jobs.c.parent_id == job_id).order_by(jobs.c.serial))
            return [Job.model_validate(row) for row in rows.mappings()]

    def list(
        self, limit: int = 50, cursor: str | None = None, *, kind: Kind | None = None, state: State | None = None
    ) -> Page[Job]:
        wanted = {"kind": kind, "state": state}
        query = _JOBS.where(*(jobs.c[name] == value for name, value in wanted.items() if value))
        with self._db.read() as connection:
            return read_page(connection, Job, query, jobs.c.serial, limit, cursor)

    def tallies(self) -> Sequence[Tally]:
        waited = func.coalesce(func.sum(jobs.c.started_at - jobs.c.created_at), 0)
        ran = func.coalesce(func.sum(jobs.c.finished_at - jobs.c.started_at), 0)
        query = select(jobs.c.kind, jobs.c.state, func.count(), waited, ran).where(_SUBMITTED)
        with self._db.read() as connection:
            return [Tally(*row) for row in connection.execute(query.group_by(jobs.c.kind, jobs.c.state))]

    def queue_depth(self) -> int:
        """The jobs and trials that wait for a worker."""
        with self._db.read() as connection:
            return connection.execute(select(func.count()).where(jobs.c.stage == "ready")).scalar_one()

    def cancel(self, job_id: str) -> Job:
        """A job that has ended stays as it is. Otherwise its worker stops it at the next heartbeat."""
        with self._db.write() as connection:
            if not _get(connection, job_id, lock=True).has_ended:
                end(connection, job_id, "cancelled")
            return _get(connection, job_id)

    def delete(self, job_id: str) -> None:
        """Forget a job that has ended. What it made stays."""
        with self._db.write() as connection:
            job = _get(connection, job_id, lock=True)
            if not job.has_ended:
                raise InUse(f"The job is still {job.state}. Wait for it or cancel it.")
            connection.execute(delete(jobs).where(jobs.c.id == job_id))

    def _refuse_if_full(self, connection: Connection, owner: str) -> None:
        # In this form, SQLite counts the owner's unfinished jobs and does not scan every submitted one.
        submitted = func.count() - func.count(jobs.c.parent_id)
        waiting = select(submitted).where(jobs.c.stage.in_(["ready", "waiting"]), jobs.c.owner == owner)
        if connection.execute(waiting).scalar_one() > self._most_queued:
            raise QueueFull(
                f"{self._most_queued} of your jobs are waiting, which is the limit queued_jobs. Try again later."
            )


def end(connection: Connection, job_id: str, state: State, **values: Any) -> None:
    """End a submitted job whose row the caller has locked, and delete its parts, holds and checkpoint."""
    ended = {"state": state, "stage": None, "lease_until": None, "finished_at": Now()}
    connection.execute(update(jobs).where(jobs.c.id == job_id).values(**ended, **values))
    connection.execute(delete(jobs).where(jobs.c.parent_id == job_id))
    connection.execute(delete(holds).where(holds.c.job_id == job_id))
    connection.execute(delete(checkpoints).where(checkpoints.c.job_id == job_id))


def _hold(connection: Connection, job_id: str, needs: Dependencies) -> None:
    """The shared locks make a deletion that is under way finish first, or see these holds."""
    for dataset_id in needs.datasets:
        found = select(datasets.c.id).where(datasets.c.id == dataset_id)
        if connection.scalar(found.with_for_update(read=True)) is None:
            raise no_dataset(dataset_id)
        connection.execute(holds.insert().values(job_id=job_id, dataset_id=dataset_id))
    if needs.upload is not None:
        garbage_collection.mark(connection, needs.upload, job_id)
    if (model := needs.model) is not None:
        serial = connection.scalar(select(versions.c.serial).where(is_version(model)).with_for_update(read=True))
        if serial is None:
            raise no_version(model)
        connection.execute(holds.insert().values(job_id=job_id, version_serial=serial))


def _get(connection: Connection, job_id: str, *, lock: bool = False) -> Job:
    query = _JOBS.where(jobs.c.id == job_id)
    row = connection.execute(query.with_for_update(of=jobs) if lock else query).mappings().first()
    if row is None:
        raise no_job(job_id)
    return Job.model_validate(row)


def no_job(job_id: str) -> NotFound:
    return NotFound(f"There is no job {job_id!r}.")
