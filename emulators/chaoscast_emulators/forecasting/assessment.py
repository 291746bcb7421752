"""How far to trust forecasts that have been run: their bands, and the steps at which things go wrong."""

from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.forecasting.initial_condition import InitialCondition
from chaoscast_emulators.uncertainty import alerts
from chaoscast_emulators.uncertainty.alerts import Alert
from chaoscast_emulators.uncertainty.out_of_distribution import ForcingRange
from chaoscast_emulators.uncertainty.trust import Trust


def forcing_alert(known: ForcingRange, initial: InitialCondition, first: int, stop: int) -> Alert | None:
    """The first value outside its range, on the steps from `first` up to `stop`. The history's count as step 0."""
    if not known.low.size:
        return None
    forcing = initial.given_forcing(first, stop)
    outside = known.excludes(forcing)
    if not outside.any():
        return None
    row, column = divmod(int(outside.argmax()), outside.shape[1])
    name, value = initial.emulator.schema.forcings[column], forcing[row, column]
    return alerts.out_of_range(max(first + row, 0), name, value, known.low[column], known.high[column])


def unfamiliar_alert(initial: InitialCondition, steps: Integers) -> Alert:
    """From the first unfamiliar step of each site, if the model is shared."""
    site = initial.variables[steps.argmin()] if initial.emulator.spec.shared else None
    return alerts.unfamiliar(int(steps.min()), site)


@dataclass(frozen=True, eq=False)
class Assessment:
    """The arrays have one entry for each run, in standard units."""

    lower: Floats
    upper: Floats
    unfamiliar: Integers
    """(run, site or 1): the first unfamiliar step. If there is none, the step after the last that is a number."""


def assess(
    trust: Trust, recent: Floats, states: Floats, tiers: Integers, inflations: Floats, forced_out: Integers
) -> Assessment:
    """For `states` (run, step, variable) that follow the `span` rows `recent` of their histories.

    `forced_out` is the first step with a forcing out of range, or any step past the end.
    """
    series = np.concatenate([recent, states], axis=1)
    unfamiliar = trust.seen.states.first_unfamiliar(series, 0)
    unchecked = np.minimum(unfamiliar, forced_out[:, None])
    with np.errstate(invalid="ignore", over="ignore"):
        lower, upper = trust.bands.around(states, tiers, inflations)
        for run, site in np.argwhere(unchecked < states.shape[1]):
            step, columns = unchecked[run, site], slice(site, site + 1) if trust.seen.states.per_site else slice(None)
            later = run, slice(step, None), columns
            low, high = trust.bands.unchecked(series[run, recent.shape[1] - 1 + step, columns], states[later])
            lower[later], upper[later] = np.minimum(lower[later], low), np.maximum(upper[later], high)
    return Assessment(lower, upper, unfamiliar)
