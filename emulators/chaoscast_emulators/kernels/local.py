"""Kriging on the nearest remembered windows, done afresh at each step."""

import math

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import borrowing, kernel
from chaoscast_emulators.kernels.lanes import WIDTH, Lanes, keep_loops_plain, load, repeated, room, sqrt, store
from chaoscast_emulators.kernels.neighbours import LEAF, find_nearest, scratch_for


@borrowing
def _variogram(offsets: Floats, point: int, others: int, width: float) -> Lanes:
    """That of the covariance 1 / sqrt(1 + r² / width²), in a form that loses no digits when it is wide."""
    keep_loops_plain()
    square: Lanes = repeated(0.0)
    for axis in range(len(offsets)):
        gap = load(offsets, axis, others) - offsets[axis, point]
        square += gap * gap
    root: Lanes = sqrt(square * (1 / (width * width)) + 1.0)
    return square / (root * (root + 1.0))


@borrowing
def _weigh(offsets: Floats, width: float, nugget: float, system: Floats, shares: Floats) -> None:
    """Ordinary kriging. `offsets` (axis, point) has the neighbours but the nearest, the present, and then the nearest.

    Writes the `shares` of the first of these. The nearest has what they leave of 1.
    """
    keep_loops_plain()
    last, columns = len(shares), system.shape[1]
    for others in range(0, columns, WIDTH):
        store(system, last, others, _variogram(offsets, last + 1, others, width) + nugget)
    # Differences from the nearest point have a positive definite covariance. Its last column is the right-hand side.
    for others in range(0, columns, WIDTH):
        apart = load(system, last, others) - nugget
        for row in range(min(others + WIDTH, last)):
            store(system, row, others, apart + system[last, row] - _variogram(offsets, row, others, width))
    for row in range(last):
        system[row, row] = 2 * system[last, row]
    # LDLᵀ, which carries on where rounding would stop Cholesky. The inverse pivots wait in `shares`.
    for pivot in range(last):
        shares[pivot] = inverse = 1 / (system[pivot, pivot] if system[pivot, pivot] > nugget else nugget)
        for others in range((pivot + 1) // WIDTH * WIDTH, columns, WIDTH):
            ratios = load(system, pivot, others) * inverse
            for row in range(np.uint64(pivot + 1), np.uint64(min(others + WIDTH, last))):
                store(system, row, others, load(system, row, others) - ratios * system[np.uint64(pivot), row])
    for row in range(last - 1, -1, -1):
        shares[row] = share = shares[row] * system[row, last]
        for above in range(row):
            system[above, np.uint64(last)] -= system[above, np.uint64(row)] * share


@kernel(
    "void(f8[:, :, ::1], f8[:, :, ::1], i8[::1], f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1], f8[:, ::1], i8, f8, f8, b1)"
)
def run_local(
    tape: Floats,
    noise: Floats,
    lags: Integers,
    projection: Floats,
    leaves: Floats,
    boxes: Floats,
    targets: Floats,
    neighbours: int,
    width: float,
    nugget: float,
    increments: bool,
) -> None:
    """The `leaves` in their `boxes` are the remembered windows, and `targets` (point, variable) what followed them."""
    keep_loops_plain()
    members, rows, columns = tape.shape
    span, axes = lags[-1] + 1, len(projection)
    here, scratch = np.empty(axes), scratch_for(leaves, neighbours)
    nearest, distances = np.empty(neighbours, dtype=np.int64), np.empty(neighbours)
    offsets, shares = room(axes, neighbours + 1), np.empty(neighbours - 1)
    system = room(neighbours, neighbours)
    for member in range(members):
        for now in range(span - 1, rows - 1):
            for axis in range(axes):
                total = 0.0
                for delay in range(len(lags)):
                    for column in range(columns):
                        total += projection[axis, delay * columns + column] * tape[member, now - lags[delay], column]
                here[axis] = total
            find_nearest(leaves, boxes, here, scratch, nearest, distances)
            per_reach = 1.0 / (math.sqrt(distances[-1]) + 1e-12)
            for place in range(neighbours):
                leaf, point = divmod(np.uint64(nearest[place]), np.uint64(LEAF))
                own = np.uint64(place - 1 if place else neighbours)
                for axis in range(axes):
                    offsets[axis, own] = (leaves[leaf, axis, point] - here[axis]) * per_reach
            _weigh(offsets, width, nugget, system, shares)
            for variable in range(targets.shape[1]):
                # Shares may be large and cancel; differences from the nearest target keep the rounding small.
                base, total, low, high = targets[nearest[0], variable], 0.0, 0.0, 0.0
                for place in range(1, neighbours):
                    gap = targets[nearest[place], variable] - base
                    total, low, high = total + shares[place - 1] * gap, min(low, gap), max(high, gap)
                # Far from every neighbour, the fit's slopes would carry the state off for good.
                margin = (high - low) * (2.0 if increments else 0.25)
                total = low - margin if total < low - margin else high + margin if total > high + margin else total
                tape[member, now + 1, variable] = base + total + (tape[member, now, variable] if increments else 0.0)
                if noise.size:
                    tape[member, now + 1, variable] += noise[member, now - span + 1, variable]
