"""Departures from the seasonal cycle."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import Period, harmonics, periods_per_year, years
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.transform import Transform, split_drive

_UNRESOLVED = 1e-3  # of the best resolved harmonic: a sampling or a record that shows one so faintly cannot fit it


class Anomalies(Transform):
    """Takes each column's seasonal cycle off, and adds it to the forecast. The data need dates."""

    needs_time: ClassVar[bool] = True
    is_additive: ClassVar[bool] = True

    kind: Literal["anomalies"] = "anomalies"
    period: Period = "year"
    """A `year`, a `week`, a `day`, or a number of rows."""
    harmonics: int = Field(3, ge=1, le=200)
    """How many sine waves make up the cycle: one in each period, two in each, and so on."""

    def shapes(self, schema: Schema) -> dict[str, tuple[int, ...]]:
        return {"cycle": (1 + 2 * self.harmonics, len(schema.variables))}

    def work(self, schema: Schema, rows: int) -> float:
        return rows * (2 * self.harmonics + 2) * (200 + 10 * self.harmonics + 2 * len(schema.variables))

    def step_cost(self, schema: Schema, inner: int) -> int:
        return inner + self.parameter_count(schema) + 200 * self.harmonics

    def fit(self, data: Trajectories, scaling: Scaling) -> tuple[NamedArrays, Trajectories]:
        cycles = self.cycles(data)
        design = _design(cycles, self.harmonics)
        # A trend would leak into the cycle as a sawtooth. It is fitted beside it, and left in the data.
        trend = (cycles - cycles.mean()) / cycles.std() if np.ptp(cycles) >= 2 else 0 * cycles
        cycle = np.linalg.pinv(np.column_stack([design, trend]), _UNRESOLVED)[:-1] @ data.states
        return {"cycle": cycle}, replace(data, states=data.states - design @ cycle)

    def values(self, arrays: NamedArrays, data: Trajectories) -> Floats:
        """The fitted cycle at each row of `data`."""
        return np.asarray(_design(self.cycles(data), self.harmonics) @ arrays["cycle"])

    def cycles(self, data: Trajectories) -> Floats:
        """The time of each row, in periods."""
        return years(data.schema, data.times()) * periods_per_year(data.schema, self.period)

    def stepper(self, arrays: NamedArrays, schema: Schema, inner: Stepper) -> Stepper:
        return _AnomalyStepper(inner, arrays["cycle"], len(schema.forcings), periods_per_year(schema, self.period))


def _design(cycles: Floats, count: int) -> Floats:
    return np.concatenate([np.ones((*cycles.shape, 1)), harmonics(cycles, count)], axis=-1)


@dataclass(frozen=True, eq=False)
class _AnomalyStepper:
    inner: Stepper
    cycle: Floats
    clock: int
    """The column of the drive that holds the time."""
    per_year: float

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        return self.inner.start(histories - self._cycle(split_drive(forcing)[0]), forcing)

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        carry, anomalies = self.inner.advance(carry, forcing, noise)
        return carry, anomalies + self._cycle(split_drive(forcing)[1])

    def _cycle(self, drive: Floats) -> Floats:
        from chaoscast_emulators.kernels.product import product

        design = _design(drive[..., self.clock].ravel() * self.per_year, len(self.cycle) // 2)
        return product(design, self.cycle).reshape(*drive.shape[:-1], -1)
