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
    owner: str = ""
    """The name of the API key that sent it. Each has idempotency keys of its own."""

    @property
    def stored_key(self) -> str:
        return f"{self.owner}\n{self.key}" if self.owner else self.key  # a header cannot hold a line break


def key_columns(idempotency: Idempotency | None) -> dict[str, str]:
    """For the new row. The key is unique, so of two tries that race, one meets an `IntegrityError`."""
    if idempotency is None:
        return {}
    return {"idempotency_key": idempotency.stored_key, "fingerprint": idempotency.fingerprint}


def earlier_row(db: Database, table: Table, idempotency: Idempotency | None) -> RowMapping | None:
    """A row with no owner counts too if its request is the same, so that a retry outlasts an upgrade or a first key."""
    if idempotency is None:
        return None
    query = select(table).where(table.c.idempotency_key.in_([idempotency.stored_key, idempotency.key]))
    with db.read() as connection:
        rows = connection.execute(query).mappings().all()
    same = next((row for row in rows if row["fingerprint"] == idempotency.fingerprint), None)
    if same is None and any(row["idempotency_key"] == idempotency.stored_key for row in rows):
        raise InputError("Idempotency-Key: this key was already used for another request.")
    return same
