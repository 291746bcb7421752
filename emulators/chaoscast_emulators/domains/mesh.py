"""A grid as a convolution sees it: one mesh of sites, with the same channels at each."""

import itertools
import math
from functools import cached_property

import numpy as np

from chaoscast_emulators.base import Flags, Floats, InputError, Integers
from chaoscast_emulators.domains.domain import Domain
from chaoscast_emulators.domains.grid import Cells, shifted


class Mesh:
    """It runs along the axes that all variables share. Levels, named components and any other axes are channels."""

    def __init__(self, domain: Domain, forcings: int) -> None:
        self.domain, self._forcings, geometry = domain, forcings, domain.gridded[0].geometry
        every = (Cells(geometry, variable) for variable in geometry.variables)
        # A transform may have taken a gridded forcing away.
        self._gridded = [cells for cells in every if cells.columns.stop <= domain.width + forcings]
        if sum(cells.columns.stop - cells.columns.start for cells in domain.gridded) < domain.width:
            raise InputError("every variable must lie on the grid. Make the others forcings, or leave them out.")
        long = geometry.long_axes(geometry.variables[0])
        shared = [axis for axis in long if all(axis in cells.variable.axes for cells in self._gridded)]
        ordered = [axis for axis in shared if not ((own := geometry.coordinate(axis)) and own.is_text)]
        flat = [axis for axis in ordered if not ((own := geometry.coordinate(axis)) and own.kind == "vertical")]
        if not (axes := flat or ordered):
            raise InputError("its variables and gridded forcings must share an axis.")
        self.axes, self.shape = axes, geometry.shape(axes)
        self.periodic = [geometry.axis(axis).periodic for axis in axes]
        layers = [math.prod(cells.shape) // math.prod(self.shape) for cells in self._gridded]
        self.outputs = sum(layers[: len(domain.gridded)])
        """The channels of the state."""
        gridded_forcings = sum(len(cells.areas) for cells in self._gridded[len(domain.gridded) :])
        self.channels = sum(layers) + forcings - gridded_forcings
        """Those of the state, and then those of the forcings."""

    @cached_property
    def columns(self) -> Integers:
        """(channel, *axes): the column of the variables and forcings that each value comes from, or -1 for none."""
        layers, is_plain = [], np.arange(self.domain.width + self._forcings) >= self.domain.width
        for cells in self._gridded:
            columns = np.full(cells.shape, -1)
            columns[cells.present], is_plain[cells.columns] = np.arange(cells.columns.start, cells.columns.stop), False
            along = [cells.variable.axes.index(axis) for axis in self.axes]
            layers.append(np.moveaxis(columns, along, range(-len(along), 0)).reshape(-1, *self.shape))
        return np.concatenate([*layers, *(np.full((1, *self.shape), at) for at in np.flatnonzero(is_plain))])

    @cached_property
    def active(self) -> Flags:
        """The sites: where any of the state's channels has a value."""
        return np.asarray((self.columns[: self.outputs] >= 0).any(axis=0))

    def placed(self, values: Floats) -> Floats:
        """One value for each variable's column, as (state channel, *axes), with 0 where there is none."""
        columns = self.columns[: self.outputs]
        return np.where(columns >= 0, values[columns], 0.0)

    def neighbours(self, size: int, spacing: int) -> Integers:
        """(site, tap), for a stencil of `size` taps along each axis that are `spacing` sites apart.

        The last axis changes fastest. Beyond a closed edge and under the mask there is -1.
        """
        offsets = list(itertools.product([spacing * (tap - size // 2) for tap in range(size)], repeat=len(self.axes)))
        numbers = np.where(self.active, np.cumsum(self.active).reshape(self.shape) - 1, -1)
        return shifted(numbers, self.periodic, offsets)[self.active]

    @property
    def position_count(self) -> int:
        return sum(1 + wraps for wraps in self.periodic)

    def positions(self) -> Floats:
        """(channel, *axes): from -1 to 1 along a closed axis, and as a sine and a cosine round a periodic one."""
        found = []
        for steps, size, wraps in zip(np.indices(self.shape), self.shape, self.periodic, strict=True):
            angles = 2 * np.pi * steps / size
            found += [np.sin(angles), np.cos(angles)] if wraps else [2 * steps / (size - 1) - 1]
        return np.stack(found)
