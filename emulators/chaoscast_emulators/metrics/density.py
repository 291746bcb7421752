"""Scher & Messori's two tests of a long run: its density in phase space, and whether it repeats itself."""

import math

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.domains.domain import moments

_BOXES, _REACH = 20, 3.0
_SIDE = 2 * _REACH / _BOXES
_OUTSIDE = -(_BOXES**3)  # keeps a box's number negative, whatever the other coordinates add
_BITS_BEYOND_SINGLE = 29
_MOST_GROUPS = 1000  # each has 8,000 boxes
_VALUES_PER_BATCH = 1_000_000


def density_rmse(states: Floats, reference: Floats, ring: bool = False) -> float:
    """The RMSE between the probability densities of two runs (row, variable); infinite if `states` are not finite.

    The densities have 20 boxes a side, over ±3 standard deviations of `reference`. Above three variables they are
    those of each three that follow one another. A ring has one scale and one density, of any three neighbours.
    """
    if not (len(states) and np.isfinite(states).all()):
        return math.inf
    width = reference.shape[1]
    mean, std = moments(reference.reshape(-1, 1) if ring else reference)
    groups = (np.arange(0, width, 1 if ring else 3)[:, None] + np.arange(min(width, 3))) % width
    if len(groups) > _MOST_GROUPS and not ring:
        columns = groups[:: 1 + len(groups) // _MOST_GROUPS].ravel()
        return density_rmse(states[:, columns], reference[:, columns])
    difference = _densities(states, mean, std, groups) - _densities(reference, mean, std, groups)
    return float(np.sqrt(np.mean((difference.mean(axis=0) if ring else difference) ** 2)))


def _densities(states: Floats, mean: Floats, std: Floats, groups: Integers) -> Floats:
    """(group, box)"""
    dimensions = groups.shape[1]
    boxes = _BOXES**dimensions
    counts = np.zeros(len(groups) * boxes)
    size = max(1, _VALUES_PER_BATCH // groups.size)
    for first in range(0, len(states), size):
        with np.errstate(over="ignore"):
            place = np.floor(((states[first : first + size] - mean) / std + _REACH) / _SIDE)
        place = np.where((place >= 0) & (place < _BOXES), place, _OUTSIDE).astype(np.int64)
        box = place[:, groups] @ _BOXES ** np.arange(dimensions)
        counts += np.bincount((box + boxes * np.arange(len(groups)))[box >= 0], minlength=len(counts))
    counts /= len(states) * _SIDE**dimensions
    return counts.reshape(len(groups), boxes)


def has_repeated_points(states: Floats) -> bool:
    """Whether a row occurs twice, as it does once a run has settled on a fixed point or a cycle.

    Rows of three or more variables are compared in single precision, as in the paper: in double precision a run
    circles a fixed point for very long before it repeats. Shorter rows would then meet by chance.
    """
    rows = np.ascontiguousarray(states - states[:1]).view(np.int64)  # an offset must not use up the digits
    if states.shape[1] >= 3:
        rows >>= _BITS_BEYOND_SINGLE
    return len(np.unique(rows.view((np.void, rows.itemsize * rows.shape[1])))) < len(rows)
