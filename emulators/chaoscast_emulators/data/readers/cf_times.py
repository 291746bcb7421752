"""Times that count from a date, as in CF's `hours since 1900-01-01`, on any of cftime's calendars."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

import cftime
import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.calendar import MODEL_CALENDARS, Dates, after, last_days
from chaoscast_emulators.data.readers.sampling import Stamps, follows_months, usual_step

_SINCE = re.compile(
    r"(?i)(\w+) +since +(-?\d{1,4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?(?:[T ]+(\d\d?)(?::(\d\d?)(?::([\d.]+))?)?)?"
    r" *(Z|UTC|GMT)? *(?:([-+]?)(\d\d?):?(\d\d)?)?"
)


class Reference(NamedTuple):
    unit: str
    date: cftime.datetime
    is_utc: bool
    """Whether the text named a zone."""

    @property
    def seconds(self) -> float:
        """In one unit."""
        if self.unit == "nanoseconds":
            return 1e-9
        return float(np.ptp(cftime.num2date([0, 1], f"{self.unit} since 2000-01-01")).total_seconds())


def reference_of(units: str, calendar: str) -> Reference:
    """cftime's own parser drops, without a word, an hour with no minutes and a zone such as -6:00."""
    if not (match := _SINCE.fullmatch(units)):
        raise ValueError(units)
    unit, year, month, day, hour, minute, second, utc, sign, hours, minutes = match.groups("")
    if int(year) == 0 and calendar in ("standard", "gregorian", "julian"):
        raise ValueError(units)  # They have no year 0, and programs disagree on what it means.
    east = int(f"{sign}1") * timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    time = timedelta(hours=int(hour or 0), minutes=int(minute or 0), seconds=float(second or 0))
    date = cftime.datetime(int(year), int(month or 1), int(day or 1), calendar=calendar)
    return Reference(unit.lower(), date + (time - east), bool(utc or hours))


def seconds_after(start: cftime.datetime, seconds: Floats) -> Dates | Stamps:
    """Real dates, or else stamps that count from the first new year of a model's calendar."""
    low = np.nanmin(seconds)
    first = start + timedelta(seconds=low)
    if not (np.nanmax(seconds) - low) * 1e6 < 2**62:
        raise OverflowError
    # Months go by their names, also where a calendar is Julian, or skips ten days in 1582.
    if usual_step(np.unique(seconds[:2000])) >= 27 * 86_400:
        distinct, rows = np.unique(seconds, return_inverse=True)
        named = np.array([_named_alike(start + timedelta(seconds=s)) if s == s else "NaT" for s in distinct], "M8[us]")
        if follows_months(named[~np.isnat(named)]):
            return (named.astype("M8[M]").astype("M8[us]") if start.calendar in MODEL_CALENDARS else named)[rows]
    if start.calendar in MODEL_CALENDARS:
        year = min(max(first.year, 1), 9999)
        shift = (start - cftime.datetime(year, 1, 1, calendar=start.calendar)).total_seconds()
        return Stamps(seconds + shift, "seconds", datetime(year, 1, 1), start.calendar)
    first = first if start.calendar == "proleptic_gregorian" else first.change_calendar("proleptic_gregorian")
    return after(_named_alike(first), (seconds - low) * 1e6)


def _named_alike(date: cftime.datetime) -> np.datetime64:
    """The real date that is written the same way, or the last of its month."""
    first = np.datetime64(datetime(date.year, date.month, 1, date.hour, date.minute, date.second, date.microsecond))
    month = first.astype("M8[M]")
    return np.datetime64(first + min(np.timedelta64(date.day - 1, "D"), last_days(month) - month))
