"""API keys. Only their hashes are stored, so a key is shown once."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

from sqlalchemy import delete, exc, select, update

from chaoscast_emulators.base import InputError
from chaoscast_registry.database import Database, Now
from chaoscast_registry.errors import NotFound
from chaoscast_registry.names import check_name
from chaoscast_registry.rows import RowModel
from chaoscast_registry.tables import api_keys, new_id

Scope: TypeAlias = Literal["read", "write"]

_REVOKED = api_keys.c.revoked_at.is_not(None)


class Key(RowModel):
    name: str
    scope: Scope
    """`read` allows looking, downloading and forecasting; `write` allows everything."""
    created_at: datetime
    revoked_at: datetime | None


@dataclass(frozen=True)
class Keyring:
    """The keys as they were at one moment."""

    by_digest: dict[str, Key]

    @property
    def in_force(self) -> bool:
        """Revoked keys count, so that revoking the last one does not open the service."""
        return bool(self.by_digest)

    def find(self, secret: str) -> Key | None:
        key = self.by_digest.get(_digest(secret))
        return key if key is not None and key.revoked_at is None else None


class KeyStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def create(self, name: str, scope: Scope) -> str:
        """Returns the secret. The name of a revoked key may be used again."""
        check_name(name, "name")
        secret = f"cc_{secrets.token_urlsafe(32)}"
        try:
            with self._db.write() as connection:
                connection.execute(delete(api_keys).where(api_keys.c.name == name, _REVOKED))
                connection.execute(
                    api_keys.insert().values(id=new_id(), name=name, digest=_digest(secret), scope=scope)
                )
        except exc.IntegrityError:
            raise InputError(f"name: there is already a key named {name!r}.") from None
        return secret

    def list(self) -> Sequence[Key]:
        """Oldest first, revoked keys included."""
        return [*self.keyring().by_digest.values()]

    def revoke(self, name: str) -> None:
        with self._db.write() as connection:
            revocation = update(api_keys).where(api_keys.c.name == name, ~_REVOKED).values(revoked_at=Now())
            if not connection.execute(revocation).rowcount:
                raise NotFound(f"There is no key named {name!r}, or it is already revoked.")

    def keyring(self) -> Keyring:
        with self._db.read() as connection:
            rows = connection.execute(select(api_keys).order_by(api_keys.c.created_at)).mappings()
            return Keyring({row["digest"]: Key.model_validate(row) for row in rows})


def _digest(secret: str) -> str:
    # A key has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
