"""The loops of reduced models. Each member's numbers come from the same operations in the same order."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.compiler import kernel
from chaoscast_emulators.kernels.elementary import flushed


@kernel("void(f8[:, :, ::1], f8[::1], f8[:, ::1], f8[::1], f8[:, :, ::1])", reorder=False)
def add_remainder(states: Floats, mean: Floats, remainder: Floats, decay: Floats, noise: Floats) -> None:
    """Adds the mean, and a `remainder` (member, column) that decays, takes up `noise` and is kept current."""
    members, steps, width = states.shape
    for member in range(members):
        left = remainder[member]
        for step in range(steps):
            state = states[member, step]
            if noise.size:
                kick = noise[member, step]
                for column in range(width):
                    left[column] = flushed(left[column] * decay[column] + kick[column])
            else:
                for column in range(width):
                    left[column] = flushed(left[column] * decay[column])
            for column in range(width):
                state[column] += mean[column] + left[column]


@kernel("f8[:, :, ::1](f8[:, :, :], f8[:, ::1], f8[::1])", reorder=False)
def relax(forcing: Floats, latest: Floats, kept: Floats) -> Floats:
    """(member, step, rate × forcing): filters that keep a share of their value, and take the rest from the forcing.

    `latest` (member, rate × forcing) holds their values, and is kept current.
    """
    members, steps, forcings = forcing.shape
    filtered = np.empty((members, steps, latest.shape[1]))
    for member in range(members):
        for step in range(steps):
            for rate in range(len(kept)):
                for column in range(forcings):
                    at, target = rate * forcings + column, forcing[member, step, column]
                    value = flushed(target + kept[rate] * (latest[member, at] - target))
                    filtered[member, step, at] = latest[member, at] = value
    return filtered
