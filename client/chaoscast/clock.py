"""A model's time step, and whether a history keeps to it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from chaoscast.errors import Refused
from chaoscast.frames import Floats, Times, numbers

ROWS_TO_TELL = 50
"""How many rows show a history's step. Even a model that reads one must not be fed a series at another step."""

JITTER = 0.25  # of a step: time stamps are often rounded
_DRIFT = 1e-3
_SECONDS = {"seconds": 1, "days": 86_400}
_MEAN_SECONDS = _SECONDS | {"months": 2_629_746, "years": 31_556_952}


@dataclass(frozen=True)
class Clock:
    dt: float
    unit: str | None
    """What `dt` counts, if the model has dates."""
    lead: int = 1
    """How many samples of its training data one step covers."""
    plain_unit: str | None = None
    """What `dt` counts, if the model's times were plain numbers with a unit."""

    @property
    def step_seconds(self) -> float:
        """On average, if the model has dates."""
        return self.dt * _MEAN_SECONDS[self.unit or "seconds"]

    def check_unit(self, unit: str | None, argument: str = "history") -> None:
        """Of plain times. `s` and `seconds` are taken for the same."""
        shorter, longer = sorted(((unit or "").casefold(), (self.plain_unit or "").casefold()), key=len)
        if not longer.startswith(shorter):
            raise Refused(
                f"{argument}: its times are in {unit}, but the model's are in {self.plain_unit}. Convert them."
            )

    def reads(self, times: Times) -> bool:
        """Whether these times can be compared with `dt` as they stand."""
        return isinstance(times, pd.DatetimeIndex) if self.unit else is_numeric_dtype(times)

    def as_read(self, times: Times) -> Times:
        """As the service reads them: daily and slower records go by the local clock, through summer time."""
        return times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) and self.unit != "seconds" else times

    def at(self, moment: Any) -> "Times | None":
        """One time as an index, if it is of the model's kind."""
        with suppress(TypeError, ValueError):
            return self.as_read(pd.DatetimeIndex([moment])) if self.unit else pd.Index([float(moment)])
        return None

    def steps(self, times: Times, present: Times) -> Floats:
        """How many steps each of `times` lies after the last of `present`."""
        return (self._count(self.as_read(times), present) - self._count(present[-1:], present)) / self.dt

    def even_rows(self, times: Times) -> int:
        """How many of the last rows follow each other without a gap. Rows at another step are refused."""
        gaps = np.diff(self.steps(times, times))
        if len(gaps) == 0:
            return 1
        if not np.isfinite(gaps[-1]):
            raise Refused("history: one of the last two rows has no time.")
        even = np.abs(gaps - 1) < JITTER
        usual = np.nanmedian(gaps)
        if usual <= 0 and len(np.unique(times)) == len(times) and not times.is_monotonic_increasing:
            raise Refused("history: the rows must be in the order of time, ending at the present.")
        # Finer rows are one month apart too, where they pass from one month to the next.
        if self.unit and len(finer := np.flatnonzero((gaps == 0) & (times[1:] != times[:-1]))):
            days = (times[finer[-1] + 1] - times[finer[-1]]) / pd.Timedelta(days=1)
            raise self.refusal(0, f"{days:.6g} days")
        if not even[-1] and abs(usual - 1) >= JITTER:
            raise self.refusal(usual)
        if gaps[-1] < 1 - JITTER:
            raise Refused(f"history: the last row, at {times[-1]}, is not a step after the one before it.")
        last = gaps[np.flatnonzero(~even).max(initial=-1) + 1 :]
        if len(last) and abs(last.mean() - 1) > _DRIFT + 2 * np.ptp(last) / len(last):
            raise self.refusal(last.mean())
        return len(last) + 1

    def describe(self, steps: float = 1) -> str:
        return f"{steps * self.dt:.6g} {self.unit or ''}".strip()

    def refusal(self, steps: float, apart: str | None = None) -> Refused:
        """Of a history whose rows are so many `steps` apart."""
        every = round(1 / steps) if steps > 0 else 0
        divides = every > 1 and abs(every * steps - 1) < _DRIFT
        return Refused(
            f"history: its rows are {apart or self.describe(steps)} apart, but the model's dt is {self.describe()}. "
            + (f"To take one row in {every}, set `every` to {every}." if divides else "Nothing is resampled unasked.")
        )

    def _count(self, times: Times, present: Times) -> Floats:
        if not isinstance(times, pd.DatetimeIndex):
            return numbers(times.to_series(), "time")
        if self.unit in _SECONDS:
            return np.asarray((times - present[-1]).total_seconds() / _SECONDS[self.unit])
        years = np.asarray(times.year, dtype=np.float64)
        return years if self.unit == "years" else years * 12 + np.asarray(times.month)
