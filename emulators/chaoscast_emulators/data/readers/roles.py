"""Which column is what: as the user says, else as the file says, else as its name and values show."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from chaoscast_emulators.base import InputError, Integers
from chaoscast_emulators.data.readers.dates import looks_dated
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.stamps import DATE_PARTS
from chaoscast_emulators.data.readers.table import Column, Table, Text, loosely
from chaoscast_emulators.data.schema import listing

RUN_NAMES = frozenset(["trajectory", "traj", "fragment", "run", "member", "realization", "trial", "experiment"])
_LABEL_NAMES = RUN_NAMES | {"id", "segment", "episode", "series", "simulation", "subject", "visit"}
_TIME_NAME = re.compile(
    r"(?:(?:valid|elapsed|decimal|local|utc|unix) ?)?(?:time|date|date ?time|time ?stamp|epoch)s?(?: (?:utc|m?s|sec))?"
)
_DURATION_NAME = re.compile(r"t|t (?:m?s|sec)|(?:decimal )?year|yr|month|week|day|hour|min(?:ute)?|sec(?:ond)?")
_INDEX_NAME = re.compile(r"|#|index|idx|i|k|n|no\.?|nr|id|row|sample|step|frame|iteration|unnamed: \d+|level \d")
_FEWEST_TO_TELL = 10


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(loosely(name)))


def run_numbers(column: Column) -> Integers:
    """Each row's label as a number, in order of first appearance; -1 where it has none."""
    labels = pd.Series(column.values.cells, dtype="str") if isinstance(column.values, Text) else column.values
    return np.asarray(pd.factorize(labels)[0], dtype=np.int64)


class Roles:
    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self._dt = table, options.dt
        self.notes: list[str] = []
        self._nameless = _name_the_nameless(table)
        self._free = dict.fromkeys(table.columns)
        self.time = self._take(self._named_times(options.time))
        self.trajectory = self._take([table.find_one(options.trajectory, "trajectory")] if options.trajectory else [])
        self.forcings = self._take(table.find(options.forcings or (), "forcings"))
        self.variables = self._take(table.find(options.variables or (), "variables"))
        self.index = [column for column in self.time if column.role == "index"]
        self.time = [column for column in self.time if column.role != "index"]
        if options.forcings is None:
            self.forcings = self._take(self._stated("forcing"))
        self.trajectory = self.trajectory or self._take(self._stated("trajectory") or self._found_runs())
        self.index += self._take(self._stated("index") or self._first(self._is_index))
        if not self.time and not options.time:
            self.time = self._take(self._stated("time") or self._found_time())
        if options.variables is None:
            self.variables = self._default_variables()
        self._check()

    def _take(self, columns: list[Column]) -> list[Column]:
        for column in columns:
            if column not in self._free:
                raise InputError(f"variables, forcings, time, trajectory: {column.name!r} is named more than once.")
            del self._free[column]
        return columns

    def _named_times(self, names: str | None) -> list[Column]:
        if not names:
            return []
        is_one = any(loosely(names) in map(loosely, (c.name, *c.aliases)) for c in self.table.columns)
        return [self.table.find_one(name.strip(), "time") for name in ([names] if is_one else names.split(","))]

    def _stated(self, role: str) -> list[Column]:
        return [column for column in self._free if column.role == role]

    def _first(self, test: Callable[[Column], object]) -> list[Column]:
        """The first free column that passes, among those that the file gives no role."""
        return next(([column] for column in self._free if column.role is None and test(column)), [])

    def _found_runs(self) -> list[Column]:
        def labels_runs(column: Column) -> bool:
            name = loosely(column.name).removesuffix(" id")
            if name not in _LABEL_NAMES or (column.numbers is not None and not _is_whole(column.numbers)):
                return False
            return name == "trajectory" or 2 * (run_numbers(column).max() + 1) <= len(self.table)

        found = self._first(labels_runs)
        self.notes += [f"The column {column.name!r} was taken to label the trajectories." for column in found]
        return found

    def _is_index(self, column: Column) -> bool:
        name = "" if column in self._nameless else loosely(column.name)
        if not _INDEX_NAME.fullmatch(name) or column.numbers is None or not _is_whole(column.numbers):
            return False
        if column in self._nameless and len(self._nameless) < len(self.table.columns):
            return column is self.table.columns[0]
        # With no header, a column that counts from anywhere but the start is more likely a time, such as a year.
        is_first = column is self.table.columns[0]
        counts = _rises_evenly(column.numbers) and (bool(name) or (is_first and column.numbers[0] in (0, 1)))
        return len(self.table.columns) > 1 and (counts or name.startswith(("index", "unnamed")))

    def _found_time(self) -> list[Column]:
        dated = [column for column in self._free if column.role is None and _is_dated(column)]
        dated.sort(key=lambda column: not is_time_name(column.name))
        parts = []
        for part in DATE_PARTS:
            if not (match := self._first(lambda c: loosely(c.name) == part and c.numbers is not None)):  # noqa: B023
                break
            parts += match
        found = (
            _day_and_hour(dated)
            or dated[:1]
            or (parts if len(parts) > 1 else [])
            or self._first(lambda column: is_time_name(column.name) and not _is_blank(column))
            or self._first(_keeps_time)
            or self._unnamed_year_and_month()
            or self._first(self._is_unnamed_time)
        )
        if found and not all(is_time_name(column.name) for column in found):
            self.notes.append(f"The time was taken from {listing([repr(column.name) for column in found])}.")
        return found

    def _unnamed_year_and_month(self) -> list[Column]:
        pair = [column for column in list(self._free)[:2] if column.role is None and column.numbers is not None]
        if len(pair) < 2:
            return []
        year, month = (np.asarray(column.values, dtype=np.float64) for column in pair)
        fits = _is_whole(year) and np.isin(month, range(1, 13)).all() and 1000 <= year.min() <= year.max() < 3000
        return pair if fits and np.ptp(month) and _even_step(12 * year + month, _FEWEST_TO_TELL) else []

    def _repeats_time(self, column: Column) -> bool:
        name, numbers, clock = loosely(column.name), column.numbers, self.time[0].numbers
        if _is_dated(column) or is_time_name(name) or name in (*DATE_PARTS, "week", "doy", "day of year"):
            return True
        if numbers is None:
            return False
        is_decimal_year = len(self.time) > 1 and clock is not None and np.array_equal(np.floor(numbers), clock)
        return is_decimal_year or (name in ("t", "decimal year") and _rises_evenly(numbers))

    def _is_unnamed_time(self, column: Column) -> bool:
        """Whatever its name, a first column that rises evenly is a clock, unless `dt` says otherwise."""
        is_first = column is next(c for c in self.table.columns if c not in (*self.trajectory, *self.index))
        if not is_first or len(self._free) + len(self.variables) < 2 or column.numbers is None:
            return False
        if column in self._nameless and len(self._nameless) == 1 and column is self.table.columns[0]:
            return True  # the index of a DataFrame
        step = _even_step(column.numbers, _FEWEST_TO_TELL)
        return step > 0 and (self._dt is None or math.isclose(step, self._dt, rel_tol=0.01))

    def _default_variables(self) -> list[Column]:
        left_out = {"an index": [repr(self.index[0].name)]} if self.index and self.index[0].role is None else {}
        variables = []
        for column in self._free:
            if (reason := self._reason_to_leave_out(column)) is None:
                variables.append(column)
            elif not (column in self._nameless and _is_blank(column)):
                left_out.setdefault(reason, []).append(repr(column.name))
        self.notes += [f"Left out as {reason}: {listing(names)}." for reason, names in left_out.items()]
        return variables

    def _reason_to_leave_out(self, column: Column) -> str | None:
        if column.role not in (None, "variable", "forcing"):
            return f"a second {column.role}"
        if column.role is None and self.time and self._repeats_time(column):
            return "another form of the time"
        if column.role is None and self._is_index(column):
            return "an index"
        if isinstance(column.values, Text):
            if column.values.meant_as_numbers:
                return None  # It is refused with the cell at fault.
            self._check_is_not_a_label(column)
            return "text"
        if column.numbers is None:
            return "dates"
        filled = np.count_nonzero(~np.isnan(column.numbers))
        return "nearly empty" if filled < min(max(2, len(self.table) / 10), len(self.table)) else None

    def _check_is_not_a_label(self, column: Column) -> None:
        """Without times, nothing else would show that the rows are several runs."""
        runs = run_numbers(column)
        count = runs.max() + 1
        if self.time or self.trajectory or runs.min() < 0 or not 2 <= count <= len(runs) / 2:
            return
        if np.count_nonzero(np.diff(runs)) == count - 1 or np.array_equal(runs[count:], runs[:-count]):
            raise InputError(
                f"trajectory: the column {column.name!r} seems to label {count} separate runs. "
                "Name it as trajectory, or list the variables to ignore it."
            )

    def _check(self) -> None:
        if not self.variables:
            raise InputError(" ".join(["variables: no column of numbers is left to be a variable.", *self.notes]))
        used = [*self.variables, *self.forcings]
        for column in used:
            if isinstance(text := column.values, Text):
                raise InputError(
                    f"file: {text.at(text.first_stray)!r} on {self.table.place(text.first_stray)}, in the column "
                    f"{column.name!r}, is not a number. Mend or empty the cell, or list the variables without it."
                )
            if column.numbers is None:
                raise InputError(f"variables, forcings: the column {column.name!r} holds dates, not numbers.")
        if repeated := [name for name, count in Counter(column.name for column in used).items() if count > 1]:
            raise InputError(f"file: more than one column is named {repeated[0]!r}; rename them to differ.")


def _name_the_nameless(table: Table) -> set[Column]:
    """Each is called by its position, as an array's columns are."""
    taken = {column.name for column in table.columns}
    nameless = {column for column in table.columns if not column.name}
    for at, column in enumerate(table.columns):
        if column in nameless:
            column.name = f"x{at}" if f"x{at}" not in taken else f"column {at + 1}"
    return nameless


def _is_blank(column: Column) -> bool:
    return column.numbers is not None and bool(np.isnan(column.numbers).all())


def _is_whole(numbers: NDArray[Any]) -> bool:
    return bool(np.isfinite(numbers).all() and (numbers == np.rint(numbers)).all())


def _is_dated(column: Column) -> bool:
    return looks_dated(column.values) if isinstance(column.values, Text) else column.numbers is None


def _day_and_hour(dated: Sequence[Column]) -> list[Column]:
    """A column of dates and one of times of day, which together make the time."""
    firsts = {column: column.values.at(0) for column in dated if isinstance(column.values, Text)}
    hours = [column for column, cell in firsts.items() if re.match(r"\d\d?:", cell)]
    days = [column for column, cell in firsts.items() if ":" not in cell]
    return [days[0], hours[0]] if days and hours else []


def _even_step(numbers: NDArray[Any], fewest: int) -> float:
    """The step by which the numbers rise, gaps and rounding aside; or 0."""
    start = numbers[:2000].astype(np.float64)
    steps = np.diff(start[np.isfinite(start)])
    if len(steps) + 1 < fewest:
        return 0
    usual = float(np.median(steps))
    return usual if usual > 0 and np.mean(np.abs(steps - usual) <= 0.004 * usual) >= 0.9 else 0


def _rises_evenly(numbers: NDArray[Any]) -> bool:
    return _even_step(numbers, 3) > 0


def _keeps_time(column: Column) -> bool:
    """A name such as T or day may be a measurement's, so the values must run like a clock's as well."""
    name = loosely(column.name)
    if not (_DURATION_NAME.fullmatch(name.removesuffix("s")) or name.startswith("time ")) or _is_blank(column):
        return False
    if isinstance(column.values, Text):
        return column.values.meant_as_numbers
    if column.name == "t" or name in ("year", "decimal year"):
        return True
    known = column.values[np.isfinite(column.values)].astype(np.float64)
    steps = np.diff(known)
    if _rises_evenly(known) or _even_step(np.sort(known), _FEWEST_TO_TELL):
        return True
    # A temperature can rise steadily, too.
    return column.name != "T" and len(steps) > 0 and bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.8)
