"""The nearest points to a given one. The points lie in `leaves` (leaf, axis, point), each of which is compact.

`boxes` (2, axis, leaf) has each leaf's centre and half-width. Both counts are whole numbers of lanes.
"""

from typing import TypeAlias

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import borrowing, inlined
from chaoscast_emulators.kernels.lanes import (
    WIDTH,
    absolute,
    clip,
    keep_loops_plain,
    load,
    repeated,
    room,
    store,
    where_less,
)

LEAF = 4 * WIDTH
Scratch: TypeAlias = tuple[Floats, Floats, Floats, Integers, Floats]
"""Each leaf's squared gap, and its points' squares; then the candidates' squares, indices and ranks."""


@inlined
def scratch_for(leaves: Floats, wanted: int) -> Scratch:
    squares, ranks = room(2, 2 * wanted + LEAF + 2 * WIDTH)
    return room(1, len(leaves))[0], room(1, LEAF)[0], squares, np.zeros(len(squares), np.int64), ranks


@borrowing
def _keep_nearest(scratch: Scratch, found: int, nearest: Integers, distances: Floats) -> None:
    """Sorts by counting the smaller ones, which has no branch to mispredict. Those kept stay candidates."""
    keep_loops_plain()
    _, _, squares, indices, ranks = scratch
    for first in range(0, found, 2 * WIDTH):
        left, right = load(squares, first), load(squares, first + WIDTH)
        left_rank = right_rank = repeated(0.0)
        for other in range(found):
            square = repeated(squares[other])
            left_rank = where_less(square, left, left_rank + 1.0, left_rank)
            right_rank = where_less(square, right, right_rank + 1.0, right_rank)
        store(ranks, first, left_rank)
        store(ranks, first + WIDTH, right_rank)
    for place in range(len(nearest)):
        nearest[place], distances[place] = 0, np.inf
    for candidate in range(found):
        rank = np.uint32(ranks[candidate])
        while rank < len(nearest) and distances[rank] < np.inf:  # a tie
            rank = np.uint32(rank + 1)
        if rank < len(nearest):
            nearest[rank], distances[rank] = indices[candidate], squares[candidate]
    for place in range(len(nearest)):
        indices[place], squares[place] = nearest[place], distances[place]


@borrowing
def find_nearest(
    leaves: Floats, boxes: Floats, here: Floats, scratch: Scratch, nearest: Integers, distances: Floats
) -> None:
    """Fill `nearest` and its squared `distances`, closest first. Only leaves whose box is near enough are searched."""
    keep_loops_plain()
    (count, axes, _), (gaps, own, squares, indices, _) = leaves.shape, scratch
    for leaf in range(0, count, WIDTH):
        apart = repeated(0.0)
        for axis in range(axes):
            gap = clip(absolute(load(boxes, 0, axis, leaf) - here[axis]) - load(boxes, 1, axis, leaf), 0.0, np.inf)
            apart += gap * gap
        store(gaps, leaf, apart)
    closest, least = 0, np.inf
    for leaf in range(count):
        if gaps[leaf] < least:
            closest, least = leaf, gaps[leaf]
    found, bound = 0, np.inf
    # Leaves that are neighbours in the list are neighbours in space, so the bound tightens early.
    for turn in range(2 * max(closest, count - closest) + 1):
        leaf = closest + ((turn + 1) >> 1 if turn & 1 else -(turn >> 1))
        if not (0 <= leaf < count and gaps[leaf] < bound):
            continue
        for point in range(0, LEAF, 2 * WIDTH):
            left = right = repeated(0.0)
            for axis in range(axes):
                gap = load(leaves, leaf, axis, point) - here[axis]
                next_gap = load(leaves, leaf, axis, point + WIDTH) - here[axis]
                left, right = left + gap * gap, right + next_gap * next_gap
            store(own, point, left)
            store(own, point + WIDTH, right)
        for point in range(LEAF):
            square = own[point]
            squares[np.uint64(found)], indices[np.uint64(found)] = square, leaf * LEAF + point
            found += square < bound
        if found >= len(nearest) * (1 + (bound < np.inf)):
            _keep_nearest(scratch, found, nearest, distances)
            found, bound = len(nearest), distances[-1]
    _keep_nearest(scratch, found, nearest, distances)
