"""What every format's writer is given."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.calendar import has_calendar_dates
from chaoscast_emulators.data.schema import Schema


class Block(NamedTuple):
    fragments: Integers
    times: Floats
    states: Floats
    forcing: Floats

    def columns(self) -> list[Floats]:
        return [*self.states.T, *self.forcing.T]


class Export:
    def __init__(
        self, schema: Schema, bounds: Integers, start_times: Floats, blocks: Iterable[tuple[Floats, Floats]]
    ) -> None:
        self.schema, self.bounds, self.start_times, self._blocks = schema, bounds, start_times, blocks
        self.rows = int(bounds[-1])
        self.is_fragmented = len(start_times) > 1
        self.roles = dict.fromkeys(schema.variables, "variable") | dict.fromkeys(schema.forcings, "forcing")
        self.time_name, self.trajectory_name = self.free_name("time"), self.free_name("trajectory")
        self._end_times = start_times + (np.diff(bounds) - 1) * schema.dt

    def free_name(self, name: str) -> str:
        while name in self.roles:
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
        return f"{self.schema.time_unit} since {self.schema.origin.isoformat(' ')}"

    def blocks(self) -> Iterator[Block]:
        # Fifteen digits write 0.07, where the arithmetic gives 0.07000000000000001.
        latest = np.abs(np.append(self.start_times, self._end_times)).max(initial=self.schema.dt)
        decimals = 14 - int(np.floor(np.log10(latest)))
        done = 0
        for states, forcing in self._blocks:
            rows = np.arange(done, done + len(states))
            fragments = np.searchsorted(self.bounds, rows, "right") - 1
            times = self.start_times[fragments] + (rows - self.bounds[fragments]) * self.schema.dt
            yield Block(fragments, times.round(decimals) if 0 < decimals < 22 else times, states, forcing)
            done += len(states)
