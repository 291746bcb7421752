"""Loops over a run's states that take them strictly in order, so that no result depends on how the run is cut."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import kernel
from chaoscast_emulators.kernels.tiles import TILE_COLUMNS, TILE_ROWS, add_product, copy_lanes

_PANELS, _DEPTH = 16, 256  # a block of the matrix that stays in a core's own cache while the rows pass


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


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1])", reorder=False)
def product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`. BLAS would round a row differently by where it stands."""
    count, (depth, width) = len(rows), matrix.shape
    mixed = np.empty((count, width)) if depth else np.zeros((count, width))
    # A block of the matrix is cut into panels and padded, so that every tile is made in the same way.
    panels = np.zeros((min(_PANELS, -(-width // TILE_COLUMNS)), min(_DEPTH, depth), TILE_COLUMNS))
    tile, last = np.zeros((TILE_ROWS, TILE_COLUMNS)), (count - 1) * depth
    for first in range(0, width, _PANELS * TILE_COLUMNS):
        lefts = range(first, min(first + _PANELS * TILE_COLUMNS, width), TILE_COLUMNS)
        for low in range(0, depth, _DEPTH):
            sources = min(_DEPTH, depth - low)
            for source in range(sources):
                for panel, left in enumerate(lefts):
                    copy_lanes(panels[panel, source], 0, matrix[low + source], left, width - left)
            for top in range(0, count, TILE_ROWS):
                at, height = top * depth, min(TILE_ROWS, count - top)
                starts = at, min(at + depth, last), min(at + 2 * depth, last), min(at + 3 * depth, last)
                for panel, left in enumerate(lefts):
                    tile[:] = 0
                    for row in range(height if low else 0):
                        copy_lanes(tile[row], 0, mixed[top + row], left, width - left)
                    add_product(tile, rows, starts, low, panels[panel], sources)
                    for row in range(height):
                        copy_lanes(mixed[top + row], left, tile[row], 0, width - left)
    return mixed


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
