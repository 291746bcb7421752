"""Which column is what: as the user says, else as the file says, else as its name and values show."""

import math
import re
from collections import Counter
from collections.abc import Callable
from typing import Self

import numpy as np

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers import inference as infer
from chaoscast_emulators.data.readers.fill_values import has_value, is_one_mark
from chaoscast_emulators.data.readers.inference import DATE_PARTS, DAY_OF_YEAR, FEWEST_TO_TELL, RUN_NAMES, run_numbers
from chaoscast_emulators.data.readers.long_table import labels_and_time
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.sampling import Stamps
from chaoscast_emulators.data.readers.stamps import stamps_of
from chaoscast_emulators.data.readers.table import NOT_DATA, Column, Table, Text, loosely
from chaoscast_emulators.data.schema import listing

_LABEL_NAMES = RUN_NAMES | {"id", "segment", "episode", "series", "simulation", "subject", "visit"}
_INDEX_NAME = re.compile(r"|#|index|idx|i|k|n|no\.?|nr|id|row|record|sample|step|frame|iteration|unnamed: \d+|level \d")


class Roles:
    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self._options, self._dt = table, options, options.dt
        self.notes: list[str] = []
        nameless = _name_the_nameless(table)
        # The margin of a sheet must not pass for an index, nor hide which column is the first.
        self._margins = {column for column in nameless if infer.is_blank(column)}
        self._nameless = nameless - self._margins
        self._columns = [column for column in table.columns if column not in self._margins]
        self._free = dict.fromkeys(self._columns)
        self.time: list[Column] = []
        self.trajectory: list[Column] = []
        self.forcings: list[Column] = []
        self.variables: list[Column] = []

    @property
    def unassigned(self) -> list[Column]:
        return list(self._free)

    def assign(self) -> Self:
        """After a refusal, the roles that were found before it remain."""
        table, options = self.table, self._options
        self.time = self._take(self._named(options.time, "time"))
        self.trajectory = self._take(self._named(options.trajectory, "trajectory"))
        self.forcings = self._take(_held(table, options, "forcings"))
        self.variables = self._take(_held(table, options, "variables"))
        self.index = [column for column in self.time if column.role == "index"]
        self.time = [column for column in self.time if column.role != "index"]
        if options.forcings is None:
            self.forcings = self._take(self._stated("forcing"))
        self.trajectory = self.trajectory or self._take(self._stated("trajectory") or self._found_runs())
        self.index += self._take(self._stated("index") or self._first(self._is_index))
        if not self.time and not options.time:
            self.time = self._take(self._stated("time") or self._found_time())
        self.stamps = self._stamps() if self.time else None
        unclaimed = [*self.index, *(column for column in self._free if column.role is None)]
        if long_table := labels_and_time(unclaimed, self.trajectory, self.stamps):
            self._take_long_table(*long_table)
        if options.variables is None:
            self.variables = self._default_variables()
        for column in (*self.variables, *self.forcings):
            if (switch := infer.as_switch(column)) is not None:
                column.values = switch
        self._check()
        return self

    def _take(self, columns: list[Column]) -> list[Column]:
        for column in columns:
            if column in self._margins:
                raise InputError(f"variables, forcings, time, trajectory: the column {column.name!r} is empty.")
            if column not in self._free:
                raise InputError(f"variables, forcings, time, trajectory: {column.name!r} is named more than once.")
            del self._free[column]
        return columns

    def _named(self, names: str | None, option: str) -> list[Column]:
        if not names:
            return []
        is_one = any(loosely(names) in map(loosely, (c.name, *c.aliases)) for c in self._columns)
        return [self.table.find_one(name.strip(), option) for name in ([names] if is_one else names.split(","))]

    def _stated(self, role: str) -> list[Column]:
        return [column for column in self._free if column.role == role]

    def _first(self, test: Callable[[Column], object]) -> list[Column]:
        """The first free column that passes, among those that the file gives no role."""
        return next(([column] for column in self._free if column.role is None and test(column)), [])

    def _found_runs(self) -> list[Column]:
        def labels_runs(column: Column) -> bool:
            name = loosely(column.name).removesuffix(" id")
            is_id = (
                name != loosely(column.name) and run_numbers(column).any() and (np.diff(run_numbers(column)) >= 0).all()
            )
            if not (is_id or name in _LABEL_NAMES) or (
                column.numbers is not None and not infer.is_whole(column.numbers)
            ):
                return False
            return name == "trajectory" or 2 * (run_numbers(column).max() + 1) <= len(self.table)

        found = self._first(labels_runs)
        self.notes += [f"The column {column.name!r} was taken to label the trajectories." for column in found]
        return found

    def _stamps(self) -> Stamps:
        try:
            return stamps_of(self.time, self.table, self._options)
        except InputError as error:
            # The fault may be in a guess, such as which column is the time.
            raise InputError(" ".join([str(error), *self.notes])) from None

    def _take_long_table(self, labels: list[Column], clock: Column | None) -> None:
        self.trajectory = self.trajectory or labels
        self._take([column for column in labels if column in self._free])
        self.notes.append(f"The times start again for each {listing([repr(column.name) for column in labels])}.")
        if clock in self._free and self._dt:
            self.index.insert(0, *self._take([clock]))  # It only counts rows of that step.
        elif clock in self._free:
            self.time = self._take([clock])
            self.stamps = self._stamps()

    def _is_index(self, column: Column) -> bool:
        name = "" if column in self._nameless else loosely(column.name)
        if not _INDEX_NAME.fullmatch(name) or column.numbers is None or not infer.is_whole(column.numbers):
            return False
        if column in self._nameless and len(self._nameless) < len(self._columns):
            return column is self._columns[0]
        # With no header, a column that counts from anywhere but the start is more likely a time, such as a year.
        is_first = column is self._columns[0]
        counts = infer.rises_evenly(column.numbers) and (bool(name) or (is_first and column.numbers[0] in (0, 1)))
        return len(self._columns) > 1 and (counts or name.startswith(("index", "unnamed")))

    def _found_time(self) -> list[Column]:
        dated = [column for column in self._free if column.role is None and infer.is_dated(column)]
        dated.sort(key=lambda column: not infer.is_time_name(column.name))
        days = [column for column in dated if not infer.is_time_of_day(column)][:1] or self._date_parts()
        found = (
            self._with_hour(days)
            or days
            or dated[:1]
            or self._first(lambda column: infer.is_time_name(column.name) and not infer.is_blank(column))
            or self._first(infer.keeps_time)
            or self._unnamed_year_and_month()
            or self._first(self._is_unnamed_time)
        )
        if found and not all(infer.is_time_name(column.name) for column in found):
            self.notes.append(f"The time was taken from {listing([repr(column.name) for column in found])}.")
        return found

    def _with_hour(self, days: list[Column]) -> list[Column]:
        """The days and a time of day that is named so, or that tells their rows apart. A time of sunrise does not."""
        hour = (
            self._first(lambda column: infer.is_time_of_day(column) and infer.is_time_name(column.name))
            or self._first(infer.is_time_of_day)
            or self._first(lambda column: loosely(column.name) == "hour" and column.numbers is not None)
        )
        if not hour or not (days := days or self._first(infer.is_packed_day)):
            return []
        # Databases write a plain day as its midnight, so a number of hours is judged by the repeats alone.
        is_second_clock = infer.is_time_of_day(hour[0]) and infer.has_hours(days[0])
        if is_second_clock or any(loosely(c.name) in DATE_PARTS["hour"] for c in days):
            return []
        repeats = (np.diff(run_numbers(days[-1])) == 0) & (np.diff(run_numbers(hour[0])) != 0)
        return days + hour if infer.is_time_name(hour[0].name) or repeats.any() else []

    def _date_parts(self) -> list[Column]:
        unused = [column for column in self._free if column.role is None and not infer.is_millimetres(column)]
        wanted = list(DATE_PARTS.values())
        names = {loosely(column.name) for column in unused}
        if names.intersection(DAY_OF_YEAR) and not names.intersection(DATE_PARTS["day"]):
            wanted[1:3] = [DAY_OF_YEAR]
        parts: list[Column] = []
        for spellings in wanted:
            if (part := next((c for c in unused if loosely(c.name) in spellings and c not in parts), None)) is None:
                break
            parts.append(part)
        return parts if len(parts) > 1 else []

    def _unnamed_year_and_month(self) -> list[Column]:
        pair = [column for column in list(self._free)[:2] if column.role is None and column.numbers is not None]
        if len(pair) < 2:
            return []
        year, month = (np.asarray(column.values, dtype=np.float64) for column in pair)
        fits = infer.is_whole(year) and 1000 <= year.min() <= year.max() < 3000 and np.isin(month, range(1, 13)).all()
        return pair if fits and np.ptp(month) and infer.even_step(12 * year + month, FEWEST_TO_TELL) else []

    def _repeats_time(self, column: Column) -> bool:
        name, numbers, clock = loosely(column.name), column.numbers, self.time[0].numbers
        if infer.is_dated(column) or infer.is_time_name(name) or name in (*DATE_PARTS, *DAY_OF_YEAR, "week"):
            return True
        if numbers is None:
            return False
        is_decimal_year = len(self.time) > 1 and clock is not None and np.array_equal(np.floor(numbers), clock)
        return is_decimal_year or (name in ("t", "decimal year") and infer.rises_evenly(numbers))

    def _is_unnamed_time(self, column: Column) -> bool:
        """Whatever its name, a first column that rises evenly is a clock, unless `dt` says otherwise."""
        is_first = column is next(c for c in self._columns if c not in (*self.trajectory, *self.index))
        if not is_first or len(self._free) + len(self.variables) < 2 or column.numbers is None:
            return False
        if column in self._nameless and len(self._nameless) == 1 and column is self._columns[0]:
            return True  # the index of a DataFrame
        if self._dt is None and not self.index and infer.even_step(column.numbers[::-1], FEWEST_TO_TELL):
            raise InputError(
                f"time: the first column, {column.name!r}, falls evenly, as if the newest row came first. "
                "Name it as time to sort the rows by it, or give dt to keep their order."
            )
        step = infer.even_step(column.numbers, FEWEST_TO_TELL)
        return step > 0 and (self._dt is None or math.isclose(step, self._dt, rel_tol=0.01))

    def _default_variables(self) -> list[Column]:
        left_out = {"an index": [repr(self.index[0].name)]} if self.index and self.index[0].role is None else {}
        variables = []
        for column in self._free:
            if (reason := self._reason_to_leave_out(column)) is None:
                variables.append(column)
            else:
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
            if column.values.meant_as_numbers and run_numbers(column).any():
                return None  # It is refused with the cell at fault.
            if infer.as_switch(column) is None:
                self._check_is_not_a_label(column)
            return "text"
        if column.numbers is None:
            return "dates"
        if column.role is None and infer.CODE_NAME.fullmatch(loosely(column.name)) and not np.ptp(column.numbers):
            return "a label"
        is_absent = column.role is None and is_one_mark(column.numbers, self._options)
        filled = 0 if is_absent else np.count_nonzero(has_value(column.numbers, self._options))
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
                    f"{column.name!r}, is not a number. Mend or empty the cell, or list the variables without it. "
                    + NOT_DATA
                )
            if column.numbers is None:
                raise InputError(f"variables, forcings: the column {column.name!r} holds dates, not numbers.")
        if repeated := [name for name, count in Counter(column.name for column in used).items() if count > 1]:
            raise InputError(f"file: more than one column is named {repeated[0]!r}; rename them to differ.")


def _held(table: Table, options: ReadOptions, role: str) -> list[Column]:
    """The columns that are named for a role, but for optional ones that the file lacks."""
    names = getattr(options, role) or ()
    held = (
        {loosely(name) for column in table.columns for name in (column.name, *column.aliases)}
        if options.optional
        else ()
    )
    # A file with none of its variables is refused for the first.
    kept = [name for name in names if name not in (options.optional or ()) or loosely(name) in held]
    return table.find(kept or (names if role == "variables" else ()), role)


def _name_the_nameless(table: Table) -> set[Column]:
    """Each is called by its position, as an array's columns are."""
    taken = {column.name for column in table.columns}
    nameless = {column for column in table.columns if not column.name}
    for at, column in enumerate(table.columns):
        if column in nameless:
            column.name = f"x{at}" if f"x{at}" not in taken else f"column {at + 1}"
    return nameless
