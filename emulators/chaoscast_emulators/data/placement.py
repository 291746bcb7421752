"""Measured rows among even steps. It turns uneven times into holes, and holes are all that a filter must know of."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers

ON_STEP = 0.02
"""The share of a step by which a time may miss it and still be on it."""
PASSES = 3
"""How often uneven rows are placed and smoothed. Each pass leaves a small part of the error of the one before."""
_LONG_GAP, _SHORTEST_LONG_GAP = 10, 20  # in a column's usual spacings, and in steps


@dataclass(frozen=True, eq=False)
class Placement:
    places: Floats
    """For each measured row, its place among the even rows: 2.5 is half way from row 2 to row 3."""
    measured_bounds: Integers
    bounds: Integers
    """The fragments, in measured rows and in even ones."""
    start_times: Floats

    @classmethod
    def of(cls, times: Floats, bounds: Integers, dt: float, *, at_last: bool = False) -> Self:
        """Each fragment's steps pass through its last time or else, as far as they can, through most of its times."""
        lengths = np.diff(bounds)
        places = (times - np.repeat(times[bounds[1:] - 1], lengths)) / dt
        if not at_last:
            phase = np.angle(np.add.reduceat(np.exp(2j * np.pi * places), bounds[:-1])) / (2 * np.pi)
            places -= np.repeat(phase * (np.abs(phase) > ON_STEP), lengths)
        firsts = np.rint(places[bounds[:-1]])
        start_times = times[bounds[:-1]] - (places[bounds[:-1]] - firsts) * dt
        even = np.append(0, np.cumsum(np.rint(places[bounds[1:] - 1]) - firsts + 1)).astype(np.int64)
        nearest = np.rint(places)
        offsets = np.clip(places - nearest, -0.499, 0.499) * (np.abs(places - nearest) > ON_STEP).any()
        return cls(nearest + np.repeat(even[:-1] - firsts, lengths) + offsets, bounds, even, start_times)

    def __len__(self) -> int:
        return int(self.bounds[-1])

    @cached_property
    def nearest(self) -> Integers:
        return np.rint(self.places).astype(np.int64)

    @cached_property
    def is_even(self) -> bool:
        """Whether every measured row lies on a step."""
        return bool((self.places == self.nearest).all())

    @property
    def opens(self) -> Flags:
        return np.isin(np.arange(len(self)), self.bounds)

    def table(self, values: Floats, path: Floats | None = None) -> Floats:
        """The measured `values` on the even rows, with NaN where none is near.

        One that lies between steps moves to the nearest, along `path`: the best guess of the even rows so far.
        """
        if self.is_even:
            return self._means(values, self.nearest)
        if path is None:
            path = np.nan_to_num(interpolated(self._means(values, self.nearest), self.bounds))
        return self._means(values - self.at_places(path) + path[self.nearest], self.nearest)

    def forcing(self, values: Floats, is_immediate: Flags | bool = False) -> Floats:
        """As `table`, but where steps hold several values: their mean over the step after each row.

        A forcing that acts on its own row has the mean over the step before.
        """
        if len(values) < 1.5 * len(self):
            return self.table(values)
        first, stop = (np.repeat(rows, np.diff(self.measured_bounds)) for rows in (self.bounds[:-1], self.bounds[1:]))
        after, before = (
            self._means(values, np.clip(rows, first, stop - 1).astype(np.int64))
            for rows in (np.floor(self.places + ON_STEP), np.ceil(self.places - ON_STEP))
        )
        return np.where(is_immediate, before, after)

    def at_places(self, path: Floats) -> Floats:
        """Complete even rows, at the measured times."""
        if self.is_even or not path.size:
            return np.asarray(path[self.nearest])
        from scipy.interpolate import make_interp_spline

        parts = []
        for (first, stop), rows in zip(pairwise(self.bounds), pairwise(self.measured_bounds), strict=True):
            spline = make_interp_spline(np.arange(first, stop), path[first:stop], k=min(3, stop - first - 1))
            parts.append(spline(self.places[slice(*rows)]))
        return np.vstack(parts)

    def _means(self, values: Floats, rows: Integers) -> Floats:
        known, table = np.isfinite(values), np.full((len(self), values.shape[1]), np.nan)
        firsts = np.flatnonzero(np.diff(rows, prepend=-1))
        with np.errstate(invalid="ignore"):
            totals = np.add.reduceat(np.where(known, values, 0), firsts)
            table[rows[firsts]] = totals / np.add.reduceat(known, firsts, dtype=np.int64)
        return table


def interpolated(table: Floats, bounds: Integers) -> Floats:
    """With straight lines across the holes, and level ones at a fragment's ends. A wholly empty column stays NaN."""
    before, after, first, stop = _neighbours(table, bounds)
    low, high = np.where(before < first, after, before), np.where(after >= stop, before, after)
    left, right = (np.take_along_axis(table, np.clip(rows, first, stop - 1), axis=0) for rows in (low, high))
    return np.asarray(left + (right - left) * (np.arange(len(table))[:, None] - low) / np.maximum(high - low, 1))


def in_long_gap(table: Floats, bounds: Integers) -> Flags:
    """The rows at which some column is in a hole far longer than its usual ones, or has no value in the fragment."""
    before, after, first, stop = _neighbours(table, bounds)
    spans = np.minimum(after, stop) - np.maximum(before, first - 1)
    rows = (np.flatnonzero(known) for known in np.isfinite(table).T)
    longest = np.array([longest_gap(np.diff(each)) for each in rows])
    return np.asarray(((spans > longest) | ((before < first) & (after >= stop))).any(axis=1))


def usual_spacing(steps: Floats) -> float:
    """The `dt` of uneven times: the step that nearly all others are multiples of, or else about the median."""
    short, median = np.quantile(steps, [0.1, 0.5], method="lower")
    multiples = np.rint(steps / short)
    if np.mean(multiples == 1) > 0.2 and np.mean(np.abs(steps / short - multiples) < 1e-6) > 0.8:
        return float(f"{np.median(steps[multiples == 1]):.9g}")
    is_common = np.mean(np.abs(steps / median - 1) < 1e-6) > 0.3
    return float(f"{median:.{9 if is_common else 2}g}")


def longest_gap(gaps: Floats | Integers) -> float:
    """Of gaps in steps, the longest that is estimated across."""
    return max(_LONG_GAP * float(np.median(gaps)) if len(gaps) else 0, _SHORTEST_LONG_GAP)


def _neighbours(table: Floats, bounds: Integers) -> tuple[Integers, Integers, Integers, Integers]:
    """For each cell, the nearest rows with a value at or before it and at or after it; and its fragment's bounds."""
    known, rows, lengths = np.isfinite(table), np.arange(len(table))[:, None], np.diff(bounds)
    before = np.maximum.accumulate(np.where(known, rows, -1), axis=0)
    after = np.minimum.accumulate(np.where(known, rows, len(table))[::-1], axis=0)[::-1]
    return before, after, np.repeat(bounds[:-1], lengths)[:, None], np.repeat(bounds[1:], lengths)[:, None]
