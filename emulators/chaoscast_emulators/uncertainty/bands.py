"""A forecast's own spread, and the bands and the trusted steps that follow from it. All is in standard units."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.uncertainty.predictors import TWINS, Norms, Runs

COVERAGE = 0.9
LEVELS = np.array([0.5, 0.7, 0.8, COVERAGE, 0.95, 0.99])
PLAIN_RISK = 4.0
"""At which about one forecast in five is lost, where no hindcast was."""
_HOPELESS = 1.7  # a spread of so many tolerances is an RMS error of one


def deviate(level: float) -> float:
    """The half-width of a Gaussian's central interval."""
    return NormalDist().inv_cdf((1 + level) / 2)


DEVIATES = np.array([deviate(level) for level in LEVELS])


@dataclass(frozen=True, eq=False)
class Bands:
    """For histories of at least `context` rows. The tables are given at `leads`, and stay as they are after those."""

    context: int
    rare_error: float
    """The one-step error on a history beyond which the tables no longer hold."""
    kicks: Floats
    """(twin, variable or 1). There are none if the model treats all starts alike."""
    leads: Integers
    log_spread: Floats
    """(lead, variable or 1): the 90 % quantile of the error, when every predictor is at its centre."""
    slopes: Floats
    centres: Floats
    """(predictor, lead, variable or 1)"""
    unknown: Floats
    """(predictor, lead, 1): what is added to the spread's logarithm in place of a predictor that is unknown."""
    limits: Floats
    """The least and the most that the predictors but the twins may add."""
    fades: bool
    """Whether a lost forecast tells nothing, as in chaos. Its band then moves to the climate's range."""
    multiples: Floats
    """(lead, level): the conformal quantiles, by which a half-width holds the truth as often as `LEVELS` say."""
    risk: float
    """The risk up to which four in five forecasts are valid."""

    def spread(self, runs: Runs, norms: Norms, inflation: Floats | None = None) -> Floats:
        """(run, step, variable). `inflation` (run, 1, variable or 1) is for histories unlike the training data."""
        steps = _Steps(self.leads, runs.states.shape[1])
        growth, rest = steps.of(self.log_spread), np.zeros(())
        for index in self._used:
            values = runs.predictor(index, norms)
            if values is None:
                rest = rest + steps.of(self.unknown[index])
                continue
            slopes = self.slopes[index]
            term = steps.of(slopes) * values - steps.of(slopes * self.centres[index])
            growth, rest = (growth + term, rest) if index == TWINS else (growth, rest + np.nan_to_num(term, copy=False))
        # As in any regression, the error of the fit grows with the distance from the data.
        leverage = np.abs(2 * runs.before[:, :1] - norms.low - norms.high) / (norms.high - norms.low + norms.half / 100)
        spread = np.exp(growth) * np.maximum(leverage, 1)
        if inflation is not None:
            # Noise in a history is as large in a variable that the model usually gets right as in any other.
            spread = np.maximum(spread * inflation, (inflation - 1) * self.rare_error)
        spread = np.minimum(spread, norms.ceiling) * np.exp(np.clip(rest, *self.limits))
        return np.broadcast_to(spread, runs.states.shape)

    def interval(self, states: Floats, spread: Floats, norms: Norms) -> tuple[Floats, Floats]:
        """The centre and the half-width. If it fades, they are those of two Gaussians as their correlation goes."""
        if not self.fades:
            return states, spread
        lost = np.minimum((spread / norms.half) ** 2 / 2, 1)
        return states - lost * (states - norms.middle), norms.half * np.sqrt(lost * (2 - lost))

    def around(self, states: Floats, spread: Floats, norms: Norms, level: float) -> tuple[Floats, Floats]:
        """The lower and upper edges, which always hold the states."""
        centre, half = self.interval(states, spread, norms)
        half = half * _Steps(self.leads, states.shape[1]).of(self._multiple(level))
        return np.minimum(centre - half, states), np.maximum(centre + half, states)

    def trusted_steps(self, spread: Floats, tolerance: Floats) -> Integers:
        return np.asarray((risks(spread, tolerance) < self.risk).sum(axis=1))

    def _multiple(self, level: float) -> Floats:
        """(lead, 1). Beyond `LEVELS` the tails are Gaussian."""
        wanted = deviate(level)
        within = np.clip(wanted, DEVIATES[0], DEVIATES[-1])
        weights = np.maximum(1 - np.abs(np.arange(len(LEVELS)) - np.interp(within, DEVIATES, range(len(LEVELS)))), 0)
        return np.asarray(self.multiples @ weights[:, None] * (wanted / within))

    @cached_property
    def _used(self) -> list[int]:
        return [index for index, slopes in enumerate(self.slopes) if slopes.any()]


def risks(spread: Floats, tolerance: Floats) -> Floats:
    """(run, step), rising. Every step is a chance to be lost, and one that grows steeply with its spread."""
    relative = spread / tolerance
    squares = np.einsum("...i,...i->...", relative, relative) / relative.shape[2]
    return np.cumsum(np.where(squares < _HOPELESS**2, (squares * squares) ** 2, np.inf), axis=1)


class _Steps:
    """Interpolates tables (lead, column) to every step, in the logarithm of the lead."""

    def __init__(self, leads: Integers, count: int) -> None:
        places = np.interp(np.log(np.arange(1, count + 1)), np.log(leads), np.arange(len(leads)))
        self._before = places.astype(np.int64)
        self._after, self._share = np.minimum(self._before + 1, len(leads) - 1), (places - self._before)[:, None]

    def of(self, table: Floats) -> Floats:
        before = table.take(self._before, axis=0)
        return np.asarray(before + (table.take(self._after, axis=0) - before) * self._share)
