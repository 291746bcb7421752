"""Closed-loop runs of polynomial maps and vector fields. Time is counted in samples."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import inlined, kernel
from chaoscast_emulators.kernels.elementary import flushed, tanh

Indices: TypeAlias = NDArray[np.uint32]  # unsigned, so that no look-up tests for a negative index
Tables: TypeAlias = tuple[Indices, Indices, Indices, Floats, Floats, Floats, int]
"""Parents, factors, neighbours, units, coefficients, gradients and substeps, as `Dynamics` describes them."""
TABLES = "Tuple((u4[::1], u4[::1], u4[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], i8))"
_RUN = f"void({TABLES}, f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1], f8[:, :, ::1])"


@inlined
def stage_weights(stage: int, substeps: int) -> tuple[float, float]:
    """What a stage's rate adds to its RK4 substep, and how far along it the next stage looks (0 after the last).

    A map has no substeps, and one stage.
    """
    if substeps == 0:
        return 1.0, 0.0
    phase, length = stage % 4, 1.0 / substeps
    share = length * (1 / 3 if phase == 1 or phase == 2 else 1 / 6)
    return share, 0.0 if phase == 3 else length if phase == 2 else 0.5 * length


@inlined
def multiply_out(inputs: Floats, parents: Indices, factors: Indices, basis: Floats) -> None:
    for term in range(1, len(parents)):
        basis[term] = basis[parents[term]] * inputs[factors[term]]


@inlined
def activate(inputs: Floats, units: Floats, levels: Floats) -> None:
    for unit in range(len(levels)):
        levels[unit] = units[len(inputs), unit]
    for column in range(len(inputs)):
        value = inputs[column]
        for unit in range(len(levels)):
            levels[unit] += units[column, unit] * value
    for unit in range(len(levels)):
        levels[unit] = tanh(levels[unit])


@inlined
def weigh(table: Floats, row: int, values: Floats) -> float:
    total = 0.0
    for term in range(table.shape[1]):
        total += table[row, term] * values[term]
    return total


@kernel(_RUN)
def run_vector(tables: Tables, carry: Floats, forcing: Floats, noise: Floats, states: Floats) -> None:
    """Advances `carry` (member, state) in place, and writes its observed part to `states` (member, step, variable)."""
    parents, factors, _, units, coefficients, _, substeps = tables
    members, steps, width = states.shape
    size = carry.shape[1]
    inputs, change, basis = np.empty(len(units) - 1), np.zeros(size), np.ones(coefficients.shape[1])
    levels = basis[len(parents) :]
    for member in range(members):
        for step in range(steps):
            for i in range(size):
                inputs[i] = carry[member, i]
            for i in range(forcing.shape[2]):
                inputs[size + i] = forcing[member, step, i]
            for stage in range(max(4 * substeps, 1)):
                share, reach = stage_weights(stage, substeps)
                multiply_out(inputs, parents, factors, basis)
                if len(levels):
                    activate(inputs, units, levels)
                for i in range(size):
                    rate = weigh(coefficients, i, basis)
                    change[i] += share * rate
                    if reach == 0:
                        carry[member, i] = flushed(carry[member, i] + change[i])
                        change[i] = 0.0
                    inputs[i] = carry[member, i] + reach * rate
            for i in range(width):
                if noise.size:
                    carry[member, i] += noise[member, step, i]
                states[member, step, i] = carry[member, i]


@kernel(_RUN)
def run_ring(tables: Tables, carry: Floats, forcing: Floats, noise: Floats, states: Floats) -> None:
    """`run_vector` for a stencil. The inner loops run along the ring."""
    parents, factors, neighbours, units, coefficients, _, substeps = tables
    members, steps, sites = states.shape
    local = neighbours.shape[1]
    inputs, basis = np.empty((len(units) - 1, sites)), np.ones((len(parents), sites))
    probe, rate, change = np.empty(sites), np.empty(sites), np.zeros(sites)
    for member in range(members):
        for step in range(steps):
            for site in range(sites):
                probe[site] = carry[member, site]
                for i in range(forcing.shape[2]):
                    inputs[local + i, site] = forcing[member, step, i]
            for stage in range(max(4 * substeps, 1)):
                share, reach = stage_weights(stage, substeps)
                for site in range(sites):
                    rate[site] = coefficients[0, 0]
                    for i in range(local):
                        inputs[i, site] = probe[neighbours[site, i]]
                for term in range(1, len(parents)):
                    parent, factor, weight = parents[term], factors[term], coefficients[0, term]
                    for site in range(sites):
                        value = basis[parent, site] * inputs[factor, site]
                        basis[term, site] = value
                        rate[site] += weight * value
                for site in range(sites):
                    change[site] += share * rate[site]
                    if reach == 0:
                        carry[member, site] = flushed(carry[member, site] + change[site])
                        change[site] = 0.0
                    probe[site] = carry[member, site] + reach * rate[site]
            for site in range(sites):
                if noise.size:
                    carry[member, site] += noise[member, step, site]
                states[member, step, site] = carry[member, site]


@kernel("void(f8[:, :, ::1], f8[:, :, ::1], i8[::1], i8[:, ::1], u4[::1], u4[::1], f8[:, ::1])")
def run_window(
    tape: Floats, noise: Floats, lags: Integers, columns: Integers, parents: Indices, factors: Indices, readout: Floats
) -> None:
    """A map of delays. `columns` (site, column) are the tape's columns that each site reads; a vector is one site."""
    members, rows, _ = tape.shape
    (sites, local), span = columns.shape, lags[-1] + 1
    inputs, basis = np.empty(len(lags) * local), np.ones(len(parents))
    for member in range(members):
        for now in range(span - 1, rows - 1):
            for site in range(sites):
                for delay in range(len(lags)):
                    for i in range(local):
                        inputs[delay * local + i] = tape[member, now - lags[delay], columns[site, i]]
                multiply_out(inputs, parents, factors, basis)
                for output in range(len(readout)):
                    variable = site + output
                    state = tape[member, now, variable] + weigh(readout, output, basis)
                    if noise.size:
                        state += noise[member, now - span + 1, variable]
                    tape[member, now + 1, variable] = flushed(state)
