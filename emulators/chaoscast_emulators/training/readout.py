"""A linear read-out whose penalty, unless given, is chosen on closed-loop skill."""

from collections.abc import Callable, Iterable

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.metrics.skill import Validation
from chaoscast_emulators.training.least_squares import LeastSquares
from chaoscast_emulators.training.task import Task

_TAIL_SHARE, _MOST_TAIL, _STARTS = 0.1, 2000, 16
_RIDGES = (0.03, 0.3, 3.0)  # times the one-step error: a penalty is of no use far below what the fit cannot explain


def readout_work(rows: int, terms: int) -> float:
    """About how many multiplications `fit_readout` takes: the factor, and a solution and forecasts for each ridge."""
    return terms**2 * (rows / 2 + terms * len(_RIDGES) / 2) + 1e6 * terms


def fit_readout(
    task: Task,
    rows: Integers,
    design_of: Callable[[Integers], Iterable[tuple[Integers, Floats]]],
    stepper_of: Callable[[Floats], Stepper],
    *,
    terms: int,
    context: int,
    ridge: float | None,
) -> Floats:
    """The read-out (variable, term) of the increment after each of `rows`.

    `design_of` yields the rows that it is given, in batches, with their terms.
    """
    data = task.data
    problem = LeastSquares(terms, data.width)

    def absorb(part: Integers) -> None:
        for batch, design in design_of(part):
            problem.add(design, data.states[batch + 1] - data.states[batch])
            task.progress(problem.count / len(rows))

    def solve(penalty: float) -> Floats:
        return problem.solve(penalty).T.copy()

    if ridge is not None:
        absorb(rows)
        return solve(ridge)
    cut = len(rows) - int(np.clip(_TAIL_SHARE * len(rows), 1, _MOST_TAIL))
    absorb(rows[:cut])
    tail = Validation.spread(data, rows[cut:], context, _STARTS)
    # With fewer rows than terms the residual is zero, and says nothing of the error.
    unexplained = problem.residual() if cut > 2 * terms else None
    penalties = (
        [share * unexplained for share in _RIDGES] if unexplained is not None else [1e-8, 1e-6, 1e-4, 1e-2, 1e-1]
    )
    chosen = tail.best(penalties, lambda penalty: stepper_of(solve(penalty)))
    absorb(rows[cut:])
    return solve(chosen)
