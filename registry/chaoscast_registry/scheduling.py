"""Which job a free worker takes: fair shares between API keys, and short jobs first within a key.

The key with the fewest running jobs goes first, and of those the one that has lately used the least worker time. Its
job with the lowest `turn` is taken. A turn is a time: that of submission at first, and a later one as the job runs on.

A job with no checkpoint cannot make way. While such jobs hold every worker, a spare worker runs the brief ones.
"""

from collections import Counter

from sqlalchemy import ColumnElement, Connection, FromClause, exists, func, select, update

from chaoscast_registry.database import Now
from chaoscast_registry.tables import api_keys, jobs

TURN_SECONDS = 2
"""The worker time after which a job that can pause makes way for others."""
SPARE_SECONDS = 60
"""How long a job may run on the spare worker. It then waits for a regular one."""
_BLOCKED_SECONDS = 10  # for which no running job has begun, before the workers count as blocked
_MOST_PASSED_SECONDS = 600  # a job is passed only by those that arrive within this time, so none starves
_USUALLY_BRIEF = ("simulation", "upload", "report", "reconstruction")
_USAGE_HALF_LIFE_SECONDS = 20


def first_turn(kind: str) -> ColumnElement[float]:
    """Brief kinds of job get a head start, because someone is usually waiting for them."""
    return Now() - (_MOST_PASSED_SECONDS if kind in _USUALLY_BRIEF else 0)


def suits_spare(job: FromClause) -> ColumnElement[bool]:
    """Whether the workers are blocked, by others than this row of `jobs` and its siblings, and it may yet be brief."""
    other = jobs.alias()
    running = exists().where(other.c.stage == "leased")
    is_blocked = running & ~running.where(other.c.claimed_at > Now() - _BLOCKED_SECONDS)
    return is_blocked & ~running.where(other.c.parent_id == job.c.parent_id) & (job.c.seconds < SPARE_SECONDS)


def owners_in_order(connection: Connection) -> list[str]:
    """The names of the keys that have a job ready, the next to be served first."""
    unfinished = select(jobs.c.stage, jobs.c.owner, func.count()).where(jobs.c.stage.in_(["leased", "ready"]))
    counts = connection.execute(unfinished.group_by(jobs.c.stage, jobs.c.owner)).all()
    owners = [owner for stage, owner, _ in counts if stage == "ready"]
    if len(owners) < 2:
        return owners
    running = Counter({owner: count for stage, owner, count in counts if stage == "leased"})
    keys = select(api_keys.c.name, api_keys.c.usage, Now() - api_keys.c.usage_at).where(api_keys.c.name.in_(owners))
    usage = {name: _decayed(seconds, age) for name, seconds, age in connection.execute(keys)}
    return sorted(owners, key=lambda owner: (running[owner], usage.get(owner, 0.0)))


def charge(connection: Connection, job_id: str, seconds: float) -> None:
    """Count worker time against a submitted job, whose row the caller has locked, and against its key."""
    counted = update(jobs).where(jobs.c.id == job_id).values(worker_seconds=jobs.c.worker_seconds + seconds)
    owner, total = connection.execute(counted.returning(jobs.c.owner, jobs.c.worker_seconds)).one()
    if total // TURN_SECONDS > (total - seconds) // TURN_SECONDS:
        # The longer a job has run, the longer it is likely to go on, and the further back it moves.
        turn = connection.execute(select(Now())).scalar_one() + min(total, _MOST_PASSED_SECONDS)
        connection.execute(update(jobs).where(jobs.c.id == job_id).values(turn=turn))
        unfinished_parts = (jobs.c.parent_id == job_id) & jobs.c.state.in_(["queued", "running"])
        connection.execute(update(jobs).where(unfinished_parts).values(turn=turn))
    is_key = api_keys.c.name == owner
    found = select(api_keys.c.usage, Now() - api_keys.c.usage_at).where(is_key).with_for_update()
    if owner and (key := connection.execute(found).first()):
        connection.execute(update(api_keys).where(is_key).values(usage=_decayed(*key) + seconds, usage_at=Now()))


def _decayed(seconds: float, age: float) -> float:
    return float(seconds * 0.5 ** (max(age, 0) / _USAGE_HALF_LIFE_SECONDS))
