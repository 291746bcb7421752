"""A state-space model with one layer of tanh units: its runs, their derivatives, and its filter.

A step reads the terms [state, forcing, 1, tanh(units · [state, forcing, 1])]. The read-out turns them into the next
state and then the next outputs.
"""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.compiler import inlined, kernel
from chaoscast_emulators.kernels.elementary import flushed, tanh


@inlined
def _step(units: Floats, readout: Floats, state: Floats, forcing: Floats, terms: Floats, results: Floats) -> None:
    order, inputs = len(state), units.shape[1]
    for index in range(order):
        terms[index] = state[index]
    for index in range(len(forcing)):
        terms[order + index] = forcing[index]
    terms[inputs - 1] = 1.0
    for unit in range(len(units)):
        total = 0.0
        for index in range(inputs):
            total += units[unit, index] * terms[index]
        terms[inputs + unit] = total
    for index in range(inputs, len(terms)):
        terms[index] = tanh(terms[index])
    for result in range(len(readout)):
        total = 0.0
        for index in range(len(terms)):
            total += readout[result, index] * terms[index]
        results[result] = total
    for index in range(order):
        state[index] = flushed(results[index])


@inlined
def _linearise(units: Floats, readout: Floats, terms: Floats, by_unit: Floats, by_state: Floats) -> None:
    """The derivatives of a step's results by what each unit is given, and by the state."""
    inputs = units.shape[1]
    for result in range(len(readout)):
        for index in range(by_state.shape[1]):
            by_state[result, index] = readout[result, index]
        for unit in range(len(units)):
            slope = by_unit[result, unit] = readout[result, inputs + unit] * (1.0 - terms[inputs + unit] ** 2)
            for index in range(by_state.shape[1]):
                by_state[result, index] += slope * units[unit, index]


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1], f8[::1], f8[:, ::1])")
def simulate(units: Floats, readout: Floats, first: Floats, forcing: Floats) -> Floats:
    """(step, state + output) after the state `first`."""
    state, terms, results = first.copy(), np.empty(readout.shape[1]), np.empty((len(forcing), len(readout)))
    for step in range(len(forcing)):
        _step(units, readout, state, forcing[step], terms, results[step])
    return results


@kernel("void(f8[:, ::1], f8[:, ::1], f8[::1], f8[:, ::1], f8[:, :, ::1])")
def differentiate(units: Floats, readout: Floats, first: Floats, forcing: Floats, jacobian: Floats) -> None:
    """Writes the derivatives (output, step, parameter) of that run's outputs by [readout, units, first]."""
    order, inputs, count = len(first), units.shape[1], jacobian.shape[2]
    state, terms, results = first.copy(), np.empty(readout.shape[1]), np.empty(len(readout))
    by_unit, by_state = np.empty((len(readout), len(units))), np.empty((len(readout), order))
    now, following = np.zeros((len(readout), count)), np.empty((len(readout), count))
    for index in range(order):
        now[index, count - order + index] = 1.0
    for step in range(len(forcing)):
        _step(units, readout, state, forcing[step], terms, results)
        _linearise(units, readout, terms, by_unit, by_state)
        np.dot(by_state, now[:order], following)
        for result in range(len(readout)):
            for index in range(len(terms)):
                following[result, result * len(terms) + index] += terms[index]
            for unit in range(len(units)):
                slope, offset = by_unit[result, unit], readout.size + unit * inputs
                for index in range(inputs):
                    following[result, offset + index] += slope * terms[index]
            for index in range(count - order, count):
                following[result, index] = flushed(following[result, index])
        for output in range(len(jacobian)):
            for index in range(count):
                jacobian[output, step, index] = following[order + output, index]
        now, following = following, now


@inlined
def _emit(results: Floats, offsets: Floats, fading: Floats, pace: Floats, outputs: Floats) -> None:
    """Each output has an offset, which fades. One with a `pace` is an integral, and its offset is its whole value."""
    order = len(results) - len(offsets)
    for index in range(len(offsets)):
        offsets[index] = flushed(fading[index] * offsets[index] + pace[index] * results[order + index])
        outputs[index] = offsets[index] if pace[index] else offsets[index] + results[order + index]


@kernel("f8[:, :, ::1](f8[:, ::1], f8[:, ::1], f8[::1], f8[::1], f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1])")
def run_plant(
    units: Floats, readout: Floats, fading: Floats, pace: Floats, carry: Floats, forcing: Floats, noise: Floats
) -> Floats:
    """The outputs (member, step, output). The carry (member, state + offset) moves on; noise adds to the offsets."""
    order, (members, steps, _) = len(readout) - len(fading), forcing.shape
    terms, results, outputs = np.empty(readout.shape[1]), np.empty(len(readout)), np.empty((members, steps, len(pace)))
    for member in range(members):
        state, offsets = carry[member, :order], carry[member, order:]
        for step in range(steps):
            _step(units, readout, state, forcing[member, step], terms, results)
            _emit(results, offsets, fading, pace, outputs[member, step])
            for index in range(len(offsets) if noise.size else 0):
                offsets[index] += noise[member, step, index]
                outputs[member, step, index] += noise[member, step, index]
    return outputs


@inlined
def _propagate(slopes: Floats, noise: Floats, spread: Floats, covariance: Floats) -> None:
    """covariance = slopes · covariance · slopesᵀ + noise. `spread` is working space."""
    rows, size = slopes.shape
    for row in range(rows):
        for column in range(size):
            total = 0.0
            for index in range(size):
                total += slopes[row, index] * covariance[column, index]
            spread[row, column] = total
    for row in range(rows):
        for column in range(row + 1):
            total = noise[row, column]
            for index in range(size):
                total += spread[row, index] * slopes[column, index]
            covariance[row, column] = covariance[column, row] = total


@inlined
def _observe(seen: int, value: float, mean: Floats, covariance: Floats, shared: Floats) -> None:
    """Conditions a normal distribution on the value of its entry `seen`. `shared` is working space."""
    variance, innovation = covariance[seen, seen], value - mean[seen]
    if np.isnan(value) or variance <= 0:
        return
    for row in range(len(mean)):
        shared[row] = covariance[seen, row]
    for row in range(len(mean)):
        gain = shared[row] / variance
        mean[row] += gain * innovation
        for column in range(len(mean)):
            covariance[row, column] -= gain * shared[column]


@kernel(
    "void(f8[:, ::1], f8[:, ::1], f8[::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1])"
)
def filter_plant(
    units: Floats,
    readout: Floats,
    fading: Floats,
    pace: Floats,
    prior: Floats,
    noise: Floats,
    carry: Floats,
    histories: Floats,
    forcing: Floats,
) -> None:
    """An extended Kalman filter, which moves each carry from a history's first row, where it has `prior`, to its last.

    `noise` is the covariance that a step adds to [state, offsets, outputs]. A reading of NaN is passed over.
    """
    width, size = len(pace), len(readout)
    order = size - width
    terms, results, by_unit = np.empty(readout.shape[1]), np.empty(size), np.empty((size, len(units)))
    by_state, slopes, spread = np.empty((size, order)), np.zeros((size + width, size)), np.empty((size + width, size))
    mean, gain, joint = np.empty(size + width), np.empty(size + width), np.empty((size + width, size + width))
    for index in range(width):
        slopes[order + index, order + index] = slopes[size + index, order + index] = fading[index]
    for member in range(len(carry)):
        for row in range(size):
            mean[row] = carry[member, row]
            for column in range(size):
                joint[row, column] = prior[row, column]
        for step in range(histories.shape[1] - 1):
            _step(units, readout, mean[:order], forcing[member, step], terms, results)
            _emit(results, mean[order:size], fading, pace, mean[size:])
            _linearise(units, readout, terms, by_unit, by_state)
            for column in range(order):
                for row in range(order):
                    slopes[row, column] = by_state[row, column]
                for index in range(width):
                    slope = by_state[order + index, column]
                    slopes[order + index, column] = pace[index] * slope
                    slopes[size + index, column] = pace[index] * slope if pace[index] else slope
            _propagate(slopes, noise, spread, joint)
            for index in range(width):
                _observe(size + index, histories[member, step + 1, index], mean, joint, gain)
        for row in range(size):
            carry[member, row] = mean[row]
