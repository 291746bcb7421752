"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import structlog
from pydantic_core import from_json, to_json
from sqlalchemy import URL, Column, Connection, Double, Engine, create_engine, event, exc
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from chaoscast_registry.errors import RegistryError, StorageFull, Unavailable

log = structlog.get_logger()

_POSTGRES_DISK_FULL = "53100"
# A frozen process must not keep its row locks. PgBouncer refuses this as a startup option, and would share a plain SET.
_IDLE_TIMEOUT = "SET LOCAL idle_in_transaction_session_timeout = '15s'"
_OLDEST_SQLITE = (3, 35)  # the first with RETURNING


class Now(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, the only one on which all machines agree."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(url) if self.is_sqlite else _postgresql_engine(url)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection on which each statement stands alone, and blocks no writer."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if outage := _as_outage(error):
                raise outage from error
            raise

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction. On SQLite it holds the write lock from the start, which stands in for row locks."""
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else f"BEGIN; {_IDLE_TIMEOUT}")
            yield connection
            connection.commit()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection whose reads all see the same moment."""
        with self.read() as connection:
            on_postgres = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_IDLE_TIMEOUT}"
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else on_postgres)
            yield connection

    def close(self) -> None:
        self.engine.dispose()


def insert_or_lock(connection: Connection, key: Column[str], **values: Any) -> None:
    """Make sure that the row with this key exists, and hold its lock until the transaction ends."""
    insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    connection.execute(
        insert(key.table).values(values).on_conflict_do_update(index_elements=[key], set_={key: values[key.name]})
    )


def _as_outage(error: exc.DBAPIError | exc.TimeoutError) -> Unavailable | None:
    """What to raise when the database, and not the statement, is at fault."""
    cause = getattr(error, "orig", error)
    if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR:
        return None  # a faulty statement, which the driver also calls an OperationalError
    is_damaged = type(cause) is sqlite3.DatabaseError
    if not (is_damaged or isinstance(error, exc.OperationalError | exc.TimeoutError) or error.connection_invalidated):
        return None
    log.warning("database unavailable", cause=str(cause).partition("\n")[0])  # the drivers leave passwords out
    if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        return StorageFull()
    if getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL:
        return StorageFull()
    return Unavailable("The database is not available. Try again shortly.")


def _engine(url: URL, **options: Any) -> Engine:
    return create_engine(
        url,
        isolation_level="AUTOCOMMIT",  # `Database` begins transactions itself
        hide_parameters=True,
        json_serializer=lambda value: to_json(value, inf_nan_mode="null").decode(),
        json_deserializer=from_json,
        **options,
    )


def _sqlite_engine(url: URL) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise RegistryError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and chaoscast needs 3.35 or later. "
            "Use a Python with a newer one, such as conda's, or set CHAOSCAST_DATABASE_URL to a PostgreSQL database."
        )
    Path(str(url.database)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = _engine(url, connect_args={"timeout": 30}, pool_size=8, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def enforce_foreign_keys(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _postgresql_engine(url: URL) -> Engine:
    patience = {
        "connect_timeout": 3,
        "tcp_user_timeout": 10_000,
        "keepalives_idle": 5,
        "keepalives_interval": 2,
    }
    given = {name: value for name, value in patience.items() if name not in url.query}
    # Behind a pooler, the next transaction may get a server connection that lacks a prepared statement.
    arguments = given | {"prepare_threshold": None}
    return _engine(url, connect_args=arguments, pool_pre_ping=True, pool_size=5, max_overflow=10, pool_timeout=5)
