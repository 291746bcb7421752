"""Twins: perturbed copies of a forecast. How far they move from it shows how much this start can be foreseen."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.metrics.hindcast import BLOCK_VALUES, WORST_ERROR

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


def kicked(kicks: Floats, runs: int, width: int) -> Floats:
    """The noise that gives every run the same `kicks` (twin, variable or 1) on its first step."""
    return np.broadcast_to(kicks[:, None, None] * SMALLER, (len(kicks), runs, 1, width))


def distance(squares: Floats, shared: bool) -> Floats:
    """(run, step, variable). Errors soon pass from one variable to the others, unless each is a site on its own."""
    mean = squares.sum(axis=0) / len(squares)
    return np.asarray(np.sqrt(mean if shared else (mean + np.einsum("...i->...", mean)[..., None] / mean.shape[2]) / 2))
