"""The complex Ginzburg-Landau equation in two dimensions."""

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.grids import coordinate_of, geometry_of
from chaoscast_emulators.domains.geometry import Geometry, GriddedVariable
from chaoscast_emulators.systems.system import Integrator, System, integrator_of


def equations(constants: Floats, parameters: Floats, state: Floats, rates: Floats) -> None:
    size, b, c, mu = int(constants[0]), parameters[0], parameters[1], parameters[2]
    cells = size * size
    for y in range(size):
        row, below, above = y * size, (y - 1) % size * size, (y + 1) % size * size
        for x in range(size):
            here, left, right = row + x, row + (x - 1 if x else size - 1), row + (x + 1 if x < size - 1 else 0)
            u, v = state[here], state[cells + here]
            around_u = state[left] + state[right] + state[below + x] + state[above + x]
            around_v = state[cells + left] + state[cells + right] + state[cells + below + x] + state[cells + above + x]
            bend_u, bend_v, power = around_u - 4 * u, around_v - 4 * v, u * u + v * v
            rates[here] = mu * u + bend_u - b * bend_v - power * (u - c * v)
            rates[cells + here] = mu * v + bend_v + b * bend_u - power * (v + c * u)


class GinzburgLandau(System):
    """Spiral waves that break up and form again on a periodic square: the real and imaginary parts of an amplitude."""

    layout = "grid"
    typical_dt = 0.25
    spin_up = 100.0
    step = 0.0125

    b: float = 1.0
    """The dispersion of waves."""
    c: float = -1.2
    """How the frequency changes with the amplitude. Plane waves are unstable where 1 + bc < 0."""
    mu: float = 1.0
    """The rate of growth."""
    size: int = Field(32, ge=4, le=320)
    """The number of cells along each side. They are one unit of length apart."""

    def grid(self) -> Geometry:
        sizes = {"y": self.size, "x": self.size}
        coordinates = [coordinate_of(axis, [axis], np.arange(self.size), {}) for axis in sizes]
        parts = [GriddedVariable(name=name, axes=("y", "x"), start=at * self.size**2) for at, name in enumerate("uv")]
        return geometry_of(sizes, coordinates, parts, periodic=sizes)

    def variables(self) -> list[str]:
        grid = self.grid()
        return [name for variable in grid.variables for name in grid.cell_names(variable)]

    def start(self, rng: np.random.Generator) -> Floats:
        return 0.5 * rng.standard_normal(2 * self.size**2)

    def integrator(self) -> Integrator:
        return integrator_of(equations, np.array([float(self.size)]))
