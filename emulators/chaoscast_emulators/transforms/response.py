"""The response to a forcing, fitted from the forcing alone.

Under a rising forcing a fit to single steps cannot tell the forcing's effect from the state's, and takes the state's.
"""

import itertools
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, InputError, NamedArrays
from chaoscast_emulators.data.correlation import effective_count
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.transforms.eofs import leading_patterns, projector
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.transform import MixedForcingStepper, Transform, mixed, split_drive

MOST_FORCINGS = 50
_FORGETTING = 4  # time scales, after which a filter has forgotten its start
_COLLINEAR = 1e-4  # of the largest variance: a fainter mix of forcings is taken to have no effect
_ROUNDING = 1e-14  # of a sum of squares
_LEAST_NOISE = 1e-6  # in standard units: no state is taken to be known better
_PASSES = 100  # what the passes over each value cost, in multiplications


class Response(Transform):
    """Takes fast and slow responses to the forcings off, and adds them to the forecast. The family sees no forcing.

    Each forcing is filtered at a ladder of time scales. The regressions on all pairs of a fast and a slow one are
    averaged, each by how well it fits, and their mean is cut to a few patterns.
    """

    is_additive: ClassVar[bool] = True

    kind: Literal["response"] = "response"
    slowest: int = Field(100, ge=2, le=10_000)
    """The longest time scale, in rows. The others are its halves, down to a response on the forcing's own row."""
    patterns: int = Field(1, ge=1, le=100)
    """How many patterns the responses have between them. One for each forcing is pattern scaling."""

    @property
    def history_used(self) -> int:
        return _FORGETTING * self.slowest

    @property
    def _kept(self) -> Floats:
        """The share of its value that each filter keeps from row to row, the fastest first."""
        return np.append(0, np.exp(-(2.0 ** np.arange(self.slowest.bit_length()))[::-1] / self.slowest))

    def check(self, schema: Schema) -> None:
        if not 1 <= len(schema.forcings) <= MOST_FORCINGS:
            raise InputError(
                f"transforms: a response needs 1 to {MOST_FORCINGS} forcings, and is given {len(schema.forcings)}."
            )

    def inner(self, schema: Schema) -> Schema:
        return schema.picked(forcings=())

    def shapes(self, schema: Schema) -> dict[str, tuple[int, ...]]:
        width, filters = len(schema.variables), len(self._kept) * len(schema.forcings)
        return {
            "gains": (filters, self.patterns),
            "patterns": (self.patterns, width),
            "offset": (width,),
            "lags": (filters, filters),
            "precision": (self.patterns,),
        }

    def step_cost(self, schema: Schema, inner: int) -> int:
        return inner + (self.patterns + 1) * (len(schema.variables) + len(self._kept) * len(schema.forcings))

    def work(self, schema: Schema, rows: int) -> float:
        filters = len(self._kept) * len(schema.forcings)
        return rows * (len(schema.variables) + filters) * (filters + _PASSES)

    def fit(self, data: Trajectories, scaling: Scaling) -> tuple[NamedArrays, Trajectories]:
        filtered, weights = _filtered(data, self._kept), data.schema.domain.weights
        centre, mean = filtered.mean(axis=0), data.states.mean(axis=0)
        design, left = filtered - centre, data.states - mean
        evidence, forcings = effective_count(data.forcing), len(data.schema.forcings)
        coefficients = _averaged_regression(design, left, weights, len(self._kept), evidence)
        # The triangular factor stands for all the rows of the design.
        fitted = np.linalg.qr(design, mode="r") @ coefficients
        patterns, _ = leading_patterns(fitted, np.zeros(data.width), weights, self.patterns)
        encoder = projector(patterns, weights)
        gains = coefficients @ encoder
        gains[:, forcings:] *= _credibility(design @ gains, left @ encoder, evidence / (2 * forcings))[forcings:]
        left -= design @ gains @ patterns
        variability, lags = left @ encoder, filtered - np.tile(data.forcing, len(self._kept))
        # What a row tells of each amplitude, when its errors are as persistent as these.
        precision = np.array(
            [effective_count(each) / (each @ each + _LEAST_NOISE**2 * len(data)) for each in variability.T]
        )
        arrays = {"gains": gains, "patterns": patterns, "offset": mean - centre @ gains @ patterns}
        arrays |= {"lags": lags.T @ lags / len(data), "precision": precision}
        return arrays, replace(data, schema=self.inner(data.schema), states=left, forcing=data.forcing[:, :0])

    def stepper(self, arrays: NamedArrays, schema: Schema, inner: Stepper) -> Stepper:
        encoder = projector(arrays["patterns"], schema.domain.weights)
        unforced = MixedForcingStepper(inner, np.empty((len(schema.forcings), 0)))
        return _ResponseStepper(unforced, len(schema.forcings), self._kept, encoder, **arrays)


def _filtered(data: Trajectories, kept: Floats) -> Floats:
    """(row, rate × forcing). A fragment goes on from the latest that ended before it began, or else from equilibrium.

    So the filters cross a gap, in which the forcing is taken to change evenly, and scenarios branch off their past.
    """
    from chaoscast_emulators.kernels.reduced import relax

    filtered, times = np.empty((len(data), len(kept) * data.forcing.shape[1])), data.times() / data.schema.dt
    ends: list[int] = []
    for rows in data.fragments():
        while ends and times[ends[-1]] >= times[rows.start]:
            ends.pop()
        first, lag = data.forcing[rows.start], np.zeros((len(kept), 1))
        if ends:
            last, gap = data.forcing[ends[-1]], times[rows.start] - times[ends[-1]]
            fading, slope = kept[:, None] ** gap, (first - last) / gap
            before = filtered[ends[-1]].reshape(len(kept), -1) - last
            lag = fading * before - slope * (1 - fading) * (kept / (1 - kept))[:, None]
        filtered[rows.start] = (first + lag).ravel()
        later = slice(rows.start + 1, rows.stop)
        filtered[later] = relax(data.forcing[None, later], filtered[None, rows.start].copy(), kept)[0]
        ends.append(rows.stop - 1)
    return filtered


def _averaged_regression(
    design: Floats, targets: Floats, weights: Floats | float, rates: int, evidence: float
) -> Floats:
    """Coefficients (filter, column): the mean over pairs of rates, each weighted by its likelihood.

    That counts only as many rows as the forcing has independent ones. So a trend, which many pairs fit about as well,
    does not pick one of them by its noise.
    """
    gram, cross = design.T @ design, design.T @ targets
    explainable = (cross * weights) @ cross.T
    total = np.sum(np.einsum("rc,rc->c", targets, targets) * weights)
    columns = np.arange(len(gram)).reshape(rates, -1)
    pairs = [
        np.ix_(*[columns[[fast, slow]].ravel()] * 2)
        for fast, slow in itertools.combinations(range(rates), 2)
        if slow > fast + 1
    ]
    inverses = [np.linalg.pinv(gram[pair], _COLLINEAR, hermitian=True) for pair in pairs]
    explained = [np.vdot(inverse, explainable[pair]) for inverse, pair in zip(inverses, pairs, strict=True)]
    errors = np.maximum(total - np.array(explained), _ROUNDING * total or 1.0)
    likelihoods, mean = (errors / errors.min()) ** (-evidence / 2), np.zeros_like(gram)
    for pair, inverse, likelihood in zip(pairs, inverses, likelihoods / likelihoods.sum(), strict=True):
        mean[pair] += likelihood * inverse
    return np.asarray(mean @ cross)


def _credibility(fitted: Floats, amplitudes: Floats, rows_per_term: float) -> Floats:
    """The share of each fitted amplitude that stands above its error, as James and Stein shrink an estimate.

    It is for the patterns beyond pattern scaling. Under a trend they pass off whatever is not linear as a lag.
    """
    signal, error = fitted.var(axis=0) * rows_per_term, (amplitudes - fitted).var(axis=0)
    return np.asarray(np.divide(signal, signal + error, np.zeros_like(signal), where=signal > 0))


@dataclass(frozen=True, eq=False)
class _ResponseStepper:
    """The carry is the filters' values, and then the inner one."""

    inner: Stepper
    forcings: int
    kept: Floats
    encoder: Floats
    gains: Floats
    """(filter, pattern)"""
    patterns: Floats
    offset: Floats
    lags: Floats
    """The second moments, in training, of how far the filters lay behind their forcings."""
    precision: Floats

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        """The forcing before the history is not known, so the states show how far from equilibrium it began."""
        from chaoscast_emulators.kernels.reduced import relax

        given = forcing[..., : self.forcings]
        filtered = relax(given, np.tile(given[:, 0], len(self.kept)), self.kept)
        fading = np.repeat(self.kept, self.forcings) ** np.arange(histories.shape[1])[:, None]
        # The first row's lags are the posterior mean of a linear regression, whose prior is their spread in training.
        weighed = (self.gains * self.precision).T
        information = (fading.T @ fading) * (self.gains @ weighed)
        posterior = np.asarray(np.linalg.solve(np.eye(len(self.lags)) + self.lags @ information, self.lags), float)
        with np.errstate(all="ignore"):
            misfit = mixed(histories, self.encoder) - mixed(self.offset, self.encoder) - mixed(filtered, self.gains)
            filtered += mixed((mixed(misfit, weighed) * fading).sum(axis=1), posterior.T)[:, None] * fading
            variability = histories - self._response(filtered)
        return np.hstack([filtered[:, -1], self.inner.start(variability, forcing)])

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        from chaoscast_emulators.kernels.reduced import relax

        latest, carry = (part.copy() for part in np.hsplit(carry, [len(self.gains)]))
        carry, variability = self.inner.advance(carry, forcing, noise)
        with np.errstate(all="ignore"):
            states = self._response(relax(split_drive(forcing)[1][..., : self.forcings], latest, self.kept))
            states += variability
        return np.hstack([latest, carry]), states

    def _response(self, filtered: Floats) -> Floats:
        response = mixed(mixed(filtered, self.gains), self.patterns)
        response += self.offset
        return response
