"""Fitting for long forecasts. Where no model is right, the best at one step can be far from the best at many."""

import math
from dataclasses import replace

import numpy as np

from chaoscast_emulators.assimilation.kalman import Filter
from chaoscast_emulators.base import Floats
from chaoscast_emulators.terms.dynamics import Dynamics
from chaoscast_emulators.terms.library import random_slopes
from chaoscast_emulators.training.fitting import Fitting
from chaoscast_emulators.training.hidden_states import whitened
from chaoscast_emulators.training.prediction_error import Problem

_MOST_ROWS = 5000
_STEPS = 15
_STALLED = 0.003
_DAMPING = 1e-3
_FIRST_NOISE = 0.1**2
_SHARPNESS = 0.6
_PRIOR = 0.15  # in usual increments. It is firm, because long forecasts miss alike from one row to the next.


def fit_horizon(fitting: Fitting, filter: Filter, horizon: int, units: int, draws: int) -> list[Filter]:
    """Refit so that the model runs free for about `horizon` steps; with more tanh `units`, once for each draw."""
    problem = fitting.problem(fitting.stretches(max(_MOST_ROWS, 10 * horizon), max(10 * horizon, 1000)), filter)
    plain = _lengthen(fitting, problem, filter.dynamics, 2 * filter.hidden_bounds, horizon)
    if not units:
        return [plain]
    if len(plain.hidden_bounds):
        plain = whitened(plain, problem, fitting.rng)
    inputs = np.hstack([plain.track(problem.record).states, problem.record.forcing])
    slopes = (_SHARPNESS * random_slopes(units, inputs.shape[1], fitting.rng) for _ in range(draws))
    drawn = [fitting.with_units(plain.dynamics, each, inputs) for each in slopes]
    return [_lengthen(fitting, problem, dynamics, 2 * plain.hidden_bounds, horizon) for dynamics in drawn]


def _lengthen(fitting: Fitting, problem: Problem, dynamics: Dynamics, bounds: Floats, horizon: int) -> Filter:
    """With 1/h² of the observation noise as process noise, a filter heeds the data after h steps. Raise h in stages."""
    problem = replace(problem, precision=_prior(dynamics, _PRIOR * fitting.speed))
    noise = np.append(np.full(dynamics.size - len(bounds), _FIRST_NOISE), np.ones(len(bounds)))
    for steps in np.geomspace(1, horizon, 1 + math.ceil(math.log(horizon, 4)))[1:]:
        fit = problem.score(Filter(dynamics, noise, np.full(len(noise), _FIRST_NOISE / steps**2), bounds), _DAMPING)
        for _ in range(_STEPS):
            before, fit = fit, fit if fitting.task.overdue else problem.step(fit)
            if not fit.loss < before.loss - _STALLED:
                break
        dynamics = fit.filter.dynamics
    return fit.filter


def _prior(dynamics: Dynamics, spread: float) -> Floats:
    spreads = np.full(dynamics.coefficients.shape, spread)
    if dynamics.terms.bounded.any():
        # Leave the bends to the units: they level off beyond the data, where products run away.
        spreads[:, np.flatnonzero(dynamics.terms.degrees > 1)] /= 10
    return np.asarray(spreads.ravel() ** -2)
