"""The leading singular vectors of a table, at a cost that is linear in its longer side."""

from collections.abc import Iterator

import numpy as np

from chaoscast_emulators.base import Floats

_OVERSAMPLING, _ITERATIONS = 10, 3  # of the randomized method (Halko, Martinsson and Tropp 2011)
_BLOCK_VALUES, _FEWEST_LINES = 1_000_000, 256
_RESOLVED = 1e-13  # of the largest eigenvalue: a Gram matrix holds only rounding below it


def svd_work(rows: int, columns: int, count: int) -> float:
    """About how many multiplications `leading_series` takes. Large products run at four times the usual rate."""
    return min(_works(rows, columns, count))


def _works(rows: int, columns: int, count: int) -> tuple[float, float]:
    """Of the exact method, and of the randomized one."""
    side, values = min(rows, columns), rows * columns
    return values * side / 8 + side**3 / 2, values * (_ITERATIONS + 1) * (count + _OVERSAMPLING + 30) / 2


def leading_series(table: Floats, count: int, mean: Floats, weights: Floats | float = 1.0) -> tuple[Floats, float]:
    """Of the weighted departures from `mean`: up to `count` left singular vectors (row, mode), and the sum of squares.

    Those beyond the rank are left out. The departures are made a block at a time, so the table is never copied.
    """
    (rows, columns), roots = table.shape, np.sqrt(np.broadcast_to(weights, mean.shape))
    exact, randomized = _works(rows, columns, count)

    def blocks(axis: int) -> Iterator[Floats]:
        size = max(_FEWEST_LINES, _BLOCK_VALUES // table.shape[1 - axis])
        for part in (slice(first, first + size) for first in range(0, table.shape[axis], size)):
            block = table[:, part] - mean[part] if axis else table[part] - mean
            block *= roots[part] if axis else roots
            yield block

    if randomized < exact:
        basis = np.random.default_rng(0).standard_normal((rows, count + _OVERSAMPLING))
        for _ in range(_ITERATIONS):
            basis = np.linalg.qr(sum(block @ (block.T @ basis) for block in blocks(1))).Q
        gram, total = np.zeros((basis.shape[1],) * 2), 0.0
        for block in blocks(1):
            gram += (sketch := basis.T @ block) @ sketch.T
            total += float(np.vdot(block, block))
        return basis @ _leading_eigenvectors(gram, count), total
    gram = np.zeros((min(rows, columns),) * 2)
    for block in blocks(int(rows <= columns)):
        gram += block @ block.T if rows <= columns else block.T @ block
    vectors = _leading_eigenvectors(gram, count)
    if rows > columns:
        vectors = np.linalg.qr(np.vstack([block @ vectors for block in blocks(0)])).Q
    return vectors, float(np.trace(gram))


def _leading_eigenvectors(gram: Floats, count: int) -> Floats:
    from scipy.linalg import eigh

    values, vectors = eigh(gram, subset_by_index=(max(len(gram) - count, 0), len(gram) - 1), check_finite=False)
    return np.ascontiguousarray(vectors[:, values > _RESOLVED * max(values[-1], 0)][:, ::-1])
