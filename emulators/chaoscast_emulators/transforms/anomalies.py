"""Departures from the seasonal cycle."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import harmonics, years
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.transform import Transform, split_drive

_UNRESOLVED = 1e-3  # of the best resolved harmonic: a sampling or a record that shows one so faintly cannot fit it


class Anomalies(Transform):
    """Takes each column's annual cycle off, and adds it to the forecast. The data need dates."""

    needs_time: ClassVar[bool] = True
    is_additive: ClassVar[bool] = True

    kind: Literal["anomalies"] = "anomalies"
    harmonics: int = Field(3, ge=1, le=50)
    """How many sine waves make up the cycle: one a year, two a year, and so on."""

    def shapes(self, schema: Schema) -> dict[str, tuple[int, ...]]:
        return {"cycle": (1 + 2 * self.harmonics, len(schema.variables))}

    def fit(self, data: Trajectories, scaling: Scaling) -> tuple[NamedArrays, Trajectories]:
        design = _design(years(data.schema, data.times()), self.harmonics)
        cycle = np.linalg.pinv(design, _UNRESOLVED) @ data.states
        return {"cycle": cycle}, replace(data, states=data.states - design @ cycle)

    def values(self, arrays: NamedArrays, data: Trajectories) -> Floats:
        """The fitted cycle at each row of `data`."""
        return np.asarray(_design(years(data.schema, data.times()), self.harmonics) @ arrays["cycle"])

    def stepper(self, arrays: NamedArrays, schema: Schema, inner: Stepper) -> Stepper:
        return _AnomalyStepper(inner, arrays["cycle"], len(schema.forcings))


def _design(years: Floats, count: int) -> Floats:
    return np.concatenate([np.ones((*years.shape, 1)), harmonics(years, count)], axis=-1)


@dataclass(frozen=True, eq=False)
class _AnomalyStepper:
    inner: Stepper
    cycle: Floats
    clock: int
    """The column of the drive that holds the time."""

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        return self.inner.start(histories - self._cycle(split_drive(forcing)[0]), forcing)

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        carry, anomalies = self.inner.advance(carry, forcing, noise)
        return carry, anomalies + self._cycle(split_drive(forcing)[1])

    def _cycle(self, drive: Floats) -> Floats:
        from chaoscast_emulators.kernels.running import product

        design = _design(drive[..., self.clock].ravel(), len(self.cycle) // 2)
        return product(design, self.cycle).reshape(*drive.shape[:-1], -1)
