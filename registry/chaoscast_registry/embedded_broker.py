"""The broker of a service without Redis: kombu's SQLAlchemy transport, on a SQLite file of its own."""

from functools import cache
from pathlib import Path
from queue import Empty
from typing import Any

from celery.worker import state
from filelock import FileLock
from kombu.transport import sqlalchemy as sql_transport
from kombu.transport import virtual
from kombu.transport.sqlalchemy.models import metadata
from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.orm import Session, sessionmaker


def configuration(home: Path, queue: str) -> dict[str, Any]:
    """Celery's settings for it. The file is not named in a URL, which kombu would cut at a semicolon."""
    return {
        "broker_url": "localhost",
        "broker_transport": f"{__name__}:Transport",
        "broker_transport_options": {"file": str(home / "broker.db"), "queue": queue},
    }


@cache
def _open_file(file: str, queue: str) -> tuple[Engine, sessionmaker[Session]]:
    engine = create_engine(URL.create("sqlite", database=file), connect_args={"timeout": 2}, max_overflow=-1)
    # A notification is not worth a wait for the disk.
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = NORMAL"))
    # Processes that start together would race to make the tables and the queue.
    with FileLock(f"{file}.lock"), engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        metadata.create_all(connection)
        connection.exec_driver_sql("INSERT OR IGNORE INTO kombu_queue (name) VALUES (?)", (queue,))
    return engine, sessionmaker(engine)


class _QoS(virtual.QoS):
    def can_consume(self) -> bool:
        """A busy worker leaves messages to idle ones. Celery has a setting for this, but only with Redis."""
        return not state.reserved_requests


class _Channel(sql_transport.Channel):
    QoS = _QoS

    def _open(self) -> tuple[Engine, sessionmaker[Session]]:
        client: Any = self.connection.client
        return _open_file(client.transport_options["file"], client.transport_options["queue"])

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        """Look before taking the write lock, which makes frequent polls cheap; and leave no read rows behind."""
        engine, _ = self._open()
        with engine.connect() as connection:
            if connection.exec_driver_sql("SELECT 1 FROM kombu_message WHERE visible = 1 LIMIT 1").first() is None:
                raise Empty
        message = super()._get(queue)
        with engine.begin() as connection:
            connection.exec_driver_sql("DELETE FROM kombu_message WHERE visible = 0")
        return message


class Transport(sql_transport.Transport):
    Channel = _Channel
    polling_interval = 0.02
