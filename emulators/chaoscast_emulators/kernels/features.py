"""Fixed features of a window, and a linear read-out. Fitting and stepping share `_expand`, so they cannot disagree."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import borrowing, kernel
from chaoscast_emulators.kernels.elementary import tanh
from chaoscast_emulators.kernels.lanes import (
    WIDTH,
    copy,
    dot,
    keep_loops_plain,
    load,
    padded,
    repeated,
    room,
    sqrt,
    store,
)


@borrowing
def _expand(window: Floats, projection: Floats, units: Floats, power: float, point: Floats, features: Floats) -> None:
    """Fill `features` from the `window`.

    With a `power` of 0 they are tanh units, and `units` has their weights and then their biases. Otherwise they are
    (1 + r²)^power, and `units` has their centres.
    """
    keep_loops_plain()
    axes, count = len(point), len(features)
    for axis in range(axes):
        total = 0.0
        for column in range(len(window)):
            total += projection[axis, column] * window[column]
        point[axis] = total
    if power == 0:
        for unit in range(0, count, WIDTH):
            level = load(units, axes, unit)
            for axis in range(axes):
                level += load(units, axis, unit) * point[axis]
            store(features, unit, tanh(level))
        return
    for unit in range(0, count, WIDTH):
        square = one = repeated(1.0)
        for axis in range(axes):
            gap = load(units, axis, unit) - point[axis]
            square += gap * gap
        root = sqrt(square)
        store(features, unit, one / root if power < 0 else root if power < 1 else root * square)


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1], f8[:, ::1], f8)")
def design_matrix(windows: Floats, projection: Floats, units: Floats, power: float) -> Floats:
    """(window, term): a constant, the window itself, and its features."""
    size, count = windows.shape[1], units.shape[1]
    design = np.empty((len(windows), 1 + size + count))
    units, point, features = padded(units), np.empty(len(projection)), room(1, count)[0]
    for row in range(len(windows)):
        _expand(windows[row], projection, units, power, point, features)
        design[row, 0] = 1.0
        copy(windows[row], design[row, 1:])
        copy(features, design[row, 1 + size :])
    return design


@kernel("void(f8[:, :, ::1], f8[:, :, ::1], i8[::1], f8[:, ::1], f8[:, ::1], f8, f8[:, ::1])")
def run_features(
    tape: Floats, noise: Floats, lags: Integers, projection: Floats, units: Floats, power: float, readout: Floats
) -> None:
    """`readout` (variable, term) gives the increment."""
    keep_loops_plain()
    members, rows, columns = tape.shape
    span, size = lags[-1] + 1, len(lags) * columns
    window, point, features = np.empty(size), np.empty(len(projection)), room(1, units.shape[1])[0]
    units, of_features = padded(units), padded(readout[:, 1 + size :])
    for member in range(members):
        for now in range(span - 1, rows - 1):
            for delay in range(len(lags)):
                for column in range(columns):
                    window[delay * columns + column] = tape[member, now - lags[delay], column]
            _expand(window, projection, units, power, point, features)
            for variable in range(len(readout)):
                total = readout[variable, 0] + dot(of_features, variable, features)
                for term in range(size):
                    total += readout[variable, 1 + term] * window[term]
                tape[member, now + 1, variable] = tape[member, now, variable] + total
                if noise.size:
                    tape[member, now + 1, variable] += noise[member, now - span + 1, variable]
