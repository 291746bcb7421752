"""Dropping the terms that the data do not support. Equations are sparse in the user's units, not in standard ones."""

import numpy as np
from scipy.linalg import blas, block_diag

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.terms.dynamics import Dynamics


def prune(dynamics: Dynamics, offsets: Floats, precision: Floats, threshold: float) -> Dynamics:
    """The model without the terms whose loss costs less than `threshold` in χ², with the directions that keep it so.

    The user's inputs are proportional to the standard ones plus `offsets`. `precision` is that of the coefficients.
    """
    terms, shape = dynamics.terms, dynamics.coefficients.shape
    to_users, root = terms.shifted(-offsets), covariance_root(precision)
    errors = (to_users.T @ root.reshape(*shape, -1)).reshape(root.shape)
    values = (dynamics.coefficients @ to_users).ravel()
    kept, correction, spreads = eliminate(values, errors, np.tile(terms.degrees, shape[0]), threshold)
    needed = terms.with_divisors(np.asarray(kept.reshape(shape).any(axis=0)))
    directions = sparse_directions(terms.shifted(offsets)[:, needed], kept.reshape(shape))
    moved = (dynamics.coefficients + (root @ correction).reshape(shape))[:, needed]
    coefficients = (directions @ (moved.ravel() @ directions)).reshape(moved.shape)
    spreads = (kept * spreads).reshape(shape)[:, needed].ravel()
    return Dynamics(terms.subset(needed), coefficients, dynamics.neighbours, dynamics.substeps, spreads, directions)


def sparse_directions(to_standard: Floats, kept: Flags) -> Floats:
    """(coefficient, direction): an orthonormal basis of the models that have only the `kept` (output, user's term)."""
    return np.asarray(block_diag(*(np.linalg.qr(to_standard[own].T)[0] for own in kept)))


def covariance_root(precision: Floats) -> Floats:
    scales = 1 / np.sqrt(precision.diagonal())
    values, vectors = np.linalg.eigh(precision * scales * scales[:, None])
    return np.asarray(scales[:, None] * vectors / np.sqrt(np.maximum(values, 1e-15 * values[-1])))


def eliminate(values: Floats, errors: Floats, degrees: Integers, threshold: float) -> tuple[Flags, Floats, Floats]:
    """Backward elimination on `values + errors @ ξ`, ξ standard normal: what stays, the ξ that zeroes the rest, and
    the standard errors that are left.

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
            return kept, correction, spreads
        term = weak[np.argmin(costs[weak] - threshold * degrees[weak])]
        direction, distance = errors[term] / spreads[term], values[term] / spreads[term]
        links = errors @ direction
        kept[term], correction, values = False, correction - distance * direction, values - distance * links
        errors = blas.dger(-1.0, direction, links, a=errors.T, overwrite_a=True).T
