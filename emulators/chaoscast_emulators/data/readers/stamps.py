"""The time columns of a table, as one number for each row."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import cftime
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.calendar import Dates, after
from chaoscast_emulators.data.readers.clues import is_packed_day, is_time_of_day
from chaoscast_emulators.data.readers.dates import joined, parse_dates
from chaoscast_emulators.data.readers.month_table import MONTH_NAMES
from chaoscast_emulators.data.readers.numbers import NUMBER
from chaoscast_emulators.data.readers.table import Column, Table, Text, loosely
from chaoscast_emulators.data.schema import TimeUnit

DATE_PARTS = {
    "year": ("year", "yr", "yyyy", "yy"),
    "month": ("month", "mon", "mo", "mm"),
    "day": ("day", "dy", "dd"),
    "hour": ("hour", "hr", "hh"),
    "minute": ("minute", "mn", "mm"),
    "second": ("second", "sec", "ss"),
}
"""The names that each part's column goes by."""
DAY_OF_YEAR = ("doy", "day of year", "dayofyear", "yday")
_SECOND, _DAY = np.timedelta64(1, "s"), np.timedelta64(1, "D")
_SPREADSHEET_ORIGIN = np.datetime64("1899-12-30", "us")
_SEVERAL = "time: several columns must be a date and a time of day, or year, month, day and so on."
_SINCE = re.compile(r"(\w+) since (.+)", re.IGNORECASE)
_REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian", "julian")
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "µs": 1e6, "ns": 1e9}
_PACKED = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


@dataclass(frozen=True)
class Stamps:
    times: Floats
    """NaN where the file has none."""
    unit: TimeUnit | None = None
    origin: datetime | None = None


def stamps_of(columns: list[Column], table: Table, date_format: str | None) -> Stamps:
    parsed = _parsed(columns, table, date_format)
    if parsed.dtype.kind == "M":
        return _from_dates(parsed.astype("datetime64[us]"))
    numbers = parsed.astype(np.float64, copy=False)
    if np.isinf(numbers).any():
        raise InputError(f"time: it is infinite on {table.place(int(np.isinf(numbers).argmax()))}.")
    is_plain = columns[0].numbers is None or np.isnan(numbers).all()
    return Stamps(numbers) if is_plain else _from_numbers(numbers, columns[0], table)


def _parsed(columns: list[Column], table: Table, date_format: str | None) -> NDArray[Any]:
    """Dates or numbers."""
    first, last = columns[0], columns[-1]
    texts = [column.values for column in columns if isinstance(column.values, Text)]
    if len(texts) == len(columns):
        if (stray := texts[0].first_stray) > 0 and NUMBER.fullmatch(texts[0].at(0)):
            raise InputError(f"time: {texts[0].at(stray)!r} on {table.place(stray)} is not a number.")
        return parse_dates(texts[0] if len(texts) == 1 else joined(texts), date_format, table.place, first.unit)
    if len(columns) == 1:
        return np.asarray(first.values)
    if is_time_of_day(last):
        days = pa.array(_days(columns[:-1], table, None).astype("datetime64[D]"), from_pandas=True).cast(pa.string())
        return parse_dates(joined([Text(pa.chunked_array([days]), 0, False), texts[-1]]), None, table.place)
    if first.numbers is not None and not is_packed_day(first):
        return _from_parts(columns, table)
    if len(columns) > 2 or last.numbers is None:
        raise InputError(_SEVERAL)
    return _at_hours(_days([first], table, date_format), last, table)


def _days(columns: list[Column], table: Table, date_format: str | None) -> Dates:
    days = _parsed(columns, table, date_format)
    if days.dtype.kind == "M":
        return days
    if is_packed_day(columns[0]) and (dates := _unpacked(days, np.nanmin(days), np.nanmax(days))) is not None:
        return dates
    raise InputError(_SEVERAL)


def _at_hours(days: Dates, hour: Column, table: Table) -> Dates:
    hours = _part_numbers(hour, table)
    if (wrong := (hours < 0) | (hours > 24)).any():
        raise InputError(f"time: {hour.name} on {table.place(int(wrong.argmax()))} is not an hour from 0 to 24.")
    return np.asarray(days.astype("datetime64[us]") + np.rint(hours * 3.6e9).astype("timedelta64[us]"))


def _from_parts(columns: list[Column], table: Table) -> Dates:
    """Year, month, day, hour, minute and second, as far as they are given. A day of the year takes two places."""
    values = [_part_numbers(column, table) for column in columns]
    by_day_of_year = loosely(columns[1].name) in DAY_OF_YEAR
    if by_day_of_year:
        values[1:2] = [np.ones(len(table)), values[1]]
    if len(values) > len(DATE_PARTS):
        raise InputError(_SEVERAL)
    parts = pd.DataFrame(dict(zip(DATE_PARTS, values, strict=False)))
    days = parts.get("day", default=1.0) - np.ones(len(table))
    # Days are added afterwards, since pandas would roll day 101 over into the month.
    firsts = pd.to_datetime(parts.assign(day=1), errors="coerce")
    dates = firsts + pd.to_timedelta(np.clip(days, -1, 367), unit="D")
    is_inside = dates.dt.year == firsts.dt.year if by_day_of_year else dates.dt.month == firsts.dt.month
    is_valid = is_inside & parts["month"].isin(range(1, 13)) & (parts["year"] % 1 == 0)
    if (wrong := (~is_valid & parts.notna().all(axis=1)).to_numpy()).any():
        names = ", ".join(column.name for column in columns)
        raise InputError(f"time: {names} on {table.place(int(wrong.argmax()))} do not make a date.")
    return np.asarray(dates, dtype="datetime64[us]")


def _part_numbers(column: Column, table: Table) -> Floats:
    if column.numbers is not None:
        return column.numbers.astype(np.float64)
    if not isinstance(text := column.values, Text):
        raise InputError(_SEVERAL)
    words = pd.Series(text.cells, dtype="str")
    months = words.str[:3].str.lower().map({name: at + 1 for at, name in enumerate(MONTH_NAMES)})
    if (unread := (months.isna() & words.notna()).to_numpy()).any():
        row = max(int(unread.argmax()), text.first_stray)
        raise InputError(f"time: {text.at(row)!r} on {table.place(row)} is neither a number nor a month.")
    return np.asarray(months, dtype=np.float64)


def _from_numbers(numbers: Floats, column: Column, table: Table) -> Stamps:
    """Numbers that stand for dates: CF times, 19580329, years, Unix or spreadsheet time. Any others stay numbers."""
    if since := _SINCE.fullmatch(column.unit):
        return _from_cf(numbers, since[1].lower(), since[2], column, table)
    known, name = numbers[~np.isnan(numbers)], loosely(column.name)
    low, high, is_whole = known.min(), known.max(), np.array_equal(known, np.rint(known))
    counts_years = re.search(r"\b(years?|yr)\b", name) and not re.search(r"\b(bp|ago|age)\b", name)
    if counts_years and is_whole and low >= 1000 and high <= 9999:
        return Stamps(numbers - low, "years", datetime(int(low), 1, 1))
    if high < 3000 and (dotted := _dotted_months(numbers, is_named=bool(re.search("date|month", name)))) is not None:
        return _from_dates(dotted)
    if low >= 1000 and high < 3000 and _is_monthly(known):
        # The margin keeps a rounded 1958.083 in February.
        months = np.floor(numbers * 12 + 0.1)
        year, month = divmod(int(np.nanmin(months)), 12)
        return Stamps(months - np.nanmin(months), "months", datetime(year, month + 1, 1))
    if is_whole and not column.unit and (dates := _unpacked(numbers, low, high)) is not None:
        return _from_dates(dates)
    rates = [_PER_SECOND[column.unit]] if column.unit in _PER_SECOND else _PER_SECOND.values()
    for per_second in rates if re.search("date|stamp|epoch|unix", name) else ():
        if low >= 1e8 * per_second and high < 5e9 * per_second:
            return _from_dates(after(np.datetime64(0, "us"), numbers * (1e6 / per_second)))
    if re.fullmatch("date ?(time)?", name) and not column.unit and low >= 10_000 and high < 80_000:
        table.notes.append(f"The numbers in {column.name!r} were read as a spreadsheet's dates, in days since 1900.")
        return _from_dates(after(_SPREADSHEET_ORIGIN, np.round(numbers * 86_400, 3) * 1e6))
    return Stamps(numbers)


def _dotted_months(numbers: Floats, is_named: bool) -> Dates | None:
    """Months written as 2004.03 or 03.2004, which pass for numbers. Within one year only a name tells them apart."""
    known = ~np.isnan(numbers)
    year_first = np.nanmin(numbers) > 1000
    if np.nanmin(numbers) < 1 or (not year_first and np.nanmax(numbers) > 13):
        return None
    before, behind = np.floor(numbers), numbers % 1 * (100 if year_first else 10_000)
    years, months = (before, np.rint(behind)) if year_first else (np.rint(behind), before)
    fits = (np.abs(behind - np.rint(behind)) < 1e-6) & (months >= 1) & (months <= 12) & (years >= 1000) & (years < 3000)
    if not (fits[known].all() and np.ptp(months[known]) > 1 and (is_named or np.ptp(years[known]))):
        return None
    return np.asarray((12 * (years - 1970) + months - 1).astype("datetime64[M]"), dtype="datetime64[us]")


def _is_monthly(years: Floats) -> bool:
    steps = np.diff(np.unique(years))
    # Steps that are only near a twelfth, such as 0.08, drift through the month.
    drift = np.ptp((12 * (years - years[0]) + 0.5) % 1)
    return len(steps) > 0 and abs(12 * float(np.median(steps)) - 1) < 0.05 and steps.min() > 0.06 and bool(drift < 0.3)


def _unpacked(numbers: Floats, low: float, high: float) -> Dates | None:
    digits = len(f"{high:.0f}")
    if digits not in _PACKED or not 1500 <= low / 10 ** (digits - 4) <= high / 10 ** (digits - 4) < 2500:
        return None
    cells = pd.Series(numbers).astype("Int64").astype("str")
    dates = pd.to_datetime(cells, format=_PACKED[digits], errors="coerce").to_numpy().astype("datetime64[us]")
    return dates if np.array_equal(np.isnat(dates), np.isnan(numbers)) else None


def _from_cf(numbers: Floats, unit: str, reference: str, column: Column, table: Table) -> Stamps:
    def date(amounts: object, units: str = column.unit) -> Any:
        return cftime.num2date(amounts, units, column.calendar)

    low, known = np.nanmin(numbers), ~np.isnan(numbers)
    try:
        if unit.rstrip("s") in ("month", "year"):
            start = date(0, f"days since {reference}")
            origin = datetime(start.year, start.month, start.day, start.hour, start.minute, start.second)
            # Steps are often stamped in their middle, as 0.5, 1.5, …
            if not ((numbers[known] - low) % 1).any():
                return Stamps(np.floor(numbers), "months" if unit.startswith("month") else "years", origin)
            return Stamps(numbers)
        if unit == "nanoseconds":
            numbers, low, unit = numbers / 1000, low / 1000, "microseconds"
        units = f"{unit} since {reference}"
        length = (date(1, units) - date(0, units)) / timedelta(microseconds=1)
        if column.calendar in _REAL_CALENDARS:
            first = date(low, units)
            first = first if column.calendar == "proleptic_gregorian" else first.change_calendar("proleptic_gregorian")
            start = np.datetime64(datetime.fromisoformat(first.isoformat()), "us")
            if (np.nanmax(numbers) - low) * length < 2**62:
                return _from_dates(after(start, (numbers - low) * length))
        elif known.all() and np.diff(np.unique(numbers)).min(initial=np.inf) * length >= 28 * 86_400e6:
            months = np.array([12 * (d.year - 1970) + d.month - 1 for d in date(numbers, units)])
            return _from_dates(months.astype("datetime64[M]").astype("datetime64[us]"))
    except (ValueError, OverflowError, TypeError):
        pass
    table.notes.append(
        f"Times in {column.unit!r} on the {column.calendar} calendar are not real dates, and stay numbers."
    )
    return Stamps(numbers)


def _from_dates(dates: Dates) -> Stamps:
    """In months or years if the dates keep their place in the month, else in seconds."""
    distinct = np.unique(dates[~np.isnat(dates)])
    if not len(distinct):
        return Stamps(np.full(len(dates), np.nan))
    origin = distinct[0].item()
    if not isinstance(origin, datetime):
        raise InputError(f"time: {distinct[0]} is outside the years 1 to 9999.")
    if not _follows_months(distinct):
        return Stamps((dates - distinct[0]) / _SECOND, "seconds", origin)
    months = (dates.astype("datetime64[M]") - distinct[0].astype("datetime64[M]")) / np.timedelta64(1, "M")
    return Stamps(months, "months", origin) if np.nansum(months % 12) else Stamps(months / 12, "years", origin)


def _follows_months(distinct: Dates) -> bool:
    steps = np.diff(distinct)
    if not len(steps) or np.median(steps) < 27 * _DAY:
        return False
    months, days = distinct.astype("datetime64[M]"), distinct.astype("datetime64[D]")
    from_start, to_end = (days - months) / _DAY, (months + np.timedelta64(1, "M") - days) / _DAY
    spread = min(np.ptp(from_start), np.ptp(to_end))
    # Mid-month stamps wander by a day or two, and so do a few steps of exactly 30 days.
    return bool(spread == 0 or (spread <= 3 and np.ptp(steps) > np.timedelta64(0, "s")))
