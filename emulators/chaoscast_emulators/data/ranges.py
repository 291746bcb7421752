"""The values that a quantity can take."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator

from chaoscast_emulators.base import Floats, InputError, Strict


class Range(Strict):
    """With neither end, any number."""

    low: float | None = None
    high: float | None = None
    wraps: bool = False
    """Whether it is an angle, whose two ends are one point."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.low is None or self.high is None:
            if self.wraps:
                raise InputError("wraps: an angle needs both low and high.")
        elif not 0 < self.high - self.low < np.inf:
            raise InputError("low, high: low must be below high.")
        return self

    @property
    def ends(self) -> tuple[float, float]:
        return -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high

    @property
    def turn(self) -> float:
        """0 unless it wraps."""
        return self.ends[1] - self.ends[0] if self.wraps else 0.0


@dataclass(frozen=True, eq=False)
class ColumnRanges:
    """The same for each column, which is the last axis of all values here. NaN stays NaN."""

    low: Floats
    high: Floats
    turn: Floats

    @classmethod
    def of(cls, ranges: Mapping[str, Range], quantities: Mapping[str, slice], width: int) -> Self:
        table = np.tile([[-np.inf], [np.inf], [0.0]], width)
        for name, columns in quantities.items():
            if known := ranges.get(name):
                table[:, columns] = np.array([*known.ends, known.turn])[:, None]
        return cls(*table)

    def nearest(self, values: Floats, others: Floats | float) -> Floats:
        """With each angle moved by whole turns to within half of one from its counterpart, where that is a number."""
        if not self.turn.any():
            return values
        with np.errstate(all="ignore"):
            turns = np.rint((others - values) / self.turn)
        return np.asarray(values + self.turn * np.where(np.isfinite(turns), turns, 0))

    def around_their_mean(self, members: Floats) -> Floats:
        """With the angles within half a turn of their mean direction over the first axis, for ranking them."""
        if not self.turn.any():
            return members
        radians = 2 * np.pi / np.where(self.turn > 0, self.turn, 1)
        return self.nearest(members, np.angle(np.exp(1j * radians * members).sum(axis=0)) / radians)

    def unwrapped(self, table: Floats) -> Floats:
        """With each angle within half a turn of the last known one above it, so that lines can be drawn between."""
        table = table.copy() if self.turn.any() else table
        for column in np.flatnonzero(self.turn):
            known = np.isfinite(table[:, column])
            table[known, column] = np.unwrap(table[known, column], period=self.turn[column])
        return table

    def confined(self, values: Floats, around: Floats | None = None) -> Floats:
        """Within the ranges. The angles of a band stay `around` its confined states, and so may pass an end."""
        if np.isinf(self.low).all() and np.isinf(self.high).all():
            return values
        wraps = self.turn > 0
        clipped = np.clip(values, np.where(wraps, -np.inf, self.low), np.where(wraps, np.inf, self.high))
        if not wraps.any():
            return clipped
        with np.errstate(all="ignore"):
            turns = np.floor(((values if around is None else around) - self.low) / self.turn)
        return np.asarray(clipped - self.turn * np.where(np.isfinite(turns), turns, 0))
