"""Closed-loop runs of the maps and vector fields that a table of terms describes. Time is counted in samples."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import borrowing, inlined, kernel
from chaoscast_emulators.kernels.elementary import flushed
from chaoscast_emulators.kernels.lanes import WIDTH, Lanes, keep_loops_plain, load, repeated, room, store
from chaoscast_emulators.kernels.straight_line import run_code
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


@borrowing
def _take_in(rate: Lanes, stage: int, substeps: int, state: Floats, at: int) -> Lanes:
    """Where the next stage looks. `state` holds the substep's start and its change so far."""
    share, offset = stage_weights(stage, substeps)
    start: Lanes = load(state, 0, at)
    change: Lanes = load(state, 1, at) + rate * share
    if offset:
        store(state, 1, at, change)
        return start + rate * offset
    start = flushed(start + change)
    store(state, 0, at, start)
    store(state, 1, at, repeated(0.0))
    return start


@kernel(f"void(i8, f8[:, ::1], i8, {_RUN})")
def run_straight(
    address: int, coefficients: Floats, substeps: int, carry: Floats, forcing: Floats, noise: Floats, states: Floats
) -> None:
    """`run_vector` by the `straight_line` code at this address."""
    keep_loops_plain()
    (members, steps, width), size = states.shape, carry.shape[1]
    inputs, weights = room(size + forcing.shape[2], WIDTH), np.empty((max(4 * substeps, 1), 2))
    for stage in range(len(weights)):
        weights[stage, 0], weights[stage, 1] = stage_weights(stage, substeps)
    for first in range(0, members, WIDTH):
        lanes, inputs[:] = min(WIDTH, members - first), 0.0
        for lane, i in np.ndindex(lanes, size):
            inputs[i, lane] = carry[first + lane, i]
        for step in range(steps):
            for lane, i in np.ndindex(lanes, forcing.shape[2]):
                inputs[size + i, lane] = forcing[first + lane, step, i]
            run_code(address, inputs, 0, 0, coefficients, 0, 0, weights, 0, 0, len(weights))
            for i in range(size):
                store(inputs, i, 0, flushed(load(inputs, i, 0)))
            for lane, i in np.ndindex(lanes, width):
                if noise.size:
                    inputs[i, lane] += noise[first + lane, step, i]
                states[first + lane, step, i] = inputs[i, lane]
        for lane, i in np.ndindex(lanes, size):
            carry[first + lane, i] = inputs[i, lane]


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
    """`run_vector` for a stencil, where each lane is a site. The radius must not exceed `WIDTH`."""
    keep_loops_plain()
    parents, factors, units, _, _, coefficients, _ = table
    (members, steps, sites), local, work = states.shape, neighbours.shape[1], workspace(table)
    state, rates, values = room(2, sites), room(1, sites)[0], room(len(parents), WIDTH)
    # The ring between copies of its ends, and then each forcing at every site. An input is a stretch of this.
    stride, radius = len(rates) + 2 * WIDTH, local // 2
    line = room(len(units) - local, stride).ravel()
    starts = np.array([WIDTH - radius + i if i < local else (i - local + 1) * stride for i in range(len(units) - 1)])
    values[0] = 1.0
    for member in range(members):
        state[:] = 0.0
        for site in range(sites):
            state[0, site] = carry[member, site]
        for step in range(steps):
            for at in range(0, sites, WIDTH):
                store(line, WIDTH + at, load(state, 0, at))
                for i in range(forcing.shape[2]):
                    store(line, starts[local + i] + at, repeated(forcing[member, step, i]))
            for stage in range(max(4 * substeps, 1)):
                for i in range(radius):
                    line[WIDTH - 1 - i], line[WIDTH + sites + i] = line[WIDTH + sites - 1 - i], line[WIDTH + i]
                if coefficients.shape[1] > len(parents):  # not all are monomials
                    for site in range(sites):
                        for i in range(len(starts)):
                            work[0][i] = line[starts[i] + site]
                        evaluate(table, work)
                        rates[site] = weigh(coefficients, 0, work[1])
                else:
                    for at in range(0, sites, WIDTH):
                        rate = repeated(coefficients[0, 0])
                        for term in range(1, len(parents)):
                            value = load(values, parents[term], 0) * load(line, starts[factors[term]] + at)
                            store(values, term, 0, value)
                            rate += value * coefficients[0, term]
                        store(rates, at, rate)
                for at in range(0, sites, WIDTH):
                    store(line, WIDTH + at, _take_in(load(rates, at), stage, substeps, state, at))
            for site in range(sites):
                if noise.size:
                    state[0, site] += noise[member, step, site]
                states[member, step, site] = carry[member, site] = state[0, site]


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
