"""Aliases: names that move between a model's versions, with a record of each move."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection, delete, select

from chaoscast_registry.database import Database
from chaoscast_registry.errors import NotFound
from chaoscast_registry.models import require_model, require_version
from chaoscast_registry.names import check_alias
from chaoscast_registry.rows import Page, RowModel, read_page
from chaoscast_registry.tables import alias_moves, aliases


class AliasMove(RowModel):
    model: str
    alias: str
    previous: int | None
    version: int | None
    """Null when the alias was deleted."""
    created_at: datetime


class AliasStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, names: Iterable[str]) -> dict[str, dict[str, int]]:
        """For each model, the version of each alias."""
        found: dict[str, dict[str, int]] = {name: {} for name in names}
        with self._db.read() as connection:
            for row in connection.execute(select(aliases).where(aliases.c.model.in_(found)).order_by(aliases.c.alias)):
                found[row.model][row.alias] = row.version
        return found

    def set(self, name: str, alias: str, version: int) -> AliasMove:
        check_alias(alias)
        with self._db.write() as connection:
            require_model(connection, name, lock=True)
            require_version(connection, name, version)
            previous = _remove(connection, name, alias)
            connection.execute(aliases.insert().values(model=name, alias=alias, version=version))
            return _record(connection, name, alias, previous, version)

    def delete(self, name: str, alias: str) -> None:
        with self._db.write() as connection:
            require_model(connection, name, lock=True)
            previous = _remove(connection, name, alias)
            if previous is None:
                raise NotFound(f"The model {name!r} has no alias {alias!r}.")
            _record(connection, name, alias, previous, None)

    def history(self, name: str, limit: int = 50, cursor: str | None = None) -> Page[AliasMove]:
        with self._db.read() as connection:
            require_model(connection, name)
            query = select(alias_moves).where(alias_moves.c.model == name)
            return read_page(connection, AliasMove, query, alias_moves.c.serial, limit, cursor)


def _remove(connection: Connection, name: str, alias: str) -> int | None:
    removal = delete(aliases).where(aliases.c.model == name, aliases.c.alias == alias)
    previous: int | None = connection.scalar(removal.returning(aliases.c.version))
    return previous


def _record(connection: Connection, name: str, alias: str, previous: int | None, version: int | None) -> AliasMove:
    move = alias_moves.insert().values(model=name, alias=alias, previous=previous, version=version)
    return AliasMove.model_validate(connection.execute(move.returning(alias_moves)).mappings().one())
