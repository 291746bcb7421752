"""Reading the pandas objects that users hold: their column names and their times."""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_datetime64_any_dtype, is_integer_dtype, is_numeric_dtype

from chaoscast.errors import Refused

Floats: TypeAlias = NDArray[np.float64]
Times: TypeAlias = "pd.Index[Any]"

_UNIT = re.compile(r"\s*[(\[].*[)\]]$")


def column_names(frame: pd.DataFrame) -> list[str]:
    """Columns that are only numbered are called as those of an array are."""
    numbered = frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    return [f"x{label}" if numbered else str(label) for label in frame.columns]


def find_column(name: str, names: Sequence[str]) -> int | None:
    """As the service matches them: exactly if possible, else in any letter case and with or without a unit."""
    for fold, wanted in ((str, name), (str.casefold, name.casefold()), (_bare, name.casefold())):
        found = [at for at, other in enumerate(names) if fold(other) == wanted]
        if len(found) > 1:
            raise Refused(f"More than one column could be {name!r}.")
        if found:
            return found[0]
    return None


def first_few(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (", …" if len(names) > most else "")


def needed_column(name: str, names: Sequence[str], argument: str) -> int:
    if (at := find_column(name, names)) is None:
        raise Refused(f"{argument}: it needs the column {name!r}, and the columns are {first_few(names, 12)}.")
    return at


def numbers(values: Any, field: str) -> Floats:
    """Missing and masked values become NaN."""
    try:
        if isinstance(values, pd.DataFrame | pd.Series):
            values = values.to_numpy(na_value=np.nan)
        array = np.ma.asarray(values)
        if array.dtype.kind in "cmM":
            raise ValueError(f"they are {array.dtype}")
        return np.asarray(np.ma.filled(array.astype(np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise Refused(f"{field}: the values must be a table of real numbers ({error}).") from None


def index_times(frame: pd.DataFrame) -> "Times | None":
    """The last level of the index, unless it only labels the rows."""
    index = frame.index.get_level_values(-1)
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if isinstance(index, pd.TimedeltaIndex):
        return index.total_seconds()
    if index.name is None and is_integer_dtype(index) and frame.index.nlevels == 1:
        return None
    return index


def split_times(frame: pd.DataFrame, wanted: Sequence[str]) -> "tuple[Times | None, pd.DataFrame]":
    """A frame's times, from its index or a column that plainly holds them, and the rest of it."""
    if (times := index_times(frame)) is not None:
        return times, frame
    for at, (name, dtype) in enumerate(zip(column_names(frame), frame.dtypes, strict=True)):
        named_so = _bare(name) == "time" or name == "t"  # a capital T is as often a temperature
        if name not in wanted and (named_so or is_datetime64_any_dtype(dtype)):
            return pd.Index(frame.iloc[:, at]), frame.iloc[:, np.arange(frame.shape[1]) != at]
    return None, frame


def might_be_times(column: "pd.Series[Any]") -> bool:
    if not is_numeric_dtype(column):
        return True
    return len(column) > 2 and column.is_monotonic_increasing and column.iloc[0] < column.iloc[-1]


def rows_after_gaps(frame: pd.DataFrame) -> NDArray[np.intp]:
    """Of a frame whose index only numbers its rows: the positions before which some were dropped."""
    strides = np.diff(frame.index)
    if len(strides) == 0 or strides.min() <= 0:
        return np.empty(0, dtype=np.intp)
    return np.flatnonzero(strides > strides.min()) + 1


def unit_of(label: object) -> str | None:
    """As in `time (h)`."""
    found = _UNIT.search(str(label))
    return found[0].strip()[1:-1] if found else None


def time_index(times: Sequence[Any]) -> Times:
    """The service's times, which are numbers or ISO dates."""
    dated = len(times) > 0 and isinstance(times[0], str)
    index: Times = pd.Index(np.array(times, dtype="datetime64[us]" if dated else np.float64), name="time")
    return index


def _bare(name: str) -> str:
    return _UNIT.sub("", name).strip().casefold()
