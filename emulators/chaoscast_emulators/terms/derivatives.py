"""Spatial derivatives on a lattice, as factors on Fourier modes. Distance is counted in cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.domains.lattice import Lattice

Complexes = NDArray[np.complex128]


@dataclass(frozen=True, eq=False)
class Derivatives:
    """Nothing flows through a closed edge. So the lattice and its mirror images make a periodic box."""

    lattice: Lattice
    finite: bool
    """Whether they are central differences, and not spectral."""
    through_cells: bool
    """Whether a mirror passes through the cells at the edge, and not half a cell beyond them."""

    @cached_property
    def cell_of(self) -> Integers:
        """On the box, the cell that each point shows."""
        cells = np.arange(self.lattice.cells).reshape(self.lattice.shape)
        sides = zip(self.lattice.shape, self.lattice.periodic, strict=True)
        margins = [(0, 0 if wraps else size - 2 * self.through_cells) for size, wraps in sides]
        return np.pad(cells, margins, "reflect" if self.through_cells else "symmetric")

    @cached_property
    def point_of(self) -> Integers:
        """Each cell's own point in the flat box."""
        return np.unique(self.cell_of, return_index=True)[1]

    def symbol(self, orders: Sequence[int]) -> Complexes:
        """(mode): the factor of the derivative of these orders along the axes."""
        *sizes, last = self.cell_of.shape
        product = np.ones(1, dtype=np.complex128)
        for cycles, order in zip([*map(fft.fftfreq, sizes), fft.rfftfreq(last)], orders, strict=True):
            k = 2 * np.pi * cycles
            first, second = (np.sin(k), 2 * np.cos(k) - 2) if self.finite else (k * (np.abs(cycles) < 0.5), -(k**2))
            product = np.outer(product, (1j * first) ** (order % 2) * second ** (order // 2)).ravel()
        return product

    def to_modes(self, fields: Floats) -> Complexes:
        """(..., mode) from (..., cell)."""
        return np.reshape(fft.rfftn(fields[..., self.cell_of], self.cell_of.shape), (*fields.shape[:-1], -1))

    def to_cells(self, modes: Complexes) -> Floats:
        *sizes, last = box = self.cell_of.shape
        fields = fft.irfftn(modes.reshape(*modes.shape[:-1], *sizes, last // 2 + 1), box)
        return np.asarray(fields.reshape(*modes.shape[:-1], -1)[..., self.point_of])
