"""Data of any kind as a file for the service, whose reader then treats them all alike."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pandas.api.types import is_bool_dtype, is_float_dtype

from chaoscast.convert import as_frame, column_names, index_times, is_xarray, numbers, rows_after_gaps
from chaoscast.errors import Refused
from chaoscast.extras import require
from chaoscast.options import given
from chaoscast.transport import Record

if TYPE_CHECKING:
    import xarray

Runs: TypeAlias = "Sequence[str | os.PathLike[str] | pd.DataFrame | xarray.Dataset | xarray.DataArray]"
"""Members or scenarios, or the files of one long record."""
Data: TypeAlias = (
    "str | os.PathLike[str] | pd.DataFrame | pd.Series[Any] | xarray.Dataset | xarray.DataArray | Runs | ArrayLike"
)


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


def runs_of(data: Data) -> list[Any]:
    """A list of files or labelled objects is several runs, and any other list is an array."""
    runs = list(data) if isinstance(data, list | tuple) else []
    are_runs = (isinstance(run, str | os.PathLike | pd.DataFrame) or is_xarray(run) for run in runs)
    return runs if runs and all(are_runs) else [data]


def _write(data: Any, folder: Path) -> tuple[Path, Record]:
    if is_xarray(data):
        require("xarray", "Sending xarray data")
        from chaoscast_maps.files import write_netcdf

        try:
            zone = write_netcdf(data, path := folder / "xarray.nc")
        except ValueError as error:
            raise Refused(f"data: {error}") from None
        return path, given(time_zone=zone)
    if (frame := as_frame(data)) is not None:
        table, implied = _flattened(frame)
        table.to_csv(path := folder / "dataframe.csv", index=False, na_rep="NaN")
        return path, implied
    np.save(path := folder / "array.npy", numbers(data, "data"))
    return path, {}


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
