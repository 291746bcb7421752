"""Evenly sampled fragments of a time series."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.placement import longest_gap
from chaoscast_emulators.data.schema import Schema

_JUMP = 2.0  # times what the steps of a gap would add up to


@dataclass(frozen=True, eq=False)
class Trajectories(Observations):
    """Observations whose rows are one `dt` apart and whose every value is finite. No window may span two fragments."""

    may_have_holes: ClassVar[bool] = False

    measured: Flags | None = None
    """Where some of the states were filled in for a training, which were not."""
    trailing_forcing: Floats | None = None
    """Of thinned rows: the forcing's mean over the long step that ends on each."""

    def __post_init__(self) -> None:
        if self.measured is not None and self.measured.shape != self.states.shape:
            object.__setattr__(self, "measured", None)  # the states were replaced by others
        if self.trailing_forcing is not None and self.trailing_forcing.shape != self.forcing.shape:
            object.__setattr__(self, "trailing_forcing", None)

    def complete(self) -> Self:
        return self

    def series(self, dt: float) -> Observations:
        """Fragments that only a few missing rows part become one. Runs that merely follow each other stay apart."""
        times, firsts = self.times(), self.bounds[1:-1]
        steps = np.diff(times) / self.schema.dt
        joined = (steps[firsts - 1] > 1.5) & (steps[firsts - 1] <= longest_gap(steps[steps > 0]))
        if joined.any() and len(rows := self.starts(1)[:10_000]):
            ends = firsts[joined] - 1
            within = self._change(rows).mean(axis=0) * np.mean(steps[ends])
            joined &= np.median(self._change(ends).mean(axis=0) / np.maximum(within, 1e-300)) <= _JUMP
        bounds = np.delete(self.bounds, 1 + np.flatnonzero(joined))
        fields = self.schema, self.states, self.forcing, bounds, times[bounds[:-1]], self.notes, self.counted_times
        return Observations(*fields, times)

    def _change(self, rows: Integers) -> Floats:
        return np.asarray(np.abs(self.states[rows + 1] - self.states[rows]))

    def starts(self, history: int, steps: int = 1) -> Integers:
        """The rows that end `history` rows of one fragment, and have `steps` more of it ahead."""
        history, steps = max(history, 1), max(steps, 0)
        counts = np.maximum(self.lengths - (history - 1) - steps, 0)
        rows: Integers = np.repeat(self.bounds[:-1] + history - 1 - (counts.cumsum() - counts), counts)
        return rows + np.arange(len(rows))

    def thinned(self, lead: int) -> Self:
        """Steps of `lead` samples. Each phase becomes a fragment, so no row is lost.

        The forcing on a row is its mean over the long step that starts there.
        """
        if lead == 1:
            return self
        # Sums of departures from the first row lose fewer digits than sums of the values.
        totals = np.cumsum(np.vstack([self.forcing[:1], self.forcing]) - self.forcing[:1], axis=0)

        def means(first: Integers, last: Integers) -> Floats:
            return np.asarray(self.forcing[:1] + (totals[last + 1] - totals[first]) / (last + 1 - first)[:, None])

        here, before, rows = np.arange(len(self)), self.rows_before(), self.thinning_order(lead)
        averaged = replace(
            self,
            forcing=means(here, here + np.minimum(lead - 1, self.rows_after())),
            trailing_forcing=means(here - np.minimum(lead - 1, before), here),
        )
        schema = self.schema.model_copy(update={"dt": self.schema.dt * lead})
        return averaged._regrouped(rows, np.flatnonzero(before[rows] < lead), schema)

    def with_immediate(self, names: Collection[str]) -> Self:
        """For a model in which these forcings act on their own row: thinned rows take their trailing means."""
        if self.trailing_forcing is None:
            return self
        forcing = np.where([name in names for name in self.schema.forcings], self.trailing_forcing, self.forcing)
        return replace(self, forcing=forcing, trailing_forcing=None)

    def thinning_order(self, lead: int) -> Integers:
        """The row that each row of `thinned(lead)` comes from."""
        here = np.arange(len(self))
        return here if lead == 1 else np.lexsort((self.rows_before() % lead, here - self.rows_before()))

    def _picked(self, schema: Schema) -> Self:
        picked = super()._picked(schema)
        if self.trailing_forcing is not None:
            trailing = replace(self, forcing=self.trailing_forcing).columns(schema.forcings)
            picked = replace(picked, trailing_forcing=trailing)
        if self.measured is None:
            return picked
        flags = replace(self, states=self.measured.astype(np.float64), forcing=np.ones_like(self.forcing))
        return replace(picked, measured=flags.columns(schema.variables) > 0)

    def _regrouped(self, rows: Integers, opens: Integers, schema: Schema) -> Self:
        return replace(
            super()._regrouped(rows, opens, schema),
            measured=None if self.measured is None else self.measured[rows],
            trailing_forcing=None if self.trailing_forcing is None else self.trailing_forcing[rows],
        )
