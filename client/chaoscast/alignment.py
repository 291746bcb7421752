"""Lining a second table up with a history by its times: the forcing that follows, or the truth."""

import warnings
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd
from pandas.api.types import is_numeric_dtype
from pandas.tseries.api import guess_datetime_format

from chaoscast.errors import Refused
from chaoscast.frames import Times, split_times


def timed(frame: pd.DataFrame, wanted: Sequence[str]) -> "tuple[Times | None, pd.DataFrame]":
    """As `split_times`, but a column of dates that are still text counts too."""
    times, table = split_times(frame, wanted)
    if times is None:
        columns = (pd.Index(column) for _, column in table.items() if not is_numeric_dtype(column))
        times = next((column for column in columns if column.is_unique and _readings(column)), None)
    return times, table


def comparable(times: Times, present: Times, step_seconds: float) -> Times:
    """`times` as dates in the zone of `present`, if both are dates."""
    if not isinstance(present, pd.DatetimeIndex) or is_numeric_dtype(times) or times.empty:
        return times
    readings = [times] if isinstance(times, pd.DatetimeIndex) else _readings(times)

    def misfit(dates: pd.DatetimeIndex) -> float:
        """Text such as 01/02/2024 has two readings, and the right one has the next steps. Both may have the first."""
        seconds = pd.Series((dates - present[-1]).total_seconds())
        return sum(float((seconds - steps * step_seconds).abs().min()) for steps in (1, 2))

    return min((_in_zone_of(dates, present) for dates in readings), key=misfit, default=times)


def during(table: pd.DataFrame, present: Times, ahead: Times) -> pd.DataFrame:
    """The rows of the truth that fall within the times `ahead`."""
    step = ahead[0] - present[-1]
    times = comparable(table.index, present, step.total_seconds()) if isinstance(step, pd.Timedelta) else table.index
    if times.dtype.kind == "O" or isinstance(times, pd.DatetimeIndex) != isinstance(ahead, pd.DatetimeIndex):
        raise Refused(f"truth: its times, such as {times[0]}, are of another kind than the forecast's, {ahead[0]}.")
    within = (times >= ahead[0] - step / 2) & (times <= ahead[-1] + step / 2)
    rows: pd.DataFrame = table.set_axis(times)[within].sort_index()
    if rows.empty or not rows.index.is_unique:
        raise Refused(f"truth: it must be one series with rows between {ahead[0]} and {ahead[-1]}.")
    return rows


def _readings(labels: Times) -> list[pd.DatetimeIndex]:
    """Each way in which all of the labels are dates."""
    text, readings = labels.astype(str), []
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        forms = [guess_datetime_format(first, dayfirst=day) for first in text[:1].dropna() for day in (False, True)]
    for form in dict.fromkeys(filter(None, forms)):
        if form.startswith("%Y") and form.find("%m") > form.find("%d") >= 0:
            continue  # nobody writes the year, then the day, then the month
        with suppress(ValueError):
            local = pd.to_datetime(text, format=form.replace("%z", ""), exact="%z" not in form)
            readings.append(pd.to_datetime(text, format=form, utc=True) if "%z" in form and _hourly(local) else local)
    return readings


def _in_zone_of(dates: pd.DatetimeIndex, present: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """As the service reads them: in UTC, unless all are at one local time of day."""
    if dates.tz is None:
        return dates.tz_localize(present.tz, ambiguous="NaT", nonexistent="NaT")
    return dates.tz_convert(present.tz) if present.tz or _hourly(dates) else dates.tz_localize(None)


def _hourly(dates: pd.DatetimeIndex) -> bool:
    return len(set(dates.dropna().time)) > 1
