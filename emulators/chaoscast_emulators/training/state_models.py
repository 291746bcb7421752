"""Fitting fields, and maps of the present row alone, to data that show the whole state."""

import math
from dataclasses import dataclass, replace

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.dynamics import Dynamics, Filter, Record
from chaoscast_emulators.kernels.estimation import in_patches
from chaoscast_emulators.training.least_squares import LeastSquares
from chaoscast_emulators.training.noise import noise_level
from chaoscast_emulators.training.polynomial_maps import solve_with_prior
from chaoscast_emulators.training.prediction_error import Fit, Problem
from chaoscast_emulators.training.pruning import prune
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows, batches

MOST_SUBSTEPS = 32
_FINEST = 1e-10  # the integration error, in standard units, that is not worth lowering
_PASS_WORK = 3e9  # multiplications in one pass over the sampled rows: about a tenth of a second
_SIGNIFICANT = 4.0**2
_NOISE_EVIDENCE = 0.05  # the fall in loss that a filter must bring
PRIOR, UNIT_PRIOR = 3.0, 1.0


def fit_observed(task: Task, blank: Dynamics, substeps: int | None) -> Filter:
    """The coefficients of `blank`, and its filter. `substeps` is `None` where the data are to choose."""
    return _Trainer(task, substeps).fit(blank)


def regress(blank: Dynamics, data: Trajectories, rows: Integers) -> Dynamics:
    """Least squares on the increments from `rows`; for a field, by the trapezoid rule."""
    outputs, terms = blank.coefficients.shape
    problem = LeastSquares(terms, outputs)
    for batch in batches(rows, 1 + problem.batch_size // len(blank.neighbours)):
        design = blank.basis(data.states[batch], data.forcing[batch])
        if blank.substeps:
            design = (design + blank.basis(data.states[batch + 1], data.forcing[batch])) / 2
        problem.add(design, (data.states[batch + 1] - data.states[batch]).reshape(-1, outputs))
    return blank.having(solve_with_prior(problem).T)


def stretches(data: Trajectories, most: int, length: int, rng: np.random.Generator) -> Trajectories:
    """All rows or, if there are more than `most`, about that many in random stretches of up to `length`."""
    if len(data) <= most:
        return data
    piece = np.cumsum(data.rows_before() % length == 0) - 1
    sizes = np.bincount(piece)
    order = rng.permutation(np.flatnonzero(sizes > min(length // 4, sizes.max() - 1, np.median(sizes) - 1)))
    order = order[sizes[order] > 1]
    return data.keep(np.isin(piece, order[: 1 + np.searchsorted(np.cumsum(sizes[order]), most)]))


def integration_error(dynamics: Dynamics, states: Floats, forcing: Floats) -> float:
    """The RMS change in a step from `states` when the substeps are halved in length."""
    if not dynamics.substeps:
        return 0.0
    finer = replace(dynamics, substeps=2 * dynamics.substeps)
    with np.errstate(all="ignore"):
        change = dynamics.advance(states, forcing[:, None])[0] - finer.advance(states, forcing[:, None])[0]
        return float(np.sqrt(np.mean(np.fmin(np.abs(change), 1.0) ** 2)))


def with_enough_substeps(dynamics: Dynamics, states: Floats, forcing: Floats, tolerance: float) -> Dynamics:
    while 0 < dynamics.substeps < MOST_SUBSTEPS:
        excess = integration_error(dynamics, states, forcing) / max(tolerance, _FINEST)
        if excess <= 1:
            break
        wanted = math.ceil(dynamics.substeps * min(excess**0.25, 2))
        dynamics = replace(dynamics, substeps=min(wanted, MOST_SUBSTEPS))
    return dynamics


@dataclass(eq=False)
class _Trainer:
    task: Task
    substeps: int | None

    def __post_init__(self) -> None:
        data = self.task.data
        self.rng = np.random.default_rng(self.task.seed)
        self.windows = Windows(data, np.zeros(1, dtype=np.int64))
        rows = self.windows.sample(2 + 6000 // data.width, self.rng)
        self.probes = data.states[rows], data.forcing[rows]
        self.speed = max(float(np.sqrt(np.mean(self.windows.increments(rows) ** 2))), _FINEST)

    def fit(self, blank: Dynamics) -> Filter:
        data, level = self.task.data, noise_level(self.task.data)
        rows = self.windows.sample(max(12_000 // len(blank.neighbours), 10 * blank.coefficients.shape[1]), self.rng)
        dynamics = self._refined(regress(blank, data, rows), 0.01 * self.speed)
        problem, fit = self._fit_exact(Filter(dynamics, np.zeros(data.width), np.ones(data.width), np.empty(0)))
        self.task.progress(0.2)
        problem, fit = self._fit_noisy(fit.filter, level) or (problem, fit)
        self.task.progress(0.8)
        found = fit.filter if blank.units.size or self.task.overdue else self._pruned(problem, fit).filter
        if blank.is_ring:
            noise, drift = np.full(data.width, found.noise[0]), np.full(data.width, found.drift[0])
            return Filter(replace(found.dynamics, neighbours=blank.neighbours), noise, drift, found.reach)
        return found

    def _fit_exact(self, filter: Filter) -> tuple[Problem, Fit]:
        """Take the rows as exact. The integrator is refined as the fit comes to need it."""
        while True:
            problem = self._problem(filter, np.arange(filter.width)[None], 10)
            fit = problem.score(filter)
            for _ in range(10):
                before, fit = fit, fit if self.task.overdue else problem.step(fit)
                if not fit.loss < before.loss - 0.02:
                    break
            dynamics = self._refined(fit.filter.dynamics, 0.03 * math.sqrt(fit.filter.drift[0]))
            if dynamics is fit.filter.dynamics or self.task.overdue:
                return problem, fit
            filter = replace(fit.filter, dynamics=dynamics)

    def _fit_noisy(self, exact: Filter, level: Floats) -> tuple[Problem, Fit] | None:
        """Allow for noise, if a filter predicts better than the rows themselves do."""
        bound = exact.drift / 2
        if bound[0] < (1000 * _FINEST) ** 2 or self.task.overdue:
            return None
        noise = np.where(level > 0, np.minimum(level**2, 4 * bound), bound / 4)
        if exact.dynamics.is_ring:
            noise = np.full_like(noise, np.median(noise))
        dynamics = self._refined(exact.dynamics, 0.005 * math.sqrt(noise.mean()))
        filter, columns = in_patches(Filter(dynamics, noise, np.full_like(noise, bound[0] / 2), exact.reach))
        problem = self._problem(filter, columns, 50 if dynamics.is_ring else 1000)
        fit = problem.tune(problem.score(filter), [(1.0, 0.2)])
        unfiltered = problem.score(replace(filter, noise=np.zeros_like(filter.noise)))
        if not fit.loss < unfiltered.loss - _NOISE_EVIDENCE:
            return None
        return problem, self._settle(problem, fit, 16)

    def _settle(self, problem: Problem, fit: Fit, rounds: int) -> Fit:
        """Step the coefficients and tune the variances in turn; each variable's own, once the common ones rest."""
        width, detailed = fit.filter.width, False
        own = [] if fit.filter.dynamics.is_ring or width > 6 else list(np.eye(width))
        moves = [(1.0, 0.1**each) for each in own] + [(1.5**each, 1.0) for each in own]
        for _ in range(rounds):
            if self.task.overdue:
                break
            before, fit = fit, problem.tune(problem.step(fit), [(1.0, 0.2)])
            resting = fit.loss > before.loss - 0.003
            if resting:
                fit = problem.tune(fit, moves)
                if detailed and fit.loss > before.loss - 0.001:
                    break
                detailed = True
        return fit

    def _pruned(self, problem: Problem, fit: Fit) -> Fit:
        dynamics, threshold = fit.filter.dynamics, _SIGNIFICANT
        precision, _ = problem.normal_equations(fit.filter)
        if not np.isfinite(precision).all():
            return fit
        if fit.filter.is_exact:
            # Terms that only make up for the integrator's error or for rounding are no part of the equations.
            floor = max(integration_error(dynamics, *self.probes), 0.01 * _FINEST)
            threshold = max(threshold, problem.count * min(floor, 100 * _FINEST) ** 2 / fit.filter.drift[0])
        sparse, directions = prune(dynamics, self._offsets(dynamics), precision, threshold)
        problem = replace(problem, precision=self._prior(sparse), directions=directions)
        pruned = problem.score(replace(fit.filter, dynamics=sparse))
        if directions.size:
            pruned = problem.step(problem.step(pruned)) if fit.filter.is_exact else self._settle(problem, pruned, 4)
        # The elimination trusts a linearisation, which can fail.
        allowed = 2 * threshold * (len(precision) - directions.shape[1]) / problem.count
        return pruned if pruned.loss <= fit.loss + math.log1p(allowed) + 1e-3 else fit

    def _offsets(self, dynamics: Dynamics) -> Floats:
        scaling, local = self.task.scaling, dynamics.neighbours.shape[1]
        offsets = np.zeros(len(dynamics.units) - 1)  # the season, which comes last, has none
        offsets[:local] = scaling.state_mean / scaling.state_std
        offsets[local : local + len(scaling.forcing_mean)] = scaling.forcing_mean / scaling.forcing_std
        return offsets

    def _refined(self, dynamics: Dynamics, tolerance: float) -> Dynamics:
        return dynamics if self.substeps else with_enough_substeps(dynamics, *self.probes, tolerance)

    def _prior(self, dynamics: Dynamics) -> Floats:
        spreads = np.repeat([PRIOR, UNIT_PRIOR], [len(dynamics.monomials), dynamics.units.shape[1]]) * self.speed
        return np.tile(spreads**-2.0, len(dynamics.coefficients))

    def _problem(self, filter: Filter, columns: Integers, length: int) -> Problem:
        """On as many rows as a pass can afford, in stretches of `length`."""
        dynamics, width = filter.dynamics, filter.width
        count, stages = dynamics.coefficients.size, max(4 * dynamics.substeps, 1)
        work = count**2 / 2 + 4 * stages * (dynamics.neighbours.shape[1] + 6) * (count + width + 30)
        values = min(_PASS_WORK / work, 10_000) if filter.is_exact else min(5 * _PASS_WORK / work, 100_000)
        rows = max(int(max(values, 10 * count) / columns.size), length)
        data = stretches(self.task.data, rows, length, self.rng)
        observed = data.states[:, columns].transpose(1, 0, 2).reshape(-1, width)
        opens = np.tile(data.rows_before() == 0, len(columns))
        scored = np.zeros(observed.shape, dtype=bool)
        scored[~opens, filter.seam : width - filter.seam] = True
        record = Record.of(observed, np.tile(data.forcing, (len(columns), 1)), opens)
        return Problem(record, scored, self._prior(dynamics))
