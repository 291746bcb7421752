"""A model's estimate of the states behind rows with holes or uneven times."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from chaoscast_emulators.assimilation.ensemble import LAG, MEMBERS, EnsembleSmoother
from chaoscast_emulators.assimilation.estimate import Estimate
from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.placement import PASSES, Placement
from chaoscast_emulators.data.ranges import ColumnRanges
from chaoscast_emulators.forecasting.emulator import Emulator

_UNCALIBRATED_ERROR = 0.01  # the smoother raises it if the rows show more
_NEGLIGIBLE = 1e-3  # measurement noise, in one-step errors; with none, complete rows need no smoothing
_ROW_WORK = 2e6  # what a row of the ensemble smoother costs in Python, counted as multiplications
_LARGEST_FILTER = 48


def estimate(
    emulator: Emulator, placement: Placement, values: Floats, forcing: Floats, ranges: ColumnRanges
) -> Estimate:
    """The even rows in standard units, from `values` as they were measured. Angles run on past their ends.

    `forcing` is on the even rows, as the stepper takes it.
    """
    with np.errstate(over="ignore"):
        values = emulator.scaling.states(ranges.unwrapped(values))
    smooth, path = _smoother(emulator, placement, forcing, ranges.turn / emulator.scaling.state_std), None
    for _ in range(1 if placement.is_even else PASSES):
        path = (found := smooth(placement.table(values, path))).states
    return found


def estimation_work(emulator: Emulator, rows: int, width: int, is_even: bool) -> int:
    """About how many multiplications `estimate` takes."""
    step = emulator.step_cost(width)
    if emulator.filter:
        size = min(width, _LARGEST_FILTER)
        row = 2e4 + (1 + size) * step + 20 * width * size**2
    else:
        algebra = LAG * width * (1 if emulator.spec.shared else min(width, MEMBERS))
        row = _ROW_WORK * (width if emulator.spec.shared else 1) + MEMBERS * (step + 2 * algebra)
    return int(rows * row * (1 if is_even else PASSES))


def _smoother(emulator: Emulator, placement: Placement, forcing: Floats, turns: Floats) -> Callable[[Floats], Estimate]:
    if emulator.filter and not turns.any():
        from chaoscast_emulators.assimilation.smoother import smooth

        return partial(smooth, emulator.filter, forcing=forcing, opens=placement.opens)
    return partial(_by_ensemble, emulator, placement.bounds, forcing, turns)


def _by_ensemble(emulator: Emulator, bounds: Integers, forcing: Floats, turns: Floats, table: Floats) -> Estimate:
    """Each fragment on its own and, for a shared model, each site."""
    width = 1 if emulator.spec.shared else table.shape[1]
    smoother, states, doubt = _ensemble_smoother(emulator, width), table.copy(), np.zeros(table.shape[1])
    smoother = replace(smoother, nearest=ColumnRanges(np.zeros(width), turns[:width], turns[:width]).nearest)
    for first, stop in pairwise(bounds):
        for column in range(0, table.shape[1], width):
            part = np.s_[first:stop, column : column + width]
            if smoother.observation_noise.any() or np.isnan(table[part]).any():
                states[part], doubt[part[1]] = smoother.smooth(table[part], forcing[first:stop])
    return Estimate(states, doubt)


def _ensemble_smoother(emulator: Emulator, width: int) -> EnsembleSmoother:
    """With the noise of the model's own ensembles."""
    spec, noise = emulator.spec, emulator.trust.noise if emulator.trust else None
    _, model, observation = noise.gains[-1] if noise else (0, 1, 0)
    observation = observation if observation > _NEGLIGIBLE else 0

    def residuals(rng: np.random.Generator, members: int) -> Floats:
        if noise is None:
            return _UNCALIBRATED_ERROR * rng.standard_normal((members, width))
        return noise.residuals(rng, members, width)

    return EnsembleSmoother(
        emulator.stepper(width),
        spec.history_needed,
        spec.lookback,
        lambda rng, members: model * residuals(rng, members),
        observation**2 * residuals(np.random.default_rng(0), 4 * MEMBERS).var(axis=0),
        on_ring=emulator.schema.domain.periodic and not spec.shared,
    )
