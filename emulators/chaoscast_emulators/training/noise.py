"""How much white observation noise the data hold, judged without a model."""

import math

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.trajectories import Trajectories

MEMORY = 200
"""The most rows from which a present state is estimated. Older ones cost time, and tell next to nothing."""
_ORDER = 16
_MOST_VALUES = 100_000
_MEDIAN_OF_ABSOLUTE = 0.6745  # of a standard normal
_ROUNDING = 1e-7  # what float32 files and ODE solvers leave
_STILL_FALLING = 0.75


def differences(series: Floats, order: int, axis: int = 0) -> Floats:
    """High differences, which cancel a smooth signal, scaled so that white noise keeps its variance."""
    return np.diff(series, order, axis=axis) / math.sqrt(math.comb(2 * order, order))


def noise_level(data: Trajectories) -> Floats:
    """The standard deviation of each variable's noise, for data in standard units; 0 where none shows.

    Noise shows as a floor under the differences, which stop falling as their order grows. A signal that is itself
    rough from one sample to the next, such as that of a discrete map, cannot be told from noise in this way.
    """
    order = min(_ORDER, int(data.lengths.max()) // 2)
    if order < 2:
        return np.zeros(data.width)
    rows = data.starts(1, order)
    rows = rows[:: 1 + len(rows) * data.width // _MOST_VALUES]
    windows = data.states[rows + np.arange(order + 1)[:, None]]
    low, high = (np.median(np.abs(differences(windows, k)), axis=(0, 1)) for k in (order // 2, order))
    return np.where((high > _STILL_FALLING * low) & (high > _ROUNDING), high / _MEDIAN_OF_ABSOLUTE, 0.0)
