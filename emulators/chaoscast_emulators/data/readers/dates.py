"""Dates and times of day, from text in the usual spellings."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.data.calendar import Dates
from chaoscast_emulators.data.readers.numbers import DOTTED_MONTH
from chaoscast_emulators.data.readers.table import NOT_DATA, Text

Cells: TypeAlias = "pd.Series[Any]"
Place: TypeAlias = Callable[[int], str]
Parsed: TypeAlias = tuple[NDArray[Any], Floats | None]
"""Dates as they are written, or else numbers; and the minutes east of UTC, if the dates name a zone."""

_ZONE = (
    r"(?i)(?P<last>:\d\d(?:[.,]\d+)?)\s?(?:Z|(?:UTC|GMT)?(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?|UTC|GMT)$"
)
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_TIME_OF_DAY = r"\d{1,5}:\d\d(?::\d\d(?:[.,]\d+)?)?"
_TWO_FIELDS = r"\d+:\d\d"
_HOURS_MINUTES, _MINUTES_SECONDS = "%H:%M", "%M:%S"
_STATED_FIELDS = {_HOURS_MINUTES: r"(?i)h\w*:m.*", _MINUTES_SECONDS: r"(?i)m\w*:s.*"}
_NUMERIC_DAYS = [sep.join(order) for sep in "/-" for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))]
_NAMED_DAYS = ["%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%b %d, %Y", "%b %d %Y", "%Y-%b-%d", "%Y %b %d"]
_NAMED_MONTHS = ["%b %Y", "%b-%Y", "%b/%Y", "%Y %b", "%Y-%b"]
_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%Y/%m", "%m/%Y", "%m-%Y"),
    *_NUMERIC_DAYS,
    *(day.replace("%b", month) for day in _NAMED_DAYS + _NAMED_MONTHS for month in ("%b", "%B")),
]
_HOURS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


def looks_dated(text: Text) -> bool:
    """Whether its first cell is a date or a time of day, even an ambiguous one."""
    cells = _cells(text).dropna()[:1]
    if cells.empty or cells.index[0] < text.first_stray:
        return False
    if _is_duration(cells.iloc[0]):
        return True
    first = _standardised(cells)[0].iloc[0]
    return bool(_formats(first, _DAYS) or _formats(first, _short_years()))


def parse_dates(text: Text, date_format: str | None, place: Place, unit: str = "") -> Parsed:
    cells = _cells(text)
    filled = cells.dropna()
    if date_format in (None, *_STATED_FIELDS) and (filled.empty or _is_duration(filled.iloc[0])):
        stated = next((fields for fields, units in _STATED_FIELDS.items() if re.fullmatch(units, unit)), None)
        return _seconds(cells, date_format or stated, text, place), None
    if date_format is not None:
        return _in_given_format(cells, date_format, text, place), np.zeros(1) if "%z" in date_format.lower() else None
    cells, offsets = _standardised(cells)
    local = _in_usual_formats(cells, text, place)
    if offsets is not None and (unzoned := np.isnan(offsets) & ~np.isnat(local)).any():
        row = int(unzoned.argmax())
        raise InputError(f"time: {text.at(row)!r} on {place(row)} has no time zone, while other rows have one.")
    return local, offsets


def joined(parts: list[Text]) -> Text:
    """A date and its time of day, as one column."""
    cells: pa.ChunkedArray = pc.binary_join_element_wise(*(part.cells for part in parts), " ")
    return Text(cells, 0, False)


def _cells(text: Text) -> Cells:
    return pd.Series(text.cells, dtype="str")


def _is_duration(cell: str) -> bool:
    return bool(re.fullmatch(rf"(?:\d+ days? )?{_TIME_OF_DAY}|\d+ days?", cell))


def _seconds(cells: Cells, fields: str | None, text: Text, place: Place) -> Floats:
    """`fields` says what 12:30 is. Without it, only a clock that passes midnight shows that."""
    is_short = cells.str.fullmatch(_TWO_FIELDS).to_numpy(dtype=bool)
    complete = cells.mask(is_short, cells + ":00").str.replace(",", ".")
    seconds = np.array(pd.to_timedelta(complete, errors="coerce").dt.total_seconds(), dtype=np.float64)
    _check_all_read(cells, np.isnan(seconds), text, place, "a time like those above it")
    if fields == _MINUTES_SECONDS:
        seconds[is_short] /= 60
    known = ~np.isnan(seconds)
    midnights = _midnights_passed(seconds[known])
    if fields is None and is_short.any() and not midnights.any():
        row = int(is_short.argmax())
        raise InputError(
            f"time: {text.at(row)!r} on {place(row)} could be hours and minutes, or minutes and seconds; "
            f"set date_format to {_HOURS_MINUTES!r} or {_MINUTES_SECONDS!r}."
        )
    seconds[known] += 86_400 * midnights
    return seconds


def _midnights_passed(seconds: Floats) -> Integers:
    """A clock that falls back by most of a day has passed one."""
    is_clock = seconds.max(initial=0) < 86_400
    return np.cumsum(is_clock & (np.diff(seconds, prepend=seconds[:1]) < -43_200), dtype=np.int64)


def _standardised(cells: Cells) -> tuple[Cells, Floats | None]:
    """With quarters and months in a usual form, no weekdays, and time zones taken off as minutes east."""
    first = cells.dropna().iloc[0]
    if re.fullmatch(r"\d{4}[- ]?[Qq]\d", first):
        for quarter in range(4):
            cells = cells.str.replace(rf"[- ]?[Qq]{quarter + 1}$", f"-{3 * quarter + 1:02}", regex=True)
    elif re.fullmatch(r"\d{4}-?[Mm]\d\d?", first):
        cells = cells.str.replace(r"-?[Mm]", "-", regex=True)
    elif re.fullmatch(DOTTED_MONTH, first):
        cells = cells.str.replace(".", "/")
    elif re.match(_WEEKDAY, first):
        cells = cells.str.replace(_WEEKDAY, "", regex=True)
    if not pc.any(pc.match_substring_regex(written := pa.array(cells, pa.string()), _ZONE)).as_py():
        return cells, None
    zones = pc.extract_regex(written, _ZONE)
    sign, hours, minutes = (pc.struct_field(zones, name) for name in ("sign", "hours", "minutes"))
    east = [
        np.asarray(pc.binary_join_element_wise(sign, "0", part, "").cast(pa.float64())) for part in (hours, minutes)
    ]
    return pd.Series(pc.replace_substring_regex(written, _ZONE, r"\1"), dtype="str"), 60 * east[0] + east[1]


def _short_years() -> list[str]:
    return [day.replace("%Y", "%y") for day in _DAYS if not day.startswith("%Y")]


def _formats(cell: str, days: list[str]) -> list[str]:
    """Those that read this cell."""
    if days is _DAYS and re.match(r"\d{4}-\d\d(?:$|-\d\d(?:$|T| [\d:.]+$))|\d{8}T", cell):
        return ["ISO8601"]
    return [day + hour for day in days for hour in _HOURS if _reads(cell, day + hour)]


def _reads(cell: str, spelling: str) -> bool:
    try:
        datetime.strptime(cell, spelling)
    except ValueError:
        return False
    return True


def _parsed(cells: Cells, spelling: str) -> Dates:
    dates = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True).dt.tz_localize(None)
    # pandas takes these words for the present moment.
    return dates.mask(cells.isin(["now", "today"])).to_numpy().astype("datetime64[us]")


def _in_usual_formats(cells: Cells, text: Text, place: Place) -> Dates:
    row = int(cells.notna().argmax())
    first = cells.iloc[row]
    if not (spellings := _formats(first, _DAYS)):
        short = _formats(first, _short_years())
        reason = "does not give its century" if short else "is not a number, nor a date in a known spelling"
        example = " or ".join(map(repr, short or ["%d/%m/%Y %H:%M"]))
        raise InputError(f"time: {text.at(row)!r} on {place(row)} {reason}; set date_format, such as {example}.")
    readings = {spelling: _in_any_precision(cells, spelling) for spelling in spellings}
    best = min(readings, key=lambda spelling: np.isnat(readings[spelling]).sum())
    _check_all_read(cells, np.isnat(readings[best]), text, place, "a date like the others")
    for other, dates in readings.items():
        differs = (dates != readings[best]) & ~np.isnat(dates)
        if np.isnat(dates).sum() == np.isnat(readings[best]).sum() and differs.any():
            row = int(differs.argmax())
            raise InputError(
                f"time: {text.at(row)!r} on {place(row)} is ambiguous, since the day or the month could come first; "
                f"set date_format to {best!r} or {other!r}."
            )
    return readings[best]


def _in_any_precision(cells: Cells, spelling: str) -> Dates:
    """Spreadsheets drop the time of day at midnight, and the seconds when they are zero."""
    dates = _parsed(cells, spelling)
    day = re.sub(r" %[HI].*", "", spelling)
    for hour in _HOURS if spelling != "ISO8601" else ():
        if (unread := np.isnat(dates) & cells.notna().to_numpy()).any():
            dates[unread] = _parsed(cells[unread], day + hour)
    return dates


def _in_given_format(cells: Cells, spelling: str, text: Text, place: Place) -> Dates:
    try:
        if "%" not in spelling:
            raise ValueError(spelling)
        dates = _parsed(cells, spelling)
    except (ValueError, re.error):
        raise InputError(f"date_format: {spelling!r} is not a format such as '%d/%m/%Y %H:%M'.") from None
    _check_all_read(cells, np.isnat(dates), text, place, f"a date in the format {spelling!r}")
    if "%y" in spelling:
        known = np.flatnonzero(~np.isnat(dates))
        back = _centuries_back(dates[known].astype("datetime64[Y]").astype(np.int64))
        for count in np.unique(back[back > 0]).tolist():
            rows = known[back == count]
            dates[rows] = (pd.DatetimeIndex(dates[rows]) - pd.DateOffset(years=100 * count)).to_numpy()
    return dates


def _centuries_back(years: Integers) -> Integers:
    """Two digits put 1968 in 2068, which shows as a leap of nearly a century beside 1969."""
    steps, distinct = np.diff(years, prepend=years[:1]), np.unique(years)
    leaps = np.sign(steps) * (np.abs(steps) > 90)
    if leaps.any() and (holes := np.diff(distinct)).max() > 10:
        # A record shorter than a century leaves years unused between its end and its start, in any order of rows.
        return np.asarray(years > distinct[holes.argmax()], dtype=np.int64)
    turns = np.cumsum(leaps)
    return np.asarray(turns - turns.min(initial=0))


def _check_all_read(cells: Cells, failed: NDArray[np.bool_], text: Text, place: Place, expected: str) -> None:
    if (unread := failed & cells.notna().to_numpy()).any():
        row = int(unread.argmax())
        raise InputError(f"time: {text.at(row)!r} on {place(row)} is not {expected}. {NOT_DATA}")
