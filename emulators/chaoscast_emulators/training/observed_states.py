"""Fitting fields, and maps of the present row alone, to data that show the whole state."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chaoscast_emulators.assimilation.kalman import Filter
from chaoscast_emulators.assimilation.noise import noise_ceiling, noise_level
from chaoscast_emulators.base import Flags, Floats
from chaoscast_emulators.terms.dynamics import Dynamics
from chaoscast_emulators.terms.equations import input_moments
from chaoscast_emulators.terms.library import random_slopes
from chaoscast_emulators.training.fitting import FINEST, Fitting, integration_error, regress
from chaoscast_emulators.training.prediction_error import TAILS, Fit, Problem
from chaoscast_emulators.training.pruning import prune

_SIGNIFICANT = 4.0**2
_LEAST_NOISE = 1e-7
_LEAST_NOISE_SHARE, _LEAST_SHOWN_SHARE = 0.03, 1e-4  # of the innovations' variance, for noise to be worth a filter
_SINGLE_SHARE = 0.6
_EXACT_STEPS = 15
_CLEAN_TAILS = 1000.0  # light, because in clean data the rare fast stretches are what must be learnt
_NOISE_EVIDENCE = 0.05  # the fall in loss that a filter must bring
_ALL_PROCESS_NOISE = [(1.0, 0.2)]
_MOST_TUNED = 6  # variables that each get variances of their own


class Effort(NamedTuple):
    seconds: float = 0.3
    """Of counted time for each round, which decides how many rows are used."""
    tolerance: float = 0.002
    """The integrator's error, as a share of the noise."""
    rounds: int = 20
    tunings: int = 3


_FULL = Effort()


def fit_observed(fitting: Fitting, blank: Dynamics, units: int, pruning: bool) -> Filter:
    """The coefficients of `blank` and of as many more tanh `units`, and the filter that goes with them."""
    task, windows, width = fitting.task, fitting.windows, blank.size
    rows = windows.sample(max(12_000 // len(blank.neighbours), 10 * len(blank.terms)), fitting.rng)
    if units:
        speeds = np.linalg.norm(windows.increments(rows), axis=1)
        blank = fitting.with_units(blank, _slopes(fitting, blank, units), windows.inputs(rows), speeds)
    dynamics = fitting.refined(regress(blank, task.data, rows), 0.01 * fitting.speed)
    shows = noise_level(task.data) > 0
    exact = Filter(dynamics, np.zeros(width), np.ones(width), np.empty(0))
    problem, fit = fit_exact(fitting, exact, TAILS if shows.any() else _CLEAN_TAILS)
    task.progress(0.2)
    problem, fit = fit_noisy(fitting, fit.filter, shows) or (problem, fit)
    task.progress(0.8)
    found = (_pruned(fitting, problem, fit) if pruning and not task.overdue else fit).filter
    if not found.seam:
        return found
    whole = replace(found.dynamics, neighbours=blank.neighbours)
    return Filter(
        whole, np.full(width, found.observation_noise[0]), np.full(width, found.process_noise[0]), found.hidden_bounds
    )


def _slopes(fitting: Fitting, blank: Dynamics, units: int) -> Floats:
    """Most of a field's units read one input, since laws of nature tend to bend in one quantity at a time."""
    inputs, single = fitting.windows.size, int(_SINGLE_SHARE * units) if blank.substeps else 0
    slopes = random_slopes(units, inputs, fitting.rng)
    slopes[:single] = np.eye(inputs)[np.arange(single) % inputs] * 2 ** fitting.rng.uniform(-0.5, 2, (single, 1))
    return slopes


def fit_exact(fitting: Fitting, filter: Filter, tails: float, seconds: float = 0.07) -> tuple[Problem, Fit]:
    """Take the rows as exact. The integrator is refined as the fit comes to need it."""
    steps = _EXACT_STEPS if filter.dynamics.substeps else 0  # for a map, regression has found the answer
    while True:
        problem = fitting.problem(fitting.affordable(filter, 10, seconds, scorings=2, most=10_000), filter, tails)
        fit = problem.score(filter)
        while steps and not fitting.task.overdue:
            before, fit, steps = fit, problem.step(fit), steps - 1
            if not fit.loss < before.loss - 0.1:
                break
        dynamics = fitting.refined(fit.filter.dynamics, 0.05 * math.sqrt(fit.filter.process_noise[0]))
        if dynamics is fit.filter.dynamics or not steps or fitting.task.overdue:
            return problem, fit
        filter = replace(fit.filter, dynamics=dynamics)


def fit_noisy(fitting: Fitting, exact: Filter, shows: Flags, effort: Effort = _FULL) -> tuple[Problem, Fit] | None:
    """Allow for noise, if a filter predicts better than the rows themselves do. It `shows` in some variables.

    Where values were filled in, only a filter can fit the measured ones alone.
    """
    has_holes = fitting.task.data.measured is not None and not fitting.task.data.measured.all()
    bound = exact.process_noise / 2  # each innovation holds the noise of two rows
    ceiling = noise_ceiling(fitting.task.data) ** 2
    share = 0 if has_holes else _LEAST_SHOWN_SHARE if shows.any() else _LEAST_NOISE_SHARE
    if bound[0] < _LEAST_NOISE**2 or ceiling.max() < share * bound[0] or fitting.task.overdue:
        return None
    noise = np.clip(ceiling, 1e-6 * bound, np.where(shows, 2 * bound, bound / 2))
    if exact.dynamics.is_ring:
        noise = np.full_like(noise, np.median(noise))
    dynamics = fitting.refined(exact.dynamics, effort.tolerance * math.sqrt(noise.mean()))
    whole = Filter(dynamics, noise, bound / 2, exact.hidden_bounds)
    length, scorings = (50, 3) if dynamics.is_ring else (1000, 6)
    problem = fitting.problem(fitting.affordable(whole, length, effort.seconds, scorings, most=60_000), whole)
    filter, _ = whole.in_patches()
    fit = problem.tune(problem.score(filter), _ALL_PROCESS_NOISE)
    unfiltered = problem.score(replace(filter, observation_noise=np.zeros_like(filter.observation_noise)))
    if not fit.loss < (math.inf if has_holes else unfiltered.loss - _NOISE_EVIDENCE):
        return None
    return problem, settle(fitting, problem, fit, effort.rounds, effort.tunings)


def settle(fitting: Fitting, problem: Problem, fit: Fit, rounds: int, tunings: int) -> Fit:
    """Step the parameters and tune the process noise in turn. Once they rest, tune each variable's variances too."""
    width = fit.filter.width
    own = [] if fit.filter.dynamics.is_ring or width > _MOST_TUNED else list(np.eye(width))
    details = [[(1.0, 0.1**each) for each in own] + [(1.5**each, 1.0) for each in own]] * tunings
    for _ in range(rounds):
        if fitting.task.overdue:
            break
        before, fit = fit, problem.tune(problem.step(fit), _ALL_PROCESS_NOISE)
        if fit.loss > before.loss - 0.003:
            if not details:
                break
            fit = problem.tune(fit, details.pop())
            if fit.loss > before.loss - 0.001:
                break
    return fit


def _pruned(fitting: Fitting, problem: Problem, fit: Fit) -> Fit:
    dynamics, threshold = fit.filter.dynamics, _SIGNIFICANT
    precision, _ = problem.normal_equations(fit.filter)
    if not (np.isfinite(precision).all() and math.isfinite(fit.loss)):
        return fit
    if fit.filter.is_exact:
        # Terms that only make up for the integrator's error or for rounding are no part of the equations.
        floor = np.clip(integration_error(dynamics, *fitting.probes), 0.01 * FINEST, 100 * FINEST)
        threshold = max(threshold, problem.count * floor**2 / fit.filter.process_noise[0])
    means, stds = input_moments(fitting.task.scaling, dynamics.neighbours.shape[1], dynamics.terms.inputs)
    sparse = prune(dynamics, means / stds, precision, threshold)
    problem = replace(problem, precision=fitting.prior(sparse))
    pruned = problem.score(replace(fit.filter, dynamics=sparse))
    free = 0 if sparse.directions is None else sparse.directions.shape[1]
    if free:
        pruned = problem.step(problem.step(pruned)) if fit.filter.is_exact else settle(fitting, problem, pruned, 5, 2)
    # The elimination trusts a linearisation, which can fail.
    allowed = 2 * threshold * (len(precision) - free) / problem.count
    return pruned if pruned.loss <= fit.loss + math.log1p(allowed) + 1e-3 else fit
