"""The request for a simulation."""

import itertools
import math
from typing import Any

from pydantic import Field, ValidationError

from chaoscast_emulators.base import InputError, Strict
from chaoscast_emulators.data.forcing import Forcing, Ramp, Schedule
from chaoscast_emulators.data.schema import Schema, positions
from chaoscast_emulators.systems.system import System
from chaoscast_emulators.systems.table import SYSTEMS


class Simulation(Strict):
    system: str = Field(examples=["lorenz63"], json_schema_extra={"enum": [*SYSTEMS]})
    samples: int = Field(ge=2, le=10**9, examples=[10_000])
    """For each trajectory."""
    dt: float = Field(ge=1e-9, le=1e6, examples=[0.01])
    parameters: dict[str, int | float | str | list[float] | None] = Field(default_factory=dict)
    """Those that differ from the system's defaults."""
    forcing: dict[str, Forcing] = Field(default_factory=dict)
    """Real parameters to keep as forcing columns: a number, a ramp from the first row to the last, or a list."""
    seed: int = Field(0, ge=0)
    noise: float = Field(0.0, ge=0, le=100)
    """Gaussian observation noise, as a share of each variable's standard deviation."""
    trajectories: int = Field(1, ge=1, le=100_000)

    def check(self) -> None:
        """Refuse all that can be known without running."""
        system = self.configured()
        positions(list(self.forcing), system.real_parameters(), "forcing")
        if twice := sorted(self.forcing.keys() & self.parameters.keys()):
            raise InputError(f"forcing: {twice[0]!r} is also among the parameters; give it in one place.")
        self.schedule()
        for corner in itertools.product(*map(_extremes, self.forcing.values())):
            self._system_with(self.parameters | dict(zip(self.forcing, corner, strict=True)), "forcing")
        if system.has_fixed_step() and not math.isclose(substeps(self.dt, system) * system.step, self.dt):
            raise InputError(f"dt: this scheme takes steps of {system.step}, so dt must be a multiple of that.")

    def configured(self) -> System:
        positions([self.system], list(SYSTEMS), "system")
        positions(list(self.parameters), list(SYSTEMS[self.system].model_fields), "parameters")
        return self._system_with(self.parameters, "parameters")

    def schedule(self) -> Schedule:
        return Schedule(list(self.forcing), self.forcing, 1, self.samples - 1)

    def schema(self) -> Schema:  # type: ignore[override]  # Pydantic's method of this name is deprecated.
        system = self.configured()
        variables = tuple(system.variables())
        return Schema(
            variables=variables, forcings=tuple(self.forcing), dt=self.dt, layout=system.layout, grid=system.grid()
        )

    def values(self) -> int:
        """How many numbers the result holds."""
        return self.trajectories * self.samples * (len(self.configured().variables()) + len(self.forcing))

    def work(self) -> float:
        """Runge-Kutta steps times variables, spin-up included. A core does a few hundred million a second."""
        system = self.configured()
        steps = system.spin_up / system.step + self.samples * substeps(self.dt, system)
        return self.trajectories * steps * system.step_cost()

    def _system_with(self, parameters: dict[str, Any], field: str) -> System:
        try:
            return SYSTEMS[self.system].model_validate(parameters)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join([field, *map(str, first["loc"])])
            raise InputError(f"{where}: {first['msg'].removeprefix('Value error, ')}.") from None


def substeps(dt: float, system: System) -> int:
    """The fewest equal steps, none longer than the system's, that make up `dt`."""
    return math.ceil(dt / system.step * (1 - 1e-12))


def _extremes(forcing: Forcing) -> set[float]:
    values = forcing.ramp if isinstance(forcing, Ramp) else forcing if isinstance(forcing, list) else [forcing]
    return {min(values), max(values)}
