"""Kriging on the nearest remembered windows, done afresh at each step."""

import math

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import inlined, kernel


@inlined
def _find_nearest(
    leaves: Floats, boxes: Floats, here: Floats, gaps: Floats, squares: Floats, nearest: Integers, distances: Floats
) -> None:
    """Fill `nearest` and its squared `distances`, closest first. Only leaves whose box is near enough are searched."""
    count, _, size = leaves.shape
    for leaf in range(count):
        gaps[leaf] = 0.0
    for axis in range(len(here)):
        for leaf in range(count):
            outside = abs(boxes[0, axis, leaf] - here[axis]) - boxes[1, axis, leaf]
            gaps[leaf] += outside * outside if outside > 0 else 0.0
    closest = 0
    for leaf in range(count):
        if gaps[leaf] < gaps[closest]:
            closest = leaf
    for place in range(len(nearest)):
        nearest[place], distances[place] = 0, np.inf
    # Leaves that are neighbours in the list are neighbours in space, so the bound tightens early.
    for turn in range(2 * count):
        leaf = closest + ((turn + 1) // 2 if turn % 2 else -(turn // 2))
        if not (0 <= leaf < count and gaps[leaf] < distances[-1]):
            continue
        for point in range(size):
            squares[point] = 0.0
        for axis in range(len(here)):
            for point in range(size):
                squares[point] += (leaves[leaf, axis, point] - here[axis]) ** 2
        for point in range(size):
            if squares[point] < distances[-1]:
                place = len(nearest) - 1
                while place and distances[place - 1] > squares[point]:
                    nearest[place], distances[place] = nearest[place - 1], distances[place - 1]
                    place -= 1
                nearest[place], distances[place] = leaf * size + point, squares[point]


@inlined
def _variogram(square: float, width: float) -> float:
    """That of the covariance 1 / sqrt(1 + r² / width²), in a form that loses no digits when it is wide."""
    root = math.sqrt(1.0 + square / (width * width))
    return square / (root * (1.0 + root))


@inlined
def _weigh(offsets: Floats, width: float, nugget: float, system: Floats, shares: Floats) -> None:
    """Ordinary kriging at the last column of `offsets` (axis, point), from the others. Their `shares` sum to 1."""
    count = len(shares)
    for row in range(count + 1):
        for column in range(count):
            system[row, column] = 0.0
        for axis in range(len(offsets)):
            value = offsets[axis, row]
            for column in range(count):
                system[row, column] += (offsets[axis, column] - value) ** 2
        for column in range(count):
            system[row, column] = _variogram(system[row, column], width) + nugget
        if row < count:
            system[row, row] = 0.0
    # Differences from the nearest point have a positive definite covariance. Its last row is the right-hand side.
    for row in range(1, count + 1):
        first = system[row, 0]
        for column in range(count):
            system[row, column] = first + system[0, column] - system[row, column]
    # LDLᵀ, which carries on where rounding would stop Cholesky. The first row and column hold its scratch values.
    for row in range(1, count + 1):
        for column in range(1, min(row + 1, count)):
            total = system[row, column]
            for inner in range(1, column):
                total -= system[0, inner] * system[column, inner]
            if column == row:
                system[row, 0] = 1.0 / total if total > nugget else 1.0 / nugget
            else:
                system[0, column], system[row, column] = total, total * system[column, 0]
    for column in range(count):
        shares[column] = system[count, column]
    shares[0] = 1.0
    for row in range(count - 1, 0, -1):
        share = shares[row]
        shares[0] -= share
        for column in range(1, row):
            shares[column] -= system[row, column] * share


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
    """`leaves` (leaf, axis, point) are the remembered windows, and `targets` (point, variable) what followed them.

    `boxes` (2, axis, leaf) has each leaf's centre and half-width.
    """
    members, rows, columns = tape.shape
    span, (count, axes, size) = lags[-1] + 1, leaves.shape
    here, gaps, squares = np.empty(axes), np.empty(count), np.empty(size)
    nearest, distances = np.empty(neighbours, dtype=np.int64), np.empty(neighbours)
    offsets, shares = np.zeros((axes, neighbours + 1)), np.empty(neighbours)
    system = np.empty((neighbours + 1, neighbours))
    for member in range(members):
        for now in range(span - 1, rows - 1):
            for axis in range(axes):
                total = 0.0
                for delay in range(len(lags)):
                    for column in range(columns):
                        total += projection[axis, delay * columns + column] * tape[member, now - lags[delay], column]
                here[axis] = total
            _find_nearest(leaves, boxes, here, gaps, squares, nearest, distances)
            per_reach = 1.0 / (math.sqrt(distances[-1]) + 1e-12)
            for place in range(neighbours):
                leaf, point = divmod(nearest[place], size)
                for axis in range(axes):
                    offsets[axis, place] = (leaves[leaf, axis, point] - here[axis]) * per_reach
            _weigh(offsets, width, nugget, system, shares)
            for variable in range(targets.shape[1]):
                # Shares may be large and cancel; differences from the nearest target keep the rounding small.
                base, total, low, high = targets[nearest[0], variable], 0.0, 0.0, 0.0
                for place in range(1, neighbours):
                    gap = targets[nearest[place], variable] - base
                    total, low, high = total + shares[place] * gap, min(low, gap), max(high, gap)
                # Far from every neighbour, the fit's slopes would carry the state off for good.
                margin = (high - low) * (2.0 if increments else 0.25)
                total = low - margin if total < low - margin else high + margin if total > high + margin else total
                tape[member, now + 1, variable] = base + total + (tape[member, now, variable] if increments else 0.0)
                if noise.size:
                    tape[member, now + 1, variable] += noise[member, now - span + 1, variable]
