"""Delay windows, gathered a batch at a time so that their whole matrix never exists."""

from collections.abc import Iterator

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.trajectories import Trajectories


class Windows:
    """The windows of `data` that have a next row, and span no cut. Each is known by its present row."""

    def __init__(self, data: Trajectories, lags: Integers) -> None:
        self.data, self.lags = data, lags
        span = int(lags[-1]) + 1
        self.rows = data.starts(span)
        if len(self.rows) < 2:
            raise InputError(
                f"A window of {span} rows needs at least {span + 2} unbroken samples to learn from; the longest "
                f"stretch has {data.lengths.max(initial=0)}. Use fewer delays or more data."
            )
        self.table = np.hstack([data.states, data.forcing]) if data.forcing.size else data.states
        self.size = len(lags) * self.table.shape[1]

    def __len__(self) -> int:
        return len(self.rows)

    def inputs(self, rows: Integers) -> Floats:
        """(window, size): the variables and then the forcings of the present row, then of each earlier one."""
        return np.reshape(self.table.take(rows[:, None] - self.lags, axis=0), (len(rows), self.size))

    def next_states(self, rows: Integers) -> Floats:
        return self.data.states[rows + 1]

    def increments(self, rows: Integers) -> Floats:
        return self.data.states[rows + 1] - self.data.states[rows]

    def sample(self, most: int, rng: np.random.Generator) -> Integers:
        """All rows or, if there are more than `most`, that many at random, in order."""
        return self.rows if len(self) <= most else np.sort(rng.choice(self.rows, most, replace=False))


def batches(rows: Integers, size: int) -> Iterator[Integers]:
    return (rows[first : first + size] for first in range(0, len(rows), size))
