"""A linear model fitted afresh at each step, on the nearest remembered windows."""

import math

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import inlined, kernel


@inlined
def _find_nearest(points: Floats, here: Floats, squares: Floats, nearest: Integers, distances: Floats) -> None:
    for point in range(len(squares)):
        squares[point] = 0.0
    for axis in range(len(here)):
        value = here[axis]
        for point in range(len(squares)):
            gap = points[axis, point] - value
            squares[point] += gap * gap
    for place in range(len(nearest)):
        nearest[place], distances[place] = 0, np.inf
    for point in range(len(squares)):
        if squares[point] < distances[-1]:
            place = len(nearest) - 1
            while place and distances[place - 1] > squares[point]:
                nearest[place], distances[place] = nearest[place - 1], distances[place - 1]
                place -= 1
            nearest[place], distances[place] = point, squares[point]


@inlined
def _solve(matrix: Floats, vector: Floats) -> None:
    """Gaussian elimination in place; a positive definite matrix needs no pivoting."""
    for pivot in range(len(vector)):
        for row in range(pivot + 1, len(vector)):
            factor = matrix[row, pivot] / matrix[pivot, pivot]
            vector[row] -= factor * vector[pivot]
            for column in range(pivot, len(vector)):
                matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(len(vector) - 1, -1, -1):
        for column in range(row + 1, len(vector)):
            vector[row] -= matrix[row, column] * vector[column]
        vector[row] /= matrix[row, row]


@kernel("void(f8[:, :, ::1], f8[:, :, ::1], i8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], i8, f8)")
def run_local(
    tape: Floats,
    noise: Floats,
    lags: Integers,
    projection: Floats,
    points: Floats,
    successors: Floats,
    neighbours: int,
    ridge: float,
) -> None:
    """`points` is (axis, point), and `successors` (point, variable) the states that followed them."""
    members, rows, columns = tape.shape
    span, axes = lags[-1] + 1, len(projection)
    here, squares = np.empty(axes), np.empty(len(successors))
    nearest, distances = np.empty(neighbours, dtype=np.int64), np.empty(neighbours)
    offsets, shares = np.ones((neighbours, axes + 1)), np.empty(neighbours)
    normal, dual = np.empty((axes + 1, axes + 1)), np.empty(axes + 1)
    for member in range(members):
        for now in range(span - 1, rows - 1):
            for axis in range(axes):
                here[axis] = 0.0
                for delay in range(len(lags)):
                    for column in range(columns):
                        here[axis] += (
                            projection[axis, delay * columns + column] * tape[member, now - lags[delay], column]
                        )
            _find_nearest(points, here, squares, nearest, distances)
            reach = math.sqrt(distances[-1]) + 1e-12
            for row in range(axes + 1):
                dual[row] = 0.0 if row else 1.0
                for column in range(axes + 1):
                    normal[row, column] = ridge * ridge * neighbours if row and row == column else 0.0
            for place in range(neighbours):
                shares[place] = math.exp(-3.0 * distances[place] / reach**2)
                for axis in range(axes):
                    offsets[place, 1 + axis] = (points[axis, nearest[place]] - here[axis]) / reach
                for row in range(axes + 1):
                    for column in range(axes + 1):
                        normal[row, column] += shares[place] * offsets[place, row] * offsets[place, column]
            # Only the fit's value here is wanted, and that is a weighted sum of the successors.
            _solve(normal, dual)
            for place in range(neighbours):
                total = 0.0
                for row in range(axes + 1):
                    total += dual[row] * offsets[place, row]
                shares[place] *= total
            for variable in range(successors.shape[1]):
                state = noise[member, now - span + 1, variable] if noise.size else 0.0
                for place in range(neighbours):
                    state += shares[place] * successors[nearest[place], variable]
                tape[member, now + 1, variable] = state
