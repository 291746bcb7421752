"""Reference series, made without the product."""

from functools import cache

import numpy as np
from scipy.integrate import odeint
from scipy.signal import lfilter


@cache
def lorenz(samples, seed=0, dt=0.02):
    def field(state, time):
        x, y, z = state
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3

    start = np.random.default_rng(seed).normal([1, 1, 25])
    return odeint(field, start, np.arange(samples + 500) * dt, rtol=1e-12, atol=1e-12)[500:]


def driven(samples, seed=0):
    """x[t + 1] = 1.2 x[t] - 0.5 x[t - 1] + u[t], under white-noise forcing."""
    forcing = np.random.default_rng(seed).standard_normal(samples)
    return lfilter([0, 1], [1, -1.2, 0.5], forcing), forcing
