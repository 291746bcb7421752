"""Thomas (1999), with a force added."""

import math

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.systems.system import Integrator, System, integrator_of


def equations(constants: Floats, parameters: Floats, state: Floats, rates: Floats) -> None:
    damping, force = parameters[0], parameters[1]
    x, y, z = state[0], state[1], state[2]
    rates[0] = math.sin(y) - damping * x + force
    rates[1] = math.sin(z) - damping * y
    rates[2] = math.sin(x) - damping * z


class Thomas(System):
    """A damped, forced particle in a lattice of sines. No polynomial holds its equations, so it is the control."""

    typical_dt = 0.25
    spin_up = 500.0
    step = 0.025

    b: float = 0.18
    """The damping."""
    F: float = 0.0
    """A force along x."""

    def variables(self) -> list[str]:
        return ["x", "y", "z"]

    def start(self, rng: np.random.Generator) -> Floats:
        return rng.standard_normal(3)

    def integrator(self) -> Integrator:
        return integrator_of(equations, fixed_size=3)

    def step_cost(self) -> float:
        return 30
