"""Checking the model on the history that it is given, which may be noisier, or a site harder, than any it knows."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.emulator import CHECKED_ROWS, Emulator
from chaoscast_emulators.training.windows import batches

_WORK = 400_000  # multiplications for each column, which buy fewer checks of a costly model
_USUAL_GAP = 1.8  # between the usual miss and one that is rare, when errors are Gaussian
_MOST = 1e15
_BATCH_VALUES = 2**20


def surprise(emulator: Emulator, histories: Floats, forcing: Floats) -> Floats:
    """By how much the errors from `histories` (run, row, variable) must be taken to exceed the calibrated ones.

    The answer is (run, site) for a shared model, else (run, 1).
    """
    if emulator.trust is None:
        return np.ones((len(histories), 1))
    if histories.shape[1] == emulator.spec.history_needed:  # no row to check on
        return np.ones((len(histories), histories.shape[2] if emulator.spec.shared else 1))
    bands = emulator.trust.bands
    return excess(recent_miss(emulator, histories, forcing), bands.rare_miss[bands.tier(histories.shape[1])])


def excess(misses: Floats, rare: float | Floats) -> Floats:
    """1 unless the misses are larger than the rare one, and then soon their ratio to the usual one."""
    with np.errstate(over="ignore"):
        ratio = np.fmin(misses / rare, _MOST)
    return np.asarray(np.maximum(ratio * np.minimum(ratio, _USUAL_GAP), 1))


def overall(surprises: Floats) -> Floats:
    """One factor for each run."""
    return np.asarray(np.sqrt((surprises**2).mean(axis=-1)))


def recent_miss(emulator: Emulator, histories: Floats, forcing: Floats) -> Floats:
    """The root mean square one-step error on the last rows; 0 if the history has no row to spare."""
    spec, (runs, rows, width) = emulator.spec, histories.shape
    needed, columns = spec.history_needed, width if spec.shared else 1
    start_cost = emulator.step_cost(1) * (needed if spec.history_used > needed else 1)
    checks = min(rows - needed, CHECKED_ROWS, max(1, _WORK // start_cost))
    if checks == 0:
        return np.zeros((runs, columns))
    windows = np.arange(rows - checks, rows)[:, None] + np.arange(-needed, 0)
    past, drive = (table[:, windows].reshape(runs * checks, needed, table.shape[2]) for table in (histories, forcing))
    stepper = emulator.stepper(width)
    with np.errstate(all="ignore"):
        _, states = stepper.advance(stepper.start(past, drive), np.ascontiguousarray(drive[:, -1:]))
        misses = (states.reshape(runs, checks, width) - histories[:, -checks:]).reshape(runs, -1, columns)
        return np.asarray(np.sqrt((misses**2).mean(axis=1)))


def recent_miss_at(emulator: Emulator, data: Trajectories, starts: Integers, rows: int | Integers) -> Floats:
    """The same for the histories of so many `rows` that end at `starts` in standardised data."""
    lengths = np.broadcast_to(np.minimum(rows, emulator.spec.history_needed + CHECKED_ROWS), starts.shape)
    misses = np.empty((len(starts), data.width if emulator.spec.shared else 1))
    for length in np.unique(lengths):
        size = 1 + _BATCH_VALUES // (CHECKED_ROWS * length * data.width)
        for runs in batches(np.flatnonzero(lengths == length), size):
            history = starts[runs, None] + np.arange(1 - length, 1)
            misses[runs] = recent_miss(emulator, data.states[history], data.forcing[history])
    return misses
