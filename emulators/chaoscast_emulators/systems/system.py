"""What the simulator needs to know of a system."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar, TypeAlias

import numpy as np

from chaoscast_emulators.base import Floats, Strict
from chaoscast_emulators.domains import Layout
from chaoscast_emulators.domains.geometry import Geometry

Integrator: TypeAlias = Callable[[Floats, Floats, float, int], None]
"""Given a (row, state) tape, (row, parameter) values, a step and the steps in a row, fills the tape from its first row.

The last row of parameters holds to the end of the tape.
"""
Equations: TypeAlias = Callable[[Floats, Floats, Floats, Floats], None]
"""From the system's constants, its real parameters and a state, fills in the rates of change. Numba compiles it."""
_NO_CONSTANTS = np.empty(0)


class System(Strict):
    """The fields are the system's parameters. Those of type `float` can be forcings."""

    layout: ClassVar[Layout] = "vector"
    typical_dt: ClassVar[float]
    """A sampling interval that resolves the motion."""
    spin_up: ClassVar[float]
    """The time in which a run from `start` reaches the attractor."""
    step: ClassVar[float]
    """The longest integration step. The simulator shortens it where the parameters call for that."""

    @classmethod
    def real_parameters(cls) -> list[str]:
        """In the order in which the equations receive them."""
        return [name for name, field in cls.model_fields.items() if field.annotation is float]

    @abstractmethod
    def variables(self) -> list[str]:
        """The names of what `observe` returns."""

    @abstractmethod
    def start(self, rng: np.random.Generator) -> Floats:
        """A random state, hidden parts included."""

    @abstractmethod
    def integrator(self) -> Integrator:
        """The compiled loop, ready to call."""

    def grid(self) -> Geometry | None:
        """Where the variables lie, if the layout is `grid`."""
        return None

    def observe(self, tape: Floats) -> Floats:
        return tape

    def step_cost(self) -> float:
        """The time of one step, in units of one variable's Runge-Kutta step."""
        return len(self.start(np.random.default_rng(0)))

    def has_fixed_step(self) -> bool:
        """Whether the step is part of the system's definition, and not an approximation to be refined."""
        return False


def integrator_of(
    equations: Equations, constants: Floats = _NO_CONSTANTS, fixed_size: int = 0, euler: bool = False
) -> Integrator:
    """Runge-Kutta 4 or Euler steps. A `fixed_size` lets a small state live in registers."""
    from chaoscast_emulators.kernels.integrator import compiled

    return partial(compiled(equations, fixed_size, euler), constants)
