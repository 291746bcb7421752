"""Data of any kind as a file for the service, whose reader then treats them all alike."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pandas.api.types import is_bool_dtype, is_float_dtype

from chaoscast.convert import as_frame, column_names, index_times, is_xarray, numbers, rows_after_gaps, xarray_dataset
from chaoscast.errors import Refused
from chaoscast.extras import require
from chaoscast.options import given
from chaoscast.transport import Record

if TYPE_CHECKING:
    import xarray

Data: TypeAlias = (
    "str | os.PathLike[str] | pd.DataFrame | pd.Series[Any] | xarray.Dataset | xarray.DataArray | ArrayLike"
)

_MEANINGS = (
    *("units", "calendar", "axis", "bounds", "climatology", "ancillary_variables", "_FillValue", "missing_value"),
    *("cf_role", "sample_dimension", "instance_dimension", "coordinates", "role", "column_name", "time_zone"),
)
_PACKING = ("scale_factor", "add_offset", "_Unsigned")


def existing_file(path: str | os.PathLike[str]) -> Path:
    if not (found := Path(path).expanduser()).is_file():
        raise Refused(f"There is no file {str(found)!r}.")
    return found


@contextmanager
def as_file(data: Data, name: str | None) -> Iterator[tuple[Path, str, Record]]:
    """A path, the name to send it under, and the read options that the data imply."""
    if isinstance(data, str | os.PathLike):
        path = existing_file(data)
        yield path, name + path.suffix if name else path.name, {}
        return
    with tempfile.TemporaryDirectory(prefix="chaoscast-") as folder:
        path, implied = _write(data, Path(folder))
        yield path, (name or path.stem) + path.suffix, implied


def _write(data: Any, folder: Path) -> tuple[Path, Record]:
    if is_xarray(data):
        require("xarray", "Sending xarray data")
        dataset, implied = _as_in_memory(xarray_dataset(data))
        try:
            dataset.to_netcdf(path := folder / "xarray.nc")
        except (TypeError, ValueError, NotImplementedError) as error:
            raise Refused(f"data: it cannot be sent as NetCDF ({error}).") from None
        return path, implied
    if (frame := as_frame(data)) is not None:
        table, implied = _flattened(frame)
        table.to_csv(path := folder / "dataframe.csv", index=False, na_rep="NaN")
        return path, implied
    np.save(path := folder / "array.npy", numbers(data, "data"))
    return path, {}


def _as_in_memory(dataset: "xarray.Dataset") -> tuple["xarray.Dataset", Record]:
    """Without the packing and limits of the file that it came from, which arithmetic and joins leave stale."""
    import xarray

    variables, implied = {}, {}
    for name, variable in dataset.variables.items():
        stated = {"bounds": variable.encoding.get("bounds")} | variable.attrs
        values, encoding = variable.data, {}
        # Whole numbers with a scale among their attributes were opened undecoded, and are still packed.
        kept = _MEANINGS + _PACKING * (variable.dtype.kind in "iu")
        attrs = {key: stated[key] for key in kept if stated.get(key) is not None}
        if variable.dtype.kind == "c":
            raise Refused(f"data: the variable {name!r} is complex. Send its real and imaginary parts.")
        if isinstance(variable.dtype, pd.DatetimeTZDtype):
            times = pd.Index(values)
            values, implied = times.astype(str).to_numpy(dtype=object), _dating(times)
        elif variable.dtype.kind == "M" or (variable.dtype.kind == "O" and hasattr(dataset[name], "dt")):
            encoding = {"units": "seconds since 1970-01-01", "dtype": "float64"}
            attrs = {key: value for key, value in attrs.items() if key not in ("units", "calendar")}
        elif variable.dtype.kind in "biuf" and name in dataset.data_vars and not attrs.keys() & _PACKING:
            # NetCDF has no float16, and takes -32767 among short integers for a gap.
            values = values.astype(np.result_type(values.dtype, np.float32))
        variables[name] = xarray.Variable(variable.dims, values, attrs, encoding)
    coordinates = {name: variables.pop(name) for name in dataset.coords}
    layout = {"layout": dataset.attrs["layout"]} if isinstance(dataset.attrs.get("layout"), str) else {}
    plain = xarray.Dataset(variables, xarray.Coordinates(coordinates, indexes={}), layout)
    # Where nothing else says so, the unlimited dimension is the time.
    plain.encoding["unlimited_dims"] = {*dataset.encoding.get("unlimited_dims", ())} & {*plain.dims}
    return plain, implied


def _dating(times: "pd.Series[Any] | pd.Index[Any]") -> Record:
    """What the text of these dates does not say: the name of their zone, or their calendar."""
    first = next(iter(times.dropna()[:1]), None)
    zone = getattr(first, "tzinfo", None)
    stated = {"time_zone": getattr(zone, "key", None) or getattr(zone, "zone", None)}
    calendar = getattr(first, "calendar", None)
    return given(**stated, calendar=calendar if calendar in ("noleap", "all_leap", "360_day") else None)


def _flattened(frame: pd.DataFrame) -> tuple[pd.DataFrame, Record]:
    """The index as leading columns, and the options that name them."""
    if frame.index.nlevels > 2:
        raise Refused("data: an index is the time, or the trajectory and the time; this one has more levels.")
    table = frame.set_axis(column_names(frame), axis="columns").reset_index(drop=True)
    # A float32 printed short would be read as another float64.
    table = table.apply(
        lambda column: column.astype(float) if is_float_dtype(column) or is_bool_dtype(column) else column
    )
    levels = {"time": index_times(frame)}
    if frame.index.nlevels == 2:
        levels["trajectory"] = frame.index.get_level_values(0)
    implied = {}
    for role, level in levels.items():
        if level is not None:
            implied[role] = role if level.name is None else str(level.name)
            if implied[role] not in table.columns:
                table.insert(0, implied[role], level)
    if not implied and "index" not in table.columns:
        _add_index(table, rows_after_gaps(frame))
    if complex_names := [name for name, dtype in table.dtypes.items() if dtype.kind == "c"]:
        raise Refused(f"data: the column {complex_names[0]!r} is complex. Send its real and imaginary parts.")
    dated = (
        [implied["time"]] if "time" in implied else [name for name, kind in table.dtypes.items() if kind.kind == "M"]
    )
    return table, implied | (_dating(table[dated[0]]) if len(dated) == 1 else {})


def _add_index(table: pd.DataFrame, gaps: NDArray[np.intp]) -> None:
    """Where the reader needs one: to split where it starts again, or to see a header before `1` or `# cases`."""
    begins_with_a_word = next(iter(table.columns), "")[:1].isalpha()
    if len(gaps) or not begins_with_a_word:
        index = np.concatenate([np.arange(length) for length in np.diff([0, *gaps, len(table)])])
        table.insert(table.shape[1] if begins_with_a_word else 0, "index", index)
