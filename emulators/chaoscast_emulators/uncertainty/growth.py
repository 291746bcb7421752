"""How errors grow with the lead, from hindcasts that are few and end too soon.

Held-out data are short, so their errors at long leads rest on a handful of independent forecasts. The errors on all
the data give the curve its shape, and the held-out ones say how much too low it lies.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression

from chaoscast_emulators.base import Floats
from chaoscast_emulators.metrics.autocorrelation import evenly, small_sample_margin
from chaoscast_emulators.uncertainty.bands import COVERAGE, ClimateRange
from chaoscast_emulators.uncertainty.hindcast_errors import LEADS, TINY, HindcastErrors

MATCHED = 0.8
"""The quantile at which an ensemble matches the errors. Their tail is longer than its own, so the median is too low."""
_QUANTILE_ERROR = 1.2  # of the log of a 90 % quantile, times the root of the number of independent errors
_WANDER = 0.02  # the variance that the log of the optimism gains while the lead grows e times
_CAUTION = 0.5  # standard errors of the optimism that are added to it
_MEMORISED = np.log(10)  # a fit this optimistic says nothing about other data
_SATURATING = 0.7
_UNKNOWN_RATE = np.log(2)  # where only one step could be measured, errors are taken to double with each
_BISECTIONS, _SAMPLES = 14, 2000


@dataclass(frozen=True, eq=False)
class Growth:
    log_half_width: Floats
    """(lead, variable) at all of `LEADS`: the bands' half-widths."""
    log_error: Floats
    """At all of `LEADS`: as in `Bands`."""
    log_large: Floats
    """The log of the `MATCHED` quantile of the errors, at the leads that were measured."""

    @classmethod
    def of(
        cls,
        seen: HindcastErrors,
        peer: HindcastErrors,
        held: HindcastErrors,
        climate: ClimateRange,
        *,
        pooled: bool,
        wandering: bool,
    ) -> Self:
        """`peer` is the part of `seen` that `held` is compared with."""
        optimism, doubt = _optimism(peer, held, pooled)
        basis = seen
        # Where the data wander, only held-out forecasts run beyond the fit's data, as every later one will.
        if wandering or optimism.max() > _MEMORISED:
            basis, optimism, doubt = held, np.zeros(len(held)), _QUANTILE_ERROR / np.sqrt(held.counts(pooled=pooled))
        margin = optimism + _CAUTION * doubt + np.log(small_sample_margin(basis.counts(pooled=pooled)))
        half_width = np.array(
            [_log_half_width(*basis.at(index, pooled=pooled), climate) for index in range(len(basis))]
        )
        errors = basis.errors()
        expected = np.log(np.maximum([np.minimum(error, 2).mean() for error in errors], basis.worst)) + optimism
        return cls(
            np.minimum(extended(half_width + margin[:, None]), np.log(climate.half)),
            np.minimum(extended(expected[:, None])[:, 0], 0),
            np.log([np.quantile(error, MATCHED) for error in errors]) + optimism,
        )


def extended(logs: Floats) -> Floats:
    """A table (lead, column) of log errors, made to rise and carried on to the last of `LEADS`.

    Beyond what was measured, errors grow at their latest exponential rate, and at least in step with the lead.
    """
    rising = np.column_stack([isotonic_regression(column).x for column in logs.T])
    last = len(rising) - 1
    middle = int(np.searchsorted(LEADS, LEADS[last] / 2, side="right")) - 1
    rates = (rising[last] - rising[middle]) / (LEADS[last] - LEADS[middle]) if last else _UNKNOWN_RATE
    later = LEADS[last + 1 :, None]
    rise = np.maximum(np.maximum(rates, np.median(rates)) * (later - LEADS[last]), np.log(later / LEADS[last]))
    return np.concatenate([rising, rising[last] + rise])


def _optimism(seen: HindcastErrors, held: HindcastErrors, pooled: bool) -> tuple[Floats, Floats]:
    """At each lead of `seen`, the log of held-out errors over seen ones, and its standard error.

    It is smoothed as a random walk in the log of the lead, so the well-measured short leads inform the long ones.
    """
    count = min(len(seen), len(held))
    outside = held.log_quantile(COVERAGE, pooled=pooled)[:count]
    ratios = outside - seen.log_quantile(COVERAGE, pooled=pooled)[:count]
    errors = _QUANTILE_ERROR / np.sqrt(held.counts(pooled=pooled)[:count])
    gaps = np.diff(np.log(LEADS[: len(seen) + 1]))
    # Close leads repeat one another, and once errors saturate their ratio says nothing.
    informative = (np.arange(count) == 0) | (outside < np.log(_SATURATING))
    weights = np.zeros(len(seen))
    weights[:count] = informative * gaps[:count] / errors**2
    steps = np.diff(np.eye(len(seen)), axis=0)
    covariance = np.linalg.inv(np.diag(weights) + steps.T @ (steps / (_WANDER * gaps[:-1, None])))
    optimism = np.maximum(covariance[:, :count] @ (weights[:count] * ratios), 0)
    # Smoothing must not talk away what the held-out errors show beyond doubt.
    evident = np.maximum.accumulate(ratios - 2 * errors)
    return np.maximum(optimism, np.pad(evident, (0, len(seen) - count), "edge")), np.sqrt(np.diag(covariance))


def _log_half_width(forecasts: Floats, truth: Floats, climate: ClimateRange) -> Floats:
    """For each variable, the half-width at which the band holds the truth often enough."""
    rows = evenly(np.arange(len(truth)), _SAMPLES)
    forecasts, truth = forecasts[rows], truth[rows]
    wanted = min(1, COVERAGE * (1 + 1 / len(truth)))
    high = np.log(climate.half)
    low = np.full_like(high, np.log(TINY))
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        lower, upper = climate.band(forecasts, np.exp(middle))
        enough = ((lower <= truth) & (truth <= upper)).mean(axis=0) >= wanted
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high
