"""Loops over a run's states that take them strictly in order, so that no result depends on how the run is cut."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import kernel


@kernel("i8[::1](f8[:, :, :], f8[::1])", reorder=False)
def steps_within(states: Floats, bounds: Floats) -> Integers:
    """For each member, how many steps pass before a value is beyond its bound, or is not a number."""
    members, steps, width = states.shape
    counts = np.full(members, steps)
    for member in range(members):
        for step in range(steps):
            within = True
            for variable in range(width):
                within &= abs(states[member, step, variable]) <= bounds[member]
            if not within:
                counts[member] = step
                break
    return counts


@kernel("void(f8[:, :, :], i8, f8[:, ::1])", reorder=False)
def add_moments(states: Floats, count: int, moments: Floats) -> None:
    """Welford's update of each variable's mean and sum of squared deviations, which so far cover `count` values."""
    members, steps, width = states.shape
    for step in range(steps):
        for member in range(members):
            count += 1
            share = 1 / count
            for variable in range(width):
                value = states[member, step, variable]
                gap = value - moments[0, variable]
                moments[0, variable] += gap * share
                moments[1, variable] += gap * (value - moments[0, variable])


@kernel("UniTuple(i8, 2)(f8[:, :], f8[::1], i8, f8)", reorder=False)
def stillness(states: Floats, spot: Floats, still: int, tolerance: float) -> tuple[int, int]:
    """For how many steps the run has now stayed at `spot`, and the longest such stay. `spot` follows the run."""
    longest = still
    for step in range(len(states)):
        still += 1
        for variable in range(len(spot)):
            if abs(states[step, variable] - spot[variable]) > tolerance:
                still = 0
        if still == 0:
            for variable in range(len(spot)):
                spot[variable] = states[step, variable]
        longest = max(longest, still)
    return still, longest


@kernel("f8[:, :, ::1](f8[:, :, :], f8[:, ::1], f8)", reorder=False)
def redden(draws: Floats, latest: Floats, persistence: float) -> Floats:
    """White noise (member, step, variable) as an autoregression of the same variance. `latest` is its state."""
    members, steps, width = draws.shape
    fresh = np.sqrt(1 - persistence * persistence)
    noise = np.empty((members, steps, width))
    for member in range(members):
        for step in range(steps):
            for variable in range(width):
                value = persistence * latest[member, variable] + fresh * draws[member, step, variable]
                noise[member, step, variable] = latest[member, variable] = value
    return noise
