"""Data of any kind as a file for the service, whose reader then treats them all alike."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pandas.api.types import is_bool_dtype, is_float_dtype

from chaoscast.errors import Refused
from chaoscast.extras import require
from chaoscast.frames import column_names, index_times, numbers, rows_after_gaps, unit_of
from chaoscast.transport import Record

if TYPE_CHECKING:
    import xarray

Data: TypeAlias = (
    "str | os.PathLike[str] | pd.DataFrame | pd.Series[Any] | xarray.Dataset | xarray.DataArray | ArrayLike"
)


def is_xarray(data: object) -> bool:
    module = sys.modules.get("xarray")  # whoever holds such an object has imported it
    return module is not None and isinstance(data, module.Dataset | module.DataArray)


def as_frame(data: Any) -> pd.DataFrame | None:
    """Labelled series along one axis, as a frame. None for anything else, grids included."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame()
    if not is_xarray(data) or len((dataset := _xarray_dataset(data)).dims) != 1:
        return None
    frame = dataset.reset_coords(drop=True).to_dataframe()
    return frame if dataset.indexes else frame.reset_index(drop=True)


def stated_units(data: Any) -> dict[str, str | None]:
    """Of each column of `as_frame`."""
    if not is_xarray(data):
        return {name: unit_of(name) for name in column_names(pd.DataFrame(data))}
    arrays = _xarray_dataset(data).data_vars
    return {str(name): str(array.attrs.get("units", "")) or None for name, array in arrays.items()}


def _xarray_dataset(data: "xarray.Dataset | xarray.DataArray") -> "xarray.Dataset":
    import xarray

    if isinstance(data, xarray.Dataset):
        return data
    return data.to_dataset("variable") if "variable" in data.indexes else data.to_dataset(name=data.name or "x0")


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
        _xarray_dataset(data).to_netcdf(path := folder / "xarray.nc")
        return path, {}
    if (frame := as_frame(data)) is not None:
        table, implied = _flattened(frame)
        table.to_csv(path := folder / "dataframe.csv", index=False, na_rep="NaN")
        return path, implied
    np.save(path := folder / "array.npy", numbers(data, "data"))
    return path, {}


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
    return table, implied


def _add_index(table: pd.DataFrame, gaps: NDArray[np.intp]) -> None:
    """Where the reader needs one: to split where it starts again, or to see a header before `1` or `# cases`."""
    begins_with_a_word = next(iter(table.columns), "")[:1].isalpha()
    if len(gaps) or not begins_with_a_word:
        index = np.concatenate([np.arange(length) for length in np.diff([0, *gaps, len(table)])])
        table.insert(table.shape[1] if begins_with_a_word else 0, "index", index)
