"""The geometry of delay windows: in which coordinates they count as near each other, and which ones stand for all."""

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers

_MOST_AXES = 48
_FLAT = 1e-13  # in standard units, this is rounding
_NEGLIGIBLE = 1e-5  # of the largest principal component's spread


def projection(windows: Floats, delays: int, fading: float, whitening: float) -> Floats:
    """(axis, input): principal components with a total variance of 1.

    The oldest row is weighted by exp(-fading), and each component by its spread to the power -whitening.
    """
    age = np.repeat(np.linspace(0, 1, delays), windows.shape[1] // delays)
    weights = np.exp(-fading * age)
    _, singular, axes = np.linalg.svd((windows - windows.mean(axis=0)) * weights, full_matrices=False)
    if singular[0] < _FLAT:
        raise InputError("The rows to fit do not vary: all the change is in the held-out part of the data.")
    spread = np.maximum(singular / np.sqrt(len(windows)), _FLAT)
    scaled = spread ** (1 - whitening)
    kept = np.flatnonzero(scaled > _NEGLIGIBLE * scaled[0])[: max(_MOST_AXES, windows.shape[1] // delays)]
    gains = spread[kept] ** -whitening / np.linalg.norm(scaled[kept])
    return np.ascontiguousarray(gains[:, None] * axes[kept] * weights)


def farthest_points(points: Floats, count: int) -> Integers:
    """Up to `count` points, each as far as can be from those before it, so that rare states get their share."""
    squares = np.einsum("ij,ij->i", points, points)
    by_axis = np.ascontiguousarray(points.T)
    nearest = np.full(len(points), np.inf)
    chosen = [0]
    while len(chosen) < min(count, len(points)):
        np.minimum(nearest, squares - 2 * (points[chosen[-1]] @ by_axis) + squares[chosen[-1]], out=nearest)
        chosen.append(int(nearest.argmax()))
    return np.array(chosen)
