"""The leading singular vectors of a table, at a cost that is linear in its longer side."""

import numpy as np

from chaoscast_emulators.base import Floats

_OVERSAMPLING, _ITERATIONS = 10, 2  # of the randomized method (Halko, Martinsson and Tropp 2011)
_RESOLVED = 1e-13  # of the largest eigenvalue: a Gram matrix holds only rounding below it


def svd_work(rows: int, columns: int, count: int) -> float:
    """About how many multiplications `leading_series` takes. Large products run at four times the usual rate."""
    return min(_works(rows, columns, count))


def _works(rows: int, columns: int, count: int) -> tuple[float, float]:
    side = min(rows, columns)
    return rows * columns * side / 8 + side**3, rows * columns * (_ITERATIONS + 1) * (count + _OVERSAMPLING + 30)


def leading_series(table: Floats, count: int) -> Floats:
    """(row, mode): up to `count` orthonormal left singular vectors. Those beyond the table's rank are left out."""
    rows, columns = table.shape
    exact, randomized = _works(rows, columns, count)
    if randomized < exact:
        sketch = np.random.default_rng(0).standard_normal((columns, count + _OVERSAMPLING))
        for _ in range(_ITERATIONS + 1):
            basis = np.linalg.qr(table @ sketch).Q
            sketch = (basis.T @ table).T
        return np.asarray(basis @ _leading_eigenvectors(sketch.T @ sketch, count))
    if rows <= columns:
        return _leading_eigenvectors(table @ table.T, count)
    return np.asarray(np.linalg.qr(table @ _leading_eigenvectors(table.T @ table, count)).Q)


def _leading_eigenvectors(gram: Floats, count: int) -> Floats:
    values, vectors = np.linalg.eigh(gram)
    return np.asarray(vectors[:, values > _RESOLVED * max(values[-1], 0)][:, ::-1][:, :count])
