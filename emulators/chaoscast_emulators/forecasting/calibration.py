"""Learning how far a fitted emulator can be trusted."""

from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.schema import positions
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.bands import COVERAGE, Bands, ClimateRange
from chaoscast_emulators.forecasting.climate import Climate
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.growth import Growth, extended
from chaoscast_emulators.forecasting.memory import changes, evenly, memory, small_sample_margin
from chaoscast_emulators.forecasting.misses import LEADS, TINY, Misses
from chaoscast_emulators.forecasting.spread_fit import fit_spread
from chaoscast_emulators.forecasting.support import ForcingRange, Support
from chaoscast_emulators.forecasting.trust import Trust

_WORK = 2e9  # multiplications, for the forecasts from all the data; the other runs take a share of it
_SHORT_CONTEXTS = (7, 39)  # rows beyond the least
_RARE = 0.95
_FORGETTING = 3  # memories between independent states: 2 in theory, but short records understate their memory
_WIDEST_DRIFT = 1.5  # times the climate's half-width: two independent states differ by more than one varies


def calibrate(
    emulator: Emulator,
    checked: Emulator,
    seen: Trajectories,
    held_out: Trajectories,
    seed: int = 0,
    *,
    held_out_starts: Integers | None = None,
) -> Emulator:
    """`emulator` with its bands, its training domain and its ensembles' spread.

    `checked` was fitted without `held_out`; `emulator` is the same, or its refit on all of `seen`. `held_out_starts`
    are the rows of `held_out` after which nothing was seen, if not all.
    """
    needed, shared = emulator.spec.history_needed, emulator.spec.shared
    data, held = emulator.standardise(seen), checked.standardise(held_out)
    starts = held.starts(needed) if held_out_starts is None else np.intersect1d(held.starts(needed), held_out_starts)
    if not len(starts):
        raise InputError(f"Too few samples are held out to check the model: it needs {needed + 1} unbroken rows.")
    pooled, steps = shared or seen.schema.layout == "ring", memory(data)
    climate = _climate_range(data, steps, pooled)
    contexts = _contexts(checked, held, starts)
    columns = positions(held.schema.variables, data.schema.variables, "held-out data")
    growths, rare_misses = [], []
    for context in contexts:
        work = _WORK if context == contexts[-1] else _WORK / 4
        inside = Misses.measure(emulator, data, data.starts(context), context, work)
        outside = Misses.measure(checked, held, starts[held.rows_before()[starts] >= context - 1], context, work / 2)
        outside = outside.rescaled(checked.scaling, emulator.scaling)
        growths.append(Growth.of(inside, inside.of_columns(columns), outside, climate, pooled=pooled))
        rare_misses.append(max(_rare_miss(inside, shared), _rare_miss(outside, shared)))
    curves, rng = [growth.log_large for growth in growths], np.random.default_rng(seed)
    trust = Trust(
        _bands(climate, contexts, growths, _log_drift(data, climate, pooled), rare_misses[0]),
        Support.of(data, needed, steps, shared=shared),
        ForcingRange(seen.forcing.min(axis=0), seen.forcing.max(axis=0)),
        Climate.of(replace(data, forcing=data.forcing[:, : seen.forcing.shape[1]]), steps, shared=shared),
        fit_spread(emulator, data, outside, curves, steps, rng, _WORK / 2),
    )
    return replace(emulator, trust=trust)


def _contexts(emulator: Emulator, data: Trajectories, starts: Integers) -> list[int]:
    """The lengths of history to calibrate: only the least, unless more changes the model's estimate of the state."""
    behind = data.rows_before()[starts] + 1
    needed, longest = emulator.spec.history_needed, int(min(np.median(behind), emulator.spec.history_used))
    probes = evenly(starts[behind >= longest], 3)
    if np.array_equal(emulator.start(data, probes, needed), emulator.start(data, probes, longest)):
        return [needed]
    return sorted({needed, *(needed + more for more in _SHORT_CONTEXTS if needed + more <= longest // 2), longest})


def _climate_range(data: Trajectories, memory: int, pooled: bool) -> ClimateRange:
    states = data.states[evenly(np.arange(len(data)), max(1000, 10**6 // data.width))]
    levels = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
    # Weibull's quantiles are those that a new value, and not the sample, falls within.
    low, high = np.quantile(states.reshape(-1, 1) if pooled else states, levels, axis=0, method="weibull")
    independent = len(data) / (_FORGETTING * memory) * (np.sqrt(data.width) if pooled else 1)
    # A variable that is at one value nearly always still needs a range for the rest of the time.
    return ClimateRange((low + high) / 2, np.maximum((high - low) / 2, 0.1) * small_sample_margin(independent))


def _log_drift(data: Trajectories, climate: ClimateRange, pooled: bool) -> Floats:
    moves = (np.abs(change.reshape(-1, 1) if pooled else change) for change in changes(data, LEADS))
    drift = np.maximum.accumulate([np.quantile(move, _RARE, axis=0) for move in moves])
    return np.asarray(np.minimum(extended(np.log(np.maximum(drift, TINY))), np.log(_WIDEST_DRIFT * climate.half)))


def _rare_miss(misses: Misses, shared: bool) -> float:
    forecasts, truth = misses.at(0, pooled=shared)
    errors = np.sqrt(((forecasts - truth) ** 2).mean(axis=1))
    return max(float(np.quantile(errors, _RARE) * small_sample_margin(len(errors))), TINY)


def _bands(climate: ClimateRange, contexts: list[int], growths: list[Growth], drift: Floats, rare_miss: float) -> Bands:
    reach = np.array([growth.log_reach for growth in growths])
    error = np.array([growth.log_error for growth in growths])
    # Once every table has reached its ceiling, the later leads need not be stored.
    tables = np.hstack([*reach, drift, error.T])
    kept = int((tables < tables[-1]).any(axis=1).sum()) + 1
    return Bands(
        climate.middle,
        climate.half,
        np.array(contexts),
        LEADS[:kept],
        reach[:, :kept],
        drift[:kept],
        error[:, :kept],
        rare_miss,
    )
