"""Fitting models with states that the data do not show.

The likelihood has many local optima. So many guesses at the hidden states each start a fit, and the fits race: after
each round the better ones go on, with more rows.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from chaoscast_emulators.assimilation.kalman import Filter
from chaoscast_emulators.assimilation.noise import noise_level
from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.terms.dynamics import Dynamics
from chaoscast_emulators.terms.library import random_slopes
from chaoscast_emulators.training.fitting import Fitting, regress, with_enough_substeps
from chaoscast_emulators.training.prediction_error import Fit, Problem


class _Round(NamedTuple):
    fits: int
    steps: int
    rows: int


_ROUNDS = (_Round(24, 10, 700), _Round(6, 20, 1000), _Round(2, 30, 2000), _Round(1, 12, 5000))
_LINEAR_ROUNDS = (_Round(6, 8, 1000), _Round(1, 20, 5000))  # a linear model has few optima
_TAILS = 4.0  # heavy, because a filter that is still finding the hidden states errs widely
_DAMPING = 1e-3
_STALLED = 0.002
_CHECK_EVERY = 8
_MOST_SUBSTEPS = 8
_FIRST_PROCESS_NOISE = 1e-4


def fit_hidden(fitting: Fitting, blank: Dynamics) -> Filter:
    """The coefficients of `blank`, and the filter that goes with them."""
    task, rng = fitting.task, fitting.rng
    data = fitting.stretches(10_000, 2000)
    linear = blank.terms.degrees.max() == 1 + bool(data.forcing.size)
    rounds = _LINEAR_ROUNDS if linear else _ROUNDS
    noise = noise_level(data) ** 2
    filters = [_first_filter(fitting, blank, data, noise, number) for number in range(rounds[0].fits)]
    for number, (count, steps, rows) in enumerate(rounds):
        problem = fitting.problem(fitting.stretches(rows, min(rows, 1000)), filters[0], _TAILS)
        fits: list[Fit] = []
        for filter in filters[:count]:
            if fits and task.overdue:
                break
            start = whitened(filter, problem, rng) if number else filter
            fits.append(_descend(fitting, problem, start, steps, tuning=number > 0))
            task.progress(0.9 * (number + len(fits) / count) / len(rounds))
        filters = [fit.filter for fit in sorted(fits, key=lambda fit: fit.loss)]
    return filters[0]


def fit_units(fitting: Fitting, filter: Filter, units: int) -> Filter:
    """With as many more tanh `units`, which bend among the states that the filter estimates."""
    problem = fitting.problem(fitting.stretches(_ROUNDS[-1].rows, 1000), filter, _TAILS)
    filter = whitened(filter, problem, fitting.rng)
    inputs = np.hstack([filter.track(problem.record).states, problem.record.forcing])
    dynamics = fitting.with_units(filter.dynamics, random_slopes(units, inputs.shape[1], fitting.rng), inputs)
    problem = replace(problem, precision=fitting.prior(dynamics))
    return _descend(fitting, problem, replace(filter, dynamics=dynamics), _ROUNDS[-1].steps, tuning=True).filter


def _descend(fitting: Fitting, problem: Problem, filter: Filter, steps: int, tuning: bool) -> Fit:
    own = np.eye(filter.dynamics.size)
    moves = [(1.0, 10.0**each) for each in own] + [(10.0 ** own[: filter.width].sum(axis=0), 1.0)]
    fit = problem.score(filter, _DAMPING)
    for step in range(steps):
        if fitting.task.overdue:
            break
        if step % _CHECK_EVERY == 0 and not fitting.substeps:
            fit = _refined(problem, fit)
        before, fit = fit, problem.step(fit)
        if tuning and (fit.loss > before.loss - _STALLED or (step + 1) % _CHECK_EVERY == 0):
            fit = problem.tune(fit, moves)._replace(damping=min(fit.damping, _DAMPING))
        if not fit.loss < before.loss - _STALLED:
            break
    return fit


def _refined(problem: Problem, fit: Fit) -> Fit:
    """The hidden states absorb much of the integrator's error, so it may be somewhat larger than the innovations."""
    track = fit.filter.track(problem.record)
    tolerance = float(np.clip(3 * np.sqrt(np.median(track.variances)), 1e-7, 0.01))
    probes = track.states[::5], problem.record.forcing[::5]
    dynamics = with_enough_substeps(fit.filter.dynamics, *probes, tolerance, _MOST_SUBSTEPS)
    if dynamics is fit.filter.dynamics:
        return fit
    return problem.score(replace(fit.filter, dynamics=dynamics), fit.damping)


def _first_filter(fitting: Fitting, blank: Dynamics, data: Trajectories, noise: Floats, number: int) -> Filter:
    hidden = blank.size - data.width
    states = np.hstack([data.states, _guess(data, hidden, 1 / fitting.speed, number, fitting.rng)])
    matrix, shift = _whitening(states, data.width)
    states, rows = states @ matrix + shift, data.starts(1)
    dynamics = regress(blank, replace(data, states=states), rows[:: 1 + len(rows) // 2000])
    # A filter that doubts its observations judges longer forecasts, and so leads to other optima.
    doubt = _FIRST_PROCESS_NOISE * (0.01 if number % 4 == 3 else 30)
    return _filter(dynamics, np.maximum(noise, doubt), np.full(blank.size, _FIRST_PROCESS_NOISE), states)


def _filter(dynamics: Dynamics, noise: Floats, process_noise: Floats, states: Floats) -> Filter:
    hidden = slice(len(noise), None)
    first_guess = np.minimum(100 * (process_noise[hidden] + noise.mean()), 1.0)
    return Filter(dynamics, np.append(noise, first_guess), process_noise, 1.5 * np.abs(states[:, hidden]).max(axis=0))


def _guess(data: Trajectories, hidden: int, pace: float, number: int, rng: np.random.Generator) -> Floats:
    """(row, hidden). Each is the slope of a known series, or a fading memory of one or of a product of two."""
    known = [*data.states.T, *data.forcing.T]
    for order in range(hidden):
        if number == 0 or (rng.random() < 0.2 if order else number % 3 != 2):
            series = _slope(data, known[-1] if order else known[number % data.width])
        else:
            source, other = (known[at] for at in rng.integers(len(known), size=2))
            if rng.random() < (0.6 if order else 0.2):
                source = source * (other if rng.random() < 0.3 else source)
            kept = math.exp(-1 / (pace * 10 ** rng.uniform(-0.5, 1)))
            series = lfilter([(1 - kept) / 2] * 2, [1, -kept], source)
        known.append((series - series.mean()) / (series.std() or 1.0))
    return np.column_stack(known[-hidden:])


def _slope(data: Trajectories, series: Floats) -> Floats:
    rows = np.arange(len(data))
    ahead, behind = rows + (data.rows_after() > 0), rows - (data.rows_before() > 0)
    return np.asarray((series[ahead] - series[behind]) / np.maximum(ahead - behind, 1))


def _whitening(states: Floats, width: int) -> tuple[Floats, Floats]:
    """`states @ matrix + shift` keeps the observed states, and has standard hidden ones that correlate with none."""
    identity = np.eye(states.shape[1])
    matrix = np.linalg.inv(np.linalg.cholesky(np.cov(states.T) + 1e-8 * identity)).T
    shift = -states.mean(axis=0) @ matrix
    matrix[:, :width], shift[:width] = identity[:, :width], 0
    return matrix, shift


def whitened(filter: Filter, problem: Problem, rng: np.random.Generator) -> Filter:
    """The same model in whitened hidden states. Nothing in the data pins their scale, so a fit lets it wander."""
    dynamics, width = filter.dynamics, filter.width
    states = filter.track(problem.record).states[problem.scored[:, 0]]
    if len(states) <= dynamics.size or not np.isfinite(states).all():
        return filter
    matrix, shift = _whitening(states, width)
    points = rng.normal(size=(3 * len(dynamics.terms), dynamics.terms.inputs))
    new, forcing = np.hsplit(points, [dynamics.size])
    rates = dynamics.values((new - shift) @ np.linalg.inv(matrix), forcing) @ dynamics.coefficients.T @ matrix
    moved = dynamics.having(np.linalg.lstsq(dynamics.values(new, forcing), rates)[0].T.astype(np.float64))
    return _filter(
        moved, filter.observation_noise[:width], filter.process_noise * matrix.diagonal() ** 2, states @ matrix + shift
    )
