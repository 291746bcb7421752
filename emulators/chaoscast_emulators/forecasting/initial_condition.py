"""What one run starts from, and what drives it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.calendar import time_of
from chaoscast_emulators.data.forcing import Forcing, Schedule
from chaoscast_emulators.data.schema import Schema, listing, positions
from chaoscast_emulators.forecasting.checkpoint import Checkpoint
from chaoscast_emulators.forecasting.emulator import Emulator


@dataclass(frozen=True, eq=False)
class InitialCondition:
    """Steps count from the present of the first request, which is step 0; the history lies at negative steps."""

    emulator: Emulator
    variables: tuple[str, ...]
    history: Floats
    """In standard units. A continued run has no rows."""
    schedule: Schedule
    time: float | None
    """Of step 0, in the unit of `dt`."""
    elapsed: int = 0
    """The step of the present."""

    @classmethod
    def of(
        cls,
        emulator: Emulator,
        history: Floats,
        names: tuple[str, ...] | None,
        forcing: Mapping[str, Forcing],
        time: float | str | None,
        steps: int,
    ) -> Self:
        schema, spec = emulator.schema, emulator.spec
        variables, history = _columns(emulator, history, names)
        if len(history) < spec.history_needed:
            raise InputError(f"history: the model needs at least {spec.history_needed} rows, not {len(history)}.")
        if time is None and spec.needs_time:
            raise InputError("time: the model uses the time of year, so give the date of the last history row.")
        schedule = Schedule(schema.forcings, forcing, len(history), steps)
        with np.errstate(over="ignore"):
            standard = emulator.scaling.states(history)
        return cls(emulator, variables, standard, schedule, None if time is None else time_of(schema, time))

    @classmethod
    def continued(cls, emulator: Emulator, after: Checkpoint, forcing: Mapping[str, Forcing], steps: int) -> Self:
        schedule = Schedule(emulator.schema.forcings, forcing, 1, steps)
        return cls(emulator, after.variables, np.empty((0, after.width)), schedule, after.time, after.elapsed)

    @property
    def schema(self) -> Schema:
        """The model's, with the columns of this run."""
        schema = self.emulator.schema
        if self.variables == schema.variables:
            return schema
        units = {name: unit for name, unit in schema.units.items() if name in self.variables + schema.forcings}
        return schema.model_copy(update={"variables": self.variables, "layout": "sites", "grid": None, "units": units})

    def times(self, steps: Integers) -> Floats:
        return (self.time or 0.0) + steps * self.emulator.schema.dt

    def given_forcing(self, first: int, stop: int) -> Floats:
        """(step, forcing), in the user's units."""
        offset = self.schedule.history - 1 - self.elapsed
        return self.schedule.rows(first + offset, stop + offset)

    def forcing(self, first: int, stop: int) -> Floats:
        """The same as the stepper takes it."""
        times = self.times(np.arange(first, stop + 1))
        return self.emulator.drive(self.given_forcing(first, stop + 1), self.emulator.schema, times)


def _columns(emulator: Emulator, history: Floats, names: tuple[str, ...] | None) -> tuple[tuple[str, ...], Floats]:
    """The run's variables, and the history's columns for them."""
    schema, width = emulator.schema, history.shape[1]
    if names is None:
        if width == len(schema.variables):
            return schema.variables, history
        if not emulator.spec.shared:
            wanted = f"{len(schema.variables)} values ({listing(schema.variables)})"
            raise InputError(f"history: each row needs {wanted}, not {width}.")
        names = tuple(f"site{index}" for index in range(width))
    if len(names) != width:
        raise InputError(f"variables: there are {len(names)} names for the history's {width} columns.")
    if repeated := [name for name, count in Counter(names + schema.forcings).items() if count > 1]:
        raise InputError(f"variables: {repeated[0]!r} is named twice, or is a forcing.")
    if emulator.spec.shared:
        return names, history
    return schema.variables, history[:, positions(schema.variables, names, "variables")]
