"""The SQL tables. A change here needs a migration. Times are seconds since 1970, by the database's clock."""

import re
import uuid

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

from chaoscast_registry.database import Now

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Words(TypeDecorator[str]):
    """Text that takes any string: PostgreSQL refuses NUL, and both drivers refuse lone surrogates."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _UNSTORABLE.sub("\ufffd", value)


def new_id() -> str:
    return uuid.uuid4().hex


def _serial() -> Column[int]:
    """The order of arrival, by which lists are paged."""
    return Column("serial", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _created_at() -> Column[float]:
    return Column("created_at", Double, nullable=False, default=Now())


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

jobs = Table(
    "jobs",
    metadata,
    _serial(),
    Column("id", Words, nullable=False, unique=True),
    Column("kind", Words, nullable=False),
    Column("subject", JSON(none_as_null=True)),
    # The states that users see, but a job that has begun stays `running` while it waits for parts or another attempt.
    Column("state", Words, nullable=False),
    # Where an unfinished job is: `ready` for a worker, `leased` by one, or `waiting` for its parts.
    Column("stage", Words),
    Column("owner", Words, nullable=False, server_default=""),  # the name of the key that submitted it, if any
    Column("turn", Double, nullable=False),  # of one owner's jobs, workers take the lowest first
    Column("worker_seconds", Double, nullable=False, server_default="0"),  # with those of its parts
    Column("place", Words),  # the arrays that an attempt handed on, for the next to add to
    Column("outage", Words),  # why its last attempt could not go on
    Column("parent_id", Words, ForeignKey("jobs.id", ondelete="CASCADE")),
    Column("share", Double),  # of the parent's progress
    Column("attempt", Integer, nullable=False, default=0),
    Column("lost_attempts", Integer, nullable=False, default=0),
    Column("claimed_at", Double),
    Column("lease_until", Double),
    Column("seconds", Double, nullable=False, default=0),  # worked by the attempts that were not lost
    Column("progress", Double, nullable=False, default=0),
    Column("result", JSON(none_as_null=True)),
    Column("error", Words),
    Column("idempotency_key", Words, unique=True),
    Column("fingerprint", Words),
    Column("request_id", Words),
    _created_at(),
    Column("started_at", Double),
    Column("finished_at", Double),
    Index(None, "stage", "owner", "turn", "serial"),
    Index(None, "parent_id", "serial"),
    Index(None, "parent_id", "state", "serial"),
    Index(None, "parent_id", "kind", "serial"),
    sqlite_autoincrement=True,
)

# Large values stand apart, because SQLite rewrites a whole row at each heartbeat.
payloads = Table(
    "payloads",
    metadata,
    Column("job_id", Words, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("content", JSON, nullable=False),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("job_id", Words, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", JSON, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

# What unfinished jobs need, and so may not be deleted.
holds = Table(
    "holds",
    metadata,
    _serial(),
    Column("job_id", Words, ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("dataset_id", Words, ForeignKey("datasets.id"), index=True),
    Column("version_serial", BigInteger, ForeignKey("versions.serial"), index=True),
)

# Places in the array store that belong to no dataset. Each is deleted once its job has ended and its time has passed.
garbage = Table(
    "leftovers",
    metadata,
    Column("place", Words, primary_key=True),
    Column("job_id", Words),
    Column("keep_until", Double, nullable=False),
)

datasets = Table(
    "datasets",
    metadata,
    _serial(),
    Column("id", Words, nullable=False, unique=True),
    Column("name", Words, nullable=False),
    Column("schema", JSON, nullable=False),
    Column("samples", BigInteger, nullable=False),
    Column("fragments", BigInteger, nullable=False),
    Column("notes", JSON, nullable=False),
    Column("source", JSON, nullable=False),
    Column("place", Words, nullable=False, unique=True),
    Column("job_id", Words),
    _created_at(),
    Column("continuation", LargeBinary),  # a rollout's last checkpoint
    sqlite_autoincrement=True,
)

artifacts = Table(
    "artifacts",
    metadata,
    Column("digest", Words, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# A row outlives its versions, so that a number is never used twice.
models = Table(
    "models",
    metadata,
    Column("name", Words, primary_key=True),
    Column("last_version", Integer, nullable=False),
    Column("newest_serial", BigInteger, index=True),  # of its versions; null when it has none
)

versions = Table(
    "versions",
    metadata,
    _serial(),
    Column("model", Words, ForeignKey("models.name"), nullable=False),
    Column("version", Integer, nullable=False),
    Column("digest", Words, ForeignKey("artifacts.digest"), nullable=False, index=True),
    Column("family", Words, nullable=False),
    Column("dataset_id", Words, ForeignKey("datasets.id"), index=True),
    Column("job_id", Words),
    _created_at(),
    Column("plan", JSON(none_as_null=True)),
    Column("summary", JSON(none_as_null=True)),
    Column("idempotency_key", Words, index=True, unique=True),  # of an import
    Column("fingerprint", Words),
    UniqueConstraint("model", "version"),
    sqlite_autoincrement=True,
)

aliases = Table(
    "aliases",
    metadata,
    Column("model", Words, ForeignKey("models.name"), primary_key=True),
    Column("alias", Words, primary_key=True),
    Column("version", Integer, nullable=False),
)

alias_moves = Table(
    "alias_moves",
    metadata,
    _serial(),
    Column("model", Words, ForeignKey("models.name"), nullable=False),
    Column("alias", Words, nullable=False),
    Column("previous", Integer),
    Column("version", Integer),  # null when the alias was removed
    _created_at(),
    Index(None, "model", "serial"),
    sqlite_autoincrement=True,
)

reports = Table(
    "reports",
    metadata,
    _serial(),
    Column("id", Words, nullable=False, unique=True),
    Column("model", Words, nullable=False),
    Column("version", Integer, nullable=False),
    Column("dataset_id", Words, nullable=False),
    Column("job_id", Words),
    _created_at(),
    Column("content", LargeBinary, nullable=False),
    Index(None, "model", "serial"),
    sqlite_autoincrement=True,
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Words, primary_key=True),
    Column("name", Words, nullable=False, unique=True),
    Column("digest", Words, nullable=False, unique=True),
    Column("scope", Words, nullable=False),
    _created_at(),
    Column("revoked_at", Double),
    Column("usage", Double, nullable=False, server_default="0"),  # recent worker seconds, as they were at `usage_at`
    Column("usage_at", Double, nullable=False, server_default="0"),
)
