"""The Yu-Wang attractor, with a force added."""

import math

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.systems.system import Integrator, System, integrator_of


def equations(constants: Floats, parameters: Floats, state: Floats, rates: Floats) -> None:
    a, b, c, d, force = parameters[0], parameters[1], parameters[2], parameters[3], parameters[4]
    x, y, z = state[0], state[1], state[2]
    rates[0] = a * (y - x) + force
    rates[1] = b * x - c * x * z
    rates[2] = math.exp(x * y) - d * z


class YuWang(System):
    """A forced, two-winged attractor with an exponential term. No polynomial holds its equations."""

    typical_dt = 0.01
    spin_up = 50.0
    step = 0.001

    a: float = 10.0
    """How fast x follows y."""
    b: float = 40.0
    """The effect of x on y."""
    c: float = 2.0
    """How much z weakens that effect."""
    d: float = 2.5
    """The damping of z."""
    F: float = 0.0
    """A force along x. The motion is chaotic from 0 to 6, and periodic at 8."""

    def variables(self) -> list[str]:
        return ["x", "y", "z"]

    def start(self, rng: np.random.Generator) -> Floats:
        return rng.normal([0.0, 0.0, 20.0], [0.5, 0.5, 2.0])

    def integrator(self) -> Integrator:
        return integrator_of(equations, fixed_size=3)

    def step_cost(self) -> float:
        return 12
