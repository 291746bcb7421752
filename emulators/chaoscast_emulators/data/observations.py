"""A time series as it was measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaoscast_emulators.base import Flags, Floats, InputError, Integers
from chaoscast_emulators.data.placement import ON_STEP, longest_gap, usual_spacing
from chaoscast_emulators.data.schema import Schema, positions

if TYPE_CHECKING:
    import xarray

    from chaoscast_emulators.data.trajectories import Trajectories


@dataclass(frozen=True, eq=False)
class Observations:
    """Fragments of any lengths, laid end to end. A missing value is NaN, and rows may come at any rising times."""

    may_have_holes: ClassVar[bool] = True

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
    stamps: Floats | None = None
    """The time of each row, unless those of a fragment are one `dt` apart. `dt` is then the usual step."""

    @classmethod
    def of(
        cls, states: ArrayLike, forcing: ArrayLike | None = None, times: ArrayLike | None = None, **schema: Any
    ) -> Self:
        """From `(time,)`, `(time, variable)` or `(trajectory, time, variable)`; keywords are fields of `Schema`.

        The forcing has the same leading axes. One with no axis of trajectories has their rows end to end.
        `times` are numbers, one for each row of a trajectory.
        """
        runs = _real(states, "states", cls.may_have_holes)
        if not 1 <= runs.ndim <= 3 or runs.size == 0:
            raise InputError(
                f"states: expected (time,), (time, variable) or (trajectory, time, variable), not {runs.shape}."
            )
        if runs.ndim < 3:
            runs = runs.reshape(1, len(runs), -1)
        count, length, width = runs.shape
        drive = np.empty((count * length, 0))
        if forcing is not None:
            drive = _real(forcing, "forcing", cls.may_have_holes)
            is_stacked = drive.shape[:2] == (count, length) and (drive.ndim == 3 or drive.ndim < np.ndim(states) == 3)
            if not (is_stacked or (drive.shape[:1] == (count * length,) and drive.ndim <= 2)):
                raise InputError(
                    f"forcing: its shape is {drive.shape}, and that of the states is {np.shape(states)}. "
                    "It needs a row for each of their times, and a column for each forcing."
                )
            drive = np.ascontiguousarray(drive).reshape(count * length, -1)
        names = {"variables": [f"x{i}" for i in range(width)], "forcings": [f"u{i}" for i in range(drive.shape[1])]}
        stamps = None if times is None else _real(times, "times", holes=False)
        if stamps is not None:
            if not cls.may_have_holes or stamps.shape != (length,) or length < 2 or (np.diff(stamps) <= 0).any():
                raise InputError(f"times: only Observations take them, and need {length} that rise, one for each row.")
            schema = {"dt": usual_spacing(np.diff(stamps))} | schema
        described = Schema.model_validate(names | schema)
        if (len(described.variables), len(described.forcings)) != (width, drive.shape[1]):
            raise InputError(
                f"The arrays have {width} variables and {drive.shape[1]} forcings; the names differ in number."
            )
        rows = np.ascontiguousarray(runs).reshape(-1, width)
        data = cls(described, rows, drive, np.arange(count + 1) * length, np.zeros(count))
        if stamps is None:
            return data
        return replace(data, start_times=np.full(count, stamps[0]), stamps=np.tile(stamps, count))

    def complete(self) -> "Trajectories":
        """The rows that have every value. Fragments are cut wherever the next such row is not one `dt` later."""
        from chaoscast_emulators.data.trajectories import Trajectories

        data = self.keep(np.asarray(np.isfinite(self.states).all(axis=1) & np.isfinite(self.forcing).all(axis=1)))
        if data.stamps is not None:
            data = data._cut(np.abs(np.diff(data.stamps) / self.schema.dt - 1) > ON_STEP)
        tables = data.states, data.forcing, data.bounds, data.start_times
        return Trajectories(data.schema, *tables, data.notes, data.counted_times)

    def series(self, dt: float) -> "Observations":
        """In the fragments that a filter with steps of `dt` follows from end to end: long pauses cut them."""
        steps = np.diff(self.times()) / dt
        return self._cut(steps > longest_gap(steps[steps > 0]))

    def _cut(self, after: Flags) -> Self:
        opens = np.union1d(self.bounds[:-1], 1 + np.flatnonzero(after))
        return replace(self, bounds=np.append(opens, len(self)), start_times=self.times(opens))

    @property
    def missing_values(self) -> int:
        return int(np.isnan(self.states).sum() + np.isnan(self.forcing).sum()) if self.may_have_holes else 0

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
        if self.stamps is not None:
            return self.stamps if rows is None else self.stamps[rows]
        firsts = np.repeat(self.start_times, self.lengths) if rows is None else self.start_times[self.fragment_of(rows)]
        return firsts + self.rows_before(rows) * self.schema.dt

    def pick(self, variables: Sequence[str] | None = None, forcings: Sequence[str] | None = None) -> Self:
        """A choice of columns, as in `Schema.picked`."""
        schema = self.schema.picked(variables, forcings)
        return self if schema == self.schema else self._picked(schema)

    def _picked(self, schema: Schema) -> Self:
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

    def _regrouped(self, rows: Integers, opens: Integers, schema: Schema) -> Self:
        return replace(
            self,
            schema=schema,
            states=self.states.take(rows, axis=0),
            forcing=self.forcing.take(rows, axis=0),
            bounds=np.append(opens, len(rows)),
            start_times=self.times(rows[opens]),
            stamps=None if self.stamps is None else self.stamps[rows],
        )


def _real(values: ArrayLike, argument: str, holes: bool) -> Floats:
    try:
        array: NDArray[Any] = np.ma.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"they are {array.dtype}")
        floats = np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{argument}: the values must be an array of real numbers ({error}).") from None
    if holes and np.isinf(floats).any():
        raise InputError(f"{argument}: the array holds infinity.")
    if not (holes or np.isfinite(floats).all()):
        advice = "" if argument == "times" else " Observations.of takes missing ones."
        raise InputError(f"{argument}: the array holds NaN, infinity or masked values.{advice}")
    return floats
