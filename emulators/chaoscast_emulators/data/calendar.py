"""Between the times of a dated series, which count from its origin, and dates.

`iso_dates` and `time_of` work on every calendar. `dates_of` gives NumPy's dates, which have no 30 February.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

import cftime
import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.schema import Schema

Dates: TypeAlias = NDArray[np.datetime64]

MONTHS = {"months": 1, "years": 12}
MICROSECONDS = {"seconds": 10**6, "days": 86_400 * 10**6}
MODEL_CALENDARS = {"noleap": 365, "all_leap": 366, "360_day": 360}
"""The days in a year of each."""
_DAY = np.timedelta64(1, "D")
_MEAN_YEAR = 365.2425
_ISO_DAY = re.compile(r"(\d{4}-\d\d)-(0[1-9]|[12]\d|3[01])(.*)")
# Monday, Friday and the next Monday, on each count.
_WEEK, _BUSINESS_WEEK = (0, 4, 7), (0, 4, 5)


def dates_of(schema: Schema, times: ArrayLike) -> Dates:
    """The date of each time, to the microsecond.

    Months and years keep the origin's day of the month, or stay at the month's end if the origin is there.
    """
    start, unit = _origin_and_unit(schema)
    origin, elapsed = np.datetime64(start, "us"), _within_dates(schema, times)
    if schema.calendar in MODEL_CALENDARS:
        raise InputError(f"time: days on the {schema.calendar} calendar are not real dates.")
    if unit in MICROSECONDS:
        return after(origin, _with_weekends(schema, elapsed) * MICROSECONDS[unit])
    first_month, first_day = origin.astype("datetime64[M]"), origin.astype("datetime64[D]")
    months = first_month + np.rint(elapsed * MONTHS[unit]).astype("timedelta64[M]")
    days = last_days(months)
    if first_day != last_days(first_month):
        days = np.minimum(days, months + (first_day - first_month))
    return np.asarray(days + (origin - first_day))


def times_of(schema: Schema, dates: ArrayLike) -> Floats:
    """The inverse of `dates_of`. Any day of a month stands for that month, and any day of a year for that year.

    Among business days, a weekend falls between the whole numbers of its Friday and its Monday.
    """
    start, unit = _origin_and_unit(schema)
    origin, stamps = np.datetime64(start, "us"), np.asarray(dates, dtype="datetime64[us]")
    if schema.calendar in MODEL_CALENDARS:
        return np.array([time_of(schema, text) for text in np.datetime_as_string(stamps).flat]).reshape(stamps.shape)
    if unit in MONTHS:
        period = "datetime64[M]" if unit == "months" else "datetime64[Y]"
        return np.asarray((stamps.astype(period) - origin.astype(period)).astype(np.float64))
    elapsed = np.asarray((stamps - origin).astype(np.int64) / MICROSECONDS[unit])
    return without_weekends(start, elapsed) if schema.calendar == "business" else elapsed


def has_calendar_dates(schema: Schema, times: ArrayLike) -> bool:
    """Whether the series is dated, and these times lie in the years 1 to 9999. A long rollout can leave them."""
    if not schema.has_dates:
        return False
    last_day = "9999-12-30" if schema.calendar == "360_day" else "9999-12-31"
    earliest, latest = times_of(schema, ["0001-01-01", last_day])
    elapsed = np.asarray(times, dtype=np.float64)
    return bool(((earliest <= elapsed) & (elapsed <= latest)).all())


def iso_dates(schema: Schema, times: ArrayLike) -> list[str]:
    """ISO 8601 text, with a time of day and its fraction only if the series needs them. It names no zone."""
    if schema.calendar in MODEL_CALENDARS:
        return _model_dates(schema, _within_dates(schema, times))
    dates = dates_of(schema, times)
    return list(np.datetime_as_string(dates.astype(f"datetime64[{_precision(schema, dates)}]")).tolist())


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
    text, day = moment + {4: "-01-01", 7: "-01"}.get(len(moment), ""), 0
    if (schema.calendar in MODEL_CALENDARS or schema.time_unit in MONTHS) and (parts := _ISO_DAY.fullmatch(text)):
        # Python has no 30 February, on which a climate model may stamp a day or a month.
        text, day = f"{parts[1]}-01{parts[3]}", int(parts[2])
    try:
        date = datetime.fromisoformat(text)
        if date.tzinfo and schema.time_unit == "seconds" and not day:
            date = date.astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"time: {moment[:40]!r} is not an ISO date such as '2004-12-01'.") from None
    if schema.calendar in MODEL_CALENDARS:
        with suppress(ValueError):
            start, unit = _origin_and_unit(schema)
            elapsed = _on_calendar(schema, date, day) - _on_calendar(schema, start)
            return float(elapsed / timedelta(microseconds=MICROSECONDS[unit]))
    elif schema.calendar != "business" or date.weekday() < 5:
        return float(times_of(schema, [np.datetime64(date.replace(tzinfo=None))])[0])
    raise InputError(f"time: {moment[:40]!r} is not a day of the data's calendar, which is {schema.calendar!r}.")


def days_per_year(schema: Schema) -> float:
    return MODEL_CALENDARS.get(schema.calendar, _MEAN_YEAR)


def years_per_unit(schema: Schema) -> float:
    """On average."""
    unit = _origin_and_unit(schema)[1]
    if unit in MONTHS:
        return MONTHS[unit] / 12
    days = days_per_year(schema) * (5 / 7 if schema.calendar == "business" else 1)
    return MICROSECONDS[unit] / MICROSECONDS["days"] / days


def years_of(schema: Schema, times: Floats, since: int = 0) -> Floats:
    """Decimal years from the start of the year `since`. All years are given the same length."""
    origin, unit = _origin_and_unit(schema)
    if unit in MONTHS:
        # Monthly data are stamped on any day of their month, so the day must not matter.
        return times * years_per_unit(schema) + (origin.month - 1) / 12 + (origin.year - since)
    year = timedelta(days=days_per_year(schema))
    new_year = datetime(2000, 1, 1)
    if schema.calendar in MODEL_CALENDARS:
        start = float((_on_calendar(schema, origin) - _on_calendar(schema, new_year)) / year)
    else:
        start = (origin - new_year) / year
    return _with_weekends(schema, times) * (timedelta(microseconds=MICROSECONDS[unit]) / year) + start + (2000 - since)


def without_weekends(origin: datetime, days: Floats) -> Floats:
    """Days since the origin, as business days."""
    return _recounted(origin.weekday(), days, _WEEK, _BUSINESS_WEEK)


def after(origin: np.datetime64, microseconds: Floats) -> Dates:
    return np.asarray(origin + np.rint(microseconds).astype("timedelta64[us]"))


def _origin_and_unit(schema: Schema) -> tuple[datetime, str]:
    if schema.origin is None or schema.time_unit is None:
        raise InputError("time: the data have no dates.")
    return schema.origin, schema.time_unit


def _within_dates(schema: Schema, times: ArrayLike) -> Floats:
    if not has_calendar_dates(schema, times):
        raise InputError("time: the dates would fall outside the years 1 to 9999.")
    return np.asarray(times, dtype=np.float64)


def last_days(months: Dates | np.datetime64) -> Dates:
    return np.asarray((months + np.timedelta64(1, "M")).astype("datetime64[D]") - _DAY)


def _precision(schema: Schema, dates: Dates) -> str:
    """The coarsest of NumPy's units that keeps these dates and the series' others."""
    origin, unit = _origin_and_unit(schema)
    first_step = np.array([0, min(schema.dt, 1) * MICROSECONDS.get(unit, 0)])
    sample = np.append(dates, after(np.datetime64(origin, "us"), first_step))
    return next(unit for unit in ("D", "s", "ms", "us") if (sample == sample.astype(f"datetime64[{unit}]")).all())


def _with_weekends(schema: Schema, times: Floats) -> Floats:
    is_business = schema.calendar == "business"
    return _recounted(_origin_and_unit(schema)[0].weekday(), times, _BUSINESS_WEEK, _WEEK) if is_business else times


def _recounted(weekday: int, elapsed: Floats, old: tuple[int, ...], new: tuple[int, ...]) -> Floats:
    """Days since an origin on this weekday, from one count of the week's days to another."""
    weeks, days = np.divmod(elapsed + weekday, old[-1])
    return np.asarray(weeks * new[-1] + np.interp(days, old, new) - weekday)


def _on_calendar(schema: Schema, date: datetime, day: int = 0) -> cftime.datetime:
    hour = (date.hour, date.minute, date.second, date.microsecond)
    return cftime.datetime(date.year, date.month, day or date.day, *hour, calendar=schema.calendar)


def _model_dates(schema: Schema, times: Floats) -> list[str]:
    origin, unit = _origin_and_unit(schema)
    # Times of day are the same on every calendar.
    precision = _precision(schema, after(np.datetime64(origin, "us"), times * MICROSECONDS[unit]))
    length = {"D": 10, "s": 19, "ms": 23, "us": 26}[precision]
    dates = cftime.num2date(times, f"{unit} since {origin.isoformat(' ')}", schema.calendar) if len(times) else []
    return [date.isoformat(timespec="microseconds")[:length] for date in np.ravel(dates)]
