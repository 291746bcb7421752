"""A matrix product in which no row depends on the others. BLAS would round a row differently by where it stands."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.compiler import borrowing, kernel
from chaoscast_emulators.kernels.lanes import WIDTH, copy, load, room, store

_ROWS, _COLUMNS = 4, 2 * WIDTH  # a tile, whose sums stay in registers
_PANELS, _DEPTH = 16, 256  # a block of the matrix that stays in a core's own cache while the rows pass


@borrowing
def _add_tile(sums: Floats, left: int, rows: Floats, top: int, low: int, panel: Floats) -> None:
    """Adds the product of four `rows`, from column `low` on, with a `panel`. The last row stands for missing ones."""
    last, right = len(rows) - 1, left + WIDTH
    a, b, c, d = rows[top], rows[min(top + 1, last)], rows[min(top + 2, last)], rows[min(top + 3, last)]
    a0, b0, c0, d0 = load(sums, 0, left), load(sums, 1, left), load(sums, 2, left), load(sums, 3, left)
    a1, b1, c1, d1 = load(sums, 0, right), load(sums, 1, right), load(sums, 2, right), load(sums, 3, right)
    for source in range(len(panel)):
        at, first, second = np.uint64(low + source), load(panel, source, 0), load(panel, source, WIDTH)
        a0, b0, c0, d0 = a0 + first * a[at], b0 + first * b[at], c0 + first * c[at], d0 + first * d[at]
        a1, b1, c1, d1 = a1 + second * a[at], b1 + second * b[at], c1 + second * c[at], d1 + second * d[at]
    for row, (first, second) in enumerate(((a0, a1), (b0, b1), (c0, c1), (d0, d1))):
        store(sums, row, left, first)
        store(sums, row, right, second)


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1])")
def product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`"""
    count, (depth, width) = len(rows), matrix.shape
    mixed = np.empty((count, width)) if depth else np.zeros((count, width))
    panels, height = min(_PANELS, -(-width // _COLUMNS)), min(_DEPTH, depth)
    block, sums = room(panels * height, _COLUMNS), room(_ROWS, panels * _COLUMNS)
    for first in range(0, width, _PANELS * _COLUMNS):
        size = min(_PANELS * _COLUMNS, width - first)
        for low in range(0, depth, _DEPTH):
            sources = min(_DEPTH, depth - low)
            for source in range(sources):
                line = matrix[low + source, first:]
                for left in range(0, size, _COLUMNS):
                    copy(line[left:], block[left // _COLUMNS * height + source])
            for top in range(0, count, _ROWS):
                sums[:] = 0.0
                for row in range(min(_ROWS, count - top) if low else 0):
                    copy(mixed[top + row, first:], sums[row])
                for left in range(0, size, _COLUMNS):
                    at = left // _COLUMNS * height
                    _add_tile(sums, left, rows, top, low, block[at : at + sources])
                for row in range(min(_ROWS, count - top)):
                    copy(sums[row], mixed[top + row, first:])
    return mixed
