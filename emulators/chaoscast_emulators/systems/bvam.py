"""The Barrio-Varea-Aragón-Maini model, on the mesh of Feng et al."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import Floats
from chaoscast_emulators.systems.system import Integrator, System, integrator_of


def equations(constants: Floats, parameters: Floats, state: Floats, rates: Floats) -> None:
    c, d, h, eta, a, b = parameters[0], parameters[1], parameters[2], parameters[3], parameters[4], parameters[5]
    size, diffusion = len(state) // 2, 1 / parameters[6] ** 2
    for i in range(size):
        # An end node is its own neighbour, so nothing flows out.
        left, right = max(i - 1, 0), min(i + 1, size - 1)
        u, v = state[i], state[size + i]
        reaction = u * v * (c + v)
        curve_u, curve_v = state[left] + state[right] - 2 * u, state[size + left] + state[size + right] - 2 * v
        rates[i] = d * diffusion * curve_u + eta * (u + a * v - reaction)
        rates[size + i] = diffusion * curve_v + eta * (b * v + h * u + reaction)


class Bvam(System):
    """Reaction and diffusion of u and v on a line with closed ends. Only u is observed."""

    layout = "sites"
    typical_dt = 0.1
    spin_up = 500.0
    step = 0.01

    C: float = -1.54
    """The weight of the quadratic reaction. Under rk4 the default is -1.58, since -1.54 is seldom chaotic there."""
    D: float = Field(0.08, ge=0)
    """How fast u diffuses, relative to v."""
    H: float = 3.0
    """The effect of u on v."""
    eta: float = 1.0
    """The speed of the reaction."""
    a: float = -1.0
    """The effect of v on u."""
    b: float = -1.5
    """The effect of v on itself."""
    spacing: float = Field(0.2, gt=0)
    """The distance between nodes."""
    size: int = Field(32, ge=2, le=10_000)
    """The number of nodes."""
    scheme: Literal["euler", "rk4"] = "euler"
    """Euler steps of exactly 0.01, as in the paper, or an accurate solution by Runge-Kutta 4."""

    @model_validator(mode="before")
    @classmethod
    def _chaotic_by_default(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"C": -1.58} | given if given.get("scheme") == "rk4" else given

    def variables(self) -> list[str]:
        return [f"u{i}" for i in range(self.size)]

    def start(self, rng: np.random.Generator) -> Floats:
        return rng.uniform(-0.1, 0.1, 2 * self.size)

    def integrator(self) -> Integrator:
        return integrator_of(equations, euler=self.scheme == "euler")

    def observe(self, tape: Floats) -> Floats:
        return tape[:, : self.size]

    def has_fixed_step(self) -> bool:
        return self.scheme == "euler"
