"""Exponential smoothing, with a mean for each row of a cycle. Series are (member, row, variable)."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.compiler import inlined, kernel


@inlined
def _rolled(means: Floats, rows: int) -> Floats:
    """In the order of the rows that follow so many."""
    members, period, width = means.shape
    rolled = np.empty_like(means)
    for member in range(members):
        for phase in range(period):
            for variable in range(width):
                rolled[member, phase, variable] = means[member, (phase + rows) % period, variable]
    return rolled


@kernel("f8[:, :, ::1](f8[:, :, ::1], i8, f8)", reorder=False)
def take_off_means(series: Floats, period: int, gain: float) -> Floats:
    """Leaves each row's departure from the mean of earlier ones, and none in the first period. Gives the next means.

    A row of the cycle that the series does not reach gets its last value.
    """
    members, rows, width = series.shape
    means = np.empty((members, period, width))
    for member in range(members):
        for phase in range(period):
            for variable in range(width):
                means[member, phase, variable] = series[member, min(phase, rows - 1), variable]
        for row in range(rows):
            share, phase = max(gain, 1 / (1 + row // period)), row % period
            for variable in range(width):
                series[member, row, variable] -= means[member, phase, variable]
                means[member, phase, variable] += share * series[member, row, variable]
    return _rolled(means, rows)


@kernel("f8[:, :, ::1](f8[:, :, ::1], f8[:, :, ::1], f8)", reorder=False)
def add_means(series: Floats, means: Floats, gain: float) -> Floats:
    """Turns departures back into values, which move the means on. Gives the next means."""
    members, rows, width = series.shape
    for member in range(members):
        for row in range(rows):
            phase = row % means.shape[1]
            for variable in range(width):
                departure = series[member, row, variable]
                series[member, row, variable] += means[member, phase, variable]
                means[member, phase, variable] += gain * departure
    return _rolled(means, rows)
