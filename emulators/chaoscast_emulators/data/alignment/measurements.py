"""The end of a history that has holes or uneven times, laid on the model's steps for a filter to follow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.alignment.times import steps_between
from chaoscast_emulators.data.placement import Placement, in_long_gap, interpolated, longest_gap
from chaoscast_emulators.data.schema import Schema

SPIN_UP = 200
"""The steps, before those that a model reads, over which a filter settles."""


@dataclass(frozen=True, eq=False)
class Measurements:
    placement: Placement
    values: Floats
    recorded: Floats
    """The states and the forcings of the measured rows, in the data's units."""

    @classmethod
    def of(cls, model: Schema, values: Floats, forcing: Floats, clock: Floats | None, fewest: int, useful: int) -> Self:
        """The last of the rows: those after any long gap, over at most the `useful` steps and a spin-up."""
        if not np.isfinite(forcing[-1]).all():
            raise InputError("history: the last row, which is the present, has a missing value of a forcing.")
        steps = np.ones(len(values) - 1) if clock is None else steps_between(model, clock[: len(values)])
        ages = np.append(np.cumsum(steps[::-1])[::-1], 0)
        cuts = (steps <= 0) | (steps > longest_gap(steps[steps > 0])) | (ages[:-1] > useful + SPIN_UP)
        first = int(np.flatnonzero(cuts).max(initial=-1)) + 1
        undriven = in_long_gap(forcing[first:], np.array([0, len(values) - first]))
        first += int(np.flatnonzero(undriven).max(initial=-1)) + 1
        placement = Placement.of(-ages[first:], np.array([0, len(values) - first]), 1.0, at_last=True)
        if np.isinf(values := values[first:]).any() or np.isinf(forcing[first:]).any():
            raise InputError("history: it holds infinity. Give null for a value that is missing.")
        is_empty = np.isnan(values).all(axis=0)
        if is_empty.all():
            raise InputError(f"history: its last {len(values):,} rows have no value.")
        if is_empty.any() and len(placement) == fewest:
            raise InputError(
                f"history: column {is_empty.argmax() + 1} has no value, and the model needs more than {fewest} "
                "of the others' rows to estimate it from."
            )
        return cls(placement, values, forcing[first:])

    @cached_property
    def table(self) -> Floats:
        """The states on the steps, with NaN where nothing was measured."""
        return self.placement.table(self.values)

    @property
    def forcing(self) -> Floats:
        return self._on_steps(self.recorded)

    def placed(self, listed: Floats) -> Floats:
        """A forcing on the steps, from its value on each row of the history."""
        return self._on_steps(listed[-len(self.values) :, None])[:, 0]

    def _on_steps(self, forcing: Floats) -> Floats:
        table = self.placement.forcing(forcing)
        table[-1] = forcing[-1]
        return interpolated(table, self.placement.bounds)

    @cached_property
    def note(self) -> str:
        """What is estimated, if anything is."""
        parts, steps = [], len(self.placement)
        if not self.placement.is_even:
            parts.append(f"The model estimated {steps:,} steps from {len(self.values):,} rows at uneven times.")
        elif missing := np.isnan(self.table).sum():
            parts.append(f"The model estimated {missing:,} missing values in the history's last {steps:,} steps.")
        if np.isnan(self.placement.forcing(self.recorded)).any():
            parts.append("Missing values of the history's forcings were interpolated.")
        return " ".join(parts)
