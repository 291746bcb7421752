"""Sizing an ensemble's perturbations so that its members spread as the model's errors grow.

A one-step residual mixes the error of the state, of the model and of the observation. Feeding all of it back each step
would be right for a random process, and far too much for noisy observations of a smooth one.
"""

import numpy as np
from scipy.optimize import nnls

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.memory import evenly
from chaoscast_emulators.forecasting.misses import LEADS, TINY, Misses
from chaoscast_emulators.forecasting.spread import Spread

_WIDEST_COVARIANCE = 64
_PROBE = 1e-4  # small enough to grow linearly, and large enough for single precision
_LINEAR = 0.3  # errors above this saturate
_FEWEST, _MOST, _LONGEST, _VALUES = 16, 128, 1000, 2**20


def fit_spread(
    emulator: Emulator, data: Trajectories, held: Misses, curves: list[Floats], rng: np.random.Generator, work: float
) -> Spread:
    """`curves` has, for each context, the mean log error by lead."""
    forecasts, truth = held.at(0, pooled=emulator.spec.shared)
    unit = Spread(_factor(truth - forecasts), np.ones((1, 3)))
    counts = [max(3, int(np.sum(np.maximum.accumulate(curve) < np.log(_LINEAR)))) for curve in curves]
    affordable = min(work / (3 * emulator.step_cost(data.width)), _VALUES / data.width)
    leads = LEADS[: max(counts)]
    leads = leads[leads <= np.clip(affordable / _FEWEST, 3, _LONGEST)]
    starts = evenly(data.starts(emulator.spec.history_needed), int(np.clip(affordable / leads[-1], _FEWEST, _MOST)))
    responses = _responses(emulator, data, starts, leads, unit, rng)
    return Spread(
        unit.factor, np.array([_gains(responses, curve[:n]) for curve, n in zip(curves, counts, strict=True)])
    )


def _factor(residuals: Floats) -> Floats:
    count, width = residuals.shape
    variances = np.maximum((residuals**2).mean(axis=0), TINY**2)
    if width > min(_WIDEST_COVARIANCE, count // 4):
        return np.asarray(np.sqrt(variances)[None])
    spreads, axes = np.linalg.eigh(residuals.T @ residuals / count)
    return np.ascontiguousarray((axes * np.sqrt(np.maximum(spreads, TINY**2))).T)


def _responses(
    emulator: Emulator, data: Trajectories, starts: Integers, leads: Integers, unit: Spread, rng: np.random.Generator
) -> Floats:
    """(lead, 3): the typical change from one residual at the start, from one every step, and from observing one."""
    stepper, carry = emulator.stepper(data.width), emulator.start(data, starts, context=1)
    forcing = data.forcing[starts[:, None] + np.minimum(np.arange(leads[-1]), data.rows_after()[starts, None])]
    noise = unit.residuals(rng, len(starts), int(leads[-1]), data.width)
    scale = min(1.0, _PROBE / np.abs(unit.factor).max())
    once = np.zeros_like(noise)
    once[:, 0] = noise[:, 0]
    control, *twins = (stepper.advance(carry, forcing, scale * kicks)[1] for kicks in (0 * noise, once, noise))
    with np.errstate(all="ignore"):
        changes = np.array([*((twin - control) / scale for twin in twins), noise])[:, :, leads - 1]
        logs = np.log(np.maximum(np.sqrt((changes**2).mean(axis=3)), TINY))
    # A start from which the model blows up says nothing about small perturbations.
    usable = np.isfinite(logs).all(axis=0)
    return np.asarray(np.exp(np.where(usable, logs, 0).sum(axis=1) / np.maximum(usable.sum(axis=0), 1)).T)


def _gains(responses: Floats, curve: Floats) -> Floats:
    """Variances add, so their shares are a non-negative least-squares fit of the relative misfit."""
    count = min(len(responses), len(curve))
    design = (responses[:count] / np.exp(curve[:count, None])) ** 2
    norms = design.max(axis=0)
    return np.asarray(np.sqrt(nnls(design / norms, np.ones(count))[0] / norms))
