"""Reference runs from SciPy, and the few steps that every test takes."""

from functools import cache

import numpy as np
from scipy.integrate import odeint

from chaoscast_emulators import Emulator
from chaoscast_emulators.families import SPECS


def integrate(field, start, forcing, dt):
    """One row for each value of the forcing, which is held over its step."""
    rows = [np.asarray(start, dtype=float)]
    for value in forcing[:-1]:
        rows.append(odeint(field, rows[-1], [0, dt], (value,), rtol=1e-12, atol=1e-12)[1])
    return np.array(rows)


def lorenz63(state, time, sigma=10):
    x, y, z = state
    return sigma * (y - x), x * (28 - z) - y, x * y - 8 * z / 3


def lorenz96(x, time, forcing=8):
    return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + forcing


@cache
def run(field, width, samples, dt, seed=0):
    start = np.random.default_rng(seed).normal(3, 1, width)
    return odeint(field, start, np.arange(samples + 200) * dt, rtol=1e-11, atol=1e-11)[200:]


def noisy(states, level, seed=0):
    return states + level * states.std(axis=0) * np.random.default_rng(seed).standard_normal(states.shape)


def fit(data, **settings):
    return Emulator.fit(SPECS.validate_python({"family": "polynomial"} | settings), data)


def forecast(emulator, data, starts, steps, context=200):
    """In the user's units, as (start, step, variable)."""
    states, _ = emulator.hindcast(emulator.standardise(data), np.asarray(starts), context).until(steps)
    return emulator.scaling.restore(states)


def miss(emulator, data, truth, starts, lead, context=200):
    """The RMS error at one lead, in standard deviations."""
    errors = forecast(emulator, data, starts, lead, context)[:, -1] - truth[np.add(starts, lead)]
    return np.sqrt(np.mean((errors / truth.std(axis=0)) ** 2))
