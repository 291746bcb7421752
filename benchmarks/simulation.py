"""Lorenz 63 beside SciPy's odeint: CPU time for each sample, and the error in one step."""

import time

import numpy as np
from scipy.integrate import odeint

from chaoscast_emulators.systems import Simulation, simulate

DT = 0.01


def field(state, _):
    x, y, z = state
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


def ours(samples):
    return simulate(Simulation(system="lorenz63", samples=samples, dt=DT)).states


def measure(name, run, samples):
    fastest = np.inf
    for _ in range(3):
        began = time.process_time()
        states = run(samples)
        fastest = min(fastest, (time.process_time() - began) / samples)
    rows = range(0, 10_000, 10)
    exact = [odeint(field, states[row], [0, DT], rtol=1e-13, atol=1e-13)[1] for row in rows]
    errors = np.abs(exact - states[1:][rows]).max(axis=1)
    print(f"{name}: {fastest * 1e6:.2f} µs a sample; error {errors.mean():.1e} on average, {errors.max():.1e} at most")
    return fastest


if __name__ == "__main__":
    start = ours(2)[0]
    own = measure("chaoscast", ours, 10**6)
    peer = measure("odeint, default tolerances", lambda samples: odeint(field, start, np.arange(samples) * DT), 20_000)
    print(f"{peer / own:.0f} times faster")
