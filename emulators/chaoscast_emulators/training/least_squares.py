"""Ridge regression by QR, fed a batch at a time. Normal equations would lose half the digits."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from chaoscast_emulators.base import Floats, InputError

MOST_TERMS = 6000  # the factor and its copies then take about 1 GB
_BLOCK = 48  # LAPACK's panel width


def check_terms(terms: int, field: str) -> None:
    if terms > MOST_TERMS:
        raise InputError(f"{field}: the fit would have {terms:,} terms and outputs; the limit is {MOST_TERMS:,}.")


class LeastSquares:
    """Keeps only the triangular factor of [design, targets], so memory does not grow with the rows."""

    def __init__(self, terms: int, outputs: int) -> None:
        self.terms, self.count = terms, 0
        self._factor = np.zeros((terms + outputs, terms + outputs), order="F")

    @property
    def batch_size(self) -> int:
        """Rows for one `add` that keep LAPACK efficient and memory small."""
        return max(512, 2_000_000 // len(self._factor))

    def add(self, design: Floats, targets: Floats) -> None:
        rows = np.empty((len(design), len(self._factor)), order="F")
        rows[:, : self.terms], rows[:, self.terms :] = design, targets
        self._factor = _absorb(self._factor, rows, triangular=False)
        self.count += len(design)

    def column_scales(self) -> Floats:
        """The root mean square of each column of the design."""
        return np.asarray(np.linalg.norm(self._factor[:, : self.terms], axis=0) / np.sqrt(self.count))

    def residual(self) -> float:
        """The root mean square error of the fit with no penalty."""
        unexplained = self._factor[self.terms :, self.terms :]
        return float(np.linalg.norm(unexplained) / np.sqrt(self.count * len(unexplained)))

    def solve(self, ridge: float | Floats) -> Floats:
        """Coefficients (term, output) that minimise the mean squared error plus |ridge · coefficients|²."""
        factor = self._penalised(ridge)
        return np.asarray(solve_triangular(factor[:, : self.terms], factor[:, self.terms :], check_finite=False))

    def covariance_roots(self, ridge: float | Floats) -> tuple[Floats, Floats]:
        """An output's coefficients have the covariance root (term, term) times that output's residual."""
        root = solve_triangular(self._penalised(ridge)[:, : self.terms], np.eye(self.terms), check_finite=False)
        unexplained = np.linalg.norm(self._factor[self.terms :, self.terms :], axis=0)
        return root, unexplained / np.sqrt(max(self.count - self.terms, 1))

    def _penalised(self, ridge: float | Floats) -> Floats:
        penalty = np.zeros_like(self._factor)
        terms = np.arange(self.terms)
        penalty[terms, terms] = np.maximum(ridge, 1e-15) * np.sqrt(self.count)
        return _absorb(self._factor.copy(order="F"), penalty, triangular=True)[: self.terms]


def _absorb(factor: Floats, rows: Floats, triangular: bool) -> Floats:
    trapezoid, block = len(rows) if triangular else 0, min(_BLOCK, len(factor))
    return np.asarray(lapack.dtpqrt(trapezoid, block, factor, rows, overwrite_a=True, overwrite_b=True)[0])
