"""What one run starts from, and what drives it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.alignment.history import Aligned
from chaoscast_emulators.data.calendar import iso_dates, time_of
from chaoscast_emulators.data.forcing import Forcing, Schedule
from chaoscast_emulators.data.ranges import ColumnRanges
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import years
from chaoscast_emulators.domains.geometry import Geometry
from chaoscast_emulators.forecasting.checkpoint import Checkpoint
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.estimation import estimate, estimation_work

_MOST_ESTIMATION_WORK = 1e12


@dataclass(frozen=True, eq=False)
class InitialCondition:
    """Steps count from the present of the first request, which is step 0; the history lies at negative steps."""

    emulator: Emulator
    variables: tuple[str, ...]
    history: Floats
    """In standard units, with holes until it is `estimated`. A continued run has no rows."""
    schedule: Schedule
    time: float | None
    """Of step 0, in the unit of `dt`."""
    elapsed: int = 0
    """The step of the present."""
    start: Aligned | None = None
    """The history in the user's units, unless the run is continued."""
    grid: Geometry | None = None
    """Where a shared model's columns lie, if they are not its own."""
    was_outside: tuple[int, ...] = ()
    """`outside`, of the run that this one continues."""
    doubt: Floats | None = None
    """If the history was estimated, the standard deviation of each variable at the present."""

    @classmethod
    def of(cls, emulator: Emulator, start: Aligned, steps: int) -> Self:
        if start.time is None and emulator.spec.needs_time:
            raise InputError(
                "time: the model uses the time of year or of day, so give the date of the last history row."
            )
        schedule = Schedule(emulator.schema.forcings, start.forcing, len(start.history), steps)
        history, schema = start.history, emulator.schema
        if schema.has_angles:
            ranges = schema.as_vector(start.variables).with_ranges_of(schema).column_ranges
            history = ranges.nearest(history, emulator.scaling.state_mean)
        with np.errstate(over="ignore"):
            standard = emulator.scaling.states(history)
        time = None if start.time is None else time_of(emulator.schema, start.time)
        return cls(emulator, start.variables, standard, schedule, time, start=start, grid=start.grid)

    @classmethod
    def continued(cls, emulator: Emulator, after: Checkpoint, forcing: Mapping[str, Forcing], steps: int) -> Self:
        schedule = Schedule(emulator.schema.forcings, forcing, 1, steps)
        history = np.empty((0, after.width))
        return cls(
            emulator,
            after.variables,
            history,
            schedule,
            after.time,
            after.elapsed,
            grid=after.grid,
            was_outside=after.outside,
        )

    @property
    def estimation_work(self) -> int:
        """About how many multiplications `estimated` takes."""
        if not (self.start and (found := self.start.measurements)):
            return 0
        return estimation_work(self.emulator, len(self.history), len(self.variables), found.placement.is_even)

    def estimated(self) -> Self:
        """With the model's estimate in place of a history that has holes or uneven times."""
        if not (self.start and (found := self.start.measurements)):
            return self
        if self.estimation_work > _MOST_ESTIMATION_WORK:
            raise InputError("history: its holes would take too long to estimate. Give fewer rows or columns.")
        scaling, ranges, forcing = self.emulator.scaling, self.ranges, self.forcing(1 - len(self.history), 1)
        states, doubt = estimate(self.emulator, found.placement, found.values, forcing, ranges)
        if self.emulator.schema.ranges:
            states = scaling.states(ranges.nearest(ranges.confined(scaling.restore(states)), scaling.state_mean))
        return replace(self, history=states, doubt=doubt)

    @property
    def notes(self) -> tuple[str, ...]:
        return (self.start.measurements.note,) if self.start and self.start.measurements else ()

    @property
    def schema(self) -> Schema:
        """The model's, with the columns of this run."""
        schema = self.emulator.schema
        if self.variables == schema.variables:
            return schema
        columns = {*self.variables, *schema.forcings}
        units = {name: unit for name, unit in schema.units.items() if name in columns}
        layout = {"layout": "grid" if self.grid else "sites", "grid": self.grid}
        return schema.model_copy(update={"variables": self.variables, "units": units} | layout).with_ranges_of(schema)

    @cached_property
    def outside(self) -> tuple[int, ...]:
        """The columns whose history leaves their range, which so cannot hold for this run."""
        if self.start is None or not self.emulator.schema.ranges:
            return self.was_outside
        ranges, history = self.schema.column_ranges, self.start.history
        leaves = ((history < ranges.low) | (history > ranges.high)).any(axis=0) & (ranges.turn == 0)
        return tuple(np.flatnonzero(leaves).tolist())

    @cached_property
    def ranges(self) -> ColumnRanges:
        """Those of this run's answers."""
        ranges = self.schema.column_ranges
        ranges.low[[*self.outside]], ranges.high[[*self.outside]] = -np.inf, np.inf
        return ranges

    def times(self, steps: Integers) -> Floats:
        return (self.time or 0.0) + steps * self.emulator.schema.dt

    def years(self, first: int, stop: int) -> Floats | None:
        """(step, 1): the years since 2000, if the present has a date."""
        if self.time is None or not self.emulator.schema.has_dates:
            return None
        return years(self.emulator.schema, self.times(np.arange(first, stop)))[:, None]

    def stamps(self, first: int, stop: int) -> list[str] | list[float] | None:
        """The times of these steps for an answer, if the present has one."""
        if self.time is None:
            return None
        schema, times = self.emulator.schema, self.times(np.arange(first, stop))
        return iso_dates(schema, times) if schema.has_dates else list(times.tolist())

    def given_forcing(self, first: int, stop: int) -> Floats:
        """(step, forcing), in the user's units."""
        offset = self.schedule.history - 1 - self.elapsed
        return self.schedule.rows(first + offset, stop + offset)

    def forcing(self, first: int, stop: int) -> Floats:
        """The same as the stepper takes it."""
        times = self.times(np.arange(first, stop + 1))
        return self.emulator.drive(self.given_forcing(first, stop + 1), self.emulator.schema, times)
