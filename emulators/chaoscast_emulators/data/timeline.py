"""A record by its times: where its runs begin, which row a time is, and its outline. Only the rows needed are read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.calendar import has_calendar_dates, iso_dates, time_of
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.schema import Schema

_BLOCK_VALUES = 2**20
_MOST_SEARCHED = 4096  # rows at a time
_GAP = 1.5  # in steps


class Windowed(Protocol):
    """Rows in memory, or in a store."""

    @property
    def schema(self) -> Schema: ...

    @property
    def bounds(self) -> Integers: ...

    def times(self, rows: Integers) -> Floats: ...

    def window(self, start: int, stop: int) -> Observations: ...


@dataclass(frozen=True, eq=False)
class Outline:
    """Consecutive bins of rows. The last row, and the last before each gap, is a bin by itself."""

    rows: Integers
    """The first of each bin."""
    gaps: Integers
    """The bins that follow a gap. Of very many gaps, these are the longest."""
    low: Floats
    high: Floats
    """(bin, column)"""


@dataclass(frozen=True, eq=False)
class Timeline:
    data: Windowed
    counted: bool = False
    """Whether the times only count the rows, so that a cut between neighbours is a pause of unknown length."""

    @cached_property
    def runs(self) -> Integers:
        """Run `i` is the rows from `runs[i]` up to `runs[i + 1]`. Within one, time goes forward, perhaps with gaps."""
        bounds, cuts = self.data.bounds, self.data.bounds[1:-1]
        if not len(cuts):
            return bounds
        steps = (self.data.times(cuts) - self.data.times(cuts - 1)) / self.data.schema.dt
        return np.concatenate([bounds[:1], cuts[steps <= (_GAP if self.counted else 0)], bounds[-1:]])

    def run(self, number: int) -> range:
        if not 0 <= number < len(self.runs) - 1:
            raise InputError(f"run: it must be from 0 to {len(self.runs) - 2}, not {number}.")
        return range(*self.runs[number : number + 2].tolist())

    def run_of(self, row: int) -> range:
        return self.run(int(np.searchsorted(self.runs, row, side="right")) - 1)

    def nearest(self, times: Floats, run: range) -> tuple[Integers, Floats]:
        """The row of a run that is nearest each time, and by how many steps it misses. Found by bisection."""
        low, high = np.full(len(times), run[0]), np.full(len(times), run[-1])
        while (high - low > 1).any():
            middle = (low + high) // 2
            is_before = self.data.times(middle) <= times
            low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
        before, after = (np.abs(self.data.times(rows) - times) / self.data.schema.dt for rows in (low, high))
        return np.where(before <= after, low, high), np.minimum(before, after)

    def row_at(self, moment: str | float, run: range) -> int:
        """The row at a date or, if the data have none, at a number. It must lie within a step."""
        schema = self.data.schema
        if not has_calendar_dates(schema, self.data.times(np.array([run[0], run[-1]]))):
            schema, moment = schema.undated(), _number(moment)
        rows, misses = self.nearest(np.array([time_of(schema, moment)]), run)
        if not misses[0] < 1:
            labels = self.labels(self.data.times(np.array([run[0], run[-1], rows[0]])))
            first, last, closest = (label if isinstance(label, str) else f"{label:.12g}" for label in labels)
            raise InputError(f"time: the record runs from {first} to {last}, and its nearest row is at {closest}.")
        return int(rows[0])

    def labels(self, times: Floats) -> list[str] | list[float]:
        """ISO dates, if there are any for these times."""
        schema = self.data.schema
        return iso_dates(schema, times) if has_calendar_dates(schema, times) else list(times.tolist())

    def values(self, rows: Integers, columns: Sequence[str]) -> Floats:
        """(row, column), for rows in rising order."""
        table, done = np.empty((len(rows), len(columns))), 0
        while done < len(rows):
            stop = int(np.searchsorted(rows, rows[done] + self._block_rows))
            window = self.data.window(int(rows[done]), int(rows[stop - 1]) + 1)
            table[done:stop], done = window.columns(columns)[rows[done:stop] - rows[done]], stop
        return table

    def outline(self, rows: range, columns: Sequence[str], bins: int) -> Outline:
        """The least and the greatest value in each of about `bins` bins, so that a chart of them loses no peak."""
        gaps = self._longest_gaps(rows, bins // 2)
        even = np.linspace(rows[0], rows[-1], min(bins, len(rows))).round().astype(np.int64)
        opens = np.unique(np.concatenate([even, gaps - 1, gaps]))
        low, high = np.full((2, len(opens), len(columns)), np.nan)
        for block in self._blocks(rows):
            values = self.data.window(block.start, block.stop).columns(columns)
            met = slice(np.searchsorted(opens, block.start, side="right") - 1, np.searchsorted(opens, block.stop))
            for found, extreme in ((low, np.fmin), (high, np.fmax)):
                found[met] = extreme(found[met], extreme.reduceat(values, np.maximum(opens[met] - block.start, 0)))
        return Outline(opens, np.searchsorted(opens, gaps), low, high)

    def _longest_gaps(self, rows: range, most: int) -> Integers:
        """The row after each, in rising order."""
        after, lengths = np.empty(0, dtype=np.int64), np.empty(0)
        for block in self._blocks(rows[1:]):
            steps = np.diff(self.data.times(np.arange(block.start - 1, block.stop))) / self.data.schema.dt
            (found,) = np.nonzero(steps > _GAP)
            after, lengths = np.append(after, block.start + found), np.append(lengths, steps[found])
            longest = np.argsort(-lengths, kind="stable")[:most]
            after, lengths = after[longest], lengths[longest]
        return np.sort(after)

    def _blocks(self, rows: range) -> Iterator[range]:
        return (rows[first : first + self._block_rows] for first in range(0, len(rows), self._block_rows))

    @cached_property
    def _block_rows(self) -> int:
        return max(1, _BLOCK_VALUES // len(self.data.schema.columns))


def last_measured(window: Callable[[int, int], Observations], row: int) -> int:
    """The last row up to `row` that has a state. A table may run on with only the forcing that is to come."""
    size = 1
    while row >= 0:
        first = max(row + 1 - size, 0)
        if len(rows := np.flatnonzero(np.isfinite(window(first, row + 1).states).any(axis=1))):
            return first + int(rows[-1])
        row, size = first - 1, min(4 * size, _MOST_SEARCHED)
    raise InputError("history: its variables have no values.")


def _number(moment: str | float) -> float:
    try:
        return float(moment)
    except ValueError:
        raise InputError(f"time: the data have no dates, so give a number, not {str(moment)[:40]!r}.") from None
