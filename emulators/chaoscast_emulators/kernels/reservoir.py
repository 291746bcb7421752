"""An echo state network: a fixed sparse recurrent layer, and a linear read-out."""

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import Flags, Floats
from chaoscast_emulators.kernels.compiler import inlined, kernel
from chaoscast_emulators.kernels.elementary import tanh

_LAYER = "u2[:, ::1], f8[:, ::1], f8[:, ::1], f8"


@inlined
def _absorb(
    terms: Floats, sources: NDArray[np.uint16], links: Floats, gains: Floats, leak: float, sums: Floats
) -> None:
    """`terms` is a constant, the present row and the reservoir, which takes in that row."""
    units = len(sums)
    reservoir = terms[len(gains) :]
    for unit in range(units):
        sums[unit] = 0.0
    for link in range(len(links)):
        for unit in range(units):
            sums[unit] += links[link, unit] * reservoir[sources[link, unit]]
    for column in range(len(gains)):
        value = terms[column]
        for unit in range(units):
            sums[unit] += gains[column, unit] * value
    for unit in range(units):
        reservoir[unit] += leak * (tanh(sums[unit]) - reservoir[unit])


@kernel(f"void(f8[:, ::1], b1[::1], {_LAYER}, f8[:, ::1])")
def drive(
    rows: Floats, opens: Flags, sources: NDArray[np.uint16], links: Floats, gains: Floats, leak: float, design: Floats
) -> None:
    """Feed `rows` in, from an empty reservoir wherever `opens`. `design` gets the terms of the last of them."""
    terms, sums = np.zeros(design.shape[1]), np.empty(links.shape[1])
    terms[0] = 1.0
    unkept = len(rows) - len(design)
    for row in range(len(rows)):
        if opens[row]:
            for term in range(len(gains), len(terms)):
                terms[term] = 0.0
        for column in range(rows.shape[1]):
            terms[1 + column] = rows[row, column]
        _absorb(terms, sources, links, gains, leak, sums)
        if row >= unkept:
            for term in range(len(terms)):
                design[row - unkept, term] = terms[term]


@kernel(f"void(f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1], {_LAYER}, f8[:, ::1], f8[:, :, ::1])")
def run_reservoir(
    carry: Floats,
    forcing: Floats,
    noise: Floats,
    sources: NDArray[np.uint16],
    links: Floats,
    gains: Floats,
    leak: float,
    readout: Floats,
    states: Floats,
) -> None:
    """Each row of `carry` is a member's terms before the reservoir has taken in the present row."""
    members, steps, width = states.shape
    sums = np.empty(links.shape[1])
    for member in range(members):
        terms = carry[member]
        for step in range(steps):
            for column in range(forcing.shape[2]):
                terms[1 + width + column] = forcing[member, step, column]
            _absorb(terms, sources, links, gains, leak, sums)
            for variable in range(width):
                total = 0.0
                for term in range(len(terms)):
                    total += readout[variable, term] * terms[term]
                states[member, step, variable] = terms[1 + variable] + total
                if noise.size:
                    states[member, step, variable] += noise[member, step, variable]
            for variable in range(width):
                terms[1 + variable] = states[member, step, variable]
