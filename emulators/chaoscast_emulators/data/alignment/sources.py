"""The forms in which a request holds rows: plain, labelled, as the text of a file, or as a stored dataset's id."""

import math
from base64 import b64decode
from itertools import chain
from numbers import Real
from types import NoneType
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field, NonNegativeInt, PlainSerializer, PlainValidator, PositiveInt, WithJsonSchema

from chaoscast_emulators.base import Floats, InputError, Strict
from chaoscast_emulators.data.grids import coordinate_of
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.readers import ReadOptions
from chaoscast_emulators.domains.geometry import Coordinate

_SEQUENCES = (list, tuple, np.ndarray)
_NOT_ROWS = "expected a list of rows, [time][variable]; one variable is [[1.0], [2.0]]."
_NOT_NUMBERS = "every value must be a number, or null where it is missing."
_ROWS = {"type": "array", "items": {"type": "array", "items": {"type": ["number", "null"]}}}


def _table(value: Any) -> Floats:
    table = value if isinstance(value, np.ndarray) else _numbers(value)
    if table.size == 0:
        raise InputError("at least one row of values is needed.")
    if table.ndim != 2:
        raise InputError(_NOT_ROWS)
    if table.dtype.kind not in "iuf":
        raise InputError(_NOT_NUMBERS)
    if isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(np.float64), np.nan)
    return np.ascontiguousarray(table, dtype=np.float64)


def _numbers(rows: Any) -> Floats:
    """Types are checked first: given one long string, numpy would make every cell as large."""
    if not isinstance(rows, _SEQUENCES) or not all(isinstance(row, _SEQUENCES) for row in rows):
        raise InputError(_NOT_ROWS)
    if len({len(row) for row in rows}) > 1:
        raise InputError("every row must have the same number of values.")
    if any(
        kind is bool or not issubclass(kind, (Real, NoneType)) for kind in set(map(type, chain.from_iterable(rows)))
    ):
        raise InputError(_NOT_NUMBERS)
    try:
        return np.array(rows, dtype=np.float64)
    except OverflowError:
        raise InputError("a value is too large for a floating-point number.") from None


def _values(value: Any) -> Floats:
    return np.frombuffer(b64decode(value, validate=True), "<f8") if isinstance(value, str) else _table(value)


def _dumped(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value.model_dump(mode="json", exclude_unset=True)


_AS_JSON = PlainSerializer(_dumped, when_used="json-unless-none")
Values: TypeAlias = Annotated[
    Floats, PlainValidator(_values), _AS_JSON, WithJsonSchema({"anyOf": [_ROWS, {"type": "string"}]})
]
Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=200)]
Names: TypeAlias = Annotated[tuple[Name, ...], Field(fail_fast=True)]
Times: TypeAlias = Annotated[list[Name], Field(fail_fast=True)] | Annotated[list[float], Field(fail_fast=True)]


class Positions(Strict):
    axes: Names = Field(min_length=1, max_length=3)
    values: Values
    """With the last axis changing fastest."""


class Axes(Strict):
    axes: dict[Name, Times | PositiveInt] = Field(min_length=1, max_length=8)
    """The coordinates along each axis or, if it has none, its number of points."""
    coordinates: dict[Name, Positions] = Field(default_factory=dict, max_length=8)
    """The latitudes and longitudes of a curvilinear grid."""

    @property
    def sizes(self) -> dict[str, int]:
        return {axis: labels if isinstance(labels, int) else len(labels) for axis, labels in self.axes.items()}

    def all_coordinates(self) -> list[Coordinate]:
        if not all(self.sizes.values()):
            raise InputError("axes: each needs at least one point.")
        own = {axis: np.array(labels) for axis, labels in self.axes.items() if not isinstance(labels, int)}
        found = [coordinate_of(axis, [axis], labels, {}) for axis, labels in own.items()]
        return found + [coordinate_of(name, each.axes, each.values, {}) for name, each in self.coordinates.items()]


class Grid(Axes):
    values: Values
    """For each time, a row of all the cells, with the last axis changing fastest."""


class Labelled(Strict):
    """Rows with their names, times and units. Any `values` may be base64 of little-endian float64, row by row."""

    columns: Names | NonNegativeInt = ()
    """Their names or, if they go by position, their number."""
    values: Values | None = None
    grids: dict[Name, Grid] = Field(default_factory=dict)
    times: Times | None = None
    """One for each row: ISO dates or numbers."""
    units: dict[str, str] = Field(default_factory=dict)
    """Of columns and grids and, under `time`, of times that are numbers."""
    first_row: int = Field(0, ge=0, lt=2**53)
    """How many earlier rows were left out. `row`, and a forcing that is listed for every row, count them too."""

    def tables(self) -> list[Floats]:
        """The columns, if there are any, and then each grid, as (row, column)."""
        width = self.columns if isinstance(self.columns, int) else len(self.columns)
        parts = [(np.empty(0) if self.values is None else self.values, width)] if width else []
        parts += [(grid.values, math.prod(grid.sizes.values())) for grid in self.grids.values()]
        if parts and all(0 < width <= values.size and values.shape[1:] in ((), (width,)) for values, width in parts):
            lengths = {values.size / width for values, width in parts}
            if lengths == {len(self.times) if self.times is not None else int(min(lengths))}:
                return [values.reshape(-1, width) for values, width in parts]
        raise InputError("values: give a row for each time, with a value for each of the columns or each grid cell.")


class Text(Strict):
    text: str = Field(pattern=r"^[^\x00]*$")
    """The content of a text file, which is read as an upload is, but not stored."""
    read: ReadOptions = ReadOptions()


class Stored(Strict):
    dataset: str
    counted: bool | None = None
    """Whether its times only count its rows, so that nothing is lined up by them. By default, if its file had none."""


def _source(value: Any) -> Any:
    if isinstance(value, dict):
        return (Stored if "dataset" in value else Text if "text" in value else Labelled).model_validate(value)
    return value if type(value) in (Labelled, Text, Stored) or isinstance(value, Observations) else _table(value)


Source: TypeAlias = Annotated[
    Floats | Labelled | Text | Stored | Observations,
    PlainValidator(_source, json_schema_input_type=list[list[float | None]] | Labelled | Text | Stored),
    _AS_JSON,
]
