"""The two-level model of Lorenz (1996)."""

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats
from chaoscast_emulators.systems.system import Integrator, System, integrator_of


def equations(constants: Floats, parameters: Floats, state: Floats, rates: Floats) -> None:
    force, h, b, c = parameters[0], parameters[1], parameters[2], parameters[3]
    slow = int(constants[0])
    x, y, fast_rates = state[:slow], state[slow:], rates[slow:]
    fast, coupling = len(y), h * c / b
    per_site = fast // slow
    for j in range(fast - 3):
        fast_rates[j + 1] = c * (b * y[j + 2] * (y[j] - y[j + 3]) - y[j + 1])
    for j in (-2, -1, 0):
        fast_rates[j] = c * (b * y[j + 1] * (y[j - 1] - y[j + 2]) - y[j])
    for k in range(slow):
        drag = 0.0
        for j in range(k * per_site, (k + 1) * per_site):
            drag += y[j]
            fast_rates[j] += coupling * x[k]
        rates[k] = (x[k + 1 - slow] - x[k - 2]) * x[k - 1] - x[k] + force - coupling * drag


class TwoLevelLorenz96(System):
    """Lorenz 96 coupled to a ring of small, fast variables. Only the slow ones are observed."""

    layout = "ring"
    typical_dt = 0.05
    spin_up = 20.0
    step = 0.0005

    F: float = 10.0
    """The force on every slow site."""
    h: float = 1.0
    """The strength of the coupling."""
    b: float = Field(10.0, gt=0)
    """How many times smaller the fast variables are."""
    c: float = Field(10.0, gt=0)
    """How many times faster they are."""
    size: int = Field(36, ge=4, le=1000)
    """The number of slow sites."""
    fast_per_site: int = Field(10, ge=1, le=100)
    """The number of fast variables under each slow one."""

    def variables(self) -> list[str]:
        return [f"x{i}" for i in range(self.size)]

    def start(self, rng: np.random.Generator) -> Floats:
        return np.append(rng.standard_normal(self.size), rng.normal(0, 0.1, self.size * self.fast_per_site))

    def integrator(self) -> Integrator:
        return integrator_of(equations, np.array([self.size], dtype=np.float64))

    def observe(self, tape: Floats) -> Floats:
        return tape[:, : self.size]
