"""Ridge regression on long windows of consecutive rows, in time that grows with the window and not with its square."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.training.windows import Windows

LEAST_RIDGE = 1e-5
"""The normal equations lose half the digits, which a smaller penalty would need."""


def solve_lagged(data: Trajectories, delays: int, penalties: Floats) -> Floats:
    """What `LeastSquares.solve` gives for the increments, on a constant and then the inputs of `Windows`."""
    gram, width = _gram(Windows(data, np.arange(delays))), data.width
    columns = width + data.forcing.shape[1]
    terms = np.append(len(gram) - 1, np.arange(columns, len(gram) - 1))
    products = gram[terms, :width] - gram[terms, columns : columns + width]
    gram = gram[np.ix_(terms, terms)]
    gram[np.diag_indices_from(gram)] += penalties**2
    return np.asarray(cho_solve(cho_factor(gram, overwrite_a=True), products))


def _gram(windows: Windows) -> Floats:
    """The mean products of [the next row, the window, 1].

    Moving both factors one row back changes such a sum only by one term at each end of a fragment.
    """
    table, rows, count = windows.table, windows.rows + 1, len(windows.lags) + 1
    columns, ages = table.shape[1], np.arange(count)
    breaks = np.flatnonzero(np.diff(rows) > 1)
    firsts, lasts = rows[np.append(0, breaks + 1)], rows[np.append(breaks, -1)]
    gained, lost = (table[ends[:, None] - ages[:-1]].reshape(len(ends), -1) for ends in (firsts - 1, lasts))
    newest = np.zeros_like(table)
    newest[rows] = table[rows]
    gram = np.empty((count * columns + 1,) * 2)
    products = gram[:-1, :-1]
    products[:columns] = np.hstack([newest[age:].T @ table[: len(table) - age] for age in ages])
    products[:, :columns] = products[:columns].T.copy()
    products[columns:, columns:] = gained.T @ gained - lost.T @ lost
    for first in range(columns, len(products), columns):
        products[first : first + columns, columns:] += products[first - columns : first, :-columns]
    changes = np.vstack([newest.sum(axis=0), (gained - lost).sum(axis=0).reshape(-1, columns)])
    gram[-1] = gram[:, -1] = np.append(np.cumsum(changes, axis=0), len(rows))
    return gram / len(rows)
