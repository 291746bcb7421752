"""How much white observation noise the data hold, judged without a model."""

import math

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.trajectories import Trajectories

MEMORY = 200
"""The most rows from which a present state is estimated. Older ones cost time, and tell next to nothing."""
_ORDER = 16
_FEWEST_ROWS = 4
_MOST_VALUES = 100_000
_MEDIAN_OF_ABSOLUTE = 0.6745  # of a standard normal
_ROUNDING = 1.5e-7  # what float32 files and ODE solvers leave
_STILL_FALLING = 0.75


def differences(series: Floats, order: int, axis: int = 0) -> Floats:
    """High differences, which cancel a smooth signal, scaled so that white noise keeps its variance."""
    return np.diff(series, order, axis=axis) / math.sqrt(math.comb(2 * order, order))


def noise_level(data: Trajectories) -> Floats:
    """The standard deviation of each variable's noise, for data in standard units; 0 where none shows.

    Noise shows as a floor under the differences, which stop falling as their order grows. A signal that is itself
    rough from one sample to the next, such as that of a discrete map, cannot be told from noise in this way.
    """
    low, high = _spreads(data)
    return np.where((high > _STILL_FALLING * low) & (high > _ROUNDING), high, 0.0)


def noise_ceiling(data: Trajectories) -> Floats:
    """The most noise that each variable can hold, whether or not it shows as a floor."""
    return _spreads(data)[1] if data.lengths.max() >= _FEWEST_ROWS else np.full(data.width, math.inf)


def _spreads(data: Trajectories) -> Floats:
    """(2, variable): the standard deviations of a low and a high difference, unswayed by rare fast stretches."""
    if data.lengths.max() < _FEWEST_ROWS:
        return np.zeros((2, data.width))
    order = min(_ORDER, int(data.lengths.max()) // 2)
    rows = data.starts(1, order)
    rows = rows[:: 1 + len(rows) * data.width // _MOST_VALUES]
    windows = data.states[rows + np.arange(order + 1)[:, None]]
    medians = [np.median(np.abs(differences(windows, each)), axis=(0, 1)) for each in (order // 2, order)]
    return np.asarray(np.array(medians) / _MEDIAN_OF_ABSOLUTE)
