"""A vector field's equations in weak form: the increments and the terms are both summed against hat functions.

That needs no derivative of the data, and averages their noise. The sums are then whitened, so that least squares on
them is close to maximum likelihood (as in WENDy, by Bortz, Messenger and Dukic). A map's steps stand as they are.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky_banded, lapack

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories

_ORDER = 8  # rows through which the rate is interpolated over a step
_ROUGH = 0.02  # the second difference of a forcing, in standard units, that leaves the rate too kinked for that
_RESOLVED = 1e-7  # a relative error of the quadrature that costs a row no weight
_MODEL_ERRORS = 10.0 ** np.arange(-4, 3)  # the shares of the observation noise that are tried as process noise


@dataclass(frozen=True, eq=False)
class Weighting:
    """One equation's whitened regression."""

    integrals: sparse.csr_array
    root: Floats
    """The covariance's Cholesky factor, as LAPACK stores a lower band."""
    sums: Floats

    @property
    def target(self) -> Floats:
        return self.whitened(self.sums[:, None])[:, 0]

    def whitened(self, sums: Floats) -> Floats:
        return np.asarray(lapack.dtbtrs(self.root, sums, uplo="L")[0])

    def columns(self, values: Floats) -> Floats:
        """(row, term) from (term, point)."""
        return self.whitened(self.integrals @ values.T)


class WeakForm:
    def __init__(self, data: Trajectories, noise: Floats, stride: int, field: bool) -> None:
        """`noise` is each variable's standard deviation, and `stride` the steps from one hat's peak to the next."""
        steps, self.noise, self.field = data.starts(1), noise, field
        hats, self.width = _hats(data, steps, stride), data.width
        identity = sparse.eye_array(len(data), format="csr")
        self.changes = hats @ (identity[steps + 1] - identity[steps] * field)
        smooth = field and not (data.forcing.size and _roughness(data) > _ROUGH)
        weights, errors = _quadrature(data, steps, _ORDER if smooth else 2, noise)
        if smooth:  # a row's forcing holds until the next, so at a row itself it is halfway
            self.rows, earlier = np.arange(len(data)), np.arange(len(data)) - (data.rows_before() > 0)
            forcing, self.integrals = (data.forcing + data.forcing[earlier]) / 2, hats @ weights
        elif field:
            self.rows, forcing = np.append(steps, steps + 1), np.tile(data.forcing[steps], (2, 1))
            self.integrals = sparse.csr_array(sparse.hstack([hats / 2] * 2))
        else:
            self.rows, forcing, self.integrals = steps, data.forcing[steps], hats
        self.points: Floats = np.hstack([data.states[self.rows], forcing])
        """(point, input): where the terms are evaluated."""
        self.sums, self._spreading = self.changes @ data.states, identity[self.rows]
        self._errors, self._overlap = np.abs(hats @ errors) * field, self.integrals @ self.integrals.T

    def __len__(self) -> int:
        return len(self.sums)

    def weighting(self, output: int) -> Weighting:
        """For one variable, supposing that its rate answers to noise about as fast as the variable moves."""
        sums, noise = self.sums[:, output], self.noise**2
        usual = 3 * np.mean(sums**2) / np.mean(self.integrals.sum(axis=1) ** 2)
        covariance = self._quadrature_covariance(output) + noise[output] * self.changes @ self.changes.T
        return Weighting(self.integrals, _root(covariance + usual * noise.mean() * self._overlap), sums)

    def reweighting(self, output: int, states: Floats, rates: Floats, slopes: Floats) -> Weighting:
        """For terms that are taken at estimated `states`, where a first fit has `rates` and `slopes` (state, point)."""
        noise, covariance = self.noise**2, self._quadrature_covariance(output)
        departures = self.points[:, : self.width] - states[self.rows]
        sums = self.sums[:, output] - self.integrals @ (departures.T * slopes[: self.width]).sum(axis=0)
        for state in np.flatnonzero(noise):
            effect = self.changes * (state == output) - (self.integrals * slopes[state]) @ self._spreading
            covariance += noise[state] * effect @ effect.T
        residual = (sums - self.integrals @ rates)[:, None]

        def unlikelihood(weighting: Weighting) -> float:
            return float(np.log(weighting.root[0] * np.linalg.norm(weighting.whitened(residual)) + 1e-300).mean())

        roots = (_root(covariance + share * noise.mean() * self._overlap) for share in _MODEL_ERRORS)
        return min((Weighting(self.integrals, root, sums) for root in roots), key=unlikelihood)

    def _quadrature_covariance(self, output: int) -> sparse.dia_array:
        """The stretches that the samples resolve worst count for less."""
        errors, size = self._errors[:, output], float(np.sqrt(np.mean(self.sums[:, output] ** 2)))
        return sparse.diags_array(errors**2 + max(float(np.quantile(errors, 0.8)), _RESOLVED * size, 1e-15) ** 2)


def _root(covariance: sparse.sparray) -> Floats:
    lower = sparse.coo_array(sparse.tril(covariance))
    band = np.zeros((1 + (lower.row - lower.col).max(), lower.shape[0]))
    band[lower.row - lower.col, lower.col] = lower.data
    band[0] *= 1 + 1e-10
    return np.asarray(cholesky_banded(band, lower=True))


def _roughness(data: Trajectories) -> float:
    rows = data.starts(2)
    bends = data.forcing[rows - 1] - 2 * data.forcing[rows] + data.forcing[rows + 1]
    return float(np.sqrt((bends**2).sum(axis=0).max() / max(len(rows), 1)))


def _hats(data: Trajectories, steps: Integers, stride: int) -> sparse.csr_array:
    """(hat, step). Each fragment's first and last hats peak on its first and last steps."""
    spans, fragment = np.maximum(data.lengths - 2, 0), data.fragment_of(steps)
    intervals = -(-spans // stride)
    place = data.rows_before(steps) * intervals[fragment] / np.maximum(spans[fragment], 1)
    counts = (intervals + 1) * (data.lengths > 1)
    below, share = (counts.cumsum() - counts)[fragment] + place.astype(np.int64), place % 1
    entries = np.append(1 - share, share), (np.append(below, below + 1), np.tile(np.arange(len(steps)), 2))
    hats = sparse.csr_array(entries, shape=(counts.sum() + 1, len(steps)))[:-1]
    hats.eliminate_zeros()
    return hats


def _quadrature(data: Trajectories, steps: Integers, order: int, noise: Floats) -> tuple[sparse.csr_array, Floats]:
    """The weights (step, row) that integrate a rate over each step, and about their error (step, variable)."""
    before, length = data.rows_before(steps), data.lengths[data.fragment_of(steps)]
    orders = np.clip(length - 2, 2, order)
    weights, errors = sparse.csr_array((len(steps), len(data))), np.zeros((len(steps), data.width))
    for count in np.unique(orders).tolist():
        own = np.flatnonzero(orders == count)
        behind = np.clip(count // 2 - 1, count - (length - before)[own], before[own])
        rule, remainder = _rules(count)
        rows = (steps[own] - behind)[:, None] + np.arange(count)
        weights = weights + sparse.csr_array(
            (rule[behind].ravel(), (np.repeat(own, count), rows.ravel())), shape=weights.shape
        )
        long = length[own] >= count + 2
        first = (steps - before + np.clip(before - count // 2, 0, length - count - 2))[own[long]]
        high = np.diff(data.states[first + np.arange(count + 2)[:, None]], count + 1, axis=0)[0]
        beyond_noise = np.maximum(np.abs(high) - 4 * math.sqrt(math.comb(2 * count + 2, count + 1)) * noise, 0)
        errors[own[long]] = remainder[behind[long], None] * np.copysign(beyond_noise, high)
    return weights, errors


@cache
def _rules(count: int) -> tuple[Floats, Floats]:
    """For each step among `count` rows: the rows' weights, and the error for a rate whose next derivative is 1."""
    nodes, powers = np.arange(count) - np.arange(count - 1)[:, None] - 0.5, np.arange(count + 1)
    table = nodes[:, None] ** powers[:, None]
    integrals = (0.5 ** (powers + 1) - (-0.5) ** (powers + 1)) / (powers + 1)
    weights = np.linalg.solve(table[:, :-1], integrals[:-1]).astype(np.float64)
    return weights, ((weights * table[:, -1]).sum(axis=1) - integrals[-1]) / math.factorial(count)
