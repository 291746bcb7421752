"""The rates of the float64 kernels. Activations and the search for neighbours take time, but are not counted."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.speed.race import Rate, fastest
from chaoscast_emulators import Emulator, Trajectories
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.families.local import LocalSpec
from chaoscast_emulators.families.polynomial import PolynomialSpec
from chaoscast_emulators.systems import Simulation, simulate

_STEPS = 2000


def rows() -> Iterator[Rate]:
    vector = simulate(Simulation(system="lorenz63", samples=3000, dt=0.01))
    ring = simulate(Simulation(system="lorenz96", samples=500, dt=0.05))
    yield _rate("`linear`, 40 variables, 4 delays", ring, family="linear", delays=4)
    yield _rate("`features`, 1,000 tanh units", vector, family="features", ridge=1e-6)
    yield _rate("`esn`, 300 units", vector, family="esn", units=300, ridge=1e-6)
    yield _rate("`local`, 3,000 points", vector, family="local")
    yield _rate("`polynomial` field, Lorenz 63", vector, family="polynomial", degree=2)
    yield _rate("`polynomial` field, 40 sites", ring, family="polynomial", degree=2)
    yield _rate("`polynomial` map, degree 3, 2 delays", vector, family="polynomial", delays=2)


def _rate(work: str, data: Trajectories, **spec: Any) -> Rate:
    emulator = Emulator.fit(SPECS.validate_python(spec), data)
    carry = emulator.hindcast(emulator.standardise(data), np.array([200]), emulator.context).carry
    stepper, forcing = emulator.stepper(data.width), np.empty((1, _STEPS, 0))
    seconds = fastest({work: lambda: stepper.advance(carry, forcing)})[work]
    return Rate(work, seconds / _STEPS, _multiplications(emulator), np.float64)


def _multiplications(emulator: Emulator) -> float:
    spec, weights = emulator.spec, emulator.weights
    if isinstance(spec, LocalSpec):  # the distances between the neighbours, and the factorisation
        return spec.neighbours**2 * len(weights["projection"]) + spec.neighbours**3 / 6
    if isinstance(spec, PolynomialSpec):
        stages = 4 * int(weights["substeps"][0]) if spec.form == "field" else 1
        return stages * len(weights["neighbours"]) * (weights["coefficients"].size + len(weights["parents"]))
    return sum(array.size for array in weights.values() if array.dtype == np.float64)
