"""Models: numbered versions that never change, each pointing to an artifact by its hash."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, delete, exists, func, select, update

from chaoscast_emulators.artifact import Artifact, digest
from chaoscast_emulators.data.schema import listing
from chaoscast_registry.database import Database, insert_or_lock
from chaoscast_registry.errors import InUse, NotFound
from chaoscast_registry.idempotency import Idempotency, earlier_row, key_columns
from chaoscast_registry.names import DEFAULT_ALIAS, LATEST, check_name, version_number
from chaoscast_registry.rows import Page, RowModel, read_page
from chaoscast_registry.tables import aliases, artifacts, holds, models, versions


@dataclass(frozen=True)
class Resolved:
    """The version that a reference meant when it was looked up."""

    model: str
    version: int
    digest: str

    def __str__(self) -> str:
        return f"{self.model}@{self.version}"


class Version(RowModel):
    model: str
    version: int
    digest: str
    family: str
    dataset_id: str | None
    """The training data, unless the version was imported."""
    job_id: str | None
    created_at: datetime


class VersionDetail(Version):
    plan: dict[str, Any] | None
    """What the training asked for."""
    summary: dict[str, Any] | None
    """What the search found: its scorecards, choice and notes. A model imported from the library has none."""


def _lookup(number: ColumnElement[Any]) -> Select[str, int, str]:
    found = select(versions.c.model, versions.c.version, versions.c.digest)
    return found.where(versions.c.model == bindparam("name"), versions.c.version == number)


# Built once: a forecast pays for one indexed query, and not for composing it.
_others = versions.alias()
_newest = select(func.max(_others.c.version)).where(_others.c.model == bindparam("name")).scalar_subquery()
_aliased = (
    select(aliases.c.version)
    .where(aliases.c.model == bindparam("name"), aliases.c.alias == bindparam("alias"))
    .scalar_subquery()
)
_BY_NUMBER = _lookup(bindparam("number"))
_BY_ALIAS = _lookup(_aliased)
_NEWEST = _lookup(_newest)
_BY_DEFAULT = _lookup(func.coalesce(_aliased, _newest))
_BRIEF = select(*(versions.c[name] for name in Version.model_fields))


class ModelStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def resolve(self, ref: str) -> Resolved:
        """`name@3`, `name@alias`, `name@latest`, or `name`: the alias `champion` if it is set, or else the newest."""
        name, at, chosen = ref.partition("@")
        number = version_number(chosen)
        if not at:
            query, chosen = _BY_DEFAULT, DEFAULT_ALIAS
        else:
            query = _BY_NUMBER if number is not None else _NEWEST if chosen == LATEST else _BY_ALIAS
        with self._db.read() as connection:
            row = connection.execute(query, {"name": name, "alias": chosen, "number": number}).first()
            if row is not None:
                return Resolved(*row)
            require_model(connection, name)
        raise NotFound(f"The model {name!r} has no {'alias' if number is None else 'version'} {chosen!r}.")

    def get(self, resolved: Resolved) -> VersionDetail:
        with self._db.read() as connection:
            row = connection.execute(select(versions).where(is_version(resolved))).mappings().first()
        if row is None:
            raise no_version(resolved)
        return VersionDetail.model_validate(row)

    def artifact(self, resolved: Resolved) -> bytes:
        with self._db.read() as connection:
            content = connection.scalar(select(artifacts.c.content).where(artifacts.c.digest == resolved.digest))
        if content is None:
            raise no_version(resolved)
        return bytes(content)

    def list(self, limit: int = 50, cursor: str | None = None) -> Page[Version]:
        """The newest version of each model."""
        query = _BRIEF.join_from(models, versions, versions.c.serial == models.c.newest_serial)
        with self._db.read() as connection:
            return read_page(connection, Version, query, models.c.newest_serial, limit, cursor)

    def versions(self, name: str, limit: int = 50, cursor: str | None = None) -> Page[Version]:
        with self._db.read() as connection:
            require_model(connection, name)
            query = _BRIEF.where(versions.c.model == name)
            return read_page(connection, Version, query, versions.c.serial, limit, cursor)

    def add(
        self,
        connection: Connection,
        name: str,
        artifact: Artifact,
        *,
        plan: dict[str, Any] | None,
        summary: dict[str, Any] | None,
        dataset_id: str | None = None,
        job_id: str | None = None,
        idempotency: Idempotency | None = None,
    ) -> Resolved:
        """Register the next version, in the caller's transaction."""
        check_name(name)
        content = artifact.to_bytes()
        address = digest(content)
        insert_or_lock(connection, models.c.name, name=name, last_version=0)
        insert_or_lock(connection, artifacts.c.digest, digest=address, content=content)
        counted = update(models).where(models.c.name == name).values(last_version=models.c.last_version + 1)
        number = connection.execute(counted.returning(models.c.last_version)).scalar_one()
        connection.execute(
            versions.insert().values(
                model=name,
                version=number,
                digest=address,
                family=artifact.manifest["spec"]["family"],
                dataset_id=dataset_id,
                job_id=job_id,
                plan=plan,
                summary=summary,
                **key_columns(idempotency),
            )
        )
        _note_newest(connection, name)
        return Resolved(name, number, address)

    def replay(self, idempotency: Idempotency | None) -> Resolved | None:
        """The version that an earlier request with this key added."""
        row = earlier_row(self._db, versions, idempotency)
        return None if row is None else Resolved(row["model"], row["version"], row["digest"])

    def delete(self, name: str, version: int | None = None) -> None:
        """One version, or all of them. Their numbers stay spent."""
        with self._db.write() as connection:
            require_model(connection, name, lock=True)
            doomed = versions.c.model == name
            if version is not None:
                require_version(connection, name, version)
                doomed &= versions.c.version == version
            digests = set(connection.scalars(select(versions.c.digest).where(doomed).with_for_update()))
            _refuse_if_in_use(connection, doomed)
            connection.execute(delete(versions).where(doomed))
            _note_newest(connection, name)
            # Once locked, an artifact gains no version, so the statement after this sees all that use it.
            theirs = artifacts.c.digest.in_(digests)
            connection.execute(select(artifacts.c.digest).where(theirs).order_by("digest").with_for_update()).all()
            connection.execute(
                delete(artifacts).where(theirs, ~exists().where(versions.c.digest == artifacts.c.digest))
            )


def require_model(connection: Connection, name: str, *, lock: bool = False) -> None:
    """With `lock`, nobody else changes the model's versions or aliases until the transaction ends."""
    query = select(models.c.name).where(models.c.name == name, models.c.newest_serial.is_not(None))
    if connection.scalar(query.with_for_update() if lock else query) is None:
        raise NotFound(f"There is no model {name!r}.")


def require_version(connection: Connection, name: str, version: int) -> None:
    number = version_number(str(version))
    if connection.execute(_BY_NUMBER, {"name": name, "number": number}).first() is None:
        raise NotFound(f"The model {name!r} has no version {version}.")


def is_version(resolved: Resolved) -> ColumnElement[bool]:
    return (versions.c.model == resolved.model) & (versions.c.version == resolved.version)


def no_version(resolved: Resolved) -> NotFound:
    return NotFound(f"The model {resolved} has been deleted.")


def _note_newest(connection: Connection, name: str) -> None:
    newest = select(func.max(versions.c.serial)).where(versions.c.model == name).scalar_subquery()
    connection.execute(update(models).where(models.c.name == name).values(newest_serial=newest))


def _refuse_if_in_use(connection: Connection, doomed: ColumnElement[bool]) -> None:
    if job_id := connection.scalar(select(holds.c.job_id).join(versions).where(doomed).limit(1)):
        raise InUse(f"The model is in use by the job {job_id}. Wait for it or cancel it.")
    pointing = (aliases.c.model == versions.c.model) & (aliases.c.version == versions.c.version)
    if names := connection.scalars(select(aliases.c.alias).join(versions, pointing).where(doomed)).all():
        raise InUse(f"The model is in use under the alias {listing(names)}. Move or delete the alias first.")
