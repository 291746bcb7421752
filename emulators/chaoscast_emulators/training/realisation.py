"""The first guess at a driven plant: a long ARX model, whose impulse response is reduced to a few states."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.training.lagged import solve_lagged

DELAYS = 30
BLOCKS = 60  # rows and columns of the Hankel matrix, in steps
_FAINT = 1e-9  # keeps a state that the response does not need from dividing by zero


def impulse_response(data: Trajectories, delays: int, ridge: float, steps: int) -> Floats:
    """(step, output, forcing): what an ARX model's outputs do on the rows after a unit pulse of each forcing."""
    width = data.width
    by_delay = solve_lagged(data, delays, np.append(0, np.full(delays * len(data.schema.columns), ridge)))[1:]
    by_delay = by_delay.reshape(delays, -1, width).transpose(0, 2, 1).copy()
    by_delay[0, :, :width] += np.eye(width)
    response = np.zeros((delays + steps, width, data.forcing.shape[1]))
    response[delays : 2 * delays] = by_delay[:steps, :, width:]
    for step in range(delays, len(response)):
        response[step] += np.einsum("dij,djk->ik", by_delay[::-1, :, :width], response[step - delays : step])
    return response[delays:]


def realise(data: Trajectories, order: int, ridge: float) -> Floats:
    """The read-out that turns [state, forcing, 1] into [next state, next outputs], by Ho and Kalman's method."""
    delays = int(np.clip(min(len(data) // (8 * len(data.schema.columns)), data.lengths.max() // 3), 1, DELAYS))
    response = impulse_response(data, delays, ridge, 2 * BLOCKS + 1)
    _, width, forcings = response.shape
    steps = 1 + np.add.outer(np.arange(BLOCKS), np.arange(BLOCKS))
    hankel, later = (response[steps + by].transpose(0, 2, 1, 3).reshape(BLOCKS * width, -1) for by in (0, 1))
    left, singular, right = np.linalg.svd(hankel, full_matrices=False)
    left, roots, right = left[:, :order], np.sqrt(singular[:order] + _FAINT), right[:order]
    transition = (left / roots).T @ later @ (right.T / roots)
    readout = np.block([[transition, (roots[:, None] * right)[:, :forcings]], [(left * roots)[:width], response[0]]])
    return np.pad(readout, ((0, 0), (0, 1)))
