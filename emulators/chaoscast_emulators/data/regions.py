"""Named parts of phase space, to leave out of a training or to report on."""

from typing import Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import Flags, Floats, InputError, Strict
from chaoscast_emulators.data.schema import Schema, positions
from chaoscast_emulators.data.trajectories import Trajectories

Interval: TypeAlias = tuple[float | None, float | None]
_ROWS_PER_FFT = 20_000


class Region(Strict):
    name: str = Field(min_length=1, max_length=100)
    box: dict[str, Interval] | None = Field(None, min_length=1)
    """low ≤ value < high for each named variable or forcing; `null` is open."""
    spectrum: dict[int, Interval] | None = Field(None, min_length=1)
    """The same on the FFT amplitudes of the standardised ring, by wavenumber."""
    variables: tuple[str, ...] | None = Field(None, min_length=1)
    """A set of sites."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.box, self.spectrum, self.variables].count(None) != 2:
            raise InputError(f"The region {self.name!r} needs exactly one of box, spectrum and variables.")
        for key, (low, high) in (self.box or self.spectrum or {}).items():
            if low is not None and high is not None and low >= high:
                raise InputError(f"The region {self.name!r} is empty: for {key}, {low:g} is not below {high:g}.")
        return self

    def check(self, schema: Schema) -> None:
        """Refuse a region that data of this schema cannot be tested for."""
        field = f"region {self.name!r}"
        positions(list(self.box or ()), schema.columns, field)
        positions(self.variables or (), schema.variables, field)
        if self.spectrum:
            check_wavenumbers(list(self.spectrum), schema, field)

    def holds(self, data: Trajectories, standard: tuple[float, float] | None = None) -> Flags:
        """Which rows lie in the region; a set of sites holds them all.

        `standard` is the mean and standard deviation for a spectrum, if not those of `data`.
        """
        self.check(data.schema)
        if self.box:
            return _within(data.columns(list(self.box)), list(self.box.values()))
        if self.spectrum:
            return _within(amplitudes(data.states, list(self.spectrum), standard), list(self.spectrum.values()))
        return np.ones(len(data), dtype=bool)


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
