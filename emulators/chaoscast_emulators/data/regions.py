"""Named parts of phase space or of a grid, to leave out of a training or to report on."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import Flags, Floats, InputError, Strict
from chaoscast_emulators.data.places import Interval, Mask, extent, in_area, in_mask
from chaoscast_emulators.data.schema import Schema, expanded, positions
from chaoscast_emulators.data.trajectories import Trajectories

_ROWS_PER_FFT = 20_000


class Region(Strict):
    name: str = Field(min_length=1, max_length=100)
    box: dict[str, Interval] | None = Field(None, min_length=1)
    """low ≤ value < high for each named variable or forcing; `null` is open."""
    spectrum: dict[int, Interval] | None = Field(None, min_length=1)
    """The same on the FFT amplitudes of the standardised ring, by wavenumber."""
    variables: tuple[str, ...] | None = Field(None, min_length=1)
    """A set of sites."""
    area: dict[str, Interval] | None = Field(None, min_length=1, max_length=8)
    """The cells with low ≤ coordinate ≤ high, by any axes or `lat` and `lon`. Longitudes run east from low."""
    mask: Mask | None = None
    """The cells that are true or 1: nested lists in the order of the dataset's axes, or flat with their own axes."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.box, self.spectrum, self.variables, self.area, self.mask].count(None) != 4:
            raise InputError(f"The region {self.name!r} needs exactly one of box, spectrum, variables, area and mask.")
        for key, (low, high) in (self.box or self.spectrum or {}).items():
            if low is not None and high is not None and low >= high:
                raise InputError(f"The region {self.name!r} is empty: for {key}, {low:g} is not below {high:g}.")
        return self

    def check(self, schema: Schema) -> None:
        """Refuse a region that data of this schema cannot be tested for."""
        field = f"region {self.name!r}"
        positions(list(self.box or ()), schema.columns, field)
        self.columns(schema)
        if self.spectrum:
            check_wavenumbers(list(self.spectrum), schema, field)

    @property
    def is_spatial(self) -> bool:
        """Whether it is some of the columns, in every row. Any other region is some of the rows."""
        return not (self.box or self.spectrum)

    def columns(self, schema: Schema) -> Flags:
        """Which of the variables' columns lie in the region."""
        field, inside = f"region {self.name!r}", np.full(len(schema.variables), not self.is_spatial)
        if self.variables:
            inside[positions(expanded(self.variables, schema.grid, schema.columns), schema.variables, field)] = True
        elif self.is_spatial:
            if not schema.domain.gridded:
                raise InputError(f"{field}: an area or a mask needs data with the layout grid, not {schema.layout}.")
            try:
                found = [
                    in_area(each, self.area) if self.area else in_mask(each, self.mask)
                    for each in schema.domain.gridded
                ]
            except InputError as error:
                raise InputError(f"{field}: {error}") from None
            for cells, flags in zip(schema.domain.gridded, found, strict=True):
                inside[cells.columns] = flags is not None and flags[cells.present]
            if not inside.any():
                raise InputError(f"{field}: it holds no cell that has values. {extent(schema.domain.gridded[0])}")
        return inside

    def holds(self, data: Trajectories, standard: tuple[float, float] | None = None) -> Flags:
        """Which rows lie in the region; a spatial one holds them all.

        `standard` is the mean and standard deviation for a spectrum, if not those of `data`.
        """
        if self.is_spatial:
            return np.ones(len(data), dtype=bool)
        self.check(data.schema)
        if self.box:
            return _within(data.columns(list(self.box)), list(self.box.values()))
        spectrum = self.spectrum or {}
        return _within(amplitudes(data.states, list(spectrum), standard), list(spectrum.values()))


def check_wavenumbers(wavenumbers: list[int], schema: Schema, field: str) -> None:
    known = schema.domain.wavenumbers
    if not known:
        raise InputError(f"{field}: a spectrum needs data with the layout ring, not {schema.layout}.")
    for wavenumber in wavenumbers:
        if wavenumber not in known:
            raise InputError(f"{field}: the ring has the wavenumbers 0 to {known[-1]}, not {wavenumber}.")


def amplitudes(states: Floats, wavenumbers: list[int], standard: tuple[float, float] | None = None) -> Floats:
    """|rfft| of each standardised row, as (row, wavenumber)."""
    mean, std = standard or (states.mean(), states.std() or 1.0)
    found = np.empty((len(states), len(wavenumbers)))
    for first in range(0, len(states), _ROWS_PER_FFT):
        rows = slice(first, first + _ROWS_PER_FFT)
        found[rows] = np.abs(np.fft.rfft((states[rows] - mean) / std)[:, wavenumbers])
    return found


def _within(values: Floats, intervals: list[Interval]) -> Flags:
    inside = np.ones(len(values), dtype=bool)
    for column, (low, high) in zip(values.T, intervals, strict=True):
        inside &= (column >= (-np.inf if low is None else low)) & (column < (np.inf if high is None else high))
    return inside
