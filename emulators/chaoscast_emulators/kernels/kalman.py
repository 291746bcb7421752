"""An extended Kalman filter that can also differentiate its predictions by the model's coefficients.

Its `flow` has a row for each state. The first column is the state itself. The next hold derivatives by the previous
state, one for each row of the covariance, and any that remain hold derivatives by the coefficients.
"""

import math

import numpy as np

from chaoscast_emulators.base import Flags, Floats
from chaoscast_emulators.kernels.compiler import inlined, kernel
from chaoscast_emulators.kernels.polynomial import TABLES, Tables, activate, multiply_out, stage_weights, weigh

LOST = 30.0
"""A miss of so many standard deviations means that the model has diverged, and the filter starts afresh."""
_SURPRISE = 4.0**2


@kernel(f"void({TABLES}, f8[:, ::1], f8[::1], i8, f8[:, :, ::1], f8[:, ::1])")
def _step(tables: Tables, flow: Floats, forcing: Floats, first: int, stages: Floats, vectors: Floats) -> None:
    """One sample on. The derivatives by the coefficients begin at column `first`; the last two are scratch."""
    parents, factors, neighbours, units, coefficients, gradients, substeps = tables
    (size, columns), (sites, local), (outputs, terms) = flow.shape, neighbours.shape, coefficients.shape
    probe, rate, change = stages[0], stages[1], stages[2]
    inputs, basis, slopes = vectors[0, : len(units) - 1], vectors[1, :terms], vectors[2]
    levels = basis[len(parents) :]
    lower = gradients.shape[1] - len(levels)
    for i in range(len(forcing)):
        inputs[local + i] = forcing[i]
    for i in range(size):
        for k in range(columns):
            probe[i, k], change[i, k] = flow[i, k], 0.0
    for stage in range(max(4 * substeps, 1)):
        for site in range(sites):
            for j in range(local):
                inputs[j] = probe[neighbours[site, j], 0]
            multiply_out(inputs, parents, factors, basis)
            if len(levels):
                activate(inputs, units, levels)
            for term in range(lower):
                slopes[term] = basis[term]
            for unit in range(len(levels)):
                slopes[np.uint32(lower + unit)] = 1.0 - levels[unit] * levels[unit]
            for output in range(outputs):
                row = np.uint32(site + output)
                for k in range(columns):
                    rate[row, k] = 0.0
                for j in range(local):
                    neighbour, slope = neighbours[site, j], weigh(gradients, output * local + j, slopes)
                    for k in range(columns):
                        rate[row, k] += slope * probe[neighbour, k]
                rate[row, 0] = weigh(coefficients, output, basis)
                own = np.uint64(first + output * terms)
                for term in range(terms if columns > first else 0):
                    rate[row, own + np.uint64(term)] += basis[term]
        share, reach = stage_weights(stage, substeps)
        for i in range(size):
            if reach == 0:
                for k in range(columns):
                    flow[i, k] += change[i, k] + share * rate[i, k]
                    probe[i, k], change[i, k] = flow[i, k], 0.0
            else:
                for k in range(columns):
                    change[i, k] += share * rate[i, k]
                    probe[i, k] = flow[i, k] + reach * rate[i, k]


@inlined
def _spread(flow: Floats, covariance: Floats, drift: Floats, product: Floats) -> None:
    """P ← A P Aᵀ + Q, where A is the Jacobian in `flow`, which is then made the identity for the next step."""
    size = len(covariance)
    for i in range(size):
        for j in range(size):
            total = 0.0
            for k in range(size):
                total += flow[i, 1 + k] * covariance[j, k]
            product[i, j] = total
    for i in range(size):
        for j in range(i + 1):
            total = drift[i] if i == j else 0.0
            for k in range(size):
                total += product[i, k] * flow[j, 1 + k]
            covariance[i, j] = covariance[j, i] = total
    for i in range(size):
        for k in range(size):
            flow[i, 1 + k] = i == k


@inlined
def _observe(flow: Floats, covariance: Floats, seen: int, miss: float, noise: float, link: Floats) -> None:
    """Take in one variable's observation. The gain is held fixed in the derivatives."""
    size, columns = flow.shape
    variance = covariance[seen, seen] + noise
    for i in range(size):
        link[i] = covariance[seen, i]
    for turn in range(size):
        row = np.uint32((seen + 1 + turn) % size)  # the observed row changes last, since the others read it
        gain = link[row] / variance
        flow[row, 0] += gain * miss
        for k in range(columns - size - 1):
            at = np.uint64(size + 1) + np.uint64(k)
            flow[row, at] -= gain * flow[np.uint32(seen), at]
        for j in range(size):
            covariance[row, j] -= gain * link[j]


@inlined
def _restart(flow: Floats, covariance: Floats, observed: Floats, noise: Floats) -> None:
    for i in range(len(flow)):
        for k in range(flow.shape[1]):
            flow[i, k] = k == i + 1 and len(covariance) > 0
        if i < len(observed):
            flow[i, 0] = observed[i]
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            covariance[i, j] = noise[i] if i == j else 0.0


@kernel(
    f"void({TABLES}, f8[:, ::1], f8[:, ::1], b1[::1], f8[::1], f8[::1], f8[::1],"
    " f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1])"
)
def run_filter(
    tables: Tables,
    observed: Floats,
    driving: Floats,
    opens: Flags,
    noise: Floats,
    drift: Floats,
    reach: Floats,
    flow: Floats,
    covariance: Floats,
    states: Floats,
    misses: Floats,
    variances: Floats,
    design: Floats,
) -> None:
    """Filters the rows of `observed`. `flow` and `covariance` carry on from one call to the next.

    `driving` is the forcing of the step that leads to each row, and `opens` flags the rows that begin a fragment.
    `noise`, `drift` and `reach` are as in `Filter`. With an empty covariance the rows are taken as exact.

    Writes the estimated `states`, the `misses` of the predictions (NaN on an opening row), their expected `variances`
    and, to `design` (row, variable, coefficient), the derivatives of the predictions.
    """
    (rows, width), (size, columns), first = observed.shape, flow.shape, 1 + len(covariance)
    stages, product, link = np.empty((3, size, columns)), np.empty((first, first)), np.empty(size)
    vectors = np.ones((3, len(tables[3]) + tables[4].shape[1]))
    for row in range(rows):
        lost = opens[row]
        if not lost:
            _step(tables, flow, driving[row], first, stages, vectors)
            _spread(flow, covariance, drift, product)
            for i in range(size):
                lost |= not abs(flow[i, 0] - (observed[row, i] if i < width else 0.0)) < LOST
                lost |= first > 1 and not 0 < covariance[i, i] < math.inf
        for i in range(width):
            miss = math.nan if opens[row] else LOST if lost else observed[row, i] - flow[i, 0]
            variance = noise[i] + (drift[i] if lost or first == 1 else max(covariance[i, i], 0.0))
            misses[row, i], variances[row, i] = miss, variance
            for k in range(columns - first):
                design[row, i, k] = 0.0 if lost else flow[i, np.uint64(first) + np.uint64(k)]
            if first > 1 and not lost:
                # A miss far beyond the expected one shows that the model erred: trust the observation more.
                if size == width and miss * miss > _SURPRISE * variance:
                    covariance[i, i] += miss * miss - _SURPRISE * variance
                _observe(flow, covariance, i, miss, noise[i], link)
        if lost or first == 1:
            _restart(flow, covariance, observed[row], noise)
        for i in range(size):
            if i >= width and abs(flow[i, 0]) > reach[i - width]:
                flow[i, 0] = math.copysign(reach[i - width], flow[i, 0])
            states[row, i] = flow[i, 0]
