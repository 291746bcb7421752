"""One model for every site."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from chaoscast_emulators.base import Floats, InputError, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.transform import Transform


class Sharing(Transform):
    """The family sees one column at a time, so all have the same weights. Each keeps its own scale and cycle."""

    kind: Literal["sharing"] = "sharing"

    def check(self, schema: Schema) -> None:
        if schema.has_angles and not self.inner(schema).has_angles:
            raise InputError("shared: angles cannot share a model with other variables. Pick some, or set ranges.")

    def inner(self, schema: Schema) -> Schema:
        return schema.as_vector(schema.variables[:1]).with_ranges_of(schema)

    def step_cost(self, schema: Schema, inner: int) -> int:
        return inner * len(schema.variables)

    def fit(self, data: Trajectories, scaling: Scaling) -> tuple[NamedArrays, Trajectories]:
        opens = (np.arange(data.width)[:, None] * len(data) + data.bounds[:-1]).ravel()
        return {}, replace(
            data,
            schema=self.inner(data.schema),
            states=data.states.T.reshape(-1, 1).copy(),
            forcing=np.tile(data.forcing, (data.width, 1)),
            bounds=np.append(opens, data.states.size),
            start_times=np.tile(data.start_times, data.width),
        )

    def stepper(self, arrays: NamedArrays, schema: Schema, inner: Stepper) -> Stepper:
        return SharedStepper(inner, len(schema.variables))


@dataclass(frozen=True, eq=False)
class SharedStepper:
    """Runs a one-variable stepper on each of `sites` columns, as if they were members."""

    single: Stepper
    sites: int

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        carry = self.single.start(self._as_members(histories), np.repeat(forcing, self.sites, axis=0))
        return carry.reshape(len(histories), -1)

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        members = len(carry)
        carry, states = self.single.advance(
            carry.reshape(members * self.sites, -1),
            np.repeat(forcing, self.sites, axis=0),
            None if noise is None else self._as_members(noise),
        )
        return carry.reshape(members, -1), states.reshape(members, self.sites, -1).transpose(0, 2, 1)

    def _as_members(self, series: Floats) -> Floats:
        return np.ascontiguousarray(series.transpose(0, 2, 1)).reshape(len(series) * self.sites, -1, 1)
