"""The stored description of a grid: its axes, their coordinates, and which columns are which cells."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import Flags, Floats, InputError, Integers, Strict

Kind: TypeAlias = Literal["latitude", "longitude", "vertical", "area"]
MOST_AXES = 3
MOST_CELLS = 10_000_000


class Axis(Strict):
    name: str
    size: int = Field(ge=1)
    periodic: bool = False
    """Whether its last cell lies beside its first."""


class Coordinate(Strict):
    """An axis's own coordinate has the axis's name. A curvilinear one lies on two axes."""

    name: str
    axes: tuple[str, ...]
    values: tuple[int | float | None, ...] | tuple[str, ...]
    """One for each point of its axes, the last axis running fastest."""
    unit: str = ""
    kind: Kind | None = None

    @property
    def is_text(self) -> bool:
        return isinstance(self.values[0], str)


class GriddedVariable(Strict):
    name: str
    axes: tuple[str, ...] = Field(min_length=1)
    unit: str = ""
    start: int = Field(0, ge=0)
    """The column of its first cell, counting variables and then forcings. The others follow, the last axis fastest."""
    mask: str | None = Field(None, pattern="^[0-]*1[01-]*$")
    """For each cell: `1` if it has a column, `0` if it has no values, `-` if they were left out. `null` is all `1`."""


class Geometry(Strict):
    axes: tuple[Axis, ...] = Field(min_length=1)
    coordinates: tuple[Coordinate, ...] = ()
    variables: tuple[GriddedVariable, ...] = Field(min_length=1)

    @classmethod
    def checked(
        cls, axes: Sequence[Axis], coordinates: Sequence[Coordinate], variables: Sequence[GriddedVariable]
    ) -> "Geometry":
        """Refuses with a plain `InputError`, which the constructor would wrap."""
        geometry = cls.model_construct(axes=tuple(axes), coordinates=tuple(coordinates), variables=tuple(variables))
        geometry._check()
        return geometry

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self._check()
        return self

    def _check(self) -> None:
        known = {axis.name for axis in self.axes}
        for group in self.axes, self.coordinates, self.variables:
            if len({each.name for each in group}) < len(group):
                raise InputError("grid: a name is used more than once.")
        on_axes: list[Coordinate | GriddedVariable] = [*self.coordinates, *self.variables]
        for each in on_axes:
            if len(known.intersection(each.axes)) < len(each.axes):
                raise InputError(f"grid: {each.name!r} lies on an axis that is unknown or repeated.")
            size, given = math.prod(self.shape(each.axes)), each.values if isinstance(each, Coordinate) else each.mask
            if size > MOST_CELLS:
                raise InputError(f"grid: {each.name!r} has {size:,} cells; the limit is {MOST_CELLS:,}.")
            if given is not None and len(given) != size:
                raise InputError(f"grid: the axes of {each.name!r} have {size:,} points, not {len(given):,}.")
        for variable in self.variables:
            if len(long := self.long_axes(variable)) > MOST_AXES:
                raise InputError(
                    f"grid: {variable.name!r} lies on {len(long)} axes ({', '.join(long)}), and a grid has at most "
                    f"{MOST_AXES}. If one of them counts runs, name it as trajectory; or else set layout to sites."
                )

    def axis(self, name: str) -> Axis:
        return next(axis for axis in self.axes if axis.name == name)

    def shape(self, axes: Sequence[str]) -> tuple[int, ...]:
        return tuple(self.axis(name).size for name in axes)

    def long_axes(self, variable: GriddedVariable) -> list[str]:
        """Those with more than one point."""
        return [name for name in variable.axes if self.axis(name).size > 1]

    def coordinate(self, name: str) -> Coordinate | None:
        return next((each for each in self.coordinates if each.name == name), None)

    def coordinates_of(self, variable: GriddedVariable) -> list[Coordinate]:
        return [each for each in self.coordinates if set(each.axes) <= set(variable.axes)]

    def of_kind(self, kind: Kind, variable: GriddedVariable) -> Coordinate | None:
        return next((each for each in self.coordinates_of(variable) if each.kind == kind), None)

    def points(self, axis: str) -> Floats:
        """An axis's coordinate, or the count from 0 if it has none in numbers."""
        own = self.coordinate(axis)
        if own is None or own.is_text or own.axes != (axis,):
            return np.arange(self.axis(axis).size, dtype=np.float64)
        return np.array(own.values, dtype=np.float64)

    def spread(self, name: str, variable: GriddedVariable) -> Floats:
        """A coordinate of numbers, or an axis's points, at every cell of the variable's axes."""
        own = None if name in variable.axes else self.coordinate(name)
        axes, values = (own.axes, np.array(own.values, dtype=np.float64)) if own else ((name,), self.points(name))
        order = [axes.index(axis) for axis in variable.axes if axis in axes]
        sizes = [self.axis(axis).size if axis in axes else 1 for axis in variable.axes]
        arranged = values.reshape(self.shape(axes)).transpose(order).reshape(sizes)
        return np.broadcast_to(arranged, self.shape(variable.axes))

    def present(self, variable: GriddedVariable) -> Flags:
        """On the variable's axes, which cells have a column."""
        return self._marked(variable, b"1")

    def left_out(self, variable: GriddedVariable) -> Flags:
        """Those that have none, though the data had values there."""
        return self._marked(variable, b"-")

    def _marked(self, variable: GriddedVariable, mark: bytes) -> Flags:
        shape = self.shape(variable.axes)
        if variable.mask is None:
            return np.full(shape, mark == b"1")
        return np.asarray(np.frombuffer(variable.mask.encode(), "S1") == mark).reshape(shape)

    def columns(self, variable: GriddedVariable) -> slice:
        count = math.prod(self.shape(variable.axes)) if variable.mask is None else variable.mask.count("1")
        return slice(variable.start, variable.start + count)

    def cell_names(self, variable: GriddedVariable) -> Iterator[str]:
        """Such as `sst_-5_120`, for each cell that has a column."""
        labels = [self._labels(axis) for axis in self.long_axes(variable)]
        names = map("_".join, itertools.product([variable.name], *labels))
        return itertools.compress(names, self.present(variable).ravel().tolist())

    def _labels(self, axis: str) -> list[str]:
        own, size = self.coordinate(axis), self.axis(axis).size
        values = own.values if own and own.axes == (axis,) else ()
        labels = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
        return labels if len(set(labels)) == size else [str(at) for at in range(size)]

    def picked(self, columns: Integers, width: int) -> "Geometry | None":
        """The grid of a choice of columns, whose first `width` are variables.

        There is none if no variable is a cell, or if the cells of a variable are shuffled or parted.
        """
        kept = []
        for variable in self.variables:
            own = self.columns(variable)
            (at,) = np.nonzero((own.start <= columns) & (columns < own.stop))
            if not len(at):
                continue
            if at[-1] - at[0] >= len(at) or at[0] < width <= at[-1] or (np.diff(columns[at]) < 0).any():
                return None
            present = np.zeros(self.shape(variable.axes), dtype=bool)
            present.flat[np.flatnonzero(self.present(variable))[columns[at] - own.start]] = True
            mask = mask_of(present, self.present(variable) | self.left_out(variable))
            kept.append(variable.model_copy(update={"start": int(at[0]), "mask": mask}))
        return self.with_variables(kept) if any(variable.start < width for variable in kept) else None

    def with_variables(self, variables: Sequence[GriddedVariable]) -> "Geometry":
        """With only the axes and coordinates that these lie on."""
        used = {axis for variable in variables for axis in variable.axes}
        return Geometry(
            axes=tuple(axis for axis in self.axes if axis.name in used),
            coordinates=tuple(each for each in self.coordinates if used.issuperset(each.axes)),
            variables=tuple(sorted(variables, key=lambda variable: variable.start)),
        )


def mask_of(present: Flags, has_values: Flags | bool = False) -> str | None:
    return None if present.all() else np.where(present, b"1", np.where(has_values, b"-", b"0")).tobytes().decode()
