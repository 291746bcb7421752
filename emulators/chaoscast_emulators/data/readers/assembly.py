"""The one place where a table becomes `Trajectories`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import Flags, Floats, InputError, Integers
from chaoscast_emulators.data.readers.clock import Clock, counted_clock, stamped_clock
from chaoscast_emulators.data.readers.clues import run_numbers
from chaoscast_emulators.data.readers.month_table import unfolded
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.roles import Roles
from chaoscast_emulators.data.readers.stamps import stamps_of
from chaoscast_emulators.data.readers.table import Column, Table, counted
from chaoscast_emulators.data.schema import Schema, listing
from chaoscast_emulators.data.trajectories import Trajectories

_NINES = [9.99, 99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 99999, 999999, 1e20, 1e30, 1e36, 9.96921e36]
_FILL_VALUES = np.array([*_NINES[3:], *(-nines for nines in _NINES), -32768, -32767])


def assemble(table: Table, options: ReadOptions) -> Trajectories:
    if options.variables in (None, ("value",)) and not options.forcings and (monthly := unfolded(table)) is not table:
        table, options = monthly, options.model_copy(update={"time": "year,month"})
    if len(table) < 2:
        raise InputError(f"file: it has {counted(len(table), 'row')} of data; a time series needs at least 2.")
    roles = Roles(table, options)
    used = [*roles.variables, *roles.forcings]
    complete, any_value, holed = np.ones(len(table), dtype=bool), np.zeros(len(table), dtype=bool), []
    for column in used:
        present = _present(column, table, options.missing)
        complete &= present
        any_value |= present
        if not present.all():
            holed.append(repr(column.name))
    try:
        clock = _clock(table, roles, options, any_value)
    except InputError as error:
        # The fault may be in a guess, such as which column is the time.
        raise InputError(" ".join([str(error), *roles.notes])) from None
    complete = complete if clock.order is None else complete[clock.order]
    kept = np.flatnonzero(complete)
    opens = np.flatnonzero((clock.opens | np.append(True, ~complete[:-1]))[complete])
    notes = [*table.notes, *roles.notes, *clock.notes]
    if holed:
        notes.append(
            f"{counted(len(table) - len(kept), 'row')} with no value for {listing(holed)} left out, "
            f"which leaves {counted(len(opens), 'fragment')}. Nothing was filled in."
        )
    if len(opens) == len(kept):
        raise InputError(" ".join(["file: no two complete rows follow one another in time.", *notes]))
    bounds = np.append(opens, len(kept))
    if not roles.time and len(roles.variables) > 10 * (longest := np.diff(bounds).max()):
        notes.append(
            f"The file was read as {longest} times of {len(roles.variables)} variables; time runs down the rows."
        )
    schema = Schema(
        variables=tuple(column.name for column in roles.variables),
        forcings=tuple(column.name for column in roles.forcings),
        dt=clock.dt,
        layout=options.layout or ("sites" if table.layout == "ring" and options.variables else table.layout),
        time_unit=clock.unit,
        origin=clock.origin,
        units=_units(used, roles.time if clock.unit is None else []),
    )
    rows = kept if clock.order is None else clock.order[kept]
    states, forcing = _gathered(roles.variables, rows), _gathered(roles.forcings, rows)
    return Trajectories(schema, states, forcing, bounds, clock.times[kept[opens]], tuple(notes), not roles.time)


def _units(used: list[Column], undated: list[Column]) -> dict[str, str]:
    """The unit of times that are plain numbers goes under the name `time`."""
    of_time = undated[0].unit.partition(" since ")[0] if undated and undated[0].numbers is not None else ""
    units = {"time": of_time} | {column.name: column.unit for column in used}
    return {name: unit for name, unit in units.items() if unit}


def _gathered(columns: list[Column], rows: Integers) -> Floats:
    """Block by block, so that columns which are views of one array are read while it is in the cache."""
    table = np.empty((len(rows), len(columns)))
    sources = [np.asarray(column.values) for column in columns]
    size = max(1024, 2**18 // max(len(columns), 1))
    for start in range(0, len(rows), size):
        block = rows[start : start + size]
        for at, source in enumerate(sources):
            table[start : start + size, at] = source[block]
    return table


def _present(column: Column, table: Table, missing: tuple[float, ...] | None) -> Flags:
    """Where the column has a value. One that would pass for a measurement, and is none, is refused."""
    values = np.ascontiguousarray(column.values)
    if np.isinf(values).any():
        place = table.place(int(np.isinf(values).argmax()))
        raise InputError(f"file: the column {column.name!r} is infinite on {place}. Mend or empty the cell.")
    present = ~np.isnan(values)
    if missing is not None:
        for mark in missing:
            present &= ~_is_mark(values, mark)
        return np.asarray(present)
    known = values[present].astype(np.float64, copy=False)
    for extreme in (known.min(), known.max()) if len(known) else ():
        if _is_mark(_FILL_VALUES, extreme).any() and _stands_apart(extreme, known):
            raise InputError(
                f"missing: {extreme:g} on {table.place(int((values == extreme).argmax()))}, in the column "
                f"{column.name!r}, looks like a mark for a missing value. Set missing to {extreme:g} if it is, "
                "or to a number that the file does not hold if it is not."
            )
    return np.asarray(present)


def _is_mark(values: NDArray[Any], mark: float) -> Flags:
    """To single precision: -99.9 that was once a float32 stays -99.900002, whatever holds it now."""
    rounding = max(1e-7, float(np.finfo(values.dtype).eps) / 2 if values.dtype.kind == "f" else 0)
    return np.isclose(values, np.float64(mark), rtol=rounding, atol=0)


def _stands_apart(extreme: float, known: Floats) -> bool:
    others = known[known != extreme]
    if not len(others) or not np.ptp(others):
        return False
    # The gap may be small beside the range of a quantity that is never negative, such as a river's flow.
    return bool(extreme < 0 <= others.min() or np.abs(others - extreme).min() > np.ptp(others) / 2)


def _clock(table: Table, roles: Roles, options: ReadOptions, any_value: Flags) -> Clock:
    runs = run_numbers(roles.trajectory[0]) if roles.trajectory else None
    if runs is not None:
        _check_filled(runs < 0, any_value, table, "trajectory")
    if not roles.time:
        index = np.asarray(roles.index[0].values, dtype=np.float64) if roles.index else None
        if index is not None and runs is None and _is_shuffled(index):
            raise InputError(
                f"time: the index {roles.index[0].name!r} is out of order. Name it as time to sort the rows by it, "
                "or save the file without it."
            )
        return counted_clock(len(table), runs, index, table.breaks, options.dt or options.default_dt)
    stamps = stamps_of(roles.time, table, options.date_format)
    unstamped = np.isnan(stamps.times)
    _check_filled(unstamped, any_value, table, "time")
    if not unstamped.any():
        return stamped_clock(stamps, runs, options.dt, table.place)
    rows = np.flatnonzero(~unstamped)
    if not len(rows):
        raise InputError("file: it has no values.")
    stamps, runs = replace(stamps, times=stamps.times[rows]), None if runs is None else runs[rows]
    clock = stamped_clock(stamps, runs, options.dt, lambda row: table.place(rows[row]))
    return replace(clock, order=rows if clock.order is None else rows[clock.order])


def _is_shuffled(index: Floats) -> bool:
    """To start again is not to go back, however short the stretches are."""
    falls = np.diff(index) <= 0
    return bool(falls.mean() > 1 / 3 and (index[1:][falls] != index[0]).any())


def _check_filled(empty: Flags, any_value: Flags, table: Table, option: str) -> None:
    if (lost := empty & any_value).any():
        raise InputError(f"{option}: {table.place(int(lost.argmax()))} has values, but no {option}.")
