"""Distances from states to the anchors that cover the training data."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers, Singles
from chaoscast_emulators.kernels.compiler import inlined, kernel


@kernel("void(f8[:, :, :], i8[::1], f8[::1], f8[:, ::1], f8[::1], f4[:, :, ::1])")
def embed(series: Floats, lags: Integers, centre: Floats, axes: Floats, scales: Floats, points: Singles) -> None:
    """Each window of `series` (run, row, column) along the orthonormal `axes`, times `scales`.

    Where the axes are too few to span the window, two more coordinates follow: the length of what they miss, and the
    window's largest entry.
    """
    columns, (count, size), reach = series.shape[2], axes.shape, lags[-1]
    window = np.empty(size)
    for run in range(points.shape[0]):
        for step in range(points.shape[1]):
            for delay in range(len(lags)):
                for column in range(columns):
                    at = delay * columns + column
                    window[at] = series[run, step + reach - lags[delay], column] - centre[at]
            missed = 0.0
            for axis in range(count):
                along = 0.0
                for at in range(size):
                    along += axes[axis, at] * window[at]
                missed -= along * along
                points[run, step, axis] = along * scales[axis]
            if count < size:
                peak = 0.0
                for at in range(size):
                    missed += window[at] * window[at]
                    peak = max(peak, abs(window[at]))
                points[run, step, count] = np.sqrt(max(missed, 0.0)) * scales[count]
                points[run, step, count + 1] = peak * scales[count + 1]


@inlined
def _squares(columns: Singles, first: int, points: Singles, row: int, squares: Singles) -> None:
    """From `points[row]` to `len(squares)` of the points in `columns` (coordinate, point), from `first` on."""
    for lane in range(len(squares)):
        squares[lane] = 0
    for axis in range(len(columns)):
        value, others = points[row, axis], columns[axis, first:]
        for lane in range(len(squares)):
            gap = others[lane] - value
            squares[lane] += gap * gap


@kernel("i8(f4[:, ::1], f4[:, ::1], f8[::1], i8, i8)")
def first_outside(points: Singles, anchors: Singles, radii: Floats, first_step: int, block: int) -> int:
    """The first row that has no anchor within its radius, or the number of rows. Step n has `radii[n.bit_length()]`.

    The early anchors are spread the widest, so most rows need only the first block, or the anchor of the row before.
    """
    squares = np.empty(block, dtype=np.float32)
    level, last = 0, 0
    for row in range(len(points)):
        while (first_step + row) >> level and level < len(radii) - 1:
            level += 1
        limit = np.float32(radii[level] ** 2)
        square = np.float32(0)
        for axis in range(len(anchors)):
            square += (anchors[axis, last] - points[row, axis]) ** 2
        if square <= limit:
            continue
        hits = 0
        for first in range(0, anchors.shape[1], block):
            _squares(anchors, first, points, row, squares)
            for lane in range(block):
                hits = max(hits, (lane + 1) * (squares[lane] <= limit))
            if hits:
                last = first + hits - 1
                break
        if not hits:
            return row
    return len(points)


@kernel("f8[::1](f4[:, ::1], i8[::1], f4[:, ::1], i8[::1], i8)")
def nearest_apart(points: Singles, places: Integers, anchors: Singles, anchor_places: Integers, apart: int) -> Floats:
    """The distance from each point to the nearest anchor whose place differs from its own by at least `apart`."""
    squares = np.empty(anchors.shape[1], dtype=np.float32)
    distances = np.empty(len(points))
    for row in range(len(points)):
        _squares(anchors, 0, points, row, squares)
        least = np.inf
        for anchor in range(len(squares)):
            if squares[anchor] < least and abs(anchor_places[anchor] - places[row]) >= apart:
                least = squares[anchor]
        distances[row] = np.sqrt(least)
    return distances


@kernel("i8[::1](f4[:, ::1], f4[:, ::1], i8)")
def farthest_first(points: Singles, columns: Singles, count: int) -> Integers:
    """`count` rows of `points`, each the farthest from those before it. `columns` is the transpose of `points`."""
    squares = np.empty(len(points), dtype=np.float32)
    least = np.full(len(points), np.inf, dtype=np.float32)
    chosen = np.zeros(count, dtype=np.int64)
    for index in range(1, count):
        _squares(columns, 0, points, chosen[index - 1], squares)
        farthest = np.float32(-1)
        for row in range(len(points)):
            least[row] = min(least[row], squares[row])
            if least[row] > farthest:
                farthest, chosen[index] = least[row], row
    return chosen
