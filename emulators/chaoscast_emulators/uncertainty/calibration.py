"""Learning how far a model can be trusted, from the errors of every held-out fold."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.metrics.autocorrelation import decorrelation_time, duration, evenly, small_sample_margin
from chaoscast_emulators.metrics.hindcast import capped
from chaoscast_emulators.metrics.quantiles import quantiles_of
from chaoscast_emulators.metrics.skill import VALID
from chaoscast_emulators.uncertainty.band_fit import fit_bands
from chaoscast_emulators.uncertainty.bands import COVERAGE, deviate
from chaoscast_emulators.uncertainty.hindcast_errors import Forecasts, HeldOut, HindcastErrors
from chaoscast_emulators.uncertainty.inflation import CHECKED_ROWS
from chaoscast_emulators.uncertainty.noise_fit import INNOVATIONS, MATCHED, Residuals, Responses
from chaoscast_emulators.uncertainty.predictors import TINY, Norms
from chaoscast_emulators.uncertainty.trust import TrainingDistribution, Trust
from chaoscast_emulators.uncertainty.twins import error_axes_at

WORK = 2e10
"""About how many multiplications the hindcasts take."""
_WORK_PER_SECOND, _LEAST_WORK = 5e9, 5e8
_KEPT = 32  # columns whose errors are studied in full
_KEPT_COST, _COLUMN_COST = 1e4, 100  # of one step of such a column, and of any
_STARTS, _RESIDUALS, _RESIDUAL_VALUES = (48, 600), 4000, 2**23
_USUAL_STEPS, _FEWEST_STEPS, _MOST_STEPS = 1200, 12, 20_000
_SHORT_CONTEXTS = (CHECKED_ROWS, 5 * CHECKED_ROWS)  # rows beyond the least
_OPTIMISM = 1.15  # a fit whose held-out errors are within this factor of its own has not memorised its rows
_WANDERING = 3.0  # times their spread so far: where data that wander may be later
_COSTLY = 5000  # multiplications a step, from which a third twin would slow forecasts more than it sharpens them
_SETTLED = 20  # decorrelation times
_NO_KICKS = np.empty((0, 1))


def work_until(deadline: float) -> float:
    """What a calibration may take, if it is to end by then."""
    return float(np.clip((deadline - time.monotonic()) * _WORK_PER_SECOND, _LEAST_WORK, WORK))


def calibrate(
    model: Model,
    seen: Trajectories,
    folds: Sequence[HeldOut],
    fitted: Trajectories | None = None,
    *,
    tolerance: Floats | float = VALID,
    seed: int = 0,
    work: float = WORK,
) -> Trust:
    """The bands of `model`, the noise of its ensembles, and what it has `seen`.

    The models of the `folds` are `model` itself, or others of its Spec. `fitted` is what the first of them was fitted
    to, if no other fold holds that out. `tolerance` is the error at which a forecast is lost, in standard units.
    """
    spec, data, pooled = model.spec, model.standardise(seen), model.pooled
    needed, memory = spec.history_needed, decorrelation_time(data)
    distribution = TrainingDistribution.of(seen, model.scaling, needed, spec.shared)
    wandering = distribution.states.wanders
    # A forcing may explain a trend. Without one, a short record cannot show that its errors stop growing.
    drifting = not data.schema.forcings and (wandering or duration(data) < _SETTLED * memory)
    folds = _usable(model, folds, fitted, wandering, work)
    step_cost = model.step_cost(data.width) + _COLUMN_COST * data.width
    count = int(np.clip(min(work / step_cost / needed, _RESIDUAL_VALUES / data.width), _STARTS[0], _RESIDUALS))
    residuals = Residuals.of(_forecasts(model, folds, needed, count), spec.shared)
    norms = _norms(data, residuals.errors, memory, tolerance, pooled, wandering or drifting)
    sizes = np.sqrt((residuals.errors**2).mean(axis=1))
    rare = max(float(np.quantile(sizes, 0.95) * small_sample_margin(len(sizes))), TINY)
    varying = np.arange(min(fold.data.width for fold in folds)) if pooled else np.flatnonzero(norms.high > norms.low)
    kept = evenly(varying, _KEPT) if data.width > _KEPT or pooled else np.arange(data.width)
    affordable = work / (4 * step_cost + _KEPT_COST * len(kept))

    contexts, tiers = _contexts(folds[0]), []
    for context in contexts:
        share = affordable if context == contexts[-1] else affordable / 4
        forecasts, steps = _planned(model, folds, context, share, min(_USUAL_STEPS, 60 * memory))
        tiers.append((forecasts, HindcastErrors.measure(forecasts, steps, _NO_KICKS, norms, kept)))
    curves = [quantiles_of(sample.rms[:, sample.leads - 1], (MATCHED,))[0] for _, sample in tiers]
    noise = residuals.noise
    responses = Responses.of(model, data, noise, memory, tiers[-1][1].rms.shape[1], work / 4, seed)
    gains, persistence = responses.gains(curves)
    if (gains == INNOVATIONS).all():
        noise = residuals.uneven_noise(norms, kept, pooled)

    bands, twins = [], 3 if model.step_cost(data.width) < _COSTLY else 2
    later = _later_growth(model, data, int(tiers[-1][1].leads[-1]), int(work / step_cost / 10))
    for context, (forecasts, sample), curve in zip(contexts, tiers, curves, strict=True):
        kicks = responses.kicks(curve, np.resize(norms.error, residuals.errors.shape[1]), twins, seed)
        twinned = HindcastErrors.measure(forecasts, sample.rms.shape[1], kicks, norms, kept) if len(kicks) else sample
        usual = error_axes_at(model, data, evenly(data.starts(context), _STARTS[1]), context)[1] if len(kicks) else 0.0
        bands.append(replace(fit_bands(twinned, norms, context, rare, pooled, drifting, later), start_error=usual))
    return Trust(norms, kept, tuple(bands), replace(noise, gains=gains, persistence=persistence), distribution)


def _later_growth(model: Model, data: Trajectories, lead: int, steps: int) -> float | None:
    """The power by which a driven model's errors grow past `lead`, in runs over its whole record, fitted or not."""
    rows = data.starts(model.spec.history_needed)
    longest = min(int(0.75 * data.rows_after(rows).max()), steps // _STARTS[0])
    if not data.schema.forcings or longest < 3 * lead:
        return None
    hindcast = model.hindcast(data, evenly(rows[data.rows_after(rows) >= longest], _STARTS[0]), model.spec.lookback)
    squares = np.concatenate([(capped(*block) ** 2).mean(axis=(0, 2)) for block in hindcast.blocks(longest)]) + TINY**2
    return float(np.log(squares[longest // 2 :].mean() / squares[lead // 2 : lead].mean()) / np.log(longest / lead) / 2)


def _usable(
    model: Model, folds: Sequence[HeldOut], fitted: Trajectories | None, wandering: bool, work: float
) -> list[HeldOut]:
    """Standardised, the earliest first. Held-out rows are few, so fitted ones count too if they are no easier."""
    needed = model.spec.history_needed
    usable = [
        HeldOut(fold.model, fold.model.standardise(fold.data), starts)
        for fold in reversed(folds)
        if len(starts := np.intersect1d(fold.data.starts(needed), fold.starts))
    ]
    if not usable:
        raise InputError(f"Too few samples are held out to check the model: it needs {needed + 1} unbroken rows.")
    if fitted is None or not len(fitted.starts(needed)):
        return usable
    own = HeldOut(usable[-1].model, usable[-1].model.standardise(fitted), fitted.starts(needed))
    # Where data wander, a fit's advantage on its own rows shows only at long leads.
    steps = int(min(np.median(usable[-1].data.rows_after(usable[-1].starts)), 100 if wandering else CHECKED_ROWS))
    cost = model.step_cost(fitted.width) + _COLUMN_COST * fitted.width
    count, logs = int(np.clip(work / (20 * steps * cost), 8, _STARTS[1])), []
    for fold in own, usable[-1]:
        blocks = Forecasts(fold, needed, count, model.scaling).blocks(steps, _NO_KICKS, CHECKED_ROWS)
        logs.append(np.nanmean(np.log(np.hstack([(errors**2).mean(axis=2) for _, errors, _ in blocks]) + TINY**2)) / 2)
    optimism = float(np.exp(logs[1] - logs[0]))
    return [replace(own, optimism=max(optimism, 1.0)), *usable] if optimism < _OPTIMISM else usable


def _forecasts(model: Model, folds: Sequence[HeldOut], context: int, count: int) -> list[Forecasts]:
    rows = np.array([np.sum(fold.data.rows_before(fold.starts) >= context - 1) for fold in folds])
    counts = np.ceil(count * rows / rows.sum()).astype(int).tolist()
    return [Forecasts(fold, context, own, model.scaling) for fold, own in zip(folds, counts, strict=True) if own]


def _planned(
    model: Model, folds: Sequence[HeldOut], context: int, affordable: float, usual: int
) -> tuple[list[Forecasts], int]:
    """As many forecasts of the `usual` length as `affordable` steps allow, and for how long to follow them."""
    longest = np.quantile(np.concatenate([fold.data.rows_after(fold.starts) for fold in folds]), 0.7)
    forecasts = _forecasts(model, folds, context, int(np.clip(affordable / min(usual, longest), *_STARTS)))
    ahead = np.concatenate([each.hindcast.ahead for each in forecasts])
    reached = np.quantile(ahead, 0.7 if len(ahead) < 200 else 0.88)  # by enough of them for a quantile
    return forecasts, int(min(reached, np.clip(affordable / len(ahead), _FEWEST_STEPS, _MOST_STEPS)))


def _contexts(fold: HeldOut) -> list[int]:
    """The lengths of history to calibrate: the least, and those at which more history changes the forecast."""
    model, data, behind = fold.model, fold.data, fold.data.rows_before(fold.starts) + 1
    needed, longest = model.spec.history_needed, min(int(np.median(behind)), model.spec.lookback)
    probes = evenly(fold.starts[behind >= longest], 3)
    if np.array_equal(model.hindcast(data, probes, needed).carry, model.hindcast(data, probes, longest).carry):
        return [needed]
    return [needed, *(needed + more for more in _SHORT_CONTEXTS if needed + more <= longest // 2), longest]


def _norms(
    data: Trajectories, residuals: Floats, memory: int, tolerance: Floats | float, pooled: bool, wandering: bool
) -> Norms:
    whole, some = data.states, data.states[evenly(np.arange(len(data)), max(128, 10**6 // data.width))]
    whole, some, residuals = (each.reshape(-1, 1) if pooled else each for each in (whole, some, residuals))
    # Weibull's quantiles are those that a new value, and not the sample, falls within.
    low, high = np.quantile(some, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], axis=0, method="weibull")
    std, error = some.std(axis=0) + TINY, np.sqrt((residuals**2).mean(axis=0)) + TINY
    # A variable that is at one value nearly always still needs a range for the rest of the time.
    half = np.maximum((high - low) / 2, 0.1 * std)
    ceiling = (
        np.sqrt(2) * np.maximum(half, deviate(COVERAGE) * np.maximum(std, error)) * (_WANDERING if wandering else 1)
    )
    extremes, middle = (whole.min(axis=0), whole.max(axis=0)), (low + high) / 2
    return Norms(*extremes, middle, half, ceiling, std / memory, error, np.resize(tolerance, len(std)))
