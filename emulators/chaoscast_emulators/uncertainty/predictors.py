"""What a forecast knows of its own error, and the regression that learns how much each piece is worth."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.season import harmonics
from chaoscast_emulators.metrics.quantiles import quantiles_of

TWINS, RECENT, MOTION, LEVEL, EXTREME, SINE, COSINE = PREDICTORS = range(7)
TINY = 1e-15  # errors below this are rounding
_BLOCKS = 10
_EVIDENCE = 2.0  # standard errors that a slope must exceed
_FAINT = 0.03  # a predictor that varies less than this tells nothing
_STEEPEST = 2.0


@dataclass(frozen=True, eq=False)
class Norms:
    """What is usual for each column, in standard units. There is one entry for all if the columns are pooled."""

    low: Floats
    high: Floats
    """The data's extremes."""
    middle: Floats
    half: Floats
    """Of the range that holds 90 % of the data."""
    ceiling: Floats
    """The spread of a forecast that has no skill."""
    rate: Floats
    """The standard deviation over the decorrelation time."""
    error: Floats
    """The model's RMS error after one step."""
    tolerance: Floats
    """A forecast is valid until the RMS of its errors over these passes 1."""

    def of_columns(self, columns: Integers) -> Self:
        return self if len(self.low) == 1 else replace(self, **{name: at[columns] for name, at in vars(self).items()})


@dataclass(frozen=True, eq=False)
class Runs:
    """Forecasts (run, step, variable) with all that is known when they are made. `None` is unknown."""

    states: Floats
    before: Floats
    """The state a step earlier."""
    twins: Floats | None = None
    """How far perturbed runs have moved away."""
    recent: Floats | None = None
    """(run, 1, variable): the one-step errors on the history."""
    years: Floats | None = None
    """(run, step, 1)"""

    def predictor(self, index: int, norms: Norms) -> Floats | None:
        """Sizes enter as logarithms, so that an error may be proportional to any power of them."""
        if index == TWINS:
            return (
                None if self.twins is None else np.log1p((np.minimum(self.twins, norms.ceiling) / norms.error) ** 2) / 2
            )
        if index == RECENT:
            return None if self.recent is None else np.log(self.recent / norms.error + 0.01)
        if index == MOTION:
            return np.log(np.abs(self.states - self.before) / norms.rate + 0.3)
        if index == LEVEL:
            return np.log(np.maximum(self.states - norms.low, 0) / (norms.high - norms.low + TINY) + 0.01)
        if index == EXTREME:
            return np.log1p(((self.states - norms.middle) / norms.half) ** 2)
        return None if self.years is None else harmonics(self.years, 1)[..., index - SINE]


def neighbours(leads: Integers, width: float) -> Floats:
    """(lead, lead): weights that smooth over about `width` in the logarithm of the lead."""
    return np.asarray(np.exp(-0.5 * (np.subtract.outer(np.log(leads), np.log(leads)) / width) ** 2))


def regression(runs: Runs, errors: Floats, norms: Norms, leads: Integers, pooled: bool) -> tuple[Floats, Floats]:
    """The slopes of log |error| on the predictors, and the predictors' means, as (predictor, lead, variable or 1).

    `errors` is (run, lead, variable), in order of time and NaN where unknown. A slope is shrunk to zero unless
    separate stretches of time agree on it, by the jackknife.
    """
    sizes = np.abs(errors)
    logs = np.log(sizes + 0.003 * quantiles_of(sizes, (0.9,)) + TINY)  # a lucky error must not weigh much
    found = (runs.predictor(index, norms) for index in PREDICTORS)
    table = np.stack([*(0 * logs + (0 if each is None else each) for each in found), logs], axis=-1)
    known, over = np.isfinite(table), (0, 2) if pooled else (0,)
    means = np.nansum(table, over, keepdims=True) / np.maximum(known.sum(over, keepdims=True), 1)
    blocks = np.array_split(np.where(known, table - means, 0), min(_BLOCKS, len(table)))
    moments = np.array([block.transpose(1, 2, 3, 0) @ block.transpose(1, 2, 0, 3) for block in blocks])
    moments = moments.sum(axis=2, keepdims=True) if pooled else moments
    smoothing = neighbours(leads, 0.35)
    moments = np.einsum("lm,bm...->bl...", smoothing, moments, optimize=True)
    ridge = _FAINT**2 * (smoothing @ known[..., -1].sum(over).reshape(len(leads), -1))[..., None] + TINY
    total = moments.sum(axis=0)
    doubt = len(blocks) * _solved(total - moments, ridge).var(axis=0)
    kept = 1 - _EVIDENCE**2 * doubt / (_solved(total, ridge) ** 2 + TINY)
    kept = np.where((kept > 0) & (len(blocks) == _BLOCKS), kept, TINY)
    slopes = _solved(total, ridge + np.einsum("...ii->...i", total)[..., :-1] * (1 / kept - 1)) * (kept > TINY)
    slopes[..., :LEVEL] = np.maximum(slopes[..., :LEVEL], 0)  # none of these makes a forecast surer
    return np.moveaxis(slopes.clip(-_STEEPEST, _STEEPEST), -1, 0).copy(), np.moveaxis(means[0, ..., :-1], -1, 0).copy()


def _solved(moments: Floats, ridge: Floats) -> Floats:
    gram = moments[..., :-1, :-1] + ridge[..., None] * np.eye(len(PREDICTORS))
    return np.asarray(np.linalg.solve(gram, moments[..., :-1, -1:])[..., 0], dtype=np.float64)
