"""Paging, figures and parameters that several resources share."""

from typing import Annotated, Generic, TypeAlias, TypeVar

from fastapi import Header, Path, Query
from pydantic import BaseModel, Field

from chaoscast_emulators.base import Strict
from chaoscast_emulators.reports.figures import Format

Item = TypeVar("Item")


class Answer(BaseModel, use_attribute_docstrings=True):
    """Unlike a request, an answer may gain fields in a later version."""


class Listing(Answer, Generic[Item]):
    items: list[Item]
    """Newest first."""
    next: str | None
    """The `cursor` of the following page, if there is one."""


class Paging(Strict):
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = None
    """The `next` of the page before."""


class FigureOptions(Strict):
    format: Format = "png"


PagingQuery: TypeAlias = Annotated[Paging, Query()]
FigureQuery: TypeAlias = Annotated[FigureOptions, Query()]
Ref: TypeAlias = Annotated[
    str,
    Path(
        description="`name@3`, `name@alias`, `name@latest`, or `name`: the alias `champion` if set, else the newest.",
        examples=["lorenz"],
    ),
]
Name: TypeAlias = Annotated[str, Path(description="The model's name.", examples=["lorenz"])]
IdempotencyKey: TypeAlias = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="A retry with the same key and body returns what the first try made, and makes nothing more.",
    ),
]
