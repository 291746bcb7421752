"""Learning how far a fitted emulator can be trusted."""

from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.schema import positions
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.spec import Spec
from chaoscast_emulators.forecasting.bands import COVERAGE, Bands, ClimateRange
from chaoscast_emulators.forecasting.climate import Climate
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.growth import Growth, extended
from chaoscast_emulators.forecasting.memory import changes, evenly, memory, small_sample_margin
from chaoscast_emulators.forecasting.misses import LEADS, TINY, Misses
from chaoscast_emulators.forecasting.spread_fit import fit_spread
from chaoscast_emulators.forecasting.support import ForcingRange, Support
from chaoscast_emulators.forecasting.trust import Sample, Trust

_WORK = 2e9  # multiplications, for the forecasts from all the data; the other runs take a share of it
_SHORT_CONTEXTS = (7, 39)  # rows beyond the least
_DRIFT_LEVEL, _WIDEST_DRIFT = 0.95, 1.5
_SAMPLE_ROWS, _SAMPLE_VALUES = 2000, 40_000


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
    contexts = _contexts(emulator.spec, held.rows_before()[starts] + 1)
    columns = positions(held.schema.variables, data.schema.variables, "held-out data")
    growths = []
    for context in contexts:
        work = _WORK if context == contexts[-1] else _WORK / 4
        inside = Misses.measure(emulator, data, data.starts(context), context, work)
        outside = Misses.measure(checked, held, starts[held.rows_before()[starts] >= context - 1], context, work / 2)
        outside = outside.rescaled(checked.scaling, emulator.scaling)
        growths.append(Growth.of(inside, inside.of_columns(columns), outside, climate, pooled=pooled))
    curves, rng = [growth.log_typical for growth in growths], np.random.default_rng(seed)
    trust = Trust(
        _bands(climate, contexts, growths, _log_drift(data, climate, pooled)),
        Support.of(data, needed, steps, shared=shared),
        ForcingRange(seen.forcing.min(axis=0), seen.forcing.max(axis=0)),
        Climate.of(replace(data, forcing=data.forcing[:, : seen.forcing.shape[1]]), steps, shared=shared),
        fit_spread(emulator, data, outside, curves, rng, _WORK / 4),
        _sample(data, seen.forcing.shape[1]),
    )
    return replace(emulator, trust=trust)


def _contexts(spec: Spec, behind: Integers) -> list[int]:
    """The lengths of history to calibrate, given those that the held-out forecasts have."""
    needed, longest = spec.history_needed, int(min(np.median(behind), spec.history_used))
    return sorted({needed, *(needed + more for more in _SHORT_CONTEXTS if needed + more <= longest // 2), longest})


def _climate_range(data: Trajectories, memory: int, pooled: bool) -> ClimateRange:
    states = data.states[evenly(np.arange(len(data)), max(1000, 10**6 // data.width))]
    low, high = np.quantile(
        states.reshape(-1, 1) if pooled else states, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], axis=0
    )
    independent = len(data) / memory * (np.sqrt(data.width) if pooled else 1)
    # A variable that is at one value nearly always still needs a range for the rest of the time.
    return ClimateRange((low + high) / 2, np.maximum((high - low) / 2, 0.1) * small_sample_margin(independent))


def _log_drift(data: Trajectories, climate: ClimateRange, pooled: bool) -> Floats:
    moves = (np.abs(change.reshape(-1, 1) if pooled else change) for change in changes(data, LEADS))
    drift = np.maximum.accumulate([np.quantile(move, _DRIFT_LEVEL, axis=0) for move in moves])
    return np.asarray(np.minimum(extended(np.log(np.maximum(drift, TINY))), np.log(_WIDEST_DRIFT * climate.half)))


def _bands(climate: ClimateRange, contexts: list[int], growths: list[Growth], log_drift: Floats) -> Bands:
    log_reach = np.array([growth.log_reach for growth in growths])
    # Once every table has reached its ceiling, the later leads need not be stored.
    rising = (log_reach < log_reach[:, -1:]).any(axis=(0, 2)) | (log_drift < log_drift[-1]).any(axis=1)
    kept = int(rising.sum()) + 1
    horizons = np.array([growth.horizon for growth in growths])
    return Bands(
        climate.middle, climate.half, np.array(contexts), LEADS[:kept], log_reach[:, :kept], log_drift[:kept], horizons
    )


def _sample(data: Trajectories, forcings: int) -> Sample:
    rows = evenly(np.arange(len(data)), int(np.clip(_SAMPLE_VALUES // data.width, 100, _SAMPLE_ROWS)))
    return Sample(np.hstack([data.states[rows], data.forcing[rows, :forcings]]).astype(np.float32), len(data))
