"""Ridge regression whose penalty is chosen by generalised cross-validation, from the normal equations."""

import numpy as np

from chaoscast_emulators.base import Floats

_PENALTIES = 10.0 ** np.arange(-13, 2.1, 0.25)  # of the largest eigenvalue; normal equations resolve no less
_CAUTION = 1.1  # times the degrees of freedom: plain cross-validation now and then picks a fit that interpolates


def shrunk_solution(gram: Floats, cross: Floats, total: float, count: int, ridge: float | None) -> Floats:
    """Coefficients (term, output) that minimise the mean squared error plus |ridge · coefficients|².

    For a design X and targets Y of `count` rows, `gram` is XᵀX, `cross` XᵀY, and `total` the sum of squares of Y.
    """
    values, vectors = np.linalg.eigh(gram)
    values, turned = np.maximum(values, 0), vectors.T @ cross
    penalties = _PENALTIES[:, None] * (values[-1] or 1)
    if ridge is None:
        shares = values / (values + penalties)
        errors = np.maximum(total - ((2 - shares) / (values + penalties)) @ (turned**2).sum(axis=1), 0)
        freedom = count - _CAUTION * shares.sum(axis=1)
        penalty = penalties[np.argmin(np.where(freedom > 0, errors / np.maximum(freedom, 1) ** 2, np.inf))]
    else:
        penalty = np.maximum(count * ridge**2, penalties[0])
    return np.asarray(vectors @ (turned / (values + penalty)[:, None]))
