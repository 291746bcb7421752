"""When a run has diverged. Forecasts, rollouts, selection and reports all mean this by the word."""

from collections.abc import Iterator

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.metrics.hindcast import BLOCK_VALUES
from chaoscast_emulators.transforms.scaling import LARGEST

_BLOWN_UP = 1e3  # times the data's spread, or the history's own distance from the data if that is more
_BLOWN_UP_TREND = 1e9  # the steepest trend stays within this through the longest rollout
_BLOCK_STEPS = 2000


def divergence_bounds(present: Floats, wanders: bool) -> Floats:
    """For runs from the states `present` (run, variable), in standard units: a value beyond it has diverged."""
    return np.asarray((_BLOWN_UP_TREND if wanders else _BLOWN_UP) * np.clip(np.abs(present).max(axis=1), 1, LARGEST))


def blank_diverged(states: Floats, bounds: Floats) -> Integers:
    """Turn each run's states to NaN from where it diverges, and count the steps before that."""
    from chaoscast_emulators.kernels.running import steps_within

    counts = steps_within(states, bounds)
    for run in np.flatnonzero(counts < states.shape[1]):
        states[run, counts[run] :] = np.nan
    return counts


def free_run(stepper: Stepper, carry: Floats, drive: Floats, present: Floats, wanders: bool) -> Iterator[Floats]:
    """Blocks (step, variable) of one run from the state `present` under `drive` (step, column), until it diverges."""
    bound, size = divergence_bounds(present[None], wanders), min(_BLOCK_STEPS, 1 + BLOCK_VALUES // len(present))
    for first in range(0, len(drive), size):
        carry, states = stepper.advance(carry, np.ascontiguousarray(drive[None, first : first + size]))
        (finite,) = blank_diverged(states, bound)
        yield states[0, :finite]
        if finite < states.shape[1]:
            return
