"""Evenly sampled fragments of a time series."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaoscast_emulators.base import Flags, Floats, InputError, Integers
from chaoscast_emulators.data.schema import Schema, positions

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Fragments of any lengths, laid end to end. Every value is finite, and no window may span two fragments."""

    schema: Schema
    states: Floats
    """(row, variable)"""
    forcing: Floats
    """(row, forcing). The value on a row drives the step to the next row."""
    bounds: Integers
    """Fragment `i` is the rows from `bounds[i]` up to `bounds[i + 1]`."""
    start_times: Floats
    """The time of each fragment's first row, in the unit of `schema.dt`."""
    notes: tuple[str, ...] = ()
    counted_times: bool = False
    """Whether these were just read from a file that has no times, so that its rows were counted from 0."""

    @classmethod
    def of(cls, states: ArrayLike, forcing: ArrayLike | None = None, **schema: Any) -> Self:
        """From `(time,)`, `(time, variable)` or `(trajectory, time, variable)`; keywords are fields of `Schema`.

        The forcing has the same leading axes. One with no axis of trajectories has their rows end to end.
        """
        runs = _real(states, "states")
        if not 1 <= runs.ndim <= 3 or runs.size == 0:
            raise InputError(
                f"states: expected (time,), (time, variable) or (trajectory, time, variable), not {runs.shape}."
            )
        if runs.ndim < 3:
            runs = runs.reshape(1, len(runs), -1)
        count, length, width = runs.shape
        drive = np.empty((count * length, 0))
        if forcing is not None:
            drive = _real(forcing, "forcing")
            is_stacked = drive.shape[:2] == (count, length) and (drive.ndim == 3 or drive.ndim < np.ndim(states) == 3)
            if not (is_stacked or (drive.shape[:1] == (count * length,) and drive.ndim <= 2)):
                raise InputError(
                    f"forcing: its shape is {drive.shape}, and that of the states is {np.shape(states)}. "
                    "It needs a row for each of their times, and a column for each forcing."
                )
            drive = np.ascontiguousarray(drive).reshape(count * length, -1)
        names = {"variables": [f"x{i}" for i in range(width)], "forcings": [f"u{i}" for i in range(drive.shape[1])]}
        described = Schema.model_validate(names | schema)
        if (len(described.variables), len(described.forcings)) != (width, drive.shape[1]):
            raise InputError(
                f"The arrays have {width} variables and {drive.shape[1]} forcings; the names differ in number."
            )
        rows = np.ascontiguousarray(runs).reshape(-1, width)
        return cls(described, rows, drive, np.arange(count + 1) * length, np.zeros(count))

    def to_xarray(self) -> "xarray.Dataset":
        """Each variable and forcing on its own axes, with `trajectory` before `time` if there are several fragments."""
        from chaoscast_emulators.data.netcdf_lock import NETCDF_LOCK
        from chaoscast_emulators.data.writers import write_trajectories
        from chaoscast_maps.arrays import of_download

        content = b"".join(write_trajectories("netcdf", self))
        with NETCDF_LOCK:
            return of_download(content)

    def __len__(self) -> int:
        return len(self.states)

    @property
    def width(self) -> int:
        return int(self.states.shape[1])

    @property
    def lengths(self) -> Integers:
        return np.diff(self.bounds)

    def fragments(self) -> Iterator[slice]:
        return map(slice, self.bounds[:-1].tolist(), self.bounds[1:].tolist())

    def fragment_of(self, rows: Integers) -> Integers:
        return np.searchsorted(self.bounds, rows, side="right") - 1

    def rows_before(self, rows: Integers | None = None) -> Integers:
        """For each row, or each of `rows`, how many rows of its fragment come before it."""
        if rows is None:
            return np.arange(len(self)) - np.repeat(self.bounds[:-1], self.lengths)
        return rows - self.bounds[self.fragment_of(rows)]

    def rows_after(self, rows: Integers | None = None) -> Integers:
        """For each row, or each of `rows`, how many rows of its fragment follow it."""
        if rows is None:
            return np.repeat(self.bounds[1:] - 1, self.lengths) - np.arange(len(self))
        return self.bounds[self.fragment_of(rows) + 1] - 1 - rows

    def times(self, rows: Integers | None = None) -> Floats:
        """Of each row, or each of `rows`."""
        firsts = np.repeat(self.start_times, self.lengths) if rows is None else self.start_times[self.fragment_of(rows)]
        return firsts + self.rows_before(rows) * self.schema.dt

    def starts(self, history: int, steps: int = 1) -> Integers:
        """The rows that end `history` rows of one fragment, and have `steps` more of it ahead."""
        history, steps = max(history, 1), max(steps, 0)
        counts = np.maximum(self.lengths - (history - 1) - steps, 0)
        rows: Integers = np.repeat(self.bounds[:-1] + history - 1 - (counts.cumsum() - counts), counts)
        return rows + np.arange(len(rows))

    def pick(self, variables: Sequence[str] | None = None, forcings: Sequence[str] | None = None) -> Self:
        """A choice of columns, as in `Schema.picked`."""
        schema = self.schema.picked(variables, forcings)
        if schema == self.schema:
            return self
        return replace(
            self, schema=schema, states=self.columns(schema.variables), forcing=self.columns(schema.forcings)
        )

    def columns(self, names: Sequence[str]) -> Floats:
        """The named variables and forcings, as (row, name)."""
        at = np.array(positions(names, self.schema.columns, "variables"), dtype=np.int64)
        forced = at >= self.width
        table = self.states.take(np.where(forced, 0, at), axis=1)
        table[:, forced] = self.forcing[:, at[forced] - self.width]
        return table

    def keep(self, kept: Flags) -> Self:
        """The flagged rows. Fragments are cut wherever a row is dropped."""
        rows = np.flatnonzero(kept)
        follows_kept = np.roll(kept, 1)
        follows_kept[self.bounds[:-1]] = False
        return self._regrouped(rows, np.flatnonzero(~follows_kept[rows]), self.schema)

    def window(self, start: int, stop: int) -> Self:
        """Consecutive rows, with their fragments and times."""
        rows = np.arange(start, min(stop, len(self)))
        return self._regrouped(rows, np.flatnonzero((rows == start) | (self.rows_before(rows) == 0)), self.schema)

    def thinned(self, lead: int) -> Self:
        """Steps of `lead` samples. Each phase becomes a fragment, so no row is lost.

        The forcing on a row is its mean over the samples that the long step covers.
        """
        if lead == 1:
            return self
        here = np.arange(len(self))
        covered = np.minimum(lead, self.rows_after() + 1)
        # Sums of departures from the first row lose fewer digits than sums of the values.
        totals = np.cumsum(np.vstack([self.forcing[:1], self.forcing]) - self.forcing[:1], axis=0)
        forcing = self.forcing[:1] + (totals[here + covered] - totals[:-1]) / covered[:, None]
        rows = self.thinning_order(lead)
        schema = self.schema.model_copy(update={"dt": self.schema.dt * lead})
        return replace(self, forcing=forcing)._regrouped(rows, np.flatnonzero(self.rows_before()[rows] < lead), schema)

    def thinning_order(self, lead: int) -> Integers:
        """The row that each row of `thinned(lead)` comes from."""
        here = np.arange(len(self))
        return here if lead == 1 else np.lexsort((self.rows_before() % lead, here - self.rows_before()))

    def _regrouped(self, rows: Integers, opens: Integers, schema: Schema) -> Self:
        return replace(
            self,
            schema=schema,
            states=self.states.take(rows, axis=0),
            forcing=self.forcing.take(rows, axis=0),
            bounds=np.append(opens, len(rows)),
            start_times=self.times(rows[opens]),
        )


def _real(values: ArrayLike, argument: str) -> Floats:
    try:
        array: NDArray[Any] = np.ma.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"they are {array.dtype}")
        floats = np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{argument}: the values must be an array of real numbers ({error}).") from None
    if not np.isfinite(floats).all():
        raise InputError(f"{argument}: the array holds NaN, infinity or masked values.")
    return floats
