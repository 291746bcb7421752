"""Between the times of a dated series, which count from its origin, and dates."""

from datetime import UTC, datetime
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.schema import Schema

Dates: TypeAlias = NDArray[np.datetime64]

MONTHS = {"months": 1, "years": 12}
MICROSECONDS = {"seconds": 10**6, "days": 86_400 * 10**6}
_DAY = np.timedelta64(1, "D")


def dates_of(schema: Schema, times: ArrayLike) -> Dates:
    """The date of each time, to the microsecond.

    Months and years keep the origin's day of the month, or stay at the month's end if the origin is there.
    """
    origin, unit = _clock(schema)
    elapsed = np.asarray(times, dtype=np.float64)
    if not has_calendar_dates(schema, elapsed):
        raise InputError("time: the dates would fall outside the years 1 to 9999.")
    if unit in MICROSECONDS:
        return after(origin, elapsed * MICROSECONDS[unit])
    first_month, first_day = origin.astype("datetime64[M]"), origin.astype("datetime64[D]")
    months = first_month + np.rint(elapsed * MONTHS[unit]).astype("timedelta64[M]")
    days = _last_days(months)
    if first_day != _last_days(first_month):
        days = np.minimum(days, months + (first_day - first_month))
    return np.asarray(days + (origin - first_day))


def times_of(schema: Schema, dates: ArrayLike) -> Floats:
    """The inverse of `dates_of`. Any day of a month stands for that month, and any day of a year for that year."""
    origin, unit = _clock(schema)
    stamps = np.asarray(dates, dtype="datetime64[us]")
    if unit in MICROSECONDS:
        return np.asarray((stamps - origin).astype(np.int64) / MICROSECONDS[unit])
    period = "datetime64[M]" if unit == "months" else "datetime64[Y]"
    return np.asarray((stamps.astype(period) - origin.astype(period)).astype(np.float64))


def has_calendar_dates(schema: Schema, times: ArrayLike) -> bool:
    """Whether the series is dated, and these times lie in the years 1 to 9999. A long rollout can leave them."""
    if not schema.has_dates:
        return False
    earliest, latest = times_of(schema, ["0001-01-01", "9999-12-31"])
    elapsed = np.asarray(times, dtype=np.float64)
    return bool(((earliest <= elapsed) & (elapsed <= latest)).all())


def iso_dates(schema: Schema, times: ArrayLike) -> list[str]:
    """ISO 8601 text, with a time of day and its fraction only if the series needs them."""
    dates = dates_of(schema, times)
    sample = np.append(dates, dates_of(schema, [0, min(schema.dt, 1)]))
    unit = next(unit for unit in ("D", "s", "ms", "us") if (sample == sample.astype(f"datetime64[{unit}]")).all())
    return list(np.datetime_as_string(dates.astype(f"datetime64[{unit}]")).tolist())


def time_of(schema: Schema, moment: str | float) -> float:
    """The time of a request's `time`: a number for undated data, else an ISO date, month or year."""
    if not schema.has_dates:
        if isinstance(moment, str):
            raise InputError(f"time: the data have no dates, so give a number, not {moment!r}.")
        return float(moment)
    if schema.time_unit == "years" and not isinstance(moment, str) and float(moment).is_integer():
        moment = f"{moment:04.0f}"
    if not isinstance(moment, str):
        raise InputError(f"time: the data have dates, so give one such as '2004-12-01', not {moment:g}.")
    try:
        date = datetime.fromisoformat(moment + {4: "-01-01", 7: "-01"}.get(len(moment), ""))
        if date.tzinfo and schema.time_unit == "seconds":
            date = date.astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"time: {moment[:40]!r} is not an ISO date such as '2004-12-01'.") from None
    return float(times_of(schema, [np.datetime64(date.replace(tzinfo=None))])[0])


def after(origin: np.datetime64, microseconds: Floats) -> Dates:
    return np.asarray(origin + np.rint(microseconds).astype("timedelta64[us]"))


def _clock(schema: Schema) -> tuple[np.datetime64, str]:
    if schema.origin is None or schema.time_unit is None:
        raise InputError("time: the data have no dates.")
    return np.datetime64(schema.origin, "us"), schema.time_unit


def _last_days(months: Dates | np.datetime64) -> Dates:
    return np.asarray((months + np.timedelta64(1, "M")).astype("datetime64[D]") - _DAY)
