"""What a transform must say and do."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from chaoscast_emulators.base import Floats, NamedArrays, Strict
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.transforms.scaling import Scaling


class Transform(Strict):
    """A map with fitted arrays that stands between the data and any family. `schema` is always of its own input."""

    needs_time: ClassVar[bool] = False
    is_additive: ClassVar[bool] = False
    """Whether it only adds to the states what does not depend on them, so that a pattern is the same on both sides."""

    @property
    def history_used(self) -> int:
        """The most rows of history that make a difference to it."""
        return 1

    def check(self, schema: Schema) -> None:
        """Refuse, before any work, data that it cannot fit."""

    def inner(self, schema: Schema) -> Schema:
        """The schema of the data that it passes on."""
        return schema

    def shapes(self, schema: Schema) -> dict[str, tuple[int, ...]]:
        """Of the arrays that `fit` gives."""
        return {}

    def parameter_count(self, schema: Schema) -> int:
        return sum(int(np.prod(shape)) for shape in self.shapes(schema).values())

    def step_cost(self, schema: Schema, inner: int) -> int:
        """The multiplications in one step of one member, if what it wraps takes `inner`."""
        return inner + self.parameter_count(schema)

    def work(self, schema: Schema, rows: int) -> float:
        """About how many multiplications `fit` takes."""
        return rows * self.parameter_count(schema)

    @abstractmethod
    def fit(self, data: Trajectories, scaling: Scaling) -> tuple[NamedArrays, Trajectories]:
        """Its arrays, and the data to pass on. `scaling` leads from the user's units to standard ones."""

    @abstractmethod
    def stepper(self, arrays: NamedArrays, schema: Schema, inner: Stepper) -> Stepper:
        """Runs `inner` in the transform's own units. Its forcing is a drive: see `split_drive`."""


def split_drive(drive: Floats) -> tuple[Floats, Floats]:
    """What transforms are given in place of the forcing: values for each row, and for the row after it.

    Each half holds the forcings in standard units and then, if the model needs the time, the years since 2000.
    """
    half = drive.shape[-1] // 2
    return drive[..., :half], drive[..., half:]


def mixed(values: Floats, matrix: Floats) -> Floats:
    """`values @ matrix` for steppers: no row's result depends on the other rows."""
    from chaoscast_emulators.kernels.product import product

    rows = np.ascontiguousarray(values).reshape(-1, len(matrix))
    return product(rows, np.ascontiguousarray(matrix)).reshape(*values.shape[:-1], matrix.shape[1])


@dataclass(frozen=True, eq=False)
class MixedForcingStepper:
    """Gives `inner` a drive whose forcings are the outer ones times `matrix`. With no columns, that hides them."""

    inner: Stepper
    matrix: Floats

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        return self.inner.start(histories, self._drive(forcing))

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        return self.inner.advance(carry, self._drive(forcing), noise)

    def _drive(self, drive: Floats) -> Floats:
        halves = (np.split(half, [len(self.matrix)], axis=-1) for half in split_drive(drive))
        return np.concatenate([part for given, time in halves for part in (mixed(given, self.matrix), time)], axis=-1)
