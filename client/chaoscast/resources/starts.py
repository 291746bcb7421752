"""What a user gives to start a run, as the fields of a request. The service lines it up with the model."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import date
from numbers import Real
from typing import Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from chaoscast import convert, grids
from chaoscast.errors import NotAuthorized, Refused
from chaoscast.options import ReadOptions, given
from chaoscast.resources.datasets import Dataset, Source, start_upload
from chaoscast.resources.jobs import Session
from chaoscast.transport import Record
from chaoscast.uploads import as_file

Moment: TypeAlias = str | float | date | np.datetime64 | pd.Period
Forcing: TypeAlias = Mapping[str, Any] | pd.DataFrame | Dataset | str | os.PathLike[str]
"""By name, each a number, a `ramp` or a sequence; or a frame, xarray object, dataset or file with a column for each."""

_MOST_TEXT_BYTES = 2**25  # half of what a request may hold by default
_SPIN_UP = 200  # more rows, over which the service's filter settles
_SECONDS = {"seconds": 1, "days": 86_400, "months": 2_629_746, "years": 31_556_952}


class StartOptions(TypedDict, total=False):
    forcing: Forcing
    time: Moment
    """Of the present, for a history that has no times of its own."""
    times: Sequence[Moment]
    """In place of `time`: one for each row of an array."""
    row: int
    """The row that is the present; by default the last. A forcing that is not given is read from the rows after it."""
    every: int
    """Take one row in this many, for a model that was trained with such a `lead`."""
    read: ReadOptions
    """How to read the history's file."""


class Starts(ExitStack):
    """For one request. A file that had to be uploaded is deleted at the end of the block."""

    def __init__(self, session: Session, model: Record, steps: int) -> None:
        super().__init__()
        self._session, self._model, self._steps = session, model, _whole(steps, "steps")
        self._columns, self._lead = model["variables"] + model["forcings"], (model["plan"] or {}).get("lead", 1)

    def history(self, source: Source, options: StartOptions) -> tuple[Record, Any]:
        """The fields of a request but for the forcing, and the times whose zone and type the answer takes."""
        model, time, chosen = (
            self._model,
            options.get("time"),
            given(row=options.get("row"), every=options.get("every")),
        )
        fields = given(every=1, time=time) | {name: _whole(value, name) for name, value in chosen.items()}
        table = None if isinstance(source, str | os.PathLike | Dataset) else self._table(source)
        if (times := options.get("times")) is not None:
            if not (table and table.by_position and len(times) == len(table.frame)):
                raise Refused("times: they go with an array, one for each of its rows.")
            table = replace(table, times=convert.as_times(pd.Index(times)))
        if isinstance(source, Dataset):
            return fields | {"history": {"dataset": source.id, "counted": False}}, None
        is_frame = isinstance(source, pd.DataFrame | pd.Series)
        if table is None or (options.get("read") and not table.by_position) or (is_frame and not self._is_clear(table)):
            read = {
                "forcings": grids.quantities(model, "forcings"),
                "default_dt": model["dt"] / (chosen.get("every") or self._lead),
            }
            read |= given(variables=None if model["shared"] else grids.quantities(model)) | options.get("read", {})
            return fields | {"history": self._file(source, read)}, None
        if table.times is None and "every" not in chosen and self._lead > 1:
            raise Refused(
                f"history: it has no times, and one step of the model is {self._lead} rows of its training data. "
                f"Set `every` to {self._lead} for such rows, or to 1 if these are a step apart."
            )
        if "row" not in fields and table.has_several_series():
            raise Refused("history: it must be one series in the order of time. Give several to forecast_many.")
        fields["row"], rows = self._useful_rows(table, fields.get("row", -1), fields["every"], options.get("forcing"))
        return fields | {
            "history": table.labelled(rows, model["time_unit"])
        }, time if table.times is None else table.times

    def forcing(self, forcing: Any) -> Record:
        """The `forcing` or the `forcing_from` of a request."""
        names = grids.quantities(self._model, "forcings")
        if isinstance(forcing, Dataset):
            return {"forcing_from": {"dataset": forcing.id}}
        if isinstance(forcing, str | os.PathLike):
            return {"forcing_from": self._file(forcing, {"variables": names})} if names else {}
        if (table := self._series(forcing)) is not None:
            return {"forcing_from": table} if names else {}
        if not isinstance(forcing, Mapping | None):
            raise Refused(f"forcing: give a frame, or each value under its name: {convert.first_few(names) or 'none'}.")
        values = {
            name: each.item() if getattr(each, "shape", None) == () else each for name, each in (forcing or {}).items()
        }
        return {"forcing": {str(name): self._series(value) or value for name, value in values.items()}}

    def _series(self, data: Any) -> Record | None:
        if (table := convert.table_of(data, self._model["forcings"])) is None:
            return None
        time_unit = self._model["time_unit"]
        table = convert.dated(table, self._model["dt"] * _SECONDS[time_unit or "seconds"])
        if table.times is not None and table.times.hasnans:
            table = replace(table, frame=table.frame[table.times.notna()], times=table.times.dropna())
        return table.labelled(slice(0, None), time_unit)

    def _table(self, source: Any) -> convert.Table | None:
        model, table = self._model, convert.table_of(source, self._columns)
        if table is None and not convert.is_xarray(source):
            array = np.atleast_1d(convert.numbers(source, "history"))
            if (field := grids.on_model_axes(array, model)) is not None:
                rows = pd.DataFrame(index=range(len(array)))
                return convert.Table(rows, grids={str(field.name): field}, by_position=True)
            if array.ndim > 2:
                raise Refused(f"history: it must be (time, variable), not {array.shape}. For many, use forecast_many.")
            is_one_state = array.shape == (len(model["variables"]),) and not model["shared"]
            table = convert.Table(pd.DataFrame(array[None] if is_one_state else array, copy=False), by_position=True)
        if table and not len(table.frame):
            raise Refused("history: it is empty.")
        # A model that was stored with no calendar only counts a climate model's days.
        return (
            replace(table, times=None)
            if table and hasattr(table.times, "calendar") and not model["time_unit"]
            else table
        )

    def _useful_rows(self, table: convert.Table, row: int, every: int, forcing: Any) -> tuple[int, slice]:
        """The present; and the model's context up to it, and after it the rows of a forcing that is not given."""
        if not -(count := len(table.frame)) <= row < count:
            raise Refused(f"row: the data have {count:,} rows, counted from 0, so there is no row {row}.")
        is_given = len(forcing if isinstance(forcing, dict) else ()) == len(self._model["forcings"])
        present, ahead = row % count, 1 if is_given else self._steps + 1
        first, stop = max(present - (self._model["context"] - 1) * every, 0), present + ahead * every
        if _is_untidy(table, slice(first, present + 1)):
            first = max(first - _SPIN_UP * every, 0)
        if table.times is None and not isinstance(table.frame.index, pd.RangeIndex):
            gaps = convert.rows_after_gaps(table.frame)
            first, stop = int(gaps[gaps <= present].max(initial=first)), int(gaps[gaps > present].min(initial=stop))
        return present, slice(first, stop)

    def _is_clear(self, table: convert.Table) -> bool:
        """Whether a frame's times and numbers are plain as they stand. If not, the service's reader finds them."""
        wanted, times, frame = {*map(convert.bare, self._columns)}, table.times, table.frame
        if times is not None:
            is_dated = times.dtype.kind == "M" or hasattr(times, "calendar")
            if times.hasnans or not (is_dated or (is_numeric_dtype(times) and not self._model["time_unit"])):
                return False
        for at, (name, dtype) in enumerate(zip(convert.column_names(frame), frame.dtypes, strict=True)):
            if convert.bare(name) in wanted:
                if not is_numeric_dtype(dtype):
                    return False
            elif times is None and _might_be_times(frame.iloc[:, at]):
                return False
        return True

    def _file(self, data: Any, read: Record) -> Record:
        """Text goes with the request, and so needs no key that may write."""
        read = read | {"optional": grids.quantities(self._model, "forcings")}
        with as_file(data, None) as (path, _, implied), suppress(UnicodeDecodeError):
            is_small = path.stat().st_size <= _MOST_TEXT_BYTES
            if is_small and "encoding" not in read and "\0" not in (text := path.read_bytes().decode()):
                return {"text": text, "read": implied | read}
        try:
            dataset = start_upload(self._session, data, None, read).see_through()
        except NotAuthorized as error:
            raise NotAuthorized(
                f"{error} Only UTF-8 text needs no upload; open this file with pandas or xarray."
            ) from None
        self.callback(dataset.delete)
        return {"dataset": dataset.id}


def _is_untidy(table: convert.Table, rows: slice) -> bool:
    """Whether these rows have holes or uneven times."""
    times = np.empty(0) if table.times is None else table.times[rows]
    gaps = np.diff(times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times)
    return bool(pd.isna(table.frame.iloc[rows].to_numpy()).any() or (len(gaps) and 5 * gaps.max() > 6 * gaps.min()))


def _might_be_times(column: "pd.Series[Any]") -> bool:
    return not is_numeric_dtype(column) or (len(column) > 2 and column.is_monotonic_increasing and column.nunique() > 1)


def _whole(value: Any, argument: str) -> int:
    """`1e6` is a whole number too."""
    if not (isinstance(value, Real) and float(value).is_integer()):
        raise Refused(f"{argument}: it must be a whole number, not {value!r}.")
    return int(float(value))
