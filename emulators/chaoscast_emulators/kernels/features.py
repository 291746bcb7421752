"""Fixed features of a window, and a linear read-out. Fitting and stepping share `_expand`, so they cannot disagree."""

import math

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import inlined, kernel
from chaoscast_emulators.kernels.elementary import tanh


@inlined
def _expand(terms: Floats, projection: Floats, units: Floats, power: float, point: Floats, features: Floats) -> None:
    """Fill `features` from the window in `terms[1:]`.

    With a `power` of 0 they are tanh units, and `units` has their weights and then their biases. Otherwise they are
    (1 + r²)^power, and `units` has their centres.
    """
    for axis in range(len(projection)):
        total = 0.0
        for column in range(projection.shape[1]):
            total += projection[axis, column] * terms[1 + column]
        point[axis] = total
    count = len(features)
    if power == 0:
        for unit in range(count):
            features[unit] = units[len(point), unit]
        for axis in range(len(point)):
            here = point[axis]
            for unit in range(count):
                features[unit] += units[axis, unit] * here
        for unit in range(count):
            features[unit] = tanh(features[unit])
        return
    for unit in range(count):
        features[unit] = 1.0
    for axis in range(len(point)):
        here = point[axis]
        for unit in range(count):
            gap = units[axis, unit] - here
            features[unit] += gap * gap
    if power < 0:
        for unit in range(count):
            features[unit] = 1.0 / math.sqrt(features[unit])
    elif power < 1:
        for unit in range(count):
            features[unit] = math.sqrt(features[unit])
    else:
        for unit in range(count):
            features[unit] *= math.sqrt(features[unit])


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1], f8[:, ::1], f8)")
def design_matrix(windows: Floats, projection: Floats, units: Floats, power: float) -> Floats:
    """(window, term): a constant, the window itself, and its features."""
    size = windows.shape[1]
    design = np.empty((len(windows), 1 + size + units.shape[1]))
    point = np.empty(len(projection))
    for row in range(len(windows)):
        terms = design[row]
        terms[0] = 1.0
        for column in range(size):
            terms[1 + column] = windows[row, column]
        _expand(terms, projection, units, power, point, terms[1 + size :])
    return design


@kernel("void(f8[:, :, ::1], f8[:, :, ::1], i8[::1], f8[:, ::1], f8[:, ::1], f8, f8[:, ::1])")
def run_features(
    tape: Floats, noise: Floats, lags: Integers, projection: Floats, units: Floats, power: float, readout: Floats
) -> None:
    """`readout` (variable, term) gives the increment."""
    members, rows, columns = tape.shape
    span = lags[-1] + 1
    terms, point = np.ones(readout.shape[1]), np.empty(len(projection))
    features = terms[1 + len(lags) * columns :]
    for member in range(members):
        for now in range(span - 1, rows - 1):
            for delay in range(len(lags)):
                for column in range(columns):
                    terms[1 + delay * columns + column] = tape[member, now - lags[delay], column]
            _expand(terms, projection, units, power, point, features)
            for variable in range(len(readout)):
                total = 0.0
                for term in range(len(terms)):
                    total += readout[variable, term] * terms[term]
                tape[member, now + 1, variable] = tape[member, now, variable] + total
                if noise.size:
                    tape[member, now + 1, variable] += noise[member, now - span + 1, variable]
