"""What the stores return, and how lists of them are paged."""

import re
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict
from sqlalchemy import ColumnElement, Connection, Select

from chaoscast_emulators.base import InputError


class Record(BaseModel):
    """A row, less the columns that the record does not name. Its times are in UTC."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


Item = TypeVar("Item", bound=Record)


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None
    """The cursor of the following page."""


def read_page(
    connection: Connection,
    record: type[Item],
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
    return Page([record.model_validate(row) for row in rows[:limit]], following)
