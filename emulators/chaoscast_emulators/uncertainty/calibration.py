"""Learning how far a model can be trusted."""

from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.schema import positions
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.metrics.autocorrelation import (
    changes,
    decorrelation_time,
    duration,
    evenly,
    small_sample_margin,
)
from chaoscast_emulators.uncertainty.bands import COVERAGE, Bands, ClimateRange
from chaoscast_emulators.uncertainty.growth import Growth, extended
from chaoscast_emulators.uncertainty.hindcast_errors import LEADS, TINY, HindcastErrors
from chaoscast_emulators.uncertainty.inflation import CHECKED_ROWS, excess, recent_error_at
from chaoscast_emulators.uncertainty.spread_fit import fit_spread
from chaoscast_emulators.uncertainty.trust import TrainingDistribution, Trust

_WORK = 2e9  # multiplications, for the forecasts from all the data; the other runs take a share of it
_SHORT_CONTEXTS = (CHECKED_ROWS, 5 * CHECKED_ROWS)  # rows beyond the least
_RARE = 0.95
_FORGETTING = 3  # decorrelation times between independent states: 2 in theory, but short records understate them
_WANDERING = 3.0  # times their range so far: where data that wander may be later
_WIDEST_DRIFT = 1.5  # times the climate's half-width: two independent states differ by more than one varies


@dataclass(frozen=True, eq=False)
class _Tier:
    """What is measured for one length of history."""

    context: int
    growth: Growth
    rare_error: float
    held: HindcastErrors


def calibrate(
    model: Model,
    checked: Model,
    seen: Trajectories,
    held_out: Trajectories,
    seed: int = 0,
    *,
    held_out_starts: Integers | None = None,
) -> Trust:
    """The bands of `model`, the spread of its ensembles, and what it has seen.

    `checked` was fitted without `held_out`; `model` is the same, or its refit on all of `seen`. `held_out_starts`
    are the rows of `held_out` after which nothing was seen, if not all.
    """
    needed, shared = model.spec.history_needed, model.spec.shared
    data, held = model.standardise(seen), checked.standardise(held_out)
    starts = held.starts(needed) if held_out_starts is None else np.intersect1d(held.starts(needed), held_out_starts)
    if not len(starts):
        raise InputError(f"Too few samples are held out to check the model: it needs {needed + 1} unbroken rows.")
    distribution, steps = TrainingDistribution.of(seen, model.scaling, needed, shared), decorrelation_time(data)
    pooled, wandering = model.pooled, distribution.states.wanders
    climate = _climate_range(data, steps, pooled, wandering)
    tiers = _tiers(model, data, checked, held, starts, climate, pooled, wandering)
    curves, rng = [tier.growth.log_large for tier in tiers], np.random.default_rng(seed)
    spread = fit_spread(model, data, tiers[-1].held, curves, steps, rng, _WORK / 2)
    return Trust(_bands(climate, tiers, _log_drift(data, climate, pooled)), spread, distribution)


def _tiers(
    model: Model,
    data: Trajectories,
    checked: Model,
    held: Trajectories,
    starts: Integers,
    climate: ClimateRange,
    pooled: bool,
    wandering: bool,
) -> list[_Tier]:
    needed, shared = model.spec.history_needed, model.spec.shared
    contexts = _contexts(checked, held, starts)
    columns = positions(held.schema.variables, data.schema.variables, "held-out data")
    tiers = []
    for context in contexts:
        work = _WORK if context == contexts[-1] else _WORK / 4
        inside = HindcastErrors.measure(model, data, data.starts(context), context, work)
        outside = HindcastErrors.measure(
            checked, held, starts[held.rows_before()[starts] >= context - 1], context, work / 2
        )
        outside = outside.rescaled(checked.scaling, model.scaling)
        if context == needed:
            rare_seen = _rare_error(inside, shared)
            rare = max(rare_seen, _rare_error(outside, shared))
        elif shared and context >= needed + CHECKED_ROWS:
            # Sites differ far more than moments do. Once the history can show how hard a site is, the tables need
            # cover only the error that it does not explain.
            rare, units = rare_seen, checked.scaling.state_std / model.scaling.state_std
            outside = outside.shrunk(excess(units * recent_error_at(checked, held, outside.starts, context), rare))
        # Held-out sites are best compared with themselves, but only a refit has seen them.
        peer = inside if model is checked else inside.of_columns(columns)
        growth = Growth.of(inside, peer, outside, climate, pooled=pooled, wandering=wandering)
        tiers.append(_Tier(context, growth, rare, outside))
    return tiers


def _contexts(model: Model, data: Trajectories, starts: Integers) -> list[int]:
    """The lengths of history to calibrate: the least, and those at which more history changes the forecast."""
    behind, spec = data.rows_before()[starts] + 1, model.spec
    needed, usual = spec.history_needed, int(np.median(behind))
    longest = min(usual, spec.lookback)
    contexts = {needed, needed + CHECKED_ROWS} if spec.shared and needed + CHECKED_ROWS <= usual else {needed}
    probes = evenly(starts[behind >= longest], 3)
    if not np.array_equal(model.hindcast(data, probes, needed).carry, model.hindcast(data, probes, longest).carry):
        contexts |= {longest, *(needed + more for more in _SHORT_CONTEXTS if needed + more <= longest // 2)}
    return sorted(contexts)


def _climate_range(data: Trajectories, decorrelation: int, pooled: bool, wandering: bool) -> ClimateRange:
    states = data.states[evenly(np.arange(len(data)), max(1000, 10**6 // data.width))]
    levels = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
    # Weibull's quantiles are those that a new value, and not the sample, falls within.
    low, high = np.quantile(states.reshape(-1, 1) if pooled else states, levels, axis=0, method="weibull")
    independent = duration(data) / (_FORGETTING * decorrelation) * (np.sqrt(data.width) if pooled else 1)
    # A variable that is at one value nearly always still needs a range for the rest of the time.
    half = np.maximum((high - low) / 2, 0.1) * small_sample_margin(independent)
    return ClimateRange((low + high) / 2, half * _WANDERING if wandering else half)


def _log_drift(data: Trajectories, climate: ClimateRange, pooled: bool) -> Floats:
    moves = (np.abs(change.reshape(-1, 1) if pooled else change) for change in changes(data, LEADS))
    drift = np.maximum.accumulate([np.quantile(move, _RARE, axis=0) for move in moves])
    return np.asarray(np.minimum(extended(np.log(np.maximum(drift, TINY))), np.log(_WIDEST_DRIFT * climate.half)))


def _rare_error(measured: HindcastErrors, shared: bool) -> float:
    forecasts, truth = measured.at(0, pooled=shared)
    errors = np.sqrt(((forecasts - truth) ** 2).mean(axis=1))
    return max(float(np.quantile(errors, _RARE) * small_sample_margin(len(errors))), TINY)


def _bands(climate: ClimateRange, tiers: list[_Tier], drift: Floats) -> Bands:
    half_width = np.array([tier.growth.log_half_width for tier in tiers])
    error = np.array([tier.growth.log_error for tier in tiers])
    # Once every table has reached its ceiling, the later leads need not be stored.
    tables = np.hstack([*half_width, drift, error.T])
    kept = int((tables < tables[-1]).any(axis=1).sum()) + 1
    contexts, rare = np.array([tier.context for tier in tiers]), np.array([tier.rare_error for tier in tiers])
    return Bands(
        climate.middle, climate.half, contexts, LEADS[:kept], half_width[:, :kept], drift[:kept], error[:, :kept], rare
    )
