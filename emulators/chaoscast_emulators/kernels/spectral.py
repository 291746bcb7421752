"""Kuramoto-Sivashinsky in Fourier modes, by the exponential Runge-Kutta scheme of Cox and Matthews (2002)."""

import math

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.compiler import inlined, kernel


@inlined
def _multiply(matrix: Floats, vector: Floats, product: Floats) -> None:
    for i in range(len(product)):
        total = 0.0
        for j in range(len(vector)):
            total += matrix[i, j] * vector[j]
        product[i] = total


@inlined
def _phi(z: float) -> tuple[float, float, float]:
    """(e^z - 1)/z and the next two of its kind. Near zero the closed forms cancel, so a series takes over."""
    if abs(z) > 1:
        first = math.expm1(z) / z
        second = (first - 1) / z
        return first, second, (second - 0.5) / z
    series = 1.0
    for order in range(20, 3, -1):
        series = 1 + series * z / order
    second = 0.5 + z * series / 6
    return 1 + z * second, second, series / 6


@kernel("void(f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8, i8)")
def run_spectral(
    waves: Floats,
    to_modes: Floats,
    to_grid: Floats,
    to_slope_modes: Floats,
    tape: Floats,
    parameters: Floats,
    step: float,
    substeps: int,
) -> None:
    """`waves` counts each mode's periods around the ring; slopes are those on a ring of length 2π."""
    count = len(waves)
    modes, probe, grid = np.empty(count), np.empty(count), np.empty(tape.shape[1])
    slopes, weights = np.empty((4, count)), np.empty((6, count))
    _multiply(to_modes, tape[0], modes)
    for row in range(len(tape) - 1):
        if row < len(parameters):
            scale, viscosity = 2 * math.pi / parameters[row, 0], parameters[row, 1]
            advection = -0.5 * scale * step
            for i in range(count):
                squared = (scale * waves[i]) ** 2
                growth = step * squared * (1 - viscosity * squared)
                first, second, third = _phi(growth)
                weights[0, i] = math.exp(growth / 2)
                weights[1, i] = advection * _phi(growth / 2)[0] / 2
                weights[2, i] = math.exp(growth)
                weights[3, i] = advection * (first - 3 * second + 4 * third)
                weights[4, i] = advection * (2 * second - 4 * third)
                weights[5, i] = advection * (4 * third - second)
        for _ in range(substeps):
            for stage in range(4):
                for i in range(count):
                    if stage == 0:
                        probe[i] = modes[i]
                    elif stage < 3:
                        probe[i] = weights[0, i] * modes[i] + weights[1, i] * slopes[stage - 1, i]
                    else:
                        midway = weights[0, i] * modes[i] + weights[1, i] * slopes[0, i]
                        probe[i] = weights[0, i] * midway + weights[1, i] * (2 * slopes[2, i] - slopes[0, i])
                _multiply(to_grid, probe, grid)
                for i in range(len(grid)):
                    grid[i] *= grid[i]
                _multiply(to_slope_modes, grid, slopes[stage])
            for i in range(count):
                ends = weights[3, i] * slopes[0, i] + weights[5, i] * slopes[3, i]
                modes[i] = weights[2, i] * modes[i] + ends + weights[4, i] * (slopes[1, i] + slopes[2, i])
        _multiply(to_grid, modes, tape[row + 1])
