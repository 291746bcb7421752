"""The time columns of a table, as one number for each row."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Any

import cftime
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.calendar import MODEL_CALENDARS, Dates, after
from chaoscast_emulators.data.readers.cf_times import reference_of, seconds_after
from chaoscast_emulators.data.readers.dates import Parsed, joined, parse_dates
from chaoscast_emulators.data.readers.inference import DATE_PARTS, DAY_OF_YEAR, is_packed_day, is_time_of_day
from chaoscast_emulators.data.readers.month_table import MONTH_NAMES
from chaoscast_emulators.data.readers.numbers import NUMBER
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.sampling import Stamps, follows_months, in_seconds
from chaoscast_emulators.data.readers.table import NOT_DATA, Column, Table, Text, loosely
from chaoscast_emulators.data.zones import local_of, offset_name, utc_of

_SECOND, _DAY = np.timedelta64(1, "s"), np.timedelta64(1, "D")
_SEVERAL = "time: several columns must be a date and a time of day, or year, month, day and so on."
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "µs": 1e6, "ns": 1e9}
_PACKED = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def stamps_of(columns: list[Column], table: Table, options: ReadOptions) -> Stamps:
    first, zone = columns[0], options.time_zone or columns[0].zone or None
    calendar = options.calendar if options.calendar in MODEL_CALENDARS else first.calendar
    columns, later_days = _on_the_first(columns) if calendar in MODEL_CALENDARS else (columns, 0)
    times, offsets = _parsed(columns, table, options.date_format)
    if times.dtype.kind != "M":
        numbers = times.astype(np.float64, copy=False)
        if np.isinf(numbers).any():
            raise InputError(f"time: it is infinite on {table.place(int(np.isinf(numbers).argmax()))}.")
        if first.numbers is None or np.isnan(numbers).all():
            return Stamps(numbers)
        if " since " in first.unit.lower():
            return _from_cf(numbers, replace(first, calendar=calendar), table, zone)
        if isinstance(dated := _from_numbers(numbers, first, table), Stamps):
            return dated
        times, offsets = dated[0], dated[1] if zone else None
    if calendar in MODEL_CALENDARS and not np.isnat(times).all():
        return _on_model_calendar(times, later_days, calendar, table)
    return _in_zone(times.astype("datetime64[us]"), offsets, zone)


def _parsed(columns: list[Column], table: Table, date_format: str | None) -> Parsed:
    first, last = columns[0], columns[-1]
    texts = [column.values for column in columns if isinstance(column.values, Text)]
    if len(texts) == len(columns):
        if (stray := texts[0].first_stray) > 0 and NUMBER.fullmatch(texts[0].at(0)):
            raise InputError(f"time: {texts[0].at(stray)!r} on {table.place(stray)} is not a number. {NOT_DATA}")
        return parse_dates(texts[0] if len(texts) == 1 else joined(texts), date_format, table.place, first.unit)
    if len(columns) == 1:
        return np.asarray(first.values), np.zeros(1) if first.zone else None
    if is_time_of_day(last):
        days = pa.array(_days(columns[:-1], table, None).astype("datetime64[D]"), from_pandas=True).cast(pa.string())
        return parse_dates(joined([Text(pa.chunked_array([days]), 0, False), texts[-1]]), None, table.place)
    if first.numbers is not None and not is_packed_day(first):
        return _from_parts(columns, table), None
    if len(columns) > 2 or last.numbers is None:
        raise InputError(_SEVERAL)
    return _at_hours(_days([first], table, date_format), last, table), None


def _days(columns: list[Column], table: Table, date_format: str | None) -> Dates:
    days = _parsed(columns, table, date_format)[0]
    if days.dtype.kind == "M":
        return local_of(days, columns[0].zone) if columns[0].zone else days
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


def _from_numbers(numbers: Floats, column: Column, table: Table) -> Stamps | Parsed:
    """Numbers that stand for dates: 19580329, years, Unix or spreadsheet time. Any others stay numbers."""
    known, name = numbers[~np.isnan(numbers)], loosely(column.name)
    low, high, is_whole = known.min(), known.max(), np.array_equal(known, np.rint(known))
    counts_years = re.search(r"\b(years?|yr)\b", name) and not re.search(r"\b(bp|ago|age)\b", name)
    if counts_years and is_whole and low >= 1000 and high <= 9999:
        return Stamps(numbers - low, "years", datetime(int(low), 1, 1))
    if high < 3000 and (dotted := _dotted_months(numbers, is_named=bool(re.search("date|month", name)))) is not None:
        return dotted, None
    if low >= 1000 and high < 3000 and _is_monthly(known):
        # The margin keeps a rounded 1958.083 in February.
        months = np.floor(numbers * 12 + 0.1)
        year, month = divmod(int(np.nanmin(months)), 12)
        return Stamps(months - np.nanmin(months), "months", datetime(year, month + 1, 1))
    if is_whole and not column.unit and (dates := _unpacked(numbers, low, high)) is not None:
        return dates, None
    rates = [_PER_SECOND[column.unit]] if column.unit in _PER_SECOND else _PER_SECOND.values()
    for per_second in rates if re.search("date|stamp|epoch|unix", name) else ():
        if low >= 1e8 * per_second and high < 5e9 * per_second:
            return after(np.datetime64(0, "us"), numbers * (1e6 / per_second)), np.zeros(1)
    # A timestamp may count a logger's seconds too, so its days must lie between 1970 and 2050.
    first, last = (25_569, 55_000) if "stamp" in name else (10_000, 80_000)
    if re.fullmatch("date ?(time)?|time ?stamp", name) and not column.unit and first <= low <= high < last:
        table.notes.append(f"The numbers in {column.name!r} were read as a sheet's days since {table.serial_origin}.")
        return after(np.datetime64(table.serial_origin, "us"), in_seconds(numbers, 86_400).round(3) * 1e6), None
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


def _from_cf(numbers: Floats, column: Column, table: Table, zone: str | None) -> Stamps:
    try:
        reference = reference_of(column.unit, column.calendar)
        if (unit := reference.unit.rstrip("s").removeprefix("common_")) in ("month", "year"):
            # Steps are often stamped in their middle, as 0.5, 1.5, …
            if np.nanmax((numbers - np.nanmin(numbers)) % 1):
                return Stamps(numbers)
            origin = datetime.fromisoformat(reference.date.isoformat())
            return Stamps(np.floor(numbers), "months" if unit == "month" else "years", origin, zone=zone)
        dates = seconds_after(reference.date, in_seconds(numbers, reference.seconds))
    except (ValueError, OverflowError):
        table.notes.append(f"Times in {column.unit!r} on the {column.calendar} calendar are no dates, so stay numbers.")
        return Stamps(numbers)
    offsets = np.zeros(1) if zone and reference.is_utc else None
    return dates if isinstance(dates, Stamps) else _in_zone(dates, offsets, zone)


def _on_the_first(columns: list[Column]) -> tuple[list[Column], NDArray[Any] | int]:
    """The dates moved to the first of their month, and by how many days. No parser would take 30 February."""
    if isinstance(text := columns[0].values, Text):
        cells = pd.Series(text.cells, dtype="str")
        days = cells.str.extract(r"^\d{4}-\d\d-(\d\d)", expand=False).astype(float).fillna(1).to_numpy()
        firsts = pa.chunked_array([pa.array(cells.str.replace(r"^(\d{4}-\d\d)-\d\d", r"\1-01", regex=True))])
        return [replace(columns[0], values=replace(text, cells=firsts.cast(pa.string()))), *columns[1:]], days - 1
    if len(columns) > 2 and loosely(columns[2].name) in DATE_PARTS["day"] and (day := columns[2].numbers) is not None:
        return [*columns[:2], replace(columns[2], values=day * 0 + 1), *columns[3:]], day - 1
    return columns, 0


def _on_model_calendar(dates: Dates, later_days: NDArray[Any] | int, calendar: str, table: Table) -> Stamps:
    months = dates.astype("datetime64[M]")
    days = (dates - months) / _DAY + later_days
    distinct, rows = np.unique(np.where(np.isnat(months), 0, months.astype(np.int64)), return_inverse=True)
    firsts = [cftime.datetime(1970 + month // 12, month % 12 + 1, 1, calendar=calendar) for month in distinct.tolist()]
    if (wrong := (days < 0) | (days >= np.array([first.daysinmonth for first in firsts])[rows])).any():
        raise InputError(f"calendar: the date on {table.place(int(wrong.argmax()))} is not a day of {calendar!r}.")
    seconds = np.array([(first - firsts[0]).total_seconds() for first in firsts])[rows] + (days * 86_400).round(6)
    dated = seconds_after(firsts[0], seconds)
    return dated if isinstance(dated, Stamps) else _from_dates(dated)


def _in_zone(local: Dates, offsets: Floats | None, zone: str | None) -> Stamps:
    """Daily and slower records are even on the local clock, through summer time. Faster ones are even in UTC."""
    if offsets is None and zone is None:
        return _from_dates(local)
    if offsets is not None:
        utc = local - np.nan_to_num(offsets).astype("timedelta64[m]")
        local = local_of(utc, zone) if zone else local
        if zone is None and (east := np.nanmin(offsets)) == np.nanmax(offsets):
            zone = offset_name(east) if east else "UTC"
    known = local[~np.isnat(local)]
    hours = known - known.astype("datetime64[D]")
    if (hours == hours[:1]).all():
        return replace(_from_dates(local), zone=zone)
    zone = zone or "UTC"
    return replace(_from_dates(utc_of(local, zone) if offsets is None else utc), zone=zone, is_utc=True)


def _from_dates(dates: Dates) -> Stamps:
    """In months or years if the dates keep their place in the month, else in seconds."""
    rising = np.sort(dates[~np.isnat(dates)].view(np.int64)).view(dates.dtype)  # np.unique hashes, which is far slower
    if not len(rising):
        return Stamps(np.full(len(dates), np.nan))
    distinct = rising[np.append(True, rising[1:] != rising[:-1])]
    origin = distinct[0].item()
    if not isinstance(origin, datetime):
        raise InputError(f"time: {distinct[0]} is outside the years 1 to 9999.")
    if not follows_months(distinct):
        return Stamps((dates - distinct[0]) / _SECOND, "seconds", origin)
    months = (dates.astype("datetime64[M]") - distinct[0].astype("datetime64[M]")) / np.timedelta64(1, "M")
    return Stamps(months, "months", origin) if np.nansum(months % 12) else Stamps(months / 12, "years", origin)
