"""An echo state network: a fixed sparse recurrent layer, and a linear read-out.

Its terms are a constant, the present row and then the reservoir.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import Flags, Floats
from chaoscast_emulators.kernels.compiler import borrowing, inlined, kernel
from chaoscast_emulators.kernels.elementary import tanh
from chaoscast_emulators.kernels.lanes import WIDTH, copy, dot, gather, keep_loops_plain, load, padded, room, store

Sources: TypeAlias = NDArray[np.uint16]
Layer: TypeAlias = tuple[Sources, Floats, Floats, float, Floats]
_LAYER = "u2[:, ::1], f8[:, ::1], f8[:, ::1], f8"


@inlined
def _layer(sources: Sources, links: Floats, gains: Floats, leak: float) -> Layer:
    """With idle units that fill the last lanes, and room for the units' inputs."""
    sums = room(1, links.shape[1])[0]
    whole = np.zeros((len(sources), len(sums)), np.uint16)
    for link, unit in np.ndindex(sources.shape):
        whole[link, unit] = sources[link, unit]
    return whole, padded(links), padded(gains), leak, sums


@borrowing
def _absorb(layer: Layer, inputs: Floats, reservoir: Floats) -> None:
    """The reservoir takes in the `inputs`, which are the constant and the present row."""
    keep_loops_plain()
    sources, links, gains, leak, sums = layer
    for unit in range(0, len(sums), WIDTH):
        level = load(gains, 0, unit)
        for link in range(len(links)):
            level += load(links, link, unit) * gather(reservoir, 0, sources, link, unit)
        for column in range(1, len(gains)):
            level += load(gains, column, unit) * inputs[column]
        store(sums, unit, level)
    for unit in range(0, len(sums), WIDTH):
        before = load(reservoir, unit)
        store(reservoir, unit, before + (tanh(load(sums, unit)) - before) * leak)


@kernel(f"void(f8[:, ::1], b1[::1], {_LAYER}, f8[:, ::1])")
def drive(
    rows: Floats, opens: Flags, sources: Sources, links: Floats, gains: Floats, leak: float, design: Floats
) -> None:
    """Feed `rows` in, from an empty reservoir wherever `opens`. `design` gets the terms of the last of them."""
    layer, inputs, reservoir = _layer(sources, links, gains, leak), np.ones(len(gains)), room(1, links.shape[1])[0]
    unkept = len(rows) - len(design)
    for row in range(len(rows)):
        if opens[row]:
            reservoir[:] = 0.0
        copy(rows[row], inputs[1:])
        _absorb(layer, inputs, reservoir)
        if row >= unkept:
            copy(inputs, design[row - unkept])
            copy(reservoir, design[row - unkept, len(inputs) :])


@kernel(f"void(f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1], {_LAYER}, f8[:, ::1], f8[:, :, ::1])")
def run_reservoir(
    carry: Floats,
    forcing: Floats,
    noise: Floats,
    sources: Sources,
    links: Floats,
    gains: Floats,
    leak: float,
    readout: Floats,
    states: Floats,
) -> None:
    """Each row of `carry` is a member's terms before the reservoir has taken in the present row."""
    members, steps, width = states.shape
    layer, reservoir = _layer(sources, links, gains, leak), room(1, links.shape[1])[0]
    of_units = padded(readout[:, len(gains) :])
    for member in range(members):
        inputs, kept = carry[member, : len(gains)], carry[member, len(gains) :]
        reservoir[:] = 0.0
        copy(kept, reservoir)
        for step in range(steps):
            for column in range(forcing.shape[2]):
                inputs[1 + width + column] = forcing[member, step, column]
            _absorb(layer, inputs, reservoir)
            for variable in range(width):
                total = dot(of_units, variable, reservoir)
                for term in range(len(inputs)):
                    total += readout[variable, term] * inputs[term]
                states[member, step, variable] = inputs[1 + variable] + total
                if noise.size:
                    states[member, step, variable] += noise[member, step, variable]
            for variable in range(width):
                inputs[1 + variable] = states[member, step, variable]
        copy(reservoir, kept)
