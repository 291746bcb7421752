"""Dropping the terms that the data do not support. Equations are sparse in the user's units, not in standard ones."""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas, block_diag

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.kernels.dynamics import Dynamics


def prune(dynamics: Dynamics, offsets: Floats, precision: Floats, threshold: float) -> tuple[Dynamics, Floats]:
    """The model without the terms whose loss costs less than `threshold` in χ², and the directions that keep it so.

    The user's inputs are proportional to the standard ones plus `offsets`. `precision` is that of the coefficients.
    """
    monomials, outputs = dynamics.monomials, len(dynamics.coefficients)
    to_users, to_standard = monomials.shifted(-offsets), monomials.shifted(offsets)
    root = _covariance_root(precision)
    errors = (to_users.T @ root.reshape(outputs, len(monomials), -1)).reshape(root.shape)
    values = (dynamics.coefficients @ to_users).ravel()
    kept, correction = _eliminate(values, errors, np.tile(monomials.degrees, outputs), threshold)
    kept = kept.reshape(outputs, -1)
    needed = monomials.with_divisors(np.asarray(kept.any(axis=0)))
    directions = block_diag(*(np.linalg.qr(to_standard[terms][:, needed].T)[0] for terms in kept))
    moved = (dynamics.coefficients + (root @ correction).reshape(outputs, -1))[:, needed]
    coefficients = (directions @ (moved.ravel() @ directions)).reshape(outputs, -1)
    return replace(dynamics, monomials=monomials.subset(needed), coefficients=coefficients), directions


def _covariance_root(precision: Floats) -> Floats:
    scales = 1 / np.sqrt(precision.diagonal())
    values, vectors = np.linalg.eigh(precision * scales * scales[:, None])
    return np.asarray(scales[:, None] * vectors / np.sqrt(np.maximum(values, 1e-15 * values[-1])))


def _eliminate(values: Floats, errors: Floats, degrees: Integers, threshold: float) -> tuple[Flags, Floats]:
    """Backward elimination on `values + errors @ ξ`, ξ standard normal: what stays, and the ξ that zeroes the rest.

    Of the terms that could go, one of the highest degree goes first: where terms can stand in for each other, as
    they can on part of an attractor, the simpler ones extrapolate.
    """
    kept, correction = np.ones(len(values), dtype=bool), np.zeros(len(values))
    while True:
        spreads = np.sqrt(np.einsum("ij,ij->i", errors, errors))
        with np.errstate(all="ignore"):
            costs = (values / spreads) ** 2
        weak = np.flatnonzero(kept & (costs < threshold))
        if not len(weak):
            return kept, correction
        term = weak[np.argmin(costs[weak] - threshold * degrees[weak])]
        direction, distance = errors[term] / spreads[term], values[term] / spreads[term]
        links = errors @ direction
        kept[term], correction, values = False, correction - distance * direction, values - distance * links
        errors = blas.dger(-1.0, direction, links, a=errors.T, overwrite_a=True).T
