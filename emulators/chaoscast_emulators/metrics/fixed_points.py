"""The states at which any model rests under a constant forcing, by Newton's method on its step."""

from typing import NamedTuple

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.stepper import Stepper

ITERATIONS = 30
_NUDGE = 1e-3  # central differences; a network in single precision needs so much
_SETTLED = 1e-5  # the last move, and the change in a step, in standard units
_APART = 1e-2
_FARTHEST = 1e3


class FixedPoint(NamedTuple):
    state: Floats
    multiplier: complex
    """The largest eigenvalue of one step's Jacobian."""


def fixed_points(stepper: Stepper, starts: Floats, forcing: Floats) -> list[FixedPoint]:
    """Those that the carries `starts` lead to, nearest the mean state first. `forcing` is one step's."""
    carries, size, found = starts.copy(), starts.shape[1], list[FixedPoint]()
    nudges = _NUDGE * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    for _ in range(ITERATIONS):
        probes = (carries[:, None] + nudges).reshape(-1, size)
        moved, states = stepper.advance(probes, np.tile(forcing, (len(probes), 1, 1)))
        moved, states = moved.reshape(len(carries), -1, size), states.reshape(len(carries), len(nudges), -1)
        sound = np.abs(moved).max(axis=(1, 2)) < _FARTHEST
        carries, moved, states = carries[sound], moved[sound], states[sound]
        jacobians, slopes = (
            (each[:, 1 : 1 + size] - each[:, 1 + size :]).transpose(0, 2, 1) / (2 * _NUDGE) for each in (moved, states)
        )
        changes, states = moved[:, 0] - carries, states[:, 0]
        # A conserved quantity makes the matrix singular: the move then goes to the nearest point of rest.
        moves = (np.linalg.pinv(np.eye(size) - jacobians, 1e-8) @ changes[:, :, None])[:, :, 0]
        lengths, sizes = np.linalg.norm(moves, axis=1), np.maximum(np.linalg.norm(carries, axis=1), 1)
        settled = np.maximum(lengths / 10, np.linalg.norm(changes, axis=1)) < _SETTLED * sizes
        for at in np.flatnonzero(settled):
            if all(np.abs(states[at] - other.state).max() > _APART for other in found):
                multiplier = max(np.linalg.eigvals(jacobians[at]).tolist(), key=abs)
                found.append(FixedPoint(states[at] + slopes[at] @ moves[at], multiplier))
        carries = (carries + moves * np.minimum(1, sizes / (lengths + 1e-300))[:, None])[~settled]
        if not len(carries):
            break
    return sorted(found, key=lambda point: float(np.linalg.norm(point.state)))
