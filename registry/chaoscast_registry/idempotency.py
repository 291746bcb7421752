"""Idempotency keys. A row keeps the key of the request that made it, so a retry finds that row and makes no other."""

from dataclasses import dataclass

from sqlalchemy import RowMapping, Table, select

from chaoscast_emulators.base import InputError
from chaoscast_registry.database import Database


@dataclass(frozen=True)
class Idempotency:
    key: str
    fingerprint: str
    """A hash of the request, which tells a retry from another use of the key."""


def key_columns(idempotency: Idempotency | None) -> dict[str, str]:
    """For the new row. The key is unique, so of two tries that race, one meets an `IntegrityError`."""
    return {} if idempotency is None else {"idempotency_key": idempotency.key, "fingerprint": idempotency.fingerprint}


def earlier_row(db: Database, table: Table, idempotency: Idempotency | None) -> RowMapping | None:
    if idempotency is None:
        return None
    with db.read() as connection:
        row = connection.execute(select(table).filter_by(idempotency_key=idempotency.key)).mappings().first()
    if row is not None and row["fingerprint"] != idempotency.fingerprint:
        raise InputError("Idempotency-Key: this key was already used for another request.")
    return row
