"""The 90 % bands, in standard units."""

import math
from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.metrics.skill import VALID

COVERAGE = 0.9


@dataclass(frozen=True, eq=False)
class ClimateRange:
    """What holds 90 % of all states. Like the tables below, it has one column if the variables are pooled."""

    middle: Floats
    half: Floats

    def band(self, states: Floats, half_width: Floats) -> tuple[Floats, Floats]:
        """As `half_width` nears the climate's, the band moves from the states to the climate.

        This is the conditional interval of two Gaussians whose correlation fades, widened to hold the states.
        """
        kept = np.sqrt(np.maximum(1 - (half_width / self.half) ** 2, 0))
        centre = states + (kept - 1) * (states - self.middle)
        return np.minimum(centre - half_width, states), np.maximum(centre + half_width, states)


@dataclass(frozen=True, eq=False)
class Bands(ClimateRange):
    contexts: Integers
    """The lengths of history that were calibrated, rising. A model that filters its history needs several."""
    leads: Integers
    """The steps at which the tables are given, rising from 1. After the last they stay as they are."""
    log_half_width: Floats
    """(context, lead, variable): the bands' half-widths."""
    log_drift: Floats
    """(lead, variable): how far the data themselves move, which is all that is known where the model is unchecked."""
    log_error: Floats
    """(context, lead), rising: the expected error, or the largest so far of a typical forecast if that is more."""
    rare_error: Floats
    """For each context, the one-step error from the shortest history beyond which its tables no longer hold."""

    def tier(self, rows: int | Integers) -> Integers:
        """The calibrated context that serves a history of so many rows."""
        return np.asarray(np.maximum(np.searchsorted(self.contexts, rows, side="right") - 1, 0))

    def horizon(self, tier: int, inflation: float) -> int:
        """The last step whose error is within `VALID`, if errors are `inflation` times the usual."""
        errors, limit = self.log_error[tier], math.log(VALID / inflation)
        beyond = int(errors.searchsorted(limit, side="right"))
        return (
            int(np.interp(limit, errors[beyond - 1 : beyond + 1], self.leads[beyond - 1 : beyond + 1])) if beyond else 0
        )

    def around(self, states: Floats, tiers: Integers, inflations: Floats) -> tuple[Floats, Floats]:
        """For forecasts (run, step, variable) that stay where the model was checked."""
        # Noise in a history is as large in a variable that the model usually gets right as in any other.
        noise = (inflations - 1) * self.rare_error[tiers, None]
        half_width = np.maximum(np.exp(self.log_half_width[tiers]) * inflations[:, None], noise[:, None])
        tables = np.log(np.minimum(half_width, self.half))
        return self.band(states, self._by_step(tables, states.shape[1]))

    def unchecked(self, last: Floats, states: Floats) -> tuple[Floats, Floats]:
        """For the states (step, variable) that follow `last`: wherever the data could move from either."""
        drift = self._by_step(self.log_drift, len(states))
        lower, upper = self.band(np.broadcast_to(last, states.shape), drift)
        least, most = np.minimum(last, states) - drift, np.maximum(last, states) + drift
        return np.minimum(lower, least), np.maximum(upper, most)

    def _by_step(self, table: Floats, steps: int) -> Floats:
        places = np.interp(np.arange(1, steps + 1), self.leads, np.arange(len(self.leads)))
        before = places.astype(np.int64)
        slopes = np.diff(table, axis=-2, append=table[..., -1:, :])
        return np.asarray(np.exp(table.take(before, -2) + slopes.take(before, -2) * (places - before)[:, None]))
