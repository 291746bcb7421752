"""Sizing an ensemble's perturbations so that its members spread as the model's errors grow.

A one-step residual mixes the error of the state, of the model and of the observation. Feeding all of it back each step
would be right for a random process, and far too much for noisy observations of a smooth one.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.metrics.autocorrelation import evenly
from chaoscast_emulators.metrics.hindcast import WORST_ERROR
from chaoscast_emulators.uncertainty.growth import MATCHED
from chaoscast_emulators.uncertainty.hindcast_errors import LEADS, TINY, HindcastErrors
from chaoscast_emulators.uncertainty.spread import Spread

_WIDEST_COVARIANCE = 64
_PROBE = 1e-4  # small enough to grow linearly, and large enough for single precision
_CLEARLY = 0.1  # less misfit that lasting noise must have, since it would distort a random process's climate
_LINEAR = 0.5  # errors above this saturate
_FEWEST, _MOST, _LONGEST, _VALUES = 16, 128, 1000, 2**20


def fit_spread(
    model: Model,
    data: Trajectories,
    held: HindcastErrors,
    curves: list[Floats],
    decorrelation: int,
    rng: np.random.Generator,
    work: float,
) -> Spread:
    """`curves` has, for each context, the log of the `MATCHED` quantile of the errors by lead."""
    forecasts, truth = held.at(0, pooled=model.spec.shared)
    lasting = Spread(_factor(truth - forecasts), np.ones((1, 3)), float(np.exp(-2 / decorrelation)), model.spec.shared)
    curves = [curve[: max(3, np.sum(np.maximum.accumulate(curve) < np.log(_LINEAR)))] for curve in curves]
    affordable = min(work / (4 * model.step_cost(data.width)), _VALUES / data.width)
    leads = LEADS[: max(map(len, curves))]
    leads = leads[leads <= np.clip(affordable / _FEWEST, 3, _LONGEST)]
    starts = evenly(data.starts(model.spec.history_needed), int(np.clip(affordable / leads[-1], _FEWEST, _MOST)))
    once, white, red, observed = _responses(model, data, starts, leads, lasting, rng)
    fresh, slow = np.column_stack([once, white, observed]), np.column_stack([once, red, observed])
    lasts = _gains(slow, curves[-1])[1] + _CLEARLY < _gains(fresh, curves[-1])[1]
    gains = np.array([_gains(slow if lasts else fresh, curve)[0] for curve in curves])
    return replace(lasting, gains=gains, persistence=lasting.persistence if lasts else 0.0)


def _factor(residuals: Floats) -> Floats:
    count, width = residuals.shape
    variances = np.maximum((residuals**2).mean(axis=0), TINY**2)
    if width > min(_WIDEST_COVARIANCE, count // 4):
        return np.asarray(np.sqrt(variances)[None])
    spreads, axes = np.linalg.eigh(residuals.T @ residuals / count)
    return np.ascontiguousarray((axes * np.sqrt(np.maximum(spreads, TINY**2))).T)


def _responses(
    model: Model, data: Trajectories, starts: Integers, leads: Integers, unit: Spread, rng: np.random.Generator
) -> Floats:
    """(4, lead): the change from a residual at the start, a fresh one every step, a lasting one, and observing one."""
    from chaoscast_emulators.kernels.running import redden

    hindcast = model.hindcast(data, starts, context=1)
    stepper, carry, forcing = hindcast.stepper, hindcast.carry, hindcast.forcing(0, int(leads[-1]))
    white = unit.residuals(rng, len(starts), int(leads[-1]), data.width)
    red = redden(white, unit.residuals(rng, len(starts), data.width), unit.persistence)
    once = np.zeros_like(white)
    once[:, 0] = white[:, 0]
    scale = min(1.0, _PROBE / np.abs(unit.factor).max())
    kicks = (np.zeros_like(white), once, white, red)
    control, *twins = (stepper.advance(carry, forcing, scale * noise)[1][:, leads - 1] for noise in kicks)
    with np.errstate(all="ignore"):
        changes = np.array([*((twin - control) / scale for twin in twins), white[:, leads - 1]])
        sizes = np.sqrt((changes**2).mean(axis=3))
    sizes = np.clip(np.nan_to_num(sizes, nan=np.inf), TINY, WORST_ERROR / scale)
    return np.asarray(np.quantile(sizes, MATCHED, axis=1))


def _gains(responses: Floats, curve: Floats) -> tuple[Floats, float]:
    """The gains whose responses (lead, source), added as variances, best follow the curve; and their misfit."""
    count = min(len(responses), len(curve))
    design = (responses[:count] / np.exp(curve[:count, None])) ** 2
    norms = design.max(axis=0)
    design /= norms

    def misfit(shares: Floats) -> Floats:
        return np.asarray(np.log(design @ shares))

    fit = least_squares(misfit, np.full(3, 1 / 3), bounds=(0, np.inf), max_nfev=50)
    return np.sqrt(fit.x / norms), float(np.mean(fit.fun**2))
