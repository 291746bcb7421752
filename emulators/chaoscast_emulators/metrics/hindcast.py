"""Closed-loop forecasts from rows of data, beside what followed. Selection, calibration and reports all read these."""

from collections.abc import Iterator

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper

WORST_ERROR = 10.0
"""In standard deviations: what a larger error counts as, so that one lost forecast does not swamp a mean."""
BLOCK_VALUES = 500_000


class Hindcast:
    """Runs forward a block of steps at a time, so that memory does not grow with the lead. All is in standard units."""

    def __init__(self, stepper: Stepper, data: Trajectories, starts: Integers, context: int) -> None:
        """Each forecast is given up to `context` rows of its fragment."""
        self.stepper, self.data, self.starts = stepper, data, starts
        self.ahead = data.rows_after(starts)
        """For each start, the longest lead that the data can check."""
        self.running = np.arange(len(starts))
        """The starts that are still followed, as indices."""
        self.lead = 0
        self._ranges = data.schema.column_ranges
        self.carry = self._start(history_rows(data, starts, context))

    def _start(self, lengths: Integers) -> Floats:
        runs, carries = [], []
        for some, rows in windows(self.starts, lengths, self.data.width):
            runs.append(some)
            carries.append(self.stepper.start(self.data.states[rows], self.data.forcing[rows]))
        return np.asarray(np.vstack(carries)[np.argsort(np.concatenate(runs))])

    def keep(self, going: Flags) -> None:
        """Follow only the flagged ones of those that are running."""
        if not going.all():
            self.running, self.carry = self.running[going], self.carry[going]

    def forcing(self, first: int, stop: int) -> Floats:
        """(running, step, forcing) from step `first` up to `stop`. A fragment's last row stands for later ones."""
        return np.asarray(self.data.forcing[self.rows(first, stop)])

    def blocks(self, lead: int) -> Iterator[tuple[Floats, Floats]]:
        """The forecasts and the truth (running, step, variable), on to `lead`. The truth is NaN where the data end.

        A forecast's angles are within half a turn of the true ones.
        """
        size = max(1, BLOCK_VALUES // (len(self.running) * (self.data.width + self.data.forcing.shape[1])))
        while self.lead < lead:
            first, self.lead = self.lead, min(lead, self.lead + size)
            self.carry, states = self.stepper.advance(self.carry, self.forcing(first, self.lead))
            truth = self.data.states[self.rows(first + 1, self.lead + 1)]
            truth[np.arange(first, self.lead) >= self.ahead[self.running, None]] = np.nan
            yield self._ranges.nearest(states, truth), truth

    def until(self, lead: int) -> tuple[Floats, Floats]:
        """All those blocks in one."""
        states, truth = zip(*self.blocks(lead), strict=True)
        return np.concatenate(states, axis=1), np.concatenate(truth, axis=1)

    def at(self, lead: int) -> tuple[Floats, Floats]:
        """The same at `lead` alone, as (running, variable)."""
        for block in self.blocks(lead):
            states, truth = block
        return states[:, -1], truth[:, -1]

    def rows(self, first: int, stop: int) -> Integers:
        """(running, step): the rows of the data at these leads."""
        steps = np.minimum(np.arange(first, stop), self.ahead[self.running, None])
        return np.asarray(self.starts[self.running, None] + steps)


def history_rows(data: Trajectories, starts: Integers, context: int) -> Integers:
    """How many rows of its fragment a forecast from each of `starts` is given."""
    return np.minimum(data.rows_before(starts) + 1, context)


def windows(starts: Integers, lengths: Integers, width: int) -> Iterator[tuple[Integers, Integers]]:
    """Batches of histories of one length that take little memory: which of `starts` they are, and their rows."""
    for length in np.unique(lengths).tolist():
        same, size = np.flatnonzero(lengths == length), 1 + 8 * BLOCK_VALUES // (length * width)
        for runs in np.split(same, range(size, len(same), size)):
            yield runs, starts[runs, None] + np.arange(1 - length, 1)


def capped(states: Floats, truth: Floats) -> Floats:
    """The errors, with those beyond `WORST_ERROR` and those of states that are not numbers at that size."""
    with np.errstate(all="ignore"):
        return np.where(np.isnan(truth), np.nan, np.fmax(np.fmin(states - truth, WORST_ERROR), -WORST_ERROR))
