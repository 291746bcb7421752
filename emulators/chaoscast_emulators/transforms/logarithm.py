"""Logarithms, for quantities that grow and shrink by factors."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Flags, Floats, InputError, NamedArrays
from chaoscast_emulators.data.schema import Schema, positions
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.transform import Transform


class Logarithm(Transform):
    """The family sees the logarithm of variables that are never negative. It must be the first transform.

    Half the column's least positive value is added first, so that zero has a logarithm.
    """

    kind: Literal["logarithm"] = "logarithm"
    variables: tuple[str, ...] | None = Field(None, min_length=1)
    """By default all."""

    def check(self, schema: Schema) -> None:
        positions(self.variables or (), [*schema.quantities], "variables")
        if schema.column_ranges.turn[self._taken(schema)].any():
            raise InputError("variables: an angle has no logarithm. Name the others.")

    def _taken(self, schema: Schema) -> Flags:
        taken, quantities = np.zeros(len(schema.variables), dtype=bool), schema.quantities
        for name in self.variables or quantities:
            taken[quantities[name]] = True
        return taken

    def shapes(self, schema: Schema) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(("zero", "offset", "mean", "scale", "noise_gain"), (len(schema.variables),))

    def step_cost(self, schema: Schema, inner: int) -> int:
        return inner + 50 * len(schema.variables)

    def fit(self, data: Trajectories, scaling: Scaling) -> tuple[NamedArrays, Trajectories]:
        zero = scaling.states(np.zeros(data.width))
        if len(zero) > data.width:
            raise InputError("shared: a logarithm needs one scale for all sites. Share the average, not its member.")
        sizes, taken = data.states - zero, self._taken(data.schema)
        if (negative := taken & (sizes.min(axis=0) < 0)).any():
            name = data.schema.variables[negative.argmax()]
            raise InputError(f"transforms: {name!r} has negative values, so it has no logarithm.")
        offset = taken * np.min(sizes, axis=0, where=sizes > 0, initial=max(sizes.max(), 1)) / 2
        logs = _logarithms(data.states, zero, offset)
        mean, scale = np.where(taken, data.schema.domain.moments(logs), [[0], [1]])
        inner, rows = (logs - mean) / scale, data.starts(1)
        steps = [np.std(table[rows + 1] - table[rows], axis=0) + 1e-12 for table in (inner, data.states)]
        arrays = {"zero": zero, "offset": offset, "mean": mean, "scale": scale, "noise_gain": steps[0] / steps[1]}
        return arrays, replace(data, states=inner)

    def stepper(self, arrays: NamedArrays, schema: Schema, inner: Stepper) -> Stepper:
        return _LogarithmStepper(inner, **arrays)


def _logarithms(states: Floats, zero: Floats, offset: Floats) -> Floats:
    """A column with no offset stays as it is."""
    with np.errstate(all="ignore"):
        return np.where(offset > 0, np.log(np.maximum(states - zero, 0) + offset), states)


@dataclass(frozen=True, eq=False)
class _LogarithmStepper:
    """Noise is added to the logarithms, so it grows with the quantity, as the quantity's own noise does."""

    inner: Stepper
    zero: Floats
    """The user's zero, in standard units."""
    offset: Floats
    mean: Floats
    scale: Floats
    noise_gain: Floats

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        return self.inner.start((_logarithms(histories, self.zero, self.offset) - self.mean) / self.scale, forcing)

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        carry, inner = self.inner.advance(carry, forcing, None if noise is None else noise * self.noise_gain)
        with np.errstate(all="ignore"):
            logs = inner * self.scale + self.mean
            return carry, np.where(self.offset > 0, np.maximum(np.exp(logs) - self.offset, 0) + self.zero, logs)
