"""Twins: perturbed copies of a forecast. How far they move from it shows how much this start can be foreseen."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.metrics.hindcast import BLOCK_VALUES, WORST_ERROR

if TYPE_CHECKING:
    from chaoscast_emulators.assimilation.kalman import Filter

SMALLER = 0.25
"""Twins start nearer than the errors that they stand for, so that they still grow when those have saturated."""


def with_twins(
    stepper: Stepper, carry: Floats, forcing: Floats, noise: Floats, size: int | None = None
) -> Iterator[tuple[Floats, Floats]]:
    """Blocks of the plain runs (run, step, variable), and of their twins' squared distances (twin, run, step, ...).

    `noise` (twin, run, step, variable) perturbs as many steps as it has. A block has up to `size` steps.
    """
    (twins, runs, noisy, width), steps = noise.shape, forcing.shape[1]
    size, noisy = size or 1 + BLOCK_VALUES // ((1 + twins) * runs * width), noisy if twins else 0
    carry, edges = np.concatenate([carry] * (1 + twins)), sorted({*range(0, steps, size), min(noisy, steps), steps})
    for first, stop in pairwise(edges):
        drive = np.concatenate([forcing[:, first:stop]] * (1 + twins))
        if first < noisy:  # the plain runs go apart, since even zero noise may change a last digit
            kicks = noise[:, :, first:stop].reshape(twins * runs, -1, width).copy()
            parts = stepper.advance(carry[:runs], drive[:runs]), stepper.advance(carry[runs:], drive[runs:], kicks)
            carry, states = map(np.concatenate, zip(*parts, strict=True))
        else:
            carry, states = stepper.advance(carry, drive)
        with np.errstate(all="ignore"):
            squares = np.square(states[runs:].reshape(twins, runs, stop - first, width) - states[:runs])
        yield states[:runs], np.fmin(squares, WORST_ERROR**2, out=squares)


def _filter(model: Model) -> "Filter | None":
    """The model's filter, if kicks can stand for its errors. They reach no hidden state, and are too few for a ring."""
    own = model.filter
    return None if own is None or own.is_exact or len(own.hidden_bounds) or own.dynamics.is_ring else own


def error_axes(model: Model, histories: Floats, forcing: Floats) -> Floats | None:
    """(axis, run, variable): the principal axes of each start's error, longest first, if a filter knows them."""
    if (own := _filter(model)) is None:
        return None
    from chaoscast_emulators.assimilation.steppers import FilteringStepper

    variances, axes = np.linalg.eigh(np.nan_to_num(FilteringStepper(own).covariances(histories, forcing)))
    return np.asarray(np.moveaxis(axes * np.sqrt(variances.clip(0))[:, None], 2, 0)[::-1])


def error_axes_at(model: Model, data: Trajectories, starts: Integers, context: int) -> tuple[Floats | None, float]:
    """Those axes after `context` rows of standardised data, and their usual length, which is 0 if there are none."""
    if _filter(model) is None or not len(starts):
        return None, 0.0
    rows = starts[:, None] + np.arange(1 - context, 1)
    axes = error_axes(model, data.states[rows], data.forcing[rows])
    return axes, 0.0 if axes is None else float(np.median(np.linalg.norm(axes, axis=(0, 2))))


def kicked(kicks: Floats, runs: int, width: int, axes: Floats | None, usual: float) -> Floats:
    """The noise of the first step. Every run gets the same `kicks` (twin, variable or 1), unless it has error axes.

    They then lie along those. Axes of the `usual` length get the kicks' size, or the filter's own error if it is more.
    """
    if axes is None or not usual:
        return np.broadcast_to(kicks[:, None, None] * SMALLER, (len(kicks), runs, 1, width))
    stretch = max(float(np.linalg.norm(kicks)) / usual, np.sqrt(len(kicks)))
    return np.asarray(axes[np.arange(len(kicks)) % width, :, None] * (SMALLER * stretch))


def distance(squares: Floats, shared: bool) -> Floats:
    """(run, step, variable). Errors soon pass from one variable to the others, unless each is a site on its own."""
    mean = squares.sum(axis=0) / len(squares)
    return np.asarray(np.sqrt(mean if shared else (mean + np.einsum("...i->...", mean)[..., None] / mean.shape[2]) / 2))
