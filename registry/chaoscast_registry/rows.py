"""The base class of the rows that the stores return, and the paging of lists."""

import re
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict
from sqlalchemy import ColumnElement, Connection, Select

from chaoscast_emulators.base import InputError


class RowModel(BaseModel):
    """The columns of a SQL row that the subclass names. Times are in UTC."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


Item = TypeVar("Item", bound=RowModel)


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None
    """The cursor of the following page."""


def read_page(
    connection: Connection,
    model: type[Item],
    query: Select[*tuple[Any, ...]],
    serial: ColumnElement[int],
    limit: int,
    cursor: str | None,
) -> Page[Item]:
    """Newest first. A page costs the same wherever it lies, and rows that come or go do not shift it."""
    if cursor is not None:
        if not re.fullmatch("[0-9]{1,18}", cursor):
            raise InputError("cursor: give the `next` of the page before.")
        query = query.where(serial < int(cursor))
    query = query.add_columns(serial.label("cursor")).order_by(serial.desc()).limit(limit + 1)
    rows = connection.execute(query).mappings().all()
    following = str(rows[limit - 1]["cursor"]) if len(rows) > limit else None
    return Page([model.model_validate(row) for row in rows[:limit]], following)
