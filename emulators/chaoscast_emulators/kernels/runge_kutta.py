"""Closed-loop runs of the maps and vector fields that a table of terms describes. Time is counted in samples."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import inlined, kernel
from chaoscast_emulators.kernels.elementary import flushed
from chaoscast_emulators.kernels.terms import TABLE, Indices, Table, evaluate, weigh, workspace

_RUN = "f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1], f8[:, :, ::1]"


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


@kernel(f"void({TABLE}, i8, {_RUN})")
def run_vector(table: Table, substeps: int, carry: Floats, forcing: Floats, noise: Floats, states: Floats) -> None:
    """Advances `carry` (member, state) in place, and writes its observed part to `states` (member, step, variable)."""
    (members, steps, width), size, work = states.shape, carry.shape[1], workspace(table)
    inputs, values, coefficients, change = work[0], work[1], table[5], np.zeros(size)
    for member in range(members):
        for step in range(steps):
            for i in range(size):
                inputs[i] = carry[member, i]
            for i in range(forcing.shape[2]):
                inputs[size + i] = forcing[member, step, i]
            for stage in range(max(4 * substeps, 1)):
                share, offset = stage_weights(stage, substeps)
                evaluate(table, work)
                for i in range(size):
                    rate = weigh(coefficients, i, values)
                    change[i] += share * rate
                    if offset == 0:
                        carry[member, i] = flushed(carry[member, i] + change[i])
                        change[i] = 0.0
                    inputs[i] = carry[member, i] + offset * rate
            for i in range(width):
                if noise.size:
                    carry[member, i] += noise[member, step, i]
                states[member, step, i] = carry[member, i]


@kernel(f"void({TABLE}, u4[:, ::1], i8, {_RUN})")
def run_ring(
    table: Table, neighbours: Indices, substeps: int, carry: Floats, forcing: Floats, noise: Floats, states: Floats
) -> None:
    """`run_vector` for a stencil. Where the terms are all monomials, the inner loops run along the ring."""
    parents, factors, units, _, _, coefficients, _ = table
    (members, steps, sites), local, work = states.shape, neighbours.shape[1], workspace(table)
    inputs, values = np.empty((len(units) - 1, sites)), np.ones((len(parents), sites))
    probe, rate, change = np.empty(sites), np.empty(sites), np.zeros(sites)
    for member in range(members):
        for step in range(steps):
            for site in range(sites):
                probe[site] = carry[member, site]
                for i in range(forcing.shape[2]):
                    inputs[local + i, site] = forcing[member, step, i]
            for stage in range(max(4 * substeps, 1)):
                share, offset = stage_weights(stage, substeps)
                for site in range(sites):
                    rate[site] = coefficients[0, 0]
                    for i in range(local):
                        inputs[i, site] = probe[neighbours[site, i]]
                if coefficients.shape[1] > len(parents):
                    for site in range(sites):
                        for i in range(len(inputs)):
                            work[0][i] = inputs[i, site]
                        evaluate(table, work)
                        rate[site] = weigh(coefficients, 0, work[1])
                else:
                    for term in range(1, len(parents)):
                        parent, factor, weight = parents[term], factors[term], coefficients[0, term]
                        for site in range(sites):
                            values[term, site] = value = values[parent, site] * inputs[factor, site]
                            rate[site] += weight * value
                for site in range(sites):
                    change[site] += share * rate[site]
                    if offset == 0:
                        carry[member, site] = flushed(carry[member, site] + change[site])
                        change[site] = 0.0
                    probe[site] = carry[member, site] + offset * rate[site]
            for site in range(sites):
                if noise.size:
                    carry[member, site] += noise[member, step, site]
                states[member, step, site] = carry[member, site]


@kernel(f"void({TABLE}, f8[:, :, ::1], f8[:, :, ::1], i8[::1], i8[:, ::1])")
def run_window(table: Table, tape: Floats, noise: Floats, lags: Integers, columns: Integers) -> None:
    """A map of delays. `columns` (site, column) are the tape's columns that each site reads; a vector is one site."""
    (members, rows, _), (sites, local), span, work = tape.shape, columns.shape, lags[-1] + 1, workspace(table)
    inputs, values, coefficients = work[0], work[1], table[5]
    for member in range(members):
        for now in range(span - 1, rows - 1):
            for site in range(sites):
                for delay in range(len(lags)):
                    for i in range(local):
                        inputs[delay * local + i] = tape[member, now - lags[delay], columns[site, i]]
                evaluate(table, work)
                for output in range(len(coefficients)):
                    variable = site + output
                    state = tape[member, now, variable] + weigh(coefficients, output, values)
                    if noise.size:
                        state += noise[member, now - span + 1, variable]
                    tape[member, now + 1, variable] = flushed(state)
