"""Checking the model on the history that it is given, which may be noisier, or a site harder, than any it knows."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.training.windows import batches
from chaoscast_emulators.uncertainty.trust import Trust

CHECKED_ROWS = 8
"""How many rows of a longer history a forecast first tries the model on."""
_WORK = 400_000  # multiplications for each column, which buy fewer checks of a costly model
_USUAL_GAP = 1.8  # between the usual error and one that is rare, when errors are Gaussian
_MOST = 1e15
_BATCH_VALUES = 2**20


def inflation(model: Model, trust: Trust | None, histories: Floats, forcing: Floats) -> Floats:
    """By how much the errors from `histories` (run, row, variable) must be taken to exceed the calibrated ones.

    The answer is (run, site) for a shared model, else (run, 1).
    """
    if trust is None:
        return np.ones((len(histories), 1))
    if histories.shape[1] == model.spec.history_needed:  # no row to check on
        return np.ones((len(histories), histories.shape[2] if model.spec.shared else 1))
    bands = trust.bands
    return excess(recent_error(model, histories, forcing), bands.rare_error[bands.tier(histories.shape[1])])


def excess(errors: Floats, rare: float | Floats) -> Floats:
    """1 unless the errors are larger than the rare one, and then soon their ratio to the usual one."""
    with np.errstate(over="ignore"):
        ratio = np.fmin(errors / rare, _MOST)
    return np.asarray(np.maximum(ratio * np.minimum(ratio, _USUAL_GAP), 1))


def overall(inflations: Floats) -> Floats:
    """One factor for each run."""
    return np.asarray(np.sqrt((inflations**2).mean(axis=-1)))


def recent_error(model: Model, histories: Floats, forcing: Floats) -> Floats:
    """The root mean square one-step error on the last rows; 0 if the history has no row to spare."""
    spec, (runs, rows, width) = model.spec, histories.shape
    needed, columns = spec.history_needed, width if spec.shared else 1
    start_cost = model.step_cost(1) * (needed if spec.lookback > needed else 1)
    checks = min(rows - needed, CHECKED_ROWS, max(1, _WORK // start_cost))
    if checks == 0:
        return np.zeros((runs, columns))
    windows = np.arange(rows - checks, rows)[:, None] + np.arange(-needed, 0)
    past, drive = (table[:, windows].reshape(runs * checks, needed, table.shape[2]) for table in (histories, forcing))
    stepper = model.stepper(width)
    with np.errstate(all="ignore"):
        _, states = stepper.advance(stepper.start(past, drive), np.ascontiguousarray(drive[:, -1:]))
        errors = (states.reshape(runs, checks, width) - histories[:, -checks:]).reshape(runs, -1, columns)
        return np.asarray(np.sqrt((errors**2).mean(axis=1)))


def recent_error_at(model: Model, data: Trajectories, starts: Integers, rows: int | Integers) -> Floats:
    """The same for the histories of so many `rows` that end at `starts` in standardised data."""
    lengths = np.broadcast_to(np.minimum(rows, model.spec.history_needed + CHECKED_ROWS), starts.shape)
    errors = np.empty((len(starts), data.width if model.spec.shared else 1))
    for length in np.unique(lengths):
        size = 1 + _BATCH_VALUES // (CHECKED_ROWS * length * data.width)
        for runs in batches(np.flatnonzero(lengths == length), size):
            history = starts[runs, None] + np.arange(1 - length, 1)
            errors[runs] = recent_error(model, data.states[history], data.forcing[history])
    return errors
