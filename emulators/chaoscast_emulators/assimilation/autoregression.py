"""Estimating a column's missing values from its own past and future, where no model of the system is at hand."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.data.placement import interpolated

_MOST_ORDER, _ROWS_PER_LAG = 8, 8
_ROUNDS, _MOST_ROUNDS = 3, 25  # a round of EM makes up the share of the error that was measured
_FEWEST_ROWS, _FITTED_ROWS, _FITTED_VALUES, _BATCH_VALUES = 200, 8000, 2**18, 2**17
_FEWEST_VALUES = 3
_UNKNOWN = np.array([1, -0.9]) / np.sqrt(1 - 0.9**2)  # a slow series of unit variance
_PRIOR = 0.1  # the precision of a value that no neighbour pins down


@dataclass(frozen=True, eq=False)
class Autoregressions:
    """One for each column of a table in standard units. `bounds` cut tables into fragments."""

    means: Floats
    whitening: Floats
    """(column, lag): the weights that turn a window into a residual of unit variance."""

    @classmethod
    def fit(cls, table: Floats, bounds: Integers, rng: np.random.Generator) -> Self:
        """By stochastic EM: fit to the filled table, and fill it with a draw from that fit."""
        size = int(np.clip(_FITTED_VALUES // table.shape[1], _FEWEST_ROWS, _FITTED_ROWS))
        first = max(len(table) - size, 0) // 2
        table, bounds = table[first : first + size], np.unique(np.clip(bounds - first, 0, size))
        known, filled = np.isfinite(table), interpolated(table, bounds)
        means = np.where(known, table, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        order = int(np.clip(np.diff(bounds).max() // _ROWS_PER_LAG, 1, _MOST_ORDER))
        windows, filled = _windows(bounds, order), np.where(np.isnan(filled), means, filled)
        # Where values seldom follow each other, more lags would learn only the shape of the first guess.
        is_sparse = (known[1:] & known[:-1]).sum(axis=0) < known.sum(axis=0) / 10
        is_unknown = known.sum(axis=0) < _FEWEST_VALUES
        share = known.mean(axis=0).min(where=~is_unknown, initial=1)
        for left in reversed(range(min(round(_ROUNDS / share), _MOST_ROUNDS))):
            parts = [_whitening((filled[:, at] - means[at])[windows], is_sparse[at]) for at in _batches(table)]
            fitted = cls(means, np.where(is_unknown[:, None], np.pad(_UNKNOWN, (0, order - 1)), np.vstack(parts)))
            filled = fitted.filled(table, bounds, rng)[0] if left else filled
        return fitted

    def filled(self, table: Floats, bounds: Integers, rng: np.random.Generator | None = None, draws: int = 1) -> Floats:
        """(draw, row, column), with the likeliest missing values or, given `rng`, with random ones."""
        from scipy import sparse
        from scipy.sparse.linalg import splu

        windows, tables = _windows(bounds, self.whitening.shape[1] - 1), np.tile(table, (draws, 1, 1))
        for part in _batches(table):
            centred, whitening = (table[:, part] - self.means[part]).T, self.whitening[part]
            if not (missing := np.isnan(centred)).any():
                continue
            unknowns = np.cumsum(missing).reshape(missing.shape) - 1
            column, window, lag = np.nonzero(missing[:, windows])
            places = column * len(windows) + window, unknowns[column, windows[window, lag]]
            design = sparse.csc_array((whitening[column, lag], places), (len(centred) * len(windows), missing.sum()))
            residuals = np.einsum("cwl,cl->cw", np.nan_to_num(centred)[:, windows], whitening).reshape(-1, 1)
            pull = design.T @ -residuals
            if rng is not None:
                pull = pull + design.T @ rng.standard_normal((len(residuals), draws))
                pull += np.sqrt(_PRIOR) * rng.standard_normal(pull.shape)
            precision = sparse.csc_array(design.T @ design + _PRIOR * sparse.eye_array(len(pull)))
            columns, rows = np.nonzero(missing)
            values = splu(precision, permc_spec="NATURAL").solve(pull).T
            tables[:, rows, part.start + columns] = values + self.means[part][columns]
        return tables


def _windows(bounds: Integers, order: int) -> Integers:
    """Each row and those before it. A stationary series runs backwards alike, so the first rows look ahead instead."""
    rows, lengths = np.arange(bounds[-1]), np.diff(bounds)
    looks_back = rows - np.repeat(bounds[:-1], lengths) >= order
    windows = rows[:, None] + np.where(looks_back, -1, 1)[:, None] * np.arange(order + 1)
    return np.asarray(windows[looks_back | (rows + order < np.repeat(bounds[1:], lengths))])


def _whitening(windows: Floats, one_lag: Flags) -> Floats:
    """From (window, lag, column)."""
    stacked = np.ascontiguousarray(windows.transpose(2, 1, 0))
    gram = stacked @ stacked.transpose(0, 2, 1) / max(len(windows), 1) + 1e-12 * np.eye(windows.shape[1])
    gram[one_lag, 2:, 2:] += 1e12 * np.eye(windows.shape[1] - 2)
    first = np.linalg.inv(gram)[:, 0]  # the regression's weights, over its residuals' variance
    return np.asarray(first / np.sqrt(np.abs(first[:, :1])))


def _batches(table: Floats) -> list[slice]:
    size = 1 + _BATCH_VALUES // len(table)
    return [slice(first, first + size) for first in range(0, table.shape[1], size)]
