"""Variables on one to three axes. Each cell that is not masked is a column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.domains.areas import cell_areas
from chaoscast_emulators.domains.domain import Domain, moments
from chaoscast_emulators.domains.geometry import Geometry, GriddedVariable
from chaoscast_emulators.domains.lattice import Lattice

_UNEVEN = 0.01  # of a step; coordinates are often rounded


@dataclass(frozen=True, eq=False)
class Cells:
    """One gridded variable's cells, and their columns."""

    geometry: Geometry
    variable: GriddedVariable

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.geometry.shape(self.variable.axes)

    @property
    def periodic(self) -> tuple[bool, ...]:
        return tuple(self.geometry.axis(name).periodic for name in self.variable.axes)

    @cached_property
    def columns(self) -> slice:
        return self.geometry.columns(self.variable)

    @cached_property
    def present(self) -> Flags:
        """On the axes, which cells have a column."""
        return self.geometry.present(self.variable)

    @property
    def left_out(self) -> Flags:
        return self.geometry.left_out(self.variable)

    @cached_property
    def areas(self) -> Floats:
        """Of each column's cell, over their mean."""
        return cell_areas(self.geometry, self.variable)

    def unstack(self, table: Floats) -> Floats:
        """(..., column) as (..., *axes), with NaN where a cell is masked. The table has all the state's columns."""
        return self.place(table[..., self.columns])

    def place(self, values: Floats) -> Floats:
        """The same for a table of this variable's columns alone."""
        placed = np.full((*values.shape[:-1], *self.shape), np.nan, dtype=np.result_type(values, np.float32))
        placed[..., self.present] = values
        return placed

    def neighbours(self, offsets: Sequence[Sequence[int]]) -> Integers:
        """(cell, offset): the column of the cell that lies so many steps along each axis, or -1 if there is none."""
        columns = np.full(self.shape, -1)
        columns[self.present] = np.arange(self.columns.start, self.columns.stop)
        return shifted(columns, self.periodic, offsets)[self.present]


def shifted(numbers: Integers, periodic: Sequence[bool], offsets: Sequence[Sequence[int]]) -> Integers:
    """(*axes, offset): the number that lies so many steps along each axis, or -1 beyond a closed edge."""
    margin = int(np.abs(offsets).max())
    padded = numbers
    for axis, wraps in enumerate(periodic):
        pad = [(margin, margin) if other == axis else (0, 0) for other in range(numbers.ndim)]
        padded = np.pad(padded, pad, "wrap") if wraps else np.pad(padded, pad, constant_values=-1)
    windows = [
        tuple(slice(margin + step, margin + step + size) for step, size in zip(offset, numbers.shape, strict=True))
        for offset in offsets
    ]
    return np.stack([padded[window] for window in windows], axis=-1)


@dataclass(frozen=True, eq=False)
class Grid(Domain):
    """Variables with no axis may lie between the gridded ones."""

    geometry: Geometry

    has_sites = True

    def layout_of(self, columns: Sequence[int]) -> str:
        low, high = min(columns), max(columns)
        within = any(cells.columns.start <= low and high < cells.columns.stop for cells in self.gridded)
        return "sites" if within else "vector"

    @cached_property
    def gridded(self) -> tuple[Cells, ...]:
        return tuple(Cells(self.geometry, each) for each in self.geometry.variables if each.start < self.width)

    @cached_property
    def weights(self) -> Floats:
        weights = np.ones(self.width)
        for cells in self.gridded:
            weights[cells.columns] = cells.areas
        weights.flags.writeable = False
        return weights

    @property
    def is_spatial(self) -> bool:
        return True

    @property
    def is_line(self) -> bool:
        first = self.gridded[0]
        return len(first.areas) == self.width and len(self.geometry.long_axes(first.variable)) == 1

    def quantities(self, names: Sequence[str]) -> dict[str, slice]:
        starting, found, at = {cells.columns.start: cells for cells in self.gridded}, {}, 0
        while at < self.width:
            cells = starting.get(at)
            name, columns = (cells.name, cells.columns) if cells else (names[at], slice(at, at + 1))
            found[name], at = columns, columns.stop
        return found

    def lattice(self, variables: Sequence[str], forcings: Sequence[str]) -> Lattice | None:
        geometry, first = self.geometry, self.gridded[0]
        alike = all(cells.variable.axes == first.variable.axes for cells in self.gridded)
        whole = len(self.gridded) * first.present.size == self.width and all(c.present.all() for c in self.gridded)
        axes = tuple(geometry.long_axes(first.variable))
        if not (alike and whole and axes) or geometry.of_kind("latitude", first.variable):
            return None
        steps = [np.diff(geometry.points(axis)) for axis in axes]
        if not all(np.ptp(each) < _UNEVEN * abs(each.mean()) for each in steps):
            return None
        spacings = tuple(float(each.mean()) for each in steps)
        periodic = tuple(geometry.axis(axis).periodic for axis in axes)
        return Lattice(tuple(cells.name for cells in self.gridded), axes, geometry.shape(axes), spacings, periodic)

    def moments(self, states: Floats) -> tuple[Floats, Floats]:
        """A mean for each cell and one scale for each variable, so that a quiet cell's noise is not magnified."""
        mean, scale = moments(states)
        variance = np.where(np.ptp(states, axis=0) == 0, 0.0, scale) ** 2
        for cells in self.gridded:
            own = cells.columns
            scale[own] = np.sqrt(np.average(variance[own], weights=cells.areas)) or scale[own].max()
        return mean, scale
