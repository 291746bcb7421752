"""Lorenz (1963)."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.systems.system import Integrator, System, integrator_of


def equations(constants: Floats, parameters: Floats, state: Floats, rates: Floats) -> None:
    sigma, rho, beta = parameters[0], parameters[1], parameters[2]
    x, y, z = state[0], state[1], state[2]
    rates[0] = sigma * (y - x)
    rates[1] = x * (rho - z) - y
    rates[2] = x * y - beta * z


class Lorenz63(System):
    """Convection in three variables: the butterfly."""

    typical_dt = 0.01
    spin_up = 50.0
    step = 0.0025

    sigma: float = 10.0
    """The Prandtl number."""
    rho: float = 28.0
    """The Rayleigh number, relative to the onset of convection."""
    beta: float = 8 / 3
    """The shape of the convection cell."""

    def variables(self) -> list[str]:
        return ["x", "y", "z"]

    def start(self, rng: np.random.Generator) -> Floats:
        # Runs from near the origin spiral round one wing for long; this cloud lies between the wings.
        return rng.normal([0.0, 0.0, 15.0], 2.0)

    def integrator(self) -> Integrator:
        return integrator_of(equations, fixed_size=3)
