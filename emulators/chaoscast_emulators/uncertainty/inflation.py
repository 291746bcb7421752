"""Checking the model on the history that it is given, which may be noisier, or a site harder, than any it knows."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.metrics.hindcast import history_rows, windows

CHECKED_ROWS = 8
"""How many rows of a longer history a forecast first tries the model on."""
_WORK = 400_000  # multiplications for each column, which buy fewer checks of a costly model
_USUAL_GAP = 1.8  # between the usual error and one that is rare, when errors are Gaussian
_MOST = 1e15


def recent_error(model: Model, histories: Floats, forcing: Floats) -> Floats | None:
    """(run, variable): the RMS one-step error on the last rows of `histories`, if they have a row to spare."""
    spec, (runs, rows, width) = model.spec, histories.shape
    needed = spec.history_needed
    start_cost = model.step_cost(1) * (needed if spec.lookback > needed else 1)
    checks = min(rows - needed, CHECKED_ROWS, max(1, _WORK // start_cost))
    if checks == 0:
        return None
    before = np.arange(rows - checks, rows)[:, None] + np.arange(-needed, 0)
    past, drive = (table[:, before].reshape(runs * checks, needed, table.shape[2]) for table in (histories, forcing))
    stepper = model.stepper(width)
    with np.errstate(all="ignore"):
        _, states = stepper.advance(stepper.start(past, drive), np.ascontiguousarray(drive[:, -1:]))
        errors = model.differences(states.reshape(runs, checks, width), histories[:, -checks:])
        return np.asarray(np.fmin(np.sqrt((errors**2).mean(axis=1)), _MOST))


def recent_error_at(model: Model, data: Trajectories, starts: Integers) -> Floats:
    """The same for the histories that end at `starts` in standardised data, with NaN for none."""
    lengths = history_rows(data, starts, model.spec.history_needed + CHECKED_ROWS)
    errors = np.empty((len(starts), data.width))
    for runs, rows in windows(starts, lengths, CHECKED_ROWS * data.width):
        errors[runs] = recent_error(model, data.states[rows], data.forcing[rows])
    return errors


def inflation(recent: Floats, rare: float, shared: bool) -> Floats:
    """(run, site or 1): 1 unless the `recent` errors exceed the rare one, and then their ratio to the usual."""
    ratio = np.fmin((recent if shared else np.sqrt((recent**2).mean(axis=1, keepdims=True))) / rare, _MOST)
    return np.asarray(np.maximum(ratio * np.minimum(ratio, _USUAL_GAP), 1))
