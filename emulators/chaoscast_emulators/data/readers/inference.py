"""Column inference: what a column's name and values suggest that it is."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.readers.dates import looks_dated
from chaoscast_emulators.data.readers.table import Column, Text, loosely

RUN_NAMES = frozenset(["trajectory", "traj", "fragment", "run", "member", "realization", "trial", "experiment"])
_TIME_NAME = re.compile(
    r"(?:(?:valid|elapsed|decimal|local|utc|unix) ?)?(?:time|date|date ?time|time ?stamp|epoch)s?(?: (?:utc|m?s|sec))?"
)
_DURATION_NAME = re.compile(r"t|t (?:m?s|sec)|(?:decimal )?year|yr|month|week|day|hour|min(?:ute)?|sec(?:ond)?|elapsed")
CODE_NAME = re.compile(r"(?:.* )?(?:id|no|nr|number|code|site|station)")
FEWEST_TO_TELL = 10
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


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(loosely(name)))


def run_numbers(*columns: Column, rows: int | None = None) -> Integers:
    """Each row's labels as one number, in order of first appearance; -1 where it has none."""
    last, values = columns[-1], columns[-1].values
    labels = pd.Series(values.cells[:rows], dtype="str") if isinstance(values, Text) else values[:rows]
    runs = np.asarray(pd.factorize(labels)[0], dtype=np.int64)
    if len(columns) == 1:
        return runs
    outer = run_numbers(*columns[:-1], rows=rows)
    return run_numbers(Column(last.name, np.where((outer < 0) | (runs < 0), np.nan, outer * len(runs) + runs)))


def as_switch(column: Column) -> Floats | None:
    """A column of true and false, as 1 and 0."""
    if not isinstance(column.values, Text):
        return None
    words = pd.Series(column.values.cells, dtype="str").str.lower()
    if not words.dropna().isin(["true", "false"]).all():
        return None
    return np.where(words.isna(), np.nan, words == "true")


def is_blank(column: Column) -> bool:
    return column.numbers is not None and bool(np.isnan(column.numbers).all())


def is_whole(numbers: NDArray[Any]) -> bool:
    return bool(np.isfinite(numbers).all() and (numbers == np.rint(numbers)).all())


def is_dated(column: Column) -> bool:
    return looks_dated(column.values) if isinstance(column.values, Text) else column.numbers is None


def is_time_of_day(column: Column) -> bool:
    return isinstance(text := column.values, Text) and bool(re.match(r"\d\d?:\d\d", text.at(text.first_stray)))


def is_packed_day(column: Column) -> bool:
    """Whether its numbers are dates, such as 20040327."""
    if column.numbers is None or not is_whole(known := column.numbers[~np.isnan(column.numbers)].astype(np.float64)):
        return False
    parts = (known // 10_000, range(1500, 2500)), (known // 100 % 100, range(1, 13)), (known % 100, range(1, 32))
    return len(known) > 0 and all(np.isin(part, allowed).all() for part, allowed in parts)


def is_millimetres(column: Column) -> bool:
    """Whether a column named `mm` has values that no month or minute has."""
    numbers = column.numbers
    return loosely(column.name) == "mm" and numbers is not None and not np.isin(numbers[numbers > 0], range(60)).all()


def has_hours(column: Column) -> bool:
    """Whether its dates bring their own time of day."""
    if isinstance(values := column.values, Text):
        return ":" in values.at(values.first_stray)
    return values.dtype.kind == "M" and bool((values > values.astype("datetime64[D]")).any())


def even_step(numbers: NDArray[Any], fewest: int) -> float:
    """The step by which the numbers rise, gaps and rounding aside; or 0."""
    start = numbers[:2000].astype(np.float64)
    steps = np.diff(start[np.isfinite(start)])
    if len(steps) + 1 < fewest:
        return 0
    usual = float(np.median(steps))
    return usual if usual > 0 and np.mean(np.abs(steps - usual) <= 0.004 * usual) >= 0.9 else 0


def rises_evenly(numbers: NDArray[Any]) -> bool:
    return even_step(numbers, 3) > 0


def keeps_time(column: Column) -> bool:
    """Whether it is a clock. A name such as T or day may be a measurement's, so its values must run like one too."""
    name = loosely(column.name)
    if not (_DURATION_NAME.fullmatch(name.removesuffix("s")) or name.startswith("time ")) or is_blank(column):
        return False
    if isinstance(column.values, Text):
        return column.values.meant_as_numbers
    if column.name == "t" or name in ("year", "decimal year"):
        return True
    known = column.values[np.isfinite(column.values)].astype(np.float64)
    steps = np.diff(known)
    if rises_evenly(known) or even_step(np.sort(known), FEWEST_TO_TELL):
        return True
    # A temperature can rise steadily, too.
    return column.name != "T" and len(steps) > 0 and bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.8)
