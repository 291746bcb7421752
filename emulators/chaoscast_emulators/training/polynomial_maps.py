"""Polynomial maps of a window of rows, by least squares."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.terms.library import Terms, random_slopes
from chaoscast_emulators.training.least_squares import LeastSquares
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows, batches

_WORK = 2e10  # rows times terms squared: about a second


def with_forcings(neighbours: Integers, columns: int) -> Integers:
    """(site, column): what each site reads of a row whose `columns` are the variables and then the forcings."""
    forcings = np.arange(neighbours.max() + 1, columns)
    return np.ascontiguousarray(np.hstack([neighbours, np.tile(forcings, (len(neighbours), 1))]))


def fit_window(task: Task, lags: Integers, neighbours: Integers, terms: Terms, units: int) -> tuple[Terms, Floats]:
    """The terms with as many more tanh `units`, and the increment's coefficients as (output, term)."""
    windows, sites, count = Windows(task.data, lags), len(neighbours), len(terms) + units
    width, outputs = windows.table.shape[1], task.data.width // sites
    columns = (with_forcings(neighbours, width)[:, None] + width * np.arange(len(lags))[:, None]).reshape(sites, -1)
    rng = np.random.default_rng(task.seed)
    # In random order, so that a fit cut short by its deadline has still seen all parts of the data.
    rows = rng.permutation(windows.sample(1 + int(np.clip(_WORK / count**2, 5 * count, 100_000)) // sites, rng))
    centres = windows.inputs(rng.choice(rows, units))[:, columns[0]]
    terms += Terms.tanh(random_slopes(units, terms.inputs, rng), centres)
    problem = LeastSquares(count, outputs)
    for batch in batches(rows, 1 + problem.batch_size // sites):
        inputs = windows.inputs(batch)[:, columns].reshape(len(batch) * sites, -1)
        problem.add(terms.values(inputs), windows.increments(batch).reshape(-1, outputs))
        task.progress(problem.count / (len(rows) * sites))
        if task.overdue and problem.count > 2 * count:
            break
    return terms, np.ascontiguousarray(solve_with_prior(problem).T)


def solve_with_prior(problem: LeastSquares) -> Floats:
    """Ridge regression whose penalty follows the residual, so that exact data are fitted exactly."""
    scales = np.maximum(problem.column_scales(), 1.0)
    return problem.solve(max(problem.residual() / np.sqrt(problem.count), 1e-13) * np.sqrt(scales))
