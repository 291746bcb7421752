"""An extended Kalman filter that can also differentiate its predictions by the model's parameters.

Its `flow` has a row for each state. The first column is the state itself. The next hold derivatives by the previous
state, one for each row of the covariance, and any that remain hold derivatives by the parameters.
"""

import math

import numpy as np

from chaoscast_emulators.base import Flags, Floats
from chaoscast_emulators.kernels.compiler import borrowing, kernel
from chaoscast_emulators.kernels.runge_kutta import stage_weights
from chaoscast_emulators.kernels.terms import (
    TABLE,
    Indices,
    Table,
    Work,
    differentiate,
    evaluate,
    linearise,
    weigh,
    workspace,
)

LOST = 30.0
"""An innovation of so many standard deviations means that the model has diverged, and the filter starts afresh."""
_OUTLYING = 4.0**2


@borrowing
def _step(
    table: Table,
    neighbours: Indices,
    substeps: int,
    flow: Floats,
    forcing: Floats,
    first: int,
    stages: Floats,
    work: Work,
) -> None:
    """One sample on. The derivatives by the parameters begin at column `first`; the last two are scratch."""
    inputs, values, derivatives, coefficients = work[0], work[1], work[5], table[5]
    (size, columns), (sites, local), (outputs, terms) = flow.shape, neighbours.shape, coefficients.shape
    probe, rate, change = stages[0], stages[1], stages[2]
    constants = first + outputs * terms
    for i in range(len(forcing)):
        inputs[local + i] = forcing[i]
    for i in range(size):
        for k in range(columns):
            probe[i, k], change[i, k] = flow[i, k], 0.0
    for stage in range(max(4 * substeps, 1)):
        for site in range(sites):
            for j in range(local):
                inputs[j] = probe[neighbours[site, j], 0]
            evaluate(table, work)
            linearise(table, work)
            for output in range(outputs):
                differentiate(table, work, output, local)
                row = np.uint32(site + output)
                for k in range(columns):
                    rate[row, k] = 0.0
                for j in range(local):
                    neighbour, slope = neighbours[site, j], derivatives[j]
                    for k in range(columns):
                        rate[row, k] += slope * probe[neighbour, k]
                rate[row, 0] = weigh(coefficients, output, values)
                own = np.uint64(first + output * terms)
                for term in range(terms if columns > first else 0):
                    rate[row, own + np.uint64(term)] += values[term]
                for k in range(columns - constants):
                    rate[row, constants + k] += derivatives[local + len(forcing) + k]
        share, offset = stage_weights(stage, substeps)
        for i in range(size):
            if offset == 0:
                for k in range(columns):
                    flow[i, k] += change[i, k] + share * rate[i, k]
                    probe[i, k], change[i, k] = flow[i, k], 0.0
            else:
                for k in range(columns):
                    change[i, k] += share * rate[i, k]
                    probe[i, k] = flow[i, k] + offset * rate[i, k]


@borrowing
def _spread(flow: Floats, covariance: Floats, process_noise: Floats, curvature: float, product: Floats) -> None:
    """P ← A P Aᵀ + Q, where A is the Jacobian in `flow`, which is then made the identity for the next step."""
    size, usual = len(covariance), 0.0
    for i in range(size):
        usual += covariance[i, i] / size
        for j in range(size):
            total = 0.0
            for k in range(size):
                total += flow[i, 1 + k] * covariance[j, k]
            product[i, j] = total
    for i in range(size):
        for j in range(i + 1):
            total = process_noise[i] + curvature * min(usual, 1.0) ** 2 if i == j else 0.0
            for k in range(size):
                total += product[i, k] * flow[j, 1 + k]
            covariance[i, j] = covariance[j, i] = total
    for i in range(size):
        for k in range(size):
            flow[i, 1 + k] = i == k


@borrowing
def _observe(flow: Floats, covariance: Floats, seen: int, innovation: float, noise: float, link: Floats) -> None:
    """Take in one variable's observation. The gain is held fixed in the derivatives."""
    size, columns = flow.shape
    variance = covariance[seen, seen] + noise
    for i in range(size):
        link[i] = covariance[seen, i]
    for turn in range(size):
        row = np.uint32((seen + 1 + turn) % size)  # the observed row changes last, since the others read it
        gain = link[row] / variance
        flow[row, 0] += gain * innovation
        for k in range(columns - size - 1):
            at = np.uint64(size + 1) + np.uint64(k)
            flow[row, at] -= gain * flow[np.uint32(seen), at]
        for j in range(size):
            covariance[row, j] -= gain * link[j]


@borrowing
def _restart(flow: Floats, covariance: Floats, observed: Floats, observation_noise: Floats, lost: bool) -> None:
    """A missing value keeps its prediction or, if that is `lost`, has the data's mean and variance."""
    for i in range(len(flow)):
        predicted = 0.0 if lost else flow[i, 0]
        for k in range(flow.shape[1]):
            flow[i, k] = k == i + 1 and len(covariance) > 0
        if i < len(observed):
            flow[i, 0] = predicted if math.isnan(observed[i]) else observed[i]
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            covariance[i, j] = observation_noise[i] if i == j else 0.0
        if i < len(observed) and math.isnan(observed[i]):
            covariance[i, i] = 1.0


@borrowing
def _note(moments: Floats, row: int, first: int, table: Floats) -> None:
    for i in range(moments.shape[1] if len(moments) else 0):
        for j in range(moments.shape[1]):
            moments[row, i, first + j] = table[i, j]


@kernel(
    f"void({TABLE}, u4[:, ::1], i8, f8[:, ::1], f8[:, ::1], b1[::1], f8[::1], f8[::1], f8[::1], f8,"
    " f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1])"
)
def run_filter(
    table: Table,
    neighbours: Indices,
    substeps: int,
    observed: Floats,
    driving: Floats,
    opens: Flags,
    observation_noise: Floats,
    process_noise: Floats,
    hidden_bounds: Floats,
    curvature: float,
    flow: Floats,
    covariance: Floats,
    states: Floats,
    innovations: Floats,
    variances: Floats,
    design: Floats,
    moments: Floats,
) -> None:
    """Filters the rows of `observed`, which hold NaN for what is missing.

    `flow` and `covariance` carry on from one call to the next.
    `driving` is the forcing of the step that leads to each row, and `opens` flags the rows that begin a fragment.
    The noises and the bounds are as in `Filter`. With an empty covariance the rows are taken as exact.

    Writes the estimated `states`, the `innovations` (NaN on an opening row), their expected `variances`
    and, to `design` (row, variable, parameter), the derivatives of the predictions. If `moments` has rows, each gets
    what a smoother needs, side by side: the prediction's covariance with the state before (0 after a restart), the
    prediction's own, the estimate's, and the prediction.
    """
    (rows, width), (size, columns), first = observed.shape, flow.shape, 1 + len(covariance)
    stages, product, link = np.empty((3, size, columns)), np.empty((first, first)), np.empty(size)
    work = workspace(table)
    for row in range(rows):
        lost = opens[row]
        if not lost:
            _step(table, neighbours, substeps, flow, driving[row], first, stages, work)
            _spread(flow, covariance, process_noise, curvature, product)
            for i in range(size):
                is_seen = i < width and not math.isnan(observed[row, i])
                lost |= not abs(flow[i, 0] - (observed[row, i] if is_seen else 0.0)) < LOST
                lost |= first > 1 and not 0 < covariance[i, i] < math.inf
        if len(moments) and not lost:
            _note(moments, row, 0, product)
            _note(moments, row, size, covariance)
            for i in range(size):
                moments[row, i, 3 * size] = flow[i, 0]
        for i in range(width):
            innovation = math.nan if opens[row] else LOST if lost else observed[row, i] - flow[i, 0]
            variance = observation_noise[i] + (process_noise[i] if lost or first == 1 else max(covariance[i, i], 0.0))
            innovations[row, i], variances[row, i] = innovation, variance
            for k in range(columns - first):
                design[row, i, k] = 0.0 if lost else flow[i, np.uint64(first) + np.uint64(k)]
            if first > 1 and not lost and not math.isnan(innovation):
                # An innovation far beyond the expected one shows that the model erred: trust the observation more.
                if size == width and innovation**2 > _OUTLYING * variance:
                    covariance[i, i] += innovation**2 - _OUTLYING * variance
                    if len(moments):
                        moments[row, i, size + i] += innovation**2 - _OUTLYING * variance
                _observe(flow, covariance, i, innovation, observation_noise[i], link)
        if lost or first == 1:
            _restart(flow, covariance, observed[row], observation_noise, lost)
        _note(moments, row, 2 * size, covariance)
        for i in range(size):
            if i >= width and abs(flow[i, 0]) > hidden_bounds[i - width]:
                flow[i, 0] = math.copysign(hidden_bounds[i - width], flow[i, 0])
            states[row, i] = flow[i, 0]
