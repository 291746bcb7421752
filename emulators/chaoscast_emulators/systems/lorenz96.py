"""Lorenz (1996), which Scher and Messori call Lorenz95."""

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats
from chaoscast_emulators.systems.system import Integrator, System, integrator_of


def equations(constants: Floats, parameters: Floats, state: Floats, rates: Floats) -> None:
    x, force, last = state, parameters[0], len(state) - 1
    rates[0] = (x[1] - x[last - 1]) * x[last] - x[0] + force
    rates[1] = (x[2] - x[last]) * x[0] - x[1] + force
    # Indices that only count upwards from zero let the compiler use SIMD.
    for i in range(last - 2):
        rates[i + 2] = (x[i + 3] - x[i]) * x[i + 1] - x[i + 2] + force
    rates[last] = (x[0] - x[last - 2]) * x[last - 1] - x[last] + force


class Lorenz96(System):
    """Waves on a circle of latitude."""

    layout = "ring"
    typical_dt = 0.05
    spin_up = 50.0
    step = 0.005

    F: float = 8.0
    """The force on every site."""
    size: int = Field(40, ge=4, le=10_000)
    """The number of sites."""

    def variables(self) -> list[str]:
        return [f"x{i}" for i in range(self.size)]

    def start(self, rng: np.random.Generator) -> Floats:
        return rng.standard_normal(self.size)

    def integrator(self) -> Integrator:
        return integrator_of(equations)
