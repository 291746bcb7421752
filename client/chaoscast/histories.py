"""From what a user holds to the rows that a model starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from chaoscast.clock import ROWS_TO_TELL, Clock
from chaoscast.errors import Refused
from chaoscast.frames import (
    Floats,
    Times,
    column_names,
    find_column,
    might_be_times,
    needed_column,
    numbers,
    rows_after_gaps,
    split_times,
    unit_of,
)


@dataclass(frozen=True)
class Needs:
    """What a model asks of a history."""

    variables: list[str]
    forcings: list[str]
    clock: Clock
    shared: bool
    fewest_rows: int
    useful_rows: int
    units: Mapping[str, str] = field(default_factory=dict)
    layout: str = "vector"

    def forcing_columns(self, labels: list[str]) -> dict[str, int]:
        """Where the forcings are. The column of a variable `f` never stands in for a forcing `F`."""
        own = {*self.variables, *self.forcings}
        found = {name: at for name in self.forcings if (at := find_column(name, labels)) is not None}
        return {name: at for name, at in found.items() if labels[at] == name or labels[at] not in own}

    def is_whole_array(self, array: Floats) -> bool:
        """Whether these are the columns of the array that the model learnt from, its forcings among them."""
        if self.shared or not self.forcings or array.ndim != 2:
            return False
        return {*self.variables, *self.forcings} == {f"x{at}" for at in range(array.shape[1])}

    def check_units(self, stated: Mapping[str, str | None], argument: str = "history") -> None:
        """`stated` has every column. A new site must be in the unit that all the model's sites have."""
        if not (self.units and any(stated.values())):
            return
        labels, of_sites = list(stated), {self.units.get(name) for name in self.variables}
        is_sites = self.shared and argument == "history" and len(of_sites) == 1
        expected: dict[str, str | None] = dict.fromkeys(labels, of_sites.pop() if is_sites else None)
        for name in self.variables + self.forcings:
            if (at := find_column(name, labels)) is not None:
                expected[labels[at]] = self.units.get(name)
        for label, unit in expected.items():
            if unit and (stated[label] or unit).split() != unit.split():
                raise Refused(
                    f"{argument}: {label!r} is in {stated[label]}, but the model learnt it in {unit}. "
                    "Convert it or, if that is the same unit, spell it so."
                )


@dataclass(frozen=True, eq=False)
class History:
    """The last rows without a gap, in the model's order of columns."""

    states: Floats
    sites: list[str] | None
    """The names of the columns, if they are a shared model's and have any."""
    given_rows: int
    times: "Times | None" = None
    forcing: Mapping[str, Floats] = field(default_factory=dict)
    """The forcings that were recorded with it."""
    counted_times: bool = False
    """Whether its times only count the rows of a file, so that nothing can be lined up by them."""

    @property
    def present(self) -> Any:
        return None if self.times is None else self.times[-1]


def from_array(data: Any, needs: Needs) -> History:
    states = numbers(data, "history")
    if states.ndim == 1:
        one_state = len(states) == len(needs.variables) > 1 and not needs.shared
        states = states[None] if one_state else states[:, None]
    if states.ndim != 2 or states.size == 0:
        raise Refused(f"history: an array must be (time, variable), not {states.shape}. For many, use forecast_many.")
    kept = _complete_rows(states, len(states), needs)
    return History(states[-kept:], None, len(states))


def is_plain(frame: pd.DataFrame, needs: Needs) -> bool:
    """Whether the frame's times are clear as they stand. If not, the service's reader makes sense of them."""
    wanted = needs.variables + needs.forcings
    times, rest = split_times(frame, wanted)
    if times is not None:
        return needs.clock.reads(times)
    names = column_names(rest)
    used = {find_column(name, names) for name in wanted}
    return not any(might_be_times(rest.iloc[:, at]) for at in range(len(names)) if at not in used)


def from_frame(frame: pd.DataFrame, needs: Needs) -> History:
    if frame.empty:
        raise Refused("history: it is empty.")
    times, table = split_times(frame, needs.variables + needs.forcings)
    even = len(frame) - (int(rows_after_gaps(frame).max(initial=0)) if times is None else 0)
    names = column_names(table)
    needs.check_units({name: unit_of(name) for name in names})
    recorded = needs.forcing_columns(names)
    variables = _variable_columns(table, names, needs, set(recorded.values()))
    if times is not None and not needs.clock.reads(times):
        if isinstance(times, pd.DatetimeIndex):
            raise Refused("history: it has dates, but the model learnt from data without, so its dt cannot be checked.")
        times = None
    if times is not None:
        needs.clock.check_unit(unit_of(times.name))
        times = needs.clock.as_read(times)
        even = needs.clock.even_rows(times[-max(needs.useful_rows, ROWS_TO_TELL) :])
    values = numbers(table.iloc[-needs.useful_rows :, [*variables.values(), *recorded.values()]], "history")
    states, forcing = values[:, : len(variables)], values[:, len(variables) :]
    kept = _complete_rows(values, even, needs)
    return History(
        states[-kept:],
        list(variables) if needs.shared else None,
        len(frame),
        None if times is None else times[-kept:],
        dict(zip(recorded, forcing[-kept:].T, strict=True)),
    )


def _variable_columns(table: pd.DataFrame, names: list[str], needs: Needs, forcings: set[int]) -> dict[str, int]:
    if needs.shared:
        sites = {name: at for at, name in enumerate(names) if at not in forcings}
        if len(sites) + len(forcings) < len(names):
            raise Refused("history: two columns have the same name.")
        return sites
    if table.columns.equals(pd.RangeIndex(1)) and len(needs.variables) == 1:
        return {needs.variables[0]: 0}
    return {name: needed_column(name, names, "history") for name in needs.variables}


def _complete_rows(values: Floats, even: int, needs: Needs) -> int:
    """How many of the last rows to send: those after the last gap, and no more than help."""
    values = values[-needs.useful_rows :]
    holes = np.flatnonzero(~np.isfinite(values).all(axis=1))
    kept = min(even, len(values) - 1 - int(holes.max(initial=-1)))
    if kept == 0:
        raise Refused("history: the last row, which is the present, has a missing value.")
    if kept < min(needs.fewest_rows, len(values)):
        raise Refused(f"history: the model needs {needs.fewest_rows} rows, and only {kept} follow the last gap.")
    return kept
