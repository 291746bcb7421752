"""Every form of source as one kind of table."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import TypeAlias

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.alignment.columns import cell_names, units_in
from chaoscast_emulators.data.alignment.sources import Labelled, Stored, Text, Times
from chaoscast_emulators.data.alignment.times import conversion, unit_of
from chaoscast_emulators.data.calendar import has_calendar_dates, iso_dates
from chaoscast_emulators.data.grids import geometry_of
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.readers import read
from chaoscast_emulators.data.schema import Schema, positions
from chaoscast_emulators.domains.geometry import Coordinate, Geometry, GriddedVariable, mask_of

_MOST_BYTES = 2**28  # of the numbers in a text


@dataclass(frozen=True, eq=False)
class Record:
    """A dataset, of which only a `window` of rows need be read."""

    schema: Schema
    bounds: Integers
    start_times: Floats
    window: Callable[[int, int], Observations]
    counted: bool
    is_tidy: bool = True
    """Whether its rows are complete, and those of a fragment one `dt` apart."""


Datasets: TypeAlias = Callable[[str], Record]
"""Opens a stored dataset by its id."""


@dataclass(frozen=True, eq=False)
class Rows:
    names: Sequence[str]
    values: Floats
    times: Times | None
    units: dict[str, str] = field(default_factory=dict)
    sites: Sequence[str] | None = None
    """The columns that a shared model may forecast, if not all."""
    first: int = 0
    """How many earlier rows were left out."""
    counted: bool = False
    """Whether the times only count the rows, so that nothing can be lined up by them."""
    time_zone: str | None = None
    grid: Geometry | None = None
    clock: Floats | None = None
    """In the unit of the model's `dt`, for rows that skip steps and have no `times` of the model's kind."""

    def columns(self, names: Sequence[str], field: str) -> Floats:
        if len({*self.names}) < len(self.names) and sum(map({*names}.__contains__, self.names)) > len({*names}):
            raise InputError(f"{field}: two columns have the same name.")
        return self.values[:, positions(names, self.names, field)]


def opened(source: Stored | Text | Observations, model: Schema, datasets: Datasets | None, every: int = 1) -> Record:
    if isinstance(source, Stored):
        if datasets is None:
            raise InputError("dataset: only a service has stored datasets; give the Trajectories themselves.")
        record = datasets(source.dataset)
        return record if source.counted is None else replace(record, counted=source.counted)
    if isinstance(source, Text):
        calendar = None if model.calendar == "standard" else model.calendar  # which text cannot state
        options = {"default_dt": model.dt / every, "calendar": calendar} | source.read.model_dump(exclude_unset=True)
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "rows.txt")).write_bytes(source.text.encode())
            source = read(path, options=source.read.model_copy(update=options), max_bytes=_MOST_BYTES)
    return Record(
        source.schema, source.bounds, source.start_times, source.window, source.counted_times, not source.may_have_holes
    )


def of_record(record: Record, first: int, stop: int, model: Schema) -> Rows:
    """The rows from `first` up to `stop`. They keep their times if both they and the model have dates, or neither."""
    data = record.window(first, stop)
    schema, clock = data.schema, data.times()
    times: Times | None = None if model.has_dates or schema.has_dates else clock.tolist()
    if model.has_dates and has_calendar_dates(schema, clock):
        times = iso_dates(schema, clock)
        if schema.time_zone and schema.time_unit == "seconds":
            times = [f"{date}Z" if "T" in date else f"{date}T00:00Z" for date in times]
    values, skips = np.hstack([data.states, data.forcing]), data.stamps is not None or len(data.lengths) > 1
    return Rows(
        schema.columns,
        values,
        times,
        schema.units,
        schema.variables,
        first,
        record.counted,
        schema.time_zone,
        schema.grid,
        clock * conversion(unit_of(schema), model, "history") if skips and times is None else None,
    )


def of_labelled(table: Labelled, model: Schema) -> Rows:
    """Each cell of a grid becomes a column."""
    tables, columns = table.tables(), table.columns
    names = [f"x{at}" for at in range(columns)] if isinstance(columns, int) else list(columns)
    sites, units = names.copy(), units_in(names, model) | table.units
    gridded = tables[bool(columns) :]
    geometry = _geometry(table, gridded, len(names)) if model.grid and gridded else None
    for at, (name, grid) in enumerate(table.grids.items()):
        if geometry:
            cells: Sequence[str] = list(geometry.cell_names(geometry.variables[at]))
            gridded[at] = gridded[at][:, geometry.present(geometry.variables[at]).ravel()]
        else:
            cells = cell_names(name, grid, model)
        missing = np.isnan(gridded[at])
        names += cells
        sites += compress(cells, np.count_nonzero(missing[~missing.all(axis=1)], axis=0) == 0)
        units |= dict.fromkeys(cells, table.units.get(name, ""))
    values = np.hstack([*tables[: bool(columns)], *gridded])
    return Rows(names, values, table.times, units, sites, table.first_row, grid=geometry)


def _geometry(table: Labelled, gridded: Sequence[Floats], start: int) -> Geometry:
    """A cell that has no value in any row is masked."""
    sizes, coordinates, variables = dict[str, int](), dict[str, Coordinate](), []
    for (name, grid), values in zip(table.grids.items(), gridded, strict=True):
        agree = [sizes.setdefault(axis, size) == size for axis, size in grid.sizes.items()]
        agree += [coordinates.setdefault(each.name, each) == each for each in grid.all_coordinates()]
        if not all(agree):
            raise InputError(f"grids: an axis of {name!r} differs from another grid's axis of the same name.")
        if not (present := np.asarray(~np.isnan(values).all(axis=0))).any():
            raise InputError(f"grids: {name!r} has no values.")
        unit, mask = table.units.get(name, ""), mask_of(present)
        variables.append(GriddedVariable(name=name, axes=tuple(grid.axes), unit=unit, start=start, mask=mask))
        start += int(present.sum())
    return geometry_of(sizes, list(coordinates.values()), variables)
