"""A file as the readers understand it, with the reason if they refuse it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from chaoscast_emulators.base import InputError, Strict
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.readers import read
from chaoscast_emulators.data.readers.assembly import as_series, assembled
from chaoscast_emulators.data.readers.formats import read_table
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.roles import Roles
from chaoscast_emulators.data.readers.table import Column, Text
from chaoscast_emulators.data.schema import TimeUnit
from chaoscast_emulators.data.timeline import Timeline
from chaoscast_emulators.domains import Layout

_Role: TypeAlias = Literal["variable", "forcing", "time", "trajectory"]
_ROWS, _MOST_COLUMNS, _LONGEST_VALUE = 6, 200, 60


class PreviewColumn(Strict):
    name: str
    unit: str
    role: _Role | None
    """`null` if it is left out."""
    cells: int | None
    """How many a gridded variable has. Its values here are those of the first."""
    first_values: list[str | None]


class DatasetPreview(Strict):
    samples: int
    fragments: int
    dt: float
    time_unit: TimeUnit | None
    units: dict[str, str]
    """Under `time`, the unit of times that are not dates."""
    layout: Layout
    first_time: str | float
    last_time: str | float
    notes: tuple[str, ...]


class Preview(Strict):
    columns: Sequence[PreviewColumn] = ()
    """Those of the first file. There are none if it cannot be read as a table."""
    more_columns: int = 0
    """How many more are not listed."""
    first_row: str | None = None
    """Where the data begin in the file."""
    dataset: DatasetPreview | None = None
    """What an upload would store, unless there is a `refusal`."""
    refusal: str | None = None


def preview(
    paths: Sequence[Path], names: Sequence[str], options: ReadOptions | None = None, max_bytes: int = 2**32
) -> Preview:
    """Of what `read` makes of these files. `names` are what the user called them."""
    options = options or ReadOptions()
    try:
        options.check()
        table, own_options = as_series(read_table(paths[0], names[0], options, max_bytes), options)
    except InputError as error:
        return Preview(refusal=str(error))
    roles, dataset, refusal = Roles(table, own_options), None, None
    try:
        data = assembled(table, roles.assign(), own_options)
        dataset = _described(data if len(paths) == 1 else read(paths, names, options, max_bytes))
    except InputError as error:
        refusal = str(error)
    columns = _columns(table.columns[:_MOST_COLUMNS], roles)
    more = len(table.columns) - len(columns)
    return Preview(columns=columns, more_columns=more, first_row=table.place(0), dataset=dataset, refusal=refusal)


def _described(data: Observations) -> DatasetPreview:
    schema, times = data.schema, data.times()
    first, last = Timeline(data).labels(np.array([times.min(), times.max()]))
    return DatasetPreview(
        **schema.model_dump(include={"dt", "time_unit", "layout"}),
        samples=len(data),
        fragments=len(data.lengths),
        units={name: unit for name, unit in schema.units.items() if name == "time"},
        first_time=first,
        last_time=last,
        notes=data.notes,
    )


def _columns(listed: list[Column], roles: Roles) -> list[PreviewColumn]:
    # A refusal may have come before the variables were chosen. They would have been what is left of the numbers.
    variables = roles.variables or [column for column in roles.unassigned if column.numbers is not None]
    taken: dict[_Role, list[Column]] = {
        "variable": variables,
        "forcing": roles.forcings,
        "time": roles.time,
        "trajectory": roles.trajectory,
    }
    role_of = {column: role for role, columns in taken.items() for column in columns}
    return [
        PreviewColumn(
            name=column.name,
            unit=column.unit,
            role=role_of.get(column),
            cells=np.size(column.numbers[0]) if column.cells and column.numbers is not None else None,
            first_values=_texts(column),
        )
        for column in listed
    ]


def _texts(column: Column) -> list[str | None]:
    if isinstance(column.values, Text):
        return [cell and str(cell)[:_LONGEST_VALUE] for cell in column.values.cells[:_ROWS].to_pylist()]
    values = column.values[:_ROWS, 0] if column.cells else column.values[:_ROWS]
    texts = np.datetime_as_string(values, unit="auto") if values.dtype.kind == "M" else map(str, values)
    return [None if text in ("nan", "NaT") else text.removesuffix(".0") for text in texts]
