"""From a request's history to the even rows that a model starts from, with their time and forcing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Flags, Floats, InputError, Integers, Strict
from chaoscast_emulators.data.alignment.columns import check_units, find_columns, needed_columns, own_cells
from chaoscast_emulators.data.alignment.forcings import GivenForcing, Past, Series, given_forcings, joined
from chaoscast_emulators.data.alignment.measurements import SPIN_UP, Measurements
from chaoscast_emulators.data.alignment.rows import Datasets, Rows, of_labelled, of_record, opened
from chaoscast_emulators.data.alignment.sources import Labelled, Names, Source, Stored, Times
from chaoscast_emulators.data.alignment.times import (
    in_step,
    nearest_samples_per_step,
    on_clock,
    record_step,
    several_series,
)
from chaoscast_emulators.data.forcing import Forcing, Ramp
from chaoscast_emulators.data.schema import Schema, expanded, listing, positions
from chaoscast_emulators.data.timeline import last_measured
from chaoscast_emulators.domains.geometry import Geometry


class Start(Strict):
    """The fields of a request that say where a run starts, and what drives it."""

    history: Source
    """Rows in the data's units, ending at the present. More than the model needs help to estimate the state."""
    variables: Names | None = None
    """The names of a plain history's columns. Of any other, the columns to use, if not those of the model's names."""
    forcings: Names | None = None
    """The history's columns for the model's forcings, if not those of the same names."""
    time: float | str | None = None
    """Of the present: an ISO date if the data had dates, else a number."""
    times: Times | None = None
    """In place of `time`: one for each row of a plain history."""
    row: int | None = None
    """The present, if not the last row. A negative number counts from the end."""
    every: int | None = Field(None, ge=1, lt=2**31)
    """Take one row in this many. By default 1 or, of a stored dataset, as many as one step spans."""
    forcing: dict[str, GivenForcing] = Field(default_factory=dict)
    """For each forcing a number, a ramp, a list of values, or a labelled series."""
    forcing_from: Source | None = None
    """A table with a column for any of the forcings."""


@dataclass(frozen=True, eq=False)
class Aligned:
    variables: tuple[str, ...]
    history: Floats
    forcing: Mapping[str, Forcing | Floats]
    time: float | str | None
    time_zone: str | None = None
    grid: Geometry | None = None
    """Of a shared model's history, if that has other cells than the model."""
    measurements: Measurements | None = None
    """If `history` has holes, or stands for rows at uneven times."""


@dataclass(frozen=True, eq=False)
class Aligner:
    """For one request. A shared model takes any columns, and another its own."""

    model: Schema
    shared: bool
    fewest_rows: int
    lookback: int
    """A complete stretch of so many rows leaves nothing to gain from those before it."""
    useful_rows: int
    steps: int
    datasets: Datasets | None = None
    immediate: Collection[str] = ()
    """The forcings that act on their own row."""

    def align(self, start: Start, given: Mapping[str, float | Ramp | Series] | None = None) -> Aligned:
        """`given` saves reading again a forcing that many starts share."""
        model = self.model
        if isinstance(start.history, np.ndarray) and self._is_ready(start, start.history):
            return Aligned(model.variables, start.history, cast(dict[str, Forcing], start.forcing), start.time)
        if given is None:
            given = given_forcings(start.forcing, start.forcing_from, model, self.datasets)
        rows, present, every = self._rows(start, self.steps if len(given) < len(model.forcings) else 0)
        states, forcings = self._columns(rows, start)
        first, now = present % every, present // every
        history = rows.columns(states, "history")[first : present + 1 : every]
        known, time, drive = np.asarray(np.isfinite(history).all(axis=1)), start.time, history[:, :0]
        if forcings:
            is_immediate = np.array([name in self.immediate for name in forcings])
            drive = _step_means(rows.columns(list(forcings.values()), "history"), first, every, is_immediate)
            known = np.isfinite(drive).all(axis=1) & np.pad(known, (0, len(drive) - len(known)), constant_values=True)
        clock = None if rows.clock is None else rows.clock[first::every][: len(known)]
        if rows.times:
            stamps = rows.times[first::every][: len(known)]
            clock = on_clock(model, stamps, rows.units.get("time", ""), "history")
            if time is not None and not (rows.counted or isinstance(start.history, Stored)):
                raise InputError(f"time: the history has its own times, and ends at {stamps[now]}.")
            time = _moment(model, stamps[now], clock[now]) if time is None else time
        if clock is not None:
            known &= in_step(model, clock, now)
        oldest, end = _stretch(known, now)
        kept, given_rows, found = now + 1 - oldest, (rows.first + present) // every + 1, None
        if oldest and kept < self.lookback and (kept < self.fewest_rows or np.isfinite(history[:oldest]).any()):
            found = Measurements.of(model, history, drive[: now + 1], clock, self.fewest_rows, self.useful_rows)
            history, drive = found.table, np.vstack([found.forcing, drive[now + 1 : end]])
            found = found if found.note else None
        else:
            history, drive = history[oldest:], drive[oldest:end]
        if (kept := len(history)) < self.fewest_rows:
            held = f"and only {kept} follow the last gap" if kept < given_rows else f"not {kept}"
            raise InputError(f"history: the model needs at least {self.fewest_rows} rows, {held}.")
        whole = kept - 1 + max((len(rows.values) - present) // every, 1)  # only the present's step may be cut short
        recorded = {name: drive[: None if name in self.immediate else whole, at] for at, name in enumerate(forcings)}
        past = Past(kept, given_rows, start.time if rows.counted else time, recorded, found.placed if found else None)
        variables = tuple(states) if self.shared else model.variables
        forcing, grid = joined(given, past, self.steps, model, self.immediate), None
        if rows.grid and variables != model.variables:
            grid = rows.grid.picked(np.array(positions(variables, rows.names, "variables")), len(variables))
        return Aligned(variables, history, forcing, time, rows.time_zone, grid, found)

    def _is_ready(self, start: Start, rows: Floats) -> bool:
        """Whether a request needs no lining up. Most do not, and their time is counted in microseconds."""
        options = start.variables, start.forcings, start.times, start.row, start.every
        return (
            options == (None,) * len(options)
            and start.forcing_from is None
            and start.forcing.keys() == {*self.model.forcings}
            and Labelled not in map(type, start.forcing.values())
            and rows.shape[1] == len(self.model.variables)
            and len(rows) >= self.fewest_rows
            and bool(np.isfinite(rows).all())
        )

    def _rows(self, start: Start, ahead: int) -> tuple[Rows, int, int]:
        """The rows, the present among them, and how many make a step. Of a dataset, only those that are of use."""
        source, every = start.history, start.every or 1
        if isinstance(source, np.ndarray):
            if start.times is not None and len(start.times) != len(source):
                raise InputError(f"times: give one for each of the {len(source)} rows, not {len(start.times)}.")
            rows = Rows(self._by_position(source.shape[1], start.variables), source, start.times)
        elif start.times is not None:
            raise InputError("times: they go with plain rows; any other history holds its own.")
        elif isinstance(source, Labelled):
            rows = of_labelled(source, self.model)
            if isinstance(source.columns, int) and not source.grids:
                rows = replace(rows, names=self._by_position(source.columns, None), sites=None)
        else:
            record = opened(source, self.model, self.datasets, every)
            if record.is_tidy:
                every = record_step(self.model, record.schema, start.every if isinstance(source, Stored) else every)
            elif start.every is None and isinstance(source, Stored):
                every = nearest_samples_per_step(self.model, record.schema)
            bounds, begins = record.bounds, record.start_times
            if start.row is None and (begins[1:] < begins[:-1] + (np.diff(bounds)[:-1] - 0.5) * record.schema.dt).any():
                raise several_series()
            row = _present(start.row, 0, int(bounds[-1]))
            if not record.is_tidy and start.row in (None, -1):
                row = last_measured(record.window, row)
            fragment = np.searchsorted(bounds, row, side="right")
            first = max(int(bounds[fragment - 1]), row - (self.useful_rows - 1) * every)
            if not record.is_tidy or (fragment > 1 and row - first < (self.lookback - 1) * every):
                first = max(0, row - (self.useful_rows + SPIN_UP) * every)
                first += int(record.window(first, row + 1).series(record.schema.dt * every).bounds[-2])
            rows = of_record(record, first, min(int(bounds[fragment]), row + (ahead + 1) * every), self.model)
            return rows, row - first, every
        return rows, _present(start.row, rows.first, len(rows.values)), every

    def _by_position(self, width: int, names: Sequence[str] | None) -> Sequence[str]:
        """An array holds the model's variables, or else all the columns of the array that it learnt from."""
        variables = self.model.variables
        if names is not None and len(names) != width:
            raise InputError(f"variables: there are {len(names)} names for the history's {width} columns.")
        if names is not None or width == len(variables):
            return names or variables
        numbered = [f"{'site' if self.shared else 'x'}{at}" for at in range(width)]
        if not self.shared and {*numbered} != {*self.model.columns}:
            raise InputError(f"history: each row needs {len(variables)} values ({listing(variables)}), not {width}.")
        return numbered

    def _columns(self, rows: Rows, start: Start) -> tuple[Sequence[str], dict[str, str]]:
        """The columns of the states, and that of each forcing which the history records."""
        model, chosen = self.model, None if isinstance(start.history, np.ndarray) else start.variables
        forcings = find_columns(model.forcings, rows.names, model, rows.grid)
        if start.forcings is not None:
            named = needed_columns(model, "forcings", start.forcings, rows.names, "history", rows.grid)
            forcings = dict(zip(model.forcings, named, strict=True))
        states: Sequence[str]
        if self.shared:
            cells, driving = {*own_cells(model, rows.grid, rows.names)}, {*forcings.values()}
            sites = [name for name in rows.sites or rows.names if name not in driving and (name in cells or not cells)]
            states = expanded(chosen, rows.grid, rows.names) if chosen else sites
        else:
            is_unnamed = rows.names == ["x0"] and len(model.variables) == 1
            states = needed_columns(
                model, "variables", rows.names if is_unnamed else chosen, rows.names, "history", rows.grid
            )
        if not states or len({*states, *forcings.values()}) < len(states) + len(forcings):
            raise InputError("variables: give at least one column, and none twice or as a forcing too.")
        known_as = [*(states if self.shared else model.variables), *forcings]
        check_units(model, dict(zip([*states, *forcings.values()], known_as, strict=True)), rows.units, "history")
        return states, forcings


def _present(row: int | None, first: int, rows: int) -> int:
    """Where `row` lies among `rows` rows, before which `first` were left out."""
    place = rows - 1 if row is None else rows + row if row < 0 else row - first
    if not 0 <= place < rows:
        raise InputError(f"row: the data have {first + rows:,} rows, counted from 0, so there is no row {row}.")
    return place


def _step_means(forcing: Floats, first: int, every: int, is_immediate: Flags) -> Floats:
    """As in a training with a lead: the mean over the step after each row or, if immediate, the step before."""

    def means(opens: Integers, stop: int) -> Floats:
        return np.asarray(np.add.reduceat(forcing[:stop], opens) / np.diff(opens, append=stop)[:, None])

    rows = np.arange(first, len(forcing), every)
    return np.where(is_immediate, means(np.maximum(rows + 1 - every, 0), rows[-1] + 1), means(rows, len(forcing)))


def _stretch(known: Flags, now: int) -> tuple[int, int]:
    """The first row, and the one after the last, of the unbroken stretch around the present, which it may lack."""
    if known.all():
        return 0, len(known)
    gaps = np.flatnonzero(~known)
    return int(gaps[gaps <= now].max(initial=-1)) + 1, int(gaps[gaps > now].min(initial=len(known)))


def _moment(model: Schema, stamp: float | str, time: float) -> float | str | None:
    """A row's time as a request gives it. Numbers are no dates, unless they are years."""
    if isinstance(stamp, str):
        return stamp
    is_year = model.time_unit == "years" and stamp.is_integer() and 1000 <= stamp <= 9999
    return f"{stamp:.0f}" if is_year else None if model.has_dates else float(time)
