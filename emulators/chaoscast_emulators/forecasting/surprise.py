"""Checking the model on the history that it is given, which may be noisier, or a site harder, than any it knows."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.forecasting.emulator import CHECKED_ROWS, Emulator

_WORK = 200_000  # multiplications for each column, which buy fewer checks of a costly model
_USUAL_GAP = 1.8  # between the usual miss and one that is rare, when errors are Gaussian
_MOST = 1e15


def surprise(emulator: Emulator, histories: Floats, forcing: Floats) -> Floats:
    """By how much the errors from `histories` (run, row, variable) must be taken to exceed the calibrated ones.

    The answer is (run, site) for a shared model, else (run, 1). It is 1 unless the model misses the last rows by
    more than it seldom does.
    """
    spec, (runs, rows, width) = emulator.spec, histories.shape
    needed, columns = spec.history_needed, width if spec.shared else 1
    start_cost = emulator.step_cost(1) * (needed if spec.history_used > needed else 1)
    checks = min(rows - needed, CHECKED_ROWS, max(1, _WORK // start_cost))
    if checks == 0 or emulator.trust is None:
        return np.ones((runs, columns))
    windows = np.arange(rows - checks, rows)[:, None] + np.arange(-needed, 0)
    past, drive = (table[:, windows].reshape(runs * checks, needed, table.shape[2]) for table in (histories, forcing))
    stepper = emulator.stepper(width)
    _, states = stepper.advance(stepper.start(past, drive), np.ascontiguousarray(drive[:, -1:]))
    with np.errstate(all="ignore"):
        misses = (states.reshape(runs, checks, width) - histories[:, -checks:]).reshape(runs, -1, columns)
        excess = np.fmin(np.sqrt((misses**2).mean(axis=1)) / emulator.trust.bands.rare_miss, _MOST)
    return np.asarray(np.maximum(excess * np.minimum(excess, _USUAL_GAP), 1))


def overall(surprises: Floats) -> Floats:
    """One factor for each run."""
    return np.asarray(np.sqrt((surprises**2).mean(axis=-1)))
