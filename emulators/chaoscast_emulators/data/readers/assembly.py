"""The one place where a table becomes `Observations`: `Trajectories`, if it is even and its rows are complete."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from chaoscast_emulators.base import Flags, Floats, InputError, Integers
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.readers import fill_values
from chaoscast_emulators.data.readers.inference import run_numbers
from chaoscast_emulators.data.readers.month_table import unfolded
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.roles import Roles
from chaoscast_emulators.data.readers.sampling import Sampling, by_count, by_stamps
from chaoscast_emulators.data.readers.table import Column, Table, counted, with_preview
from chaoscast_emulators.data.schema import NO_GRID, Schema, listing, repeated
from chaoscast_emulators.data.trajectories import Trajectories


def as_series(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """The table with a row for each time, and the options for that."""
    if options.variables in (None, ("value",)) and not options.forcings and (monthly := unfolded(table)) is not table:
        table, options = monthly, options.model_copy(update={"time": "year,month"})
    if len(table) < 2:
        raise InputError(f"file: it has {counted(len(table), 'row')} of data; a time series needs at least 2.")
    return table, options


def assemble(table: Table, options: ReadOptions) -> Observations:
    table, options = as_series(table, options)
    try:
        return assembled(table, Roles(table, options).assign(), options)
    except InputError as error:
        raise with_preview(error, table.columns, table.place(0)) from None


def assembled(table: Table, roles: Roles, options: ReadOptions) -> Observations:
    complete, any_value, holed = _filled_rows(table, roles, options)
    try:
        sampling = _sampling(table, roles, options, any_value)
    except InputError as error:
        raise InputError(" ".join([str(error), *roles.notes])) from None
    if sampling.order is not None:
        complete, any_value = complete[sampling.order], any_value[sampling.order]
    notes = [*table.notes, *roles.notes, *sampling.notes]
    has_holes = not complete.all() and (options.keep_empty or bool((any_value & ~complete).any()))
    is_tidy = not (has_holes or sampling.uneven)
    kept, opens = (
        _fragments(complete, sampling.opens) if is_tidy else _measured(any_value | options.keep_empty, sampling.begins)
    )
    if sampling.gap_note:
        notes.append(sampling.gap_note + ("; the series is split there." if is_tidy else "."))
    if is_tidy and holed:
        notes.append(
            f"{counted(len(table) - len(kept), 'row')} with no value for {listing(holed)} left out, "
            f"which leaves {counted(len(opens), 'fragment')}. Nothing was filled in."
        )
    elif incomplete := int(np.count_nonzero(~complete[kept])):
        notes.append(
            f"Values of {listing(holed)} are missing in {counted(incomplete, 'row')} of {len(kept):,}. "
            "The rows are kept as they were measured, and nothing was filled in."
        )
    if len(opens) == len(kept):
        if is_tidy and 1 < len(kept) < len(table) and not options.keep_empty:  # no two follow each other
            return assembled(table, roles, options.model_copy(update={"keep_empty": True}))
        raise InputError(" ".join(["file: no two rows with values follow one another in time.", *notes]))
    bounds = np.append(opens, len(kept))
    if not roles.time and len(roles.variables) > 10 * (longest := np.diff(bounds).max()):
        notes.append(
            f"The file was read as {longest} times of {len(roles.variables)} variables; time runs down the rows."
        )
    stamps = sampling.stamps
    if stamps.unit is None and (options.time_zone or options.calendar not in (None, "standard")):
        raise InputError("calendar, time_zone: the file has no dates, so leave them out.")
    columns = _schema_columns(table, roles, options)
    columns["units"] = _time_unit(roles.time if stamps.unit is None else []) | columns["units"]
    schema = Schema(
        **columns,
        dt=sampling.dt,
        time_unit=stamps.unit,
        origin=stamps.origin,
        calendar=stamps.calendar,
        time_zone=stamps.zone,
    )
    rows = kept if sampling.order is None else sampling.order[kept]
    states, forcing = _gathered(roles.variables, rows), _gathered(roles.forcings, rows)
    fields = schema, states, forcing, bounds, stamps.times[kept[opens]], tuple(notes), not roles.time
    if is_tidy:
        return Trajectories(*fields)
    for values in (states, forcing) if options.missing else ():
        values[~fill_values.has_value(values, options)] = np.nan
    return Observations(*fields, _own_times(sampling, kept))


def _fragments(complete: Flags, opens: Flags) -> tuple[Integers, Integers]:
    """The complete rows, and which of them begin a fragment."""
    return np.flatnonzero(complete), np.flatnonzero((opens | np.append(True, ~complete[:-1]))[complete])


def _measured(has_value: Flags, begins: Flags) -> tuple[Integers, Integers]:
    """The same for each run's rows from its first value to its last."""
    runs, firsts = np.cumsum(begins) - 1, np.flatnonzero(begins)
    seen: Integers = np.cumsum(has_value) - (np.cumsum(has_value) - has_value)[firsts][runs]
    totals = np.add.reduceat(has_value, firsts, dtype=np.int64)[runs]
    return _fragments(has_value | ((seen > 0) & (seen < totals)), begins)


def _own_times(sampling: Sampling, kept: Integers) -> Floats | None:
    """Each kept row's time, or `None` if they follow from `dt`. Even times lose the rounding of their stamps."""
    times, opens = sampling.stamps.times, sampling.opens
    if sampling.uneven:
        return times[kept]
    if np.array_equal(opens, sampling.begins):
        return None
    rows = np.arange(len(times))
    firsts = np.maximum.accumulate(np.where(opens, rows, 0))
    even = times[firsts] + (rows - firsts) * sampling.dt
    return np.where(np.abs(even - times) < 1e-6 * sampling.dt, times, even)[kept]


def _schema_columns(table: Table, roles: Roles, options: ReadOptions) -> dict[str, Any]:
    """The names, units and layout. A gridded variable gives a column for each of its cells."""
    names: list[str] = []
    units, gridded, width = dict[str, str](), [], 0
    for column in (*roles.variables, *roles.forcings):
        own = list(table.grid.cell_names(column.cells)) if table.grid and column.cells else [column.name]
        gridded += [column.cells.model_copy(update={"start": len(names)})] if column.cells else []
        names += own
        units |= dict.fromkeys(own if column.unit else (), column.unit)
        width = len(names) if column is roles.variables[-1] else width
    if (name := repeated(names)) is not None:
        raise InputError(f"file: more than one column is named {name!r}; rename them to differ.")
    grid = table.grid.with_variables(gridded) if table.grid and gridded and gridded[0].start < width else None
    if grid is None and (options.periodic or options.layout == "grid"):
        raise InputError(f"{'periodic' if options.periodic else 'layout'}: {NO_GRID}")
    layout = options.layout or ("sites" if table.layout == "ring" and options.variables else table.layout)
    roles_of = {"variables": tuple(names[:width]), "forcings": tuple(names[width:])}
    return roles_of | {"units": units, "layout": "grid" if grid else layout, "grid": grid}


def _time_unit(undated: list[Column]) -> dict[str, str]:
    """The unit of times that are plain numbers goes under the name `time`."""
    unit = undated[0].unit.partition(" since ")[0] if undated and undated[0].numbers is not None else ""
    return {"time": unit} if unit else {}


def _gathered(columns: list[Column], rows: Integers) -> Floats:
    """Block by block, so that columns which are views of one array are read while it is in the cache."""
    sources = [np.asarray(column.values).reshape(len(column.values), -1) for column in columns]
    edges = np.cumsum([0, *(source.shape[1] for source in sources)]).tolist()
    table = np.empty((len(rows), edges[-1]))
    size = max(1024 * len(columns), 2**18) // max(edges[-1], 1) + 1
    for start in range(0, len(rows), size):
        block = rows[start : start + size]
        for (first, stop), source in zip(pairwise(edges), sources, strict=True):
            table[start : start + size, first:stop] = source[block]
    return table


def _filled_rows(table: Table, roles: Roles, options: ReadOptions) -> tuple[Flags, Flags, list[str]]:
    """The rows with every value, those with any, and the holed columns. Infinity and fill values are refused."""
    complete, any_value, holed = np.ones(len(table), dtype=bool), np.zeros(len(table), dtype=bool), []
    marked = {}
    for column in (*roles.variables, *roles.forcings):
        values = np.ascontiguousarray(column.values)
        present = fill_values.has_value(values, options)
        by_row = len(values), -1  # a gridded variable has many values in a row
        if (infinite := (np.isinf(values) & present).reshape(by_row).any(axis=1)).any():
            place = table.place(int(infinite.argmax()))
            raise InputError(f"file: the column {column.name!r} is infinite on {place}. Mend or empty the cell.")
        complete &= present.reshape(by_row).all(axis=1)
        any_value |= present.reshape(by_row).any(axis=1)
        if not present.all():
            holed.append(repr(column.name))
            values = values[present]
        if marks := fill_values.unnamed_marks(values.ravel(), options):
            marked[column] = marks
    if marked:
        raise fill_values.refusal(marked, table, options)
    return complete, any_value, holed


def _sampling(table: Table, roles: Roles, options: ReadOptions, any_value: Flags) -> Sampling:
    runs = run_numbers(*roles.trajectory) if roles.trajectory else None
    if runs is not None:
        _check_filled(runs < 0, any_value, table, "trajectory")
    if (stamps := roles.stamps) is None:
        index = np.asarray(roles.index[0].values, dtype=np.float64) if roles.index else None
        if index is not None and runs is None and _is_shuffled(index):
            raise InputError(
                f"time: the index {roles.index[0].name!r} is out of order. Name it as time to sort the rows by it, "
                "or save the file without it."
            )
        return by_count(len(table), runs, index, table.breaks, options.dt or options.default_dt)
    unstamped = np.isnan(stamps.times)
    _check_filled(unstamped, any_value, table, "time")
    if not unstamped.any():
        return by_stamps(stamps, runs, options, table.place)
    rows = np.flatnonzero(~unstamped)
    if not len(rows):
        raise InputError("file: it has no values.")
    stamps, runs = replace(stamps, times=stamps.times[rows]), None if runs is None else runs[rows]
    sampling = by_stamps(stamps, runs, options, lambda row: table.place(rows[row]))
    return replace(sampling, order=rows if sampling.order is None else rows[sampling.order])


def _is_shuffled(index: Floats) -> bool:
    """Whether the index often falls. One that only returns to its first value counts the rows of several runs."""
    falls = np.diff(index) <= 0
    return bool(falls.mean() > 1 / 3 and (index[1:][falls] != index[0]).any())


def _check_filled(empty: Flags, any_value: Flags, table: Table, option: str) -> None:
    if (lost := empty & any_value).any():
        raise InputError(f"{option}: {table.place(int(lost.argmax()))} has values, but no {option}.")
