"""Time series that the service stores."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from chaoscast import grids
from chaoscast.convert import Floats, date_parts, first_few
from chaoscast.errors import Refused
from chaoscast.extras import require
from chaoscast.options import given
from chaoscast.plots import draw_series
from chaoscast.resources.jobs import Job, Session
from chaoscast.transport import Record, Transport, route
from chaoscast.uploads import Data

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

Source: TypeAlias = "Dataset | Data"
DataFormat: TypeAlias = Literal["csv", "npy", "parquet", "netcdf"]

_MOST_DRAWN = 20_000_000  # values
_FORMATS: dict[str, DataFormat] = {".csv": "csv", ".npy": "npy", ".parquet": "parquet", ".nc": "netcdf"}


def format_of(path: str | os.PathLike[str]) -> DataFormat:
    if (found := _FORMATS.get(Path(path).suffix.lower())) is None:
        raise Refused(f"The name {Path(path).name!r} must end in one of {', '.join(_FORMATS)}, to give the format.")
    return found


class Picture:
    """A figure that the service draws. A notebook shows it."""

    def __init__(self, http: Transport, path: str) -> None:
        self._http, self._path = http, path

    @cached_property
    def png(self) -> bytes:
        return self._http.send("GET", self._path, params={"format": "png"}).content

    def save(self, path: str | os.PathLike[str]) -> Path:
        """As `.png` or `.svg`."""
        return self._http.save(self._path, path, format=Path(path).suffix.lower().removeprefix("."))

    def _repr_png_(self) -> bytes:
        return self.png


class Dataset:
    """A stored dataset. Its values never change, and stay on the service until asked for."""

    def __init__(self, session: Session, info: Record) -> None:
        self._session = session
        self.info = info
        self.id: str = info["id"]
        self.name: str = info["name"]
        self.variables: list[str] = info["variables"]
        self.forcings: list[str] = info["forcings"]
        self.dt: float = info["dt"]
        self.time_unit: str | None = info["time_unit"]
        self.samples: int = info["samples"]
        self.fragments: int = info["fragments"]
        self.notes: list[str] = info["notes"]

    @classmethod
    def fetch(cls, session: Session, id: str) -> Self:
        return cls(session, session.http.get(route("datasets", id)))

    def __repr__(self) -> str:
        shown = first_few(grids.quantities(self.info))
        return f"<{type(self).__name__} {self.id}: {self.samples:,} samples of {shown}, dt {self.dt:g}>"

    def to_numpy(self, start: int | None = None, stop: int | None = None) -> Floats:
        """The variables, as `(time, variable)`; `start` and `stop` slice the rows.

        Fragments of one length give `(trajectory, time, variable)`, and others have a row of NaN between them.
        """
        states: Floats = np.load(self._download("npy", start, stop))
        return states

    def to_pandas(self, start: int | None = None, stop: int | None = None) -> pd.DataFrame:
        """Variables and forcings by `time`, or by `trajectory` and `time` if there are several fragments."""
        columns = self.variables + self.forcings
        table = pd.read_csv(self._download("csv", start, stop))
        labels, values = table.iloc[:, : -len(columns)], table.iloc[:, -len(columns) :]
        times = labels.iloc[:, -1]
        if pd.api.types.is_numeric_dtype(times):
            times = times.astype(float)
        elif zone := self.info["time_zone"]:
            times = pd.to_datetime(times, format="ISO8601", utc=True).dt.tz_convert(zone)
        elif self.info["calendar"] not in ("360_day", "all_leap"):  # pandas lacks some of their days
            times = pd.to_datetime(times, format="ISO8601")
        index = pd.Index(times, name="time")
        if labels.shape[1] > 1:
            index = pd.MultiIndex.from_arrays([labels.iloc[:, 0], index], names=["trajectory", "time"])
        return pd.DataFrame(values.to_numpy(dtype=np.float64), index=index, columns=columns)

    def to_xarray(self, start: int | None = None, stop: int | None = None) -> "xarray.Dataset":
        """As `to_pandas`, with `trajectory` and `time` as dimensions, with units, and with a grid's own axes."""
        require("xarray", "to_xarray")
        if self.info.get("grid"):
            from chaoscast_maps.arrays import of_download

            return of_download(self._download("netcdf", start, stop).getvalue())
        data, calendar = self.to_pandas(start, stop).to_xarray(), self.info["calendar"]
        if calendar not in ("standard", "business") and data["time"].dtype.kind != "f":
            import xarray

            date = xarray.date_range("2000", periods=1, calendar=calendar, use_cftime=True).date_type
            data["time"] = [date(*date_parts(time)) for time in data.indexes["time"]]
        return with_units(data, self.info["units"])

    def plot(self, variables: list[str] | None = None, start: int | None = None, stop: int | None = None) -> "Figure":
        """The first few variables over up to 5,000 rows from `start`, unless others are asked for.

        Of a gridded variable it draws maps: the first of these rows, their mean and their spread.
        """
        if stop is None:
            stop = slice(start, None).indices(self.samples)[0] + min(5000, 2 + _MOST_DRAWN // len(self.variables))
        if shown := grids.to_map(self.info.get("grid"), len(self.variables), variables):
            return grids.draw_overview(self.to_xarray(start, stop), shown)
        return draw_series(self.to_pandas(start, stop), variables, self.info["units"])

    def figure(self) -> Picture:
        """The service's own overview, which needs no matplotlib here."""
        return Picture(self._session.http, route("datasets", self.id, "figure"))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Stream it to a `.csv`, `.npy`, `.parquet` or `.nc` file."""
        return self._session.http.save(route("datasets", self.id, "data"), path, format=format_of(path))

    def row_at(self, time: object, run: int = 0) -> int:
        """The row at a date, or at a number if it has no dates, for a forecast's `row`."""
        return int(self._session.http.get(route("datasets", self.id, "row"), time=str(time), run=run)["row"])

    def rename(self, name: str) -> None:
        self.info = self._session.http.call("PATCH", route("datasets", self.id), {"name": name})
        self.name = self.info["name"]

    def delete(self) -> None:
        self._session.http.send("DELETE", route("datasets", self.id))

    def _download(self, format: DataFormat, start: int | None, stop: int | None) -> io.BytesIO:
        query = given(format=format, start=start, stop=stop)
        return io.BytesIO(self._session.http.send("GET", route("datasets", self.id, "data"), params=query).content)


def start_upload(session: Session, data: Data, name: str | None, options: Mapping[str, Any]) -> Job[Dataset]:
    return session.start_upload(data, name, options, lambda result: Dataset.fetch(session, result["dataset"]))


@contextmanager
def deleted_if_refused(dataset: Dataset) -> Iterator[Dataset]:
    """For a dataset that was uploaded only to serve one request."""
    try:
        yield dataset
    except Refused:
        dataset.delete()
        raise


def with_units(data: "xarray.Dataset", units: Mapping[str, str]) -> "xarray.Dataset":
    for name in units.keys() & data.data_vars.keys():
        data[name].attrs["units"] = units[name]
    return data
