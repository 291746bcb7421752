"""A forecast's own spread, and the bands and the trusted steps that follow from it. All is in standard units."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.uncertainty.predictors import TINY, TWINS, Norms, Runs

COVERAGE = 0.9
LEVELS = np.array([0.5, 0.7, 0.8, COVERAGE, 0.95, 0.99])
PLAIN_RISK = 4.0
"""At which about one forecast in five is lost, where no hindcast was."""
_HOPELESS = 1.7  # a spread of so many tolerances is an RMS error of one
_KEPT_VALUES = 20_000
_WIDEST = 6.0  # spreads
_SPENT = 0.02  # twins saturate, so a smaller chance to be valid counts as none
_PLAIN_SHARE = 0.7  # of its expected life, at which a forecast reaches `PLAIN_RISK`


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
    growth_rate: float
    """At which twins move away in a step, if the model is chaotic; else 0."""
    even_odds: float
    """How many tolerances away they then are when half of the forecasts are lost."""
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
    start_error: float = 0.0
    """The usual length of a start's error axes, if twins are kicked along those; else 0."""

    def spread(self, runs: Runs, norms: Norms, inflation: Floats | None = None) -> Floats:
        """(run, step, variable). `inflation` (run, 1, variable or 1) is for histories unlike the training data."""
        steps = runs.states.shape[1]
        growth, rest = self._by_step(steps, "log_spread"), np.zeros(())
        for index in self._used:
            if (values := runs.predictor(index, norms)) is None:
                rest = rest + self._by_step(steps, "unknown", index)
                continue
            term = self._by_step(steps, "slopes", index) * (values - self._by_step(steps, "centres", index))
            growth, rest = (growth + term, rest) if index == TWINS else (growth, rest + term)
        # As in any regression, the error of the fit grows with the distance from the data.
        leverage = np.abs(2 * runs.before[:, :1] - norms.low - norms.high) / (norms.high - norms.low + norms.half / 100)
        spread = np.exp(growth) * np.maximum(leverage, 1)
        if inflation is not None and (inflation > 1).any():
            # Noise in a history is as large in a variable that the model usually gets right as in any other.
            spread = np.maximum(spread * inflation, (inflation - 1) * self.rare_error)
        spread = np.minimum(spread, norms.ceiling) * np.exp(np.fmin(np.fmax(rest, self.limits[0]), self.limits[1]))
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
        # Small errors have long tails, which large ones cannot have.
        extent = norms.high - norms.low
        widest = np.maximum(0.6 * extent, 2 * norms.half) if self.fades else np.maximum(extent, _WIDEST * half)
        half = np.minimum(half * (self._by_step(states.shape[1], "multiples") @ _weights(level)), widest)
        return np.minimum(centre - half, states), np.maximum(centre + half, states)

    def risks(self, spread: Floats, twins: Floats | None, tolerance: Floats) -> Floats:
        """(run, step), rising: a measure of the chance that the forecast is lost by each step."""
        squares = _mean_square(spread / tolerance)
        if twins is None or not self.growth_rate:
            # Every step is a chance to be lost, and one that rises steeply with its spread.
            return np.cumsum(np.where(squares < _HOPELESS**2, (squares * squares) ** 2, np.inf), axis=1)
        # In chaos it is the share of its expected life that a forecast has used up, and the twins tell that life.
        odds = np.fmax.accumulate(_mean_square(twins / (self.even_odds * tolerance)), axis=1) + TINY**2
        life = np.maximum(1 / (1 + odds) - _SPENT, 0).sum(axis=1) + np.log1p(1 / odds[:, -1]) / (2 * self.growth_rate)
        used = np.arange(1, squares.shape[1] + 1) * (PLAIN_RISK / _PLAIN_SHARE) / life[:, None]
        return np.where(squares[:, :1] < _HOPELESS**2, used, np.inf)

    def _by_step(self, steps: int, name: str, *index: int) -> Floats:
        """A table (lead, column) at every step. Those of short forecasts are kept, since the next is mostly as long."""
        key, table = (name, index), np.asarray(getattr(self, name)[index])
        if len(kept := self._kept.get(key, table[:0])) >= steps:
            return kept[:steps]
        places = np.interp(np.log(np.arange(1, steps + 1)), np.log(self.leads), np.arange(len(self.leads)))
        before, share = places.astype(np.int64), (places % 1)[:, None]
        found: Floats = table[before] + np.diff(table, axis=0, append=table[-1:])[before] * share
        if found.size <= _KEPT_VALUES:
            self._kept[key] = found
        return found

    @cached_property
    def _kept(self) -> dict[tuple[str, tuple[int, ...]], Floats]:
        return {}

    @cached_property
    def _used(self) -> list[int]:
        return [index for index, slopes in enumerate(self.slopes) if slopes.any()]


def _mean_square(table: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i->...", table, table) / table.shape[-1])


def _weights(level: float) -> Floats:
    """(level, 1): how the multiples of `LEVELS` make that of another. Beyond them the tails are Gaussian."""
    wanted = deviate(level)
    within = min(max(wanted, DEVIATES[0]), DEVIATES[-1])
    places = np.arange(len(LEVELS))
    shares = np.maximum(1 - np.abs(places - np.interp(within, DEVIATES, places)), 0)
    return np.asarray(shares[:, None] * wanted / within)
