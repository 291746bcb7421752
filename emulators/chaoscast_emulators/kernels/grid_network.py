"""A convolutional network on a grid. Its weights are packed as in `network.py`."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers, Singles
from chaoscast_emulators.kernels.compiler import inlined, kernel
from chaoscast_emulators.kernels.network import apply_layer
from chaoscast_emulators.kernels.simd import LANES, dot

_SITES_AT_ONCE = 24  # their stencils and one panel fit in the first-level cache


@inlined
def _gather(stencils: Singles, values: Singles, neighbours: Integers, first: int, count: int, width: int) -> None:
    """A missing neighbour, -1, reads the first row of `values`, which is kept for zeros."""
    taps = neighbours.shape[1]
    for channel in range(width):
        values[channel] = 0
    for site in range(count):
        for tap in range(taps):
            to = np.uint64((site * taps + tap) * width)
            source = np.uint64((neighbours[first + site, tap] + 1) * width)
            for channel in range(np.uint64(width)):
                stencils[to + np.uint64(channel)] = values[source + np.uint64(channel)]


@kernel(
    "void(f8[:, :, ::1], f8[:, :, ::1], i8[::1], f4[::1], i8[:, ::1], i8, f8[:, ::1], b1, "
    "i8[:, :, ::1], i8[:, ::1], f4[:, ::1])",
    reorder=False,
)
def run_grid(
    tape: Floats,
    noise: Floats,
    lags: Integers,
    packed: Singles,
    layers: Integers,
    activation: int,
    readout: Floats,
    increments: bool,
    neighbours: Integers,
    columns: Integers,
    fixed: Singles,
) -> None:
    """`neighbours` is (layer, site, tap).

    For each site, `columns` has the tape's column of each channel or -1, and `fixed` the constant inputs.
    """
    members, rows, sites, taps = len(tape), tape.shape[1], neighbours.shape[1], neighbours.shape[2]
    span, moving, terms = lags[-1] + 1, len(lags) * columns.shape[1], readout.shape[1] - 1
    channels = moving + fixed.shape[1]
    widest = channels
    for layer in range(len(layers)):
        widest = max(widest, layers[layer, 2])
    inputs, outputs = np.empty((sites + 1) * widest, np.float32), np.empty((sites + 1) * widest, np.float32)
    stencils = np.empty(_SITES_AT_ONCE * taps * widest, np.float32)
    for member in range(members):
        for now in range(span - 1, rows - 1):
            for site in range(sites):
                to = (site + 1) * channels
                for delay in range(len(lags)):
                    for channel in range(columns.shape[1]):
                        column = columns[site, channel]
                        inputs[to] = tape[member, now - lags[delay], column] if column >= 0 else 0.0
                        to += 1
                for channel in range(fixed.shape[1]):
                    inputs[to + channel] = fixed[site, channel]
            stride = channels
            for layer in range(len(layers)):
                at, depth, width = layers[layer, 0], layers[layer, 1], layers[layer, 2]
                for first in range(0, sites, _SITES_AT_ONCE):
                    count = min(_SITES_AT_ONCE, sites - first)
                    _gather(stencils, inputs, neighbours[layer], first, count, stride)
                    apply_layer(
                        outputs,
                        (first + 1) * width,
                        stencils,
                        depth,
                        count,
                        packed,
                        at,
                        depth,
                        width,
                        activation,
                        False,
                    )
                inputs, outputs, stride = outputs, inputs, width
            for site in range(sites):
                _gather(stencils, inputs, neighbours[len(layers)], site, 1, stride)
                for channel in range(len(readout)):
                    column = columns[site, channel]
                    if column >= 0:
                        state = dot((stencils, 0, readout, channel * (terms + 1), terms // LANES))
                        state += readout[channel, terms]
                        if increments:
                            state += tape[member, now, column]
                        if noise.size:
                            state += noise[member, now - span + 1, column]
                        tape[member, now + 1, column] = state
