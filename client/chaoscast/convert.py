"""From the pandas and xarray objects that users hold to labelled rows, and from the service's times to an index."""

import re
import sys
import warnings
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import compress, pairwise
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_integer_dtype, is_numeric_dtype
from pandas.tseries.api import guess_datetime_format

from chaoscast.errors import Refused
from chaoscast.options import given
from chaoscast.transport import Record

if TYPE_CHECKING:
    import xarray

Floats: TypeAlias = NDArray[np.float64]
Times: TypeAlias = "pd.Index[Any]"

_UNIT = re.compile(r"\s*[(\[](.*)[)\]]$")


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    """The columns but for the times."""
    times: "Times | None" = None
    units: dict[str, str] = field(default_factory=dict)
    grids: "Mapping[str, xarray.DataArray]" = field(default_factory=dict)
    """Each with time as its first axis."""
    by_position: bool = False

    def has_several_series(self) -> bool:
        """Checked here, as the service gets only the last rows. A few times may repeat, as where summer time ends."""
        index, times = self.frame.index, self.times
        # The trajectories of a downloaded dataset may be the fragments of one series.
        if index.nlevels > 1 and index.names[0] != "trajectory" and len(index.unique(0)) > 1:
            return True
        if times is None or (times.is_monotonic_increasing and times.is_unique):
            return False
        return bool(times[-1] <= times[:-1].max() or times.duplicated().mean() > 0.1)

    def labelled(self, rows: slice, time_unit: str | None) -> Record:
        """Some rows in the service's form, for a model whose dates count `time_unit`. Text columns are left out."""
        part = self.frame.iloc[rows]
        used = np.array([is_numeric_dtype(dtype) for dtype in part.dtypes], dtype=bool)
        names = list(compress(column_names(part), used))
        grids = {name: axes_of(grid[0]) | {"values": _packed(grid[rows])} for name, grid in self.grids.items()}
        return given(
            columns=len(names) if self.by_position else names,
            values=_packed(part if used.all() else part.iloc[:, used]),
            grids=grids,
            times=None if self.times is None else _stamps(self.times[rows], time_unit),
            units=self.units,
            first_row=rows.start,
        )


def table_of(data: Any, wanted: Sequence[str]) -> Table | None:
    """None for what has no labels, and for a grid with no axis that is plainly time. No `wanted` column is the time."""
    if is_xarray(data):
        return _of_xarray(xarray_dataset(data), wanted)
    if (frame := as_frame(data)) is None:
        return None
    labels, times = frame.index.get_level_values(-1), index_times(frame)
    for at, (name, dtype) in enumerate(zip(column_names(frame), frame.dtypes, strict=True) if times is None else ()):
        is_named_so = bare(name) == "time" or name == "t"  # a capital T is as often a temperature
        if name not in wanted and (is_named_so or dtype.kind == "M"):
            labels, frame = pd.Index(frame.iloc[:, at]), frame.iloc[:, np.arange(frame.shape[1]) != at]
            times = as_times(labels)
            break
    unit = None if times is None else _UNIT.search(str(labels.name))
    return Table(frame.infer_objects(), times, given(time="s" if labels.dtype.kind == "m" else unit and unit[1]))


def _of_xarray(dataset: "xarray.Dataset", wanted: Sequence[str]) -> Table | None:
    stamps = [name for name, array in dataset.data_vars.items() if name == "time" or array.dtype.kind == "M"]
    lines = {str(name): dataset[name] for name in (*dataset.dims, *dataset.coords, *stamps) if dataset[name].ndim <= 1}
    clocks = [name for name, line in lines.items() if hasattr(line, "dt") or bare(name) in ("time", "t", "year")]
    clocks += list(lines)[: len(dataset.dims) == 1]
    if (clock := min(clocks, key=lambda name: (not lines[name].ndim, name != "time"), default=None)) is None:
        return None
    dataset = dataset if lines[clock].ndim else dataset.expand_dims(clock)
    along = dataset[clock].dims[0]
    times, units = _xarray_times(dataset, clock) if clock in dataset.variables else (None, {})
    arrays = {
        str(name): array if array.size > array.sizes[along] else array.squeeze([d for d in array.dims if d != along])
        for name, array in dataset.drop_vars(clock, errors="ignore").data_vars.items()
        if along in array.dims and array.dtype.kind in "biuf" and not str(name).endswith(("_bnds", "_bounds"))
    }
    units |= {name: str(array.attrs["units"]) for name, array in arrays.items() if "units" in array.attrs}
    series = {name: array.to_numpy() for name, array in arrays.items() if array.ndim == 1}
    grids = {name: array.transpose(along, ...) for name, array in arrays.items() if array.ndim > 1}
    used = {name: grid for name, grid in grids.items() if any(each.startswith(f"{name}_") for each in wanted)}
    is_whole = all(name in series for name in wanted)
    return Table(pd.DataFrame(series, range(dataset.sizes[along])), times, units, used or ({} if is_whole else grids))


def _xarray_times(dataset: "xarray.Dataset", clock: str) -> tuple[Times, dict[str, str]]:
    """As in a file, a day, month or year that is stamped at its end is dated by its start."""
    import xarray

    line = dataset[clock]
    if " since " in str(line.attrs.get("units")):
        line = xarray.decode_cf(xarray.Dataset({"time": line.variable}))["time"]
    times, bounds = line.variable.to_index(), dataset.get(line.attrs.get("bounds") or line.encoding.get("bounds"))
    if bounds is not None and bounds.shape == (len(times), 2) and not is_numeric_dtype(times):
        starts, ends = (edge.variable.to_index() for edge in bounds.T)
        times = starts if ends.equals(times) and ends[-1] - starts[-1] >= timedelta(days=1) else times
    return as_times(times), given(time="s" if times.dtype.kind == "m" else line.attrs.get("units"))


def dated(table: Table, step_seconds: float) -> Table:
    """With dates that are still text as its times. Of the two readings of 01/02/2024, the one at this step is taken."""
    texts = [table.times] if table.times is not None else [pd.Index(column) for _, column in table.frame.items()]
    readings = []
    for text in (text for text in texts if infer_dtype(text) in ("string", "date") and text.is_unique):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            forms = {guess_datetime_format(str(text[0]), dayfirst=day) or "" for day in (False, True)}
        for form in sorted(form for form in forms if form and not re.match("%Y.?%d", form)):
            in_utc = "%z" in form and step_seconds < 86_400  # daily and slower records go by the local clock
            local = form if in_utc else form.replace("%z", "")
            readings.append(
                pd.to_datetime(text.astype(str), format=local, exact=local == form, utc=in_utc, errors="coerce")
            )

    def misfit(dates: pd.DatetimeIndex) -> float:
        return float(np.abs(np.abs(np.diff(dates.to_numpy("datetime64[s]")).astype(float)) - step_seconds).sum())

    times = min((dates for dates in readings if not dates.hasnans), key=misfit, default=table.times)
    return replace(table, times=times)


def _packed(values: Any) -> str:
    return b64encode(numbers(values, "history").astype("<f8", copy=False).tobytes()).decode()


def axes_of(field: "xarray.DataArray") -> Record:
    """In the service's form, with a curvilinear grid's latitudes and longitudes."""
    placing = {
        str(name): {"axes": each.dims, "values": _packed(each)}
        for name, each in field.coords.items()
        if each.ndim and name not in field.dims and each.dtype.kind == "f" and re.search("lat|lon", str(name).lower())
    }
    return {"axes": {axis: _labels(field, axis) for axis in field.dims}, "coordinates": placing}


def _labels(field: "xarray.DataArray", axis: Any) -> list[Any] | int:
    if axis not in field.coords or not (index := field[axis].to_index()).is_unique:
        return field.sizes[axis]
    return list(index if is_numeric_dtype(index) else index.astype(str))


def _stamps(times: Times, time_unit: str | None) -> list[Any]:
    """Daily and slower records go by the local clock, through summer time."""
    if not isinstance(times, pd.DatetimeIndex):
        return times.tolist()
    if times.tz is not None and time_unit == "seconds":
        return list(np.datetime_as_string(times.tz_convert(None).to_numpy(), timezone="UTC").tolist())
    return list(np.datetime_as_string(times.tz_localize(None).to_numpy()).tolist())


def time_index(times: Sequence[Any], model: Record, like: Any, zone: Any) -> Times:
    """The service's numbers or ISO dates, in the zone and the type of the times `like`, or else in `zone`."""
    if getattr(like, "calendar", None) == model["calendar"] != "standard":  # xarray's index of cftime dates
        return cast(Times, type(like)([like.date_type(*date_parts(time)) for time in times], name="time"))
    if not isinstance(times[0], str) or model["calendar"] in ("360_day", "all_leap"):
        return cast(Times, pd.Index(list(times), name="time"))
    index = pd.DatetimeIndex(np.array(times, "datetime64[us]"), name="time")
    if (zone := getattr(like, "tzinfo", None) or zone) and model["time_unit"] == "seconds":
        return index.tz_localize("UTC").tz_convert(zone)
    return index.tz_localize(zone, ambiguous=np.ones(len(index), dtype=bool), nonexistent="shift_forward")


def date_parts(date: object) -> tuple[int, ...]:
    """From the year to the microsecond, of a date on any calendar or of its ISO text."""
    digits = re.sub(r"\D", "", str(date)).ljust(20, "0")
    return tuple(int(digits[start:stop]) for start, stop in pairwise((0, 4, 6, 8, 10, 12, 14, 20)))


def is_xarray(data: object) -> bool:
    module = sys.modules.get("xarray")  # whoever holds such an object has imported it
    return module is not None and isinstance(data, module.Dataset | module.DataArray)


def as_frame(data: Any) -> pd.DataFrame | None:
    """Labelled series along one axis, as a frame. None for anything else, grids included."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame()
    if not is_xarray(data) or len((dataset := xarray_dataset(data)).dims) != 1:
        return None
    frame = dataset.reset_coords(drop=True).to_dataframe()
    return frame if dataset.indexes else frame.reset_index(drop=True)


def xarray_dataset(data: "xarray.Dataset | xarray.DataArray") -> "xarray.Dataset":
    from chaoscast_maps.files import as_dataset

    return as_dataset(data)


def column_names(frame: pd.DataFrame) -> list[str]:
    """Columns that are only numbered, in any order, are called as those of an array are."""
    numbered = is_integer_dtype(frame.columns) and {*frame.columns} == {*range(frame.shape[1])}
    return [f"x{label}" if numbered else str(label) for label in frame.columns]


def bare(name: str) -> str:
    """In lower case, and without a unit."""
    return _UNIT.sub("", name).strip().casefold()


def first_few(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (", …" if len(names) > most else "")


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
    return None if index.name is None and is_integer_dtype(index) and frame.index.nlevels == 1 else as_times(index)


def as_times(index: Times) -> Times:
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    return index.total_seconds() if isinstance(index, pd.TimedeltaIndex) else index


def rows_after_gaps(frame: pd.DataFrame) -> NDArray[np.intp]:
    """Of a frame whose index only numbers its rows: the positions before which some were dropped."""
    strides = np.diff(frame.index)
    if len(strides) == 0 or strides.min() <= 0:
        return np.empty(0, dtype=np.intp)
    return np.flatnonzero(strides > strides.min()) + 1
