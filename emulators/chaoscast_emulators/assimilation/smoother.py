"""The Rauch-Tung-Striebel smoother: the Kalman filter's estimates, corrected by all that was measured later."""

from dataclasses import replace

import numpy as np

from chaoscast_emulators.assimilation.estimate import Estimate
from chaoscast_emulators.assimilation.kalman import Filter, Record, Track
from chaoscast_emulators.assimilation.noise import MEMORY
from chaoscast_emulators.base import Flags, Floats
from chaoscast_emulators.terms.dynamics import Dynamics

_LEAST_NOISE, _LEAST_PROCESS_NOISE = 1e-10, 1e-13  # smaller variances are lost in rounding, beside one of 1
_BLOCK_VALUES = 2_000_000  # in the covariances that are held at once
_SURPRISE = 4.0  # the median squared innovation, in its own variances; 0.45 is usual
_PERSISTENCE = 4.0  # an error of linearisation keeps its sign for some steps
_PROBES, _LINEAR = 32, 1e-12
_UNKNOWN = 4.0  # a variance, in the data's own


def smooth(
    filter: Filter, observed: Floats, forcing: Floats, opens: Flags, rng: np.random.Generator | None = None
) -> Estimate:
    """The likeliest states, given all of `observed`. With `rng`, a random draw of what would have been observed."""
    floors = np.maximum(filter.observation_noise, _LEAST_NOISE), np.maximum(filter.process_noise, _LEAST_PROCESS_NOISE)
    patch, columns = Filter(filter.dynamics, *floors, filter.hidden_bounds).in_patches()
    interior = slice(patch.seam, patch.width - patch.seam)
    # The seams of a patch are always uncertain, so their variance says nothing of the interior's.
    patch = patch if patch.seam else replace(patch, curvature=_curvature(patch.dynamics, forcing[-1]))
    size = max(2 * MEMORY, _BLOCK_VALUES // patch.dynamics.size**2)
    states, doubt = np.empty((len(observed), len(columns), patch.width - 2 * patch.seam)), []
    for at, sites in enumerate(columns):
        for first in range(0, len(observed), size):
            rows = slice(max(first - MEMORY, 0), first + size + MEMORY)
            begins = np.append(True, opens[rows][1:])
            part = _smoothed(patch, Record.of(observed[rows, sites], forcing[rows], begins), rng)
            states[first : first + size, at] = part.states[first - rows.start :][:size, interior]
        doubt.append(part.doubt[interior])
    return Estimate(states.reshape(len(observed), -1)[:, : filter.width], np.concatenate(doubt)[: filter.width])


def _smoothed(filter: Filter, record: Record, rng: np.random.Generator | None) -> Estimate:
    filter, track = _adapted(filter, record)
    size, states = filter.dynamics.size, track.states
    cross, prior, posterior, predicted = np.split(track.moments, [size, 2 * size, 3 * size], axis=2)
    prior[prior[:, 0, 0] == 0] = np.eye(size)  # a restart has no prediction, and tells nothing of the rows before it
    prior *= 1 + 1e-12 * np.eye(size)
    gains = np.linalg.solve(prior[1:], cross[1:]).transpose(0, 2, 1)
    if filter.curvature > _LINEAR:  # deep in a long gap the state is unknown, and a linear correction would be wild
        gains[posterior[:-1].diagonal(axis1=1, axis2=2).mean(axis=1) > _UNKNOWN] = 0
    doubt = np.sqrt(np.clip(posterior[-1].diagonal(), 0, _UNKNOWN))
    if rng is not None:
        posterior[:-1] -= gains @ cross[1:]
        variances, axes = np.linalg.eigh(posterior)
        states += np.einsum(
            "rij,rj->ri", axes, np.sqrt(np.clip(variances, 0, _UNKNOWN)) * rng.standard_normal(states.shape)
        )
    for row in range(len(states) - 2, -1, -1):
        states[row] += gains[row] @ (states[row + 1] - predicted[row + 1, :, 0])
    if rng is not None:
        states += np.sqrt(filter.observation_noise) * rng.standard_normal(states.shape)
    return Estimate(states, doubt)


def _adapted(filter: Filter, record: Record) -> tuple[Filter, Track]:
    """Rows may be noisier than those that the filter was fitted to. Its noise is then raised until it fits them."""
    track, seen = filter.track(record, moments=True), np.isfinite(record.observed) & ~record.opens[:, None]
    for _ in range(6 if seen.any() else 0):
        if (surprise := float(np.median(track.innovations[seen] ** 2 / track.variances[seen]))) < _SURPRISE:
            break
        factor = np.where(np.arange(filter.dynamics.size) < filter.width, min(2 * surprise, 1e4), 1)
        filter = filter.scaled(factor, np.sqrt(factor))
        track = filter.track(record, moments=True)
    return filter, track


def _curvature(dynamics: Dynamics, forcing: Floats) -> float:
    """From the second differences of a step, in random directions about the mean. A linear model has none."""
    probes = np.random.default_rng(0).standard_normal((_PROBES, dynamics.size)) / 2
    starts = np.vstack([probes, -probes, 0 * probes])
    with np.errstate(all="ignore"):
        ahead, back, still = np.split(dynamics.advance(starts, np.tile(forcing, (len(starts), 1, 1)))[0], 3)
        return float(np.fmin(_PERSISTENCE * np.mean((2 * (ahead + back - 2 * still)) ** 2), 0.5))
