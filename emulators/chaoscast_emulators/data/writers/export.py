"""What every format's writer is given."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.calendar import Dates, dates_of, has_calendar_dates, iso_dates
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.zones import local_of, offset_name, utc_of_days


class ExportBlock(NamedTuple):
    fragments: Integers
    times: Floats
    states: Floats
    forcing: Floats

    def columns(self) -> list[Floats]:
        return [*self.states.T, *self.forcing.T]


class Export:
    def __init__(
        self,
        schema: Schema,
        bounds: Integers,
        start_times: Floats,
        blocks: Iterable[tuple[Floats, Floats]],
        stamps: Callable[[Integers], Floats] | None = None,
    ) -> None:
        """`stamps` gives the times of rows, unless those of a fragment are one `dt` apart."""
        self._stamps = stamps
        self.schema, self.bounds, self.start_times, self._blocks = schema, bounds, start_times, blocks
        self.rows = int(bounds[-1])
        self.is_fragmented = len(start_times) > 1
        self.roles = dict.fromkeys(schema.variables, "variable") | dict.fromkeys(schema.forcings, "forcing")
        grid = schema.grid
        self._on_grid = (
            {each.name for group in (grid.axes, grid.coordinates, grid.variables) for each in group} if grid else set()
        )
        self.time_name, self.trajectory_name = self.free_name("time"), self.free_name("trajectory")
        self._end_times = stamps(bounds[1:] - 1) if stamps else start_times + (np.diff(bounds) - 1) * schema.dt

    def free_name(self, name: str) -> str:
        while name in self.roles or name in self._on_grid:
            name += "_"
        return name

    @cached_property
    def has_dates(self) -> bool:
        """Whether times can be written as dates. If not, they are numbers in `elapsed_unit`."""
        return has_calendar_dates(self.schema, np.append(self.start_times, self._end_times))

    @property
    def elapsed_unit(self) -> str:
        if self.schema.origin is None:
            return self.schema.units.get(self.time_name, "")
        unit = "business days" if self.schema.calendar == "business" and not self.has_dates else self.schema.time_unit
        return f"{unit} since {self.schema.origin.isoformat(' ')}{' UTC' * self._counts_in_utc}"

    @property
    def _counts_in_utc(self) -> bool:
        return bool(self.schema.time_zone) and self.schema.time_unit == "seconds"

    def utc(self, times: Floats) -> Dates:
        """The dates, which are in UTC if the series has a zone."""
        dates, zone = dates_of(self.schema, times), self.schema.time_zone
        return dates if zone is None or self._counts_in_utc else utc_of_days(dates, zone)

    def iso_dates(self, times: Floats) -> list[str]:
        """On the clock of the series' zone, with its offset from UTC."""
        if (zone := self.schema.time_zone) is None:
            return iso_dates(self.schema, times)
        utc = self.utc(times)
        local = local_of(utc, zone) if self._counts_in_utc else dates_of(self.schema, times)
        # Before standard time, offsets had seconds too. ISO 8601 has none, so the clock takes them up.
        east = (local - utc) // np.timedelta64(1, "m")
        local = utc + east.astype("timedelta64[m]") if self._counts_in_utc else local
        minutes, rows = np.unique(east, return_inverse=True)
        is_whole = self.schema.dt % 1 == 0 and (local == local.astype("datetime64[s]")).all()
        offsets = np.array([offset_name(each) for each in minutes], dtype=str)[rows]
        return list(np.strings.add(np.datetime_as_string(local, "s" if is_whole else "us"), offsets).tolist())

    def blocks(self) -> Iterator[ExportBlock]:
        # Fifteen digits write 0.07, where the arithmetic gives 0.07000000000000001.
        latest = np.abs(np.append(self.start_times, self._end_times)).max(initial=self.schema.dt)
        decimals = 14 - int(np.floor(np.log10(latest)))
        done = 0
        for states, forcing in self._blocks:
            rows = np.arange(done, done + len(states))
            fragments = np.searchsorted(self.bounds, rows, "right") - 1
            times = self.start_times[fragments] + (rows - self.bounds[fragments]) * self.schema.dt
            times = self._stamps(rows) if self._stamps else times.round(decimals) if 0 < decimals < 22 else times
            yield ExportBlock(fragments, times, states, forcing)
            done += len(states)
