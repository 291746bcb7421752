"""What the stages of fitting a field or a filtered map share: rows, priors, first guesses and the integrator's pace."""

import math
from dataclasses import replace

import numpy as np

from chaoscast_emulators.assimilation.kalman import Filter, Record
from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.terms.dynamics import Dynamics
from chaoscast_emulators.terms.library import Terms
from chaoscast_emulators.training.least_squares import LeastSquares
from chaoscast_emulators.training.polynomial_maps import solve_with_prior
from chaoscast_emulators.training.prediction_error import TAILS, Problem
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows, batches

FINEST = 1e-10
"""The integration error, in standard units, that is not worth lowering."""
_MOST_SUBSTEPS = 32
_TERM_PRIOR, _UNIT_PRIOR = 3.0, 1.0  # standard deviations of coefficients, in usual increments
_LONGEST_BURN_IN = 50


class Fitting:
    def __init__(self, task: Task, substeps: int | None) -> None:
        """`substeps` is `None` where the data are to choose."""
        self.task, self.substeps, self.rng = task, substeps, np.random.default_rng(task.seed)
        self.windows = Windows(task.data, np.zeros(1, dtype=np.int64))
        rows = self.windows.sample(2 + 6000 // task.data.width, self.rng)
        self.probes = task.data.states[rows], task.data.forcing[rows]
        self.speed = max(float(np.sqrt(np.mean(self.windows.increments(rows) ** 2))), 1e-6)

    def stretches(self, most: int, length: int) -> Trajectories:
        """All rows or, if there are more than `most`, about that many in random stretches of up to `length`."""
        data = self.task.data
        if len(data) <= most:
            return data
        piece = np.cumsum(data.rows_before() % length == 0) - 1
        sizes = np.bincount(piece)
        order = self.rng.permutation(np.flatnonzero(sizes > 1))
        return data.keep(np.isin(piece, order[: 1 + np.searchsorted(np.cumsum(sizes[order]), most)]))

    def affordable(self, filter: Filter, length: int, seconds: float, scorings: float, most: int) -> Trajectories:
        """Rows, in stretches of `length`, on which one derivative and so many scorings take about `seconds`.

        They hold at most `most` values, unless the coefficients need more. The time is counted, not measured, so
        that a fit repeats.
        """
        patch, columns = filter.in_patches()
        count = len(patch.dynamics.parameters)
        row = len(columns) * 1e-9 * (nanoseconds(patch, count) + scorings * nanoseconds(patch, 0))
        rows = max(min(seconds / row, most / columns.size), 8 * count / columns.size, length)
        return self.stretches(int(rows), length)

    def problem(self, data: Trajectories, filter: Filter, tails: float = TAILS) -> Problem:
        """For `filter` or, on a large ring, for the filter of its patches."""
        patch, columns = filter.in_patches()
        before = data.rows_before()
        burn_in = (
            np.repeat(np.minimum(data.lengths // 4, _LONGEST_BURN_IN), data.lengths) if len(filter.hidden_bounds) else 0
        )
        states = data.states
        if data.measured is not None and not filter.is_exact:
            # The filter steps over what was only estimated, but for the rows that start it.
            states = np.where(data.measured | (before == 0)[:, None], states, np.nan)
        observed = states[:, columns].transpose(1, 0, 2).reshape(-1, patch.width)
        scored = np.zeros(observed.shape, dtype=bool)
        scored[np.tile(before > burn_in, len(columns)), patch.seam : patch.width - patch.seam] = True
        record = Record.of(observed, np.tile(data.forcing, (len(columns), 1)), np.tile(before == 0, len(columns)))
        return Problem(record, scored & ~np.isnan(observed), self.prior(filter.dynamics), tails)

    def prior(self, dynamics: Dynamics) -> Floats:
        spreads = np.where(dynamics.terms.bounded, _UNIT_PRIOR, _TERM_PRIOR) * self.speed
        return np.tile(spreads**-2, len(dynamics.coefficients))

    def refined(self, dynamics: Dynamics, tolerance: float) -> Dynamics:
        if self.substeps:
            return dynamics
        # A rough model that blows up from a few states would otherwise ask for substeps without end.
        most = min(math.ceil(0.7 * max(tolerance, FINEST) ** -0.25), _MOST_SUBSTEPS)
        return with_enough_substeps(dynamics, *self.probes, tolerance, most)

    def with_units(self, dynamics: Dynamics, slopes: Floats, inputs: Floats, speeds: Floats | None = None) -> Dynamics:
        """With idle tanh units that each cross zero on a row of `inputs`; given `speeds`, more often on a fast one."""
        chances = np.ones(len(inputs)) if speeds is None else speeds + speeds.mean() + FINEST
        centres = self.rng.choice(inputs, len(slopes), p=chances / chances.sum())
        terms = dynamics.terms + Terms.tanh(slopes, centres)
        return replace(dynamics, terms=terms, coefficients=np.pad(dynamics.coefficients, ((0, 0), (0, len(slopes)))))


def nanoseconds(filter: Filter, coefficients: int) -> float:
    """About what a row costs the filter on one core, with derivatives by so many coefficients."""
    dynamics, uncertain = filter.dynamics, 0 if filter.is_exact else filter.dynamics.size
    (sites, local), (outputs, terms) = dynamics.neighbours.shape, dynamics.coefficients.shape
    stage = 2 * terms + outputs * (local + 5) * (6 + (terms + uncertain + coefficients) / 10)
    stage += (10 + 2 * outputs) * len(dynamics.compiled[0][3])  # the functions' instructions
    algebra = uncertain**2 * (uncertain + coefficients) / 3 + filter.width * coefficients * (1 + coefficients / 50)
    return float(100 + max(4 * dynamics.substeps, 1) * sites * stage + algebra)


def regress(blank: Dynamics, data: Trajectories, rows: Integers) -> Dynamics:
    """Least squares on the increments from `rows`; for a field, by the trapezoid rule."""
    outputs, terms = blank.coefficients.shape
    problem = LeastSquares(terms, outputs)
    for batch in batches(rows, 1 + problem.batch_size // len(blank.neighbours)):
        design = blank.values(data.states[batch], data.forcing[batch])
        if blank.substeps:
            design = (design + blank.values(data.states[batch + 1], data.forcing[batch])) / 2
        problem.add(design, (data.states[batch + 1] - data.states[batch]).reshape(-1, outputs))
    return blank.having(solve_with_prior(problem).T)


def integration_error(dynamics: Dynamics, states: Floats, forcing: Floats) -> float:
    """The RMS change in a step from `states` when the substeps are halved in length."""
    finer = replace(dynamics, substeps=2 * dynamics.substeps)
    with np.errstate(all="ignore"):
        change = dynamics.advance(states, forcing[:, None])[0] - finer.advance(states, forcing[:, None])[0]
        return float(np.sqrt(np.mean(np.fmin(np.abs(change), 1.0) ** 2)))


def with_enough_substeps(dynamics: Dynamics, states: Floats, forcing: Floats, tolerance: float, most: int) -> Dynamics:
    while 0 < dynamics.substeps < most:
        excess = integration_error(dynamics, states, forcing) / max(tolerance, FINEST)
        if excess <= 1:
            break
        dynamics = replace(dynamics, substeps=min(math.ceil(dynamics.substeps * min(excess**0.25, 2)), most))
    return dynamics
