"""Dense and convolutional networks: hidden layers in float32, the read-out and the state in float64.

`packed` holds the panels of every hidden layer. A row of `layers` says where a layer's panels begin, how many inputs
one unit has, and how many units there are, which is a multiple of LANES. `readout` is (output, inputs + 1), bias last.
"""

import numpy as np

from chaoscast_emulators.base import Floats, Integers, Singles
from chaoscast_emulators.kernels.compiler import inlined, kernel
from chaoscast_emulators.kernels.simd import HAS_WIDE_REGISTERS, LANES, dot, gelu, relu, sigmoid, silu, tanh, tile

ACTIVATIONS = ("relu", "silu", "tanh", "sigmoid", "gelu")
_MEMBERS_AT_ONCE = 24  # their activations and two panels fit in the first-level cache
_six_rows, _four_rows, _four_panels, _one_panel = tile(6, 1), tile(4, 1), tile(1, 4), tile(1, 1)
_ABREAST = 2 if HAS_WIDE_REGISTERS else 1  # panels, so that twelve sums are under way and outnumber the loads
_six_rows_abreast, _four_rows_abreast = tile(6, _ABREAST), tile(4, _ABREAST)
_PANELS = 4 if HAS_WIDE_REGISTERS else 2  # for a forecast and its twins, which share each load of a weight
_three_rows, _two_rows = tile(3, _PANELS), tile(2, _PANELS)
_RUN = "void(f8[:, :, ::1], f8[:, :, ::1], i8[::1], f4[::1], i8[:, ::1], i8, f8[:, ::1], b1"


@kernel("void(f4[::1], i8, f4[::1], i8, i8, f4[::1], i8, i8, i8, i8, b1)", reorder=False)
def apply_layer(
    outputs: Singles,
    first: int,
    inputs: Singles,
    stride: int,
    rows: int,
    packed: Singles,
    at: int,
    depth: int,
    width: int,
    activation: int,
    backwards: bool,
) -> None:
    """Writes (rows, width) from `outputs[first]` on. Rows of `inputs` begin `stride` apart, and may overlap.

    Going `backwards` on every other step begins with the weights that are still in the cache. It changes no result.
    """
    sixes = rows - rows % 6
    tiled = sixes + 4 if rows - sixes >= 4 else sixes
    for unit in range(0, width if tiled else 0, _ABREAST * LANES):
        to, panel, is_whole = first + unit, at + unit * (depth + 1), unit + _ABREAST * LANES <= width
        for row in range(0, tiled, 6):
            operands = outputs, to + row * width, width, inputs, row * stride, stride, packed, panel, depth
            if row < sixes and is_whole:
                _six_rows_abreast(operands)
            elif row < sixes:
                _six_rows(operands)
            elif is_whole:
                _four_rows_abreast(operands)
            else:
                _four_rows(operands)
    size = LANES * (4 if rows - tiled == 1 else _PANELS)
    wide = width - width % size
    for turn in range(0, wide if rows > tiled else 0, size):
        unit = wide - size - turn if backwards else turn
        to, panel = first + tiled * width + unit, at + unit * (depth + 1)
        operands = outputs, to, width, inputs, tiled * stride, stride, packed, panel, depth
        if rows - tiled == 1:
            _four_panels(operands)
        elif rows - tiled == 2:
            _two_rows(operands)
        else:
            _three_rows(operands)
    for row in range(tiled, rows):
        to, source = first + row * width, row * stride
        for unit in range(wide, width, LANES):
            _one_panel((outputs, to + unit, width, inputs, source, stride, packed, at + unit * (depth + 1), depth))
    values = (outputs, first, rows * width // LANES)
    if activation == 0:
        relu(values)
    elif activation == 1:
        silu(values)
    elif activation == 2:
        tanh(values)
    elif activation == 3:
        sigmoid(values)
    else:
        gelu(values)


@inlined
def _widest(layers: Integers, inputs: int) -> int:
    for layer in range(len(layers)):
        inputs = max(inputs, layers[layer, 2])
    return inputs


@kernel(_RUN + ")", reorder=False)
def run_dense(
    tape: Floats,
    noise: Floats,
    lags: Integers,
    packed: Singles,
    layers: Integers,
    activation: int,
    readout: Floats,
    increments: bool,
) -> None:
    members, rows, columns = tape.shape
    span, size, last = lags[-1] + 1, layers[0, 1], layers[-1, 2]
    room = min(members, _MEMBERS_AT_ONCE) * _widest(layers, size)
    inputs, outputs = np.empty(room, np.float32), np.empty(room, np.float32)
    for first in range(0, members, _MEMBERS_AT_ONCE):
        count = min(_MEMBERS_AT_ONCE, members - first)
        for now in range(span - 1, rows - 1):
            for row in range(count):
                for delay in range(len(lags)):
                    for column in range(columns):
                        inputs[row * size + delay * columns + column] = tape[first + row, now - lags[delay], column]
            for layer in range(len(layers)):
                at, depth, width = layers[layer, 0], layers[layer, 1], layers[layer, 2]
                apply_layer(outputs, 0, inputs, depth, count, packed, at, depth, width, activation, now % 2 == 1)
                inputs, outputs = outputs, inputs
            for row in range(count):
                for variable in range(len(readout)):
                    state = dot((inputs, row * last, readout, variable * (last + 1), last // LANES))
                    state += readout[variable, last]
                    if increments:
                        state += tape[first + row, now, variable]
                    if noise.size:
                        state += noise[first + row, now - span + 1, variable]
                    tape[first + row, now + 1, variable] = state


@inlined
def _wrap(ring: Singles, sites: int, taps: int, width: int) -> None:
    """Fills the margins round the sites, which begin at row `taps // 2`, so that each stencil is contiguous."""
    left = taps // 2
    for margin in range(taps - 1):
        row = margin if margin < left else margin + sites
        to, source = np.uint64(row * width), np.uint64((left + (row - left) % sites) * width)
        for channel in range(np.uint64(width)):
            ring[to + np.uint64(channel)] = ring[source + np.uint64(channel)]


@kernel(_RUN + ", i8, i8)", reorder=False)
def run_ring(
    tape: Floats,
    noise: Floats,
    lags: Integers,
    packed: Singles,
    layers: Integers,
    activation: int,
    readout: Floats,
    increments: bool,
    taps: int,
    forcings: int,
) -> None:
    """A convolution is a dense layer whose rows, one for each site, overlap."""
    members, rows, columns = tape.shape
    sites, span, left = columns - forcings, lags[-1] + 1, taps // 2
    channels, terms = len(lags) * (1 + forcings), readout.shape[1] - 1
    room = (sites + taps - 1) * _widest(layers, channels)
    inputs, outputs = np.empty(room, np.float32), np.empty(room, np.float32)
    for member in range(members):
        for now in range(span - 1, rows - 1):
            for site in range(sites):
                for delay in range(len(lags)):
                    to = (left + site) * channels + delay * (1 + forcings)
                    inputs[to] = tape[member, now - lags[delay], site]
                    for forcing in range(forcings):
                        inputs[to + 1 + forcing] = tape[member, now - lags[delay], sites + forcing]
            stride = channels
            _wrap(inputs, sites, taps, stride)
            for layer in range(len(layers)):
                at, depth, width = layers[layer, 0], layers[layer, 1], layers[layer, 2]
                apply_layer(outputs, left * width, inputs, stride, sites, packed, at, depth, width, activation, False)
                inputs, outputs, stride = outputs, inputs, width
                _wrap(inputs, sites, taps, stride)
            for site in range(sites):
                state = dot((inputs, site * stride, readout, 0, terms // LANES)) + readout[0, terms]
                if increments:
                    state += tape[member, now, site]
                if noise.size:
                    state += noise[member, now - span + 1, site]
                tape[member, now + 1, site] = state
