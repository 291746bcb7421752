"""The forcings that a family sees."""

from dataclasses import dataclass, replace

import numpy as np

from chaoscast_emulators.base import Floats, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import SEASON, harmonics, years
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.transform import Transform


class Inputs(Transform):
    """The innermost transform. It takes the family's forcings from the drive, and may add the time of year."""

    season: bool

    def inner(self, schema: Schema) -> Schema:
        return schema.model_copy(update={"forcings": schema.forcings + SEASON}) if self.season else schema

    def fit(self, data: Trajectories, scaling: Scaling) -> tuple[NamedArrays, Trajectories]:
        if not self.season:
            return {}, data
        forcing = np.hstack([data.forcing, harmonics(years(data.schema, data.times()), 1)])
        return {}, replace(data, schema=self.inner(data.schema), forcing=forcing)

    def stepper(self, arrays: NamedArrays, schema: Schema, inner: Stepper) -> Stepper:
        return _InputStepper(inner, len(schema.forcings), self.season)


@dataclass(frozen=True, eq=False)
class _InputStepper:
    inner: Stepper
    forcings: int
    season: bool

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        return self.inner.start(histories, family_forcing(forcing, self.forcings, self.season))

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        return self.inner.advance(carry, family_forcing(forcing, self.forcings, self.season), noise)


def family_forcing(drive: Floats, forcings: int, season: bool) -> Floats:
    return np.concatenate([drive[..., :forcings], *([harmonics(drive[..., forcings], 1)] if season else [])], axis=-1)
