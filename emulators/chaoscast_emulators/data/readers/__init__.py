"""Files in. Each format's reader gives a `Table`, and one place turns that into `Observations`."""

import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.netcdf_lock import NETCDF_LOCK
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.readers.options import ReadOptions

if TYPE_CHECKING:
    import xarray

__all__ = ["ReadOptions", "read"]


Readable: TypeAlias = "Path | str | xarray.Dataset | xarray.DataArray"


def read(
    path: "Readable | Sequence[Readable]",
    filename: str | Sequence[str] | None = None,
    options: ReadOptions | None = None,
    max_bytes: int = 2**32,
) -> Observations:
    """The time series in a local file, whose content decides the format, or in an xarray object; or several, joined.

    They are `Trajectories` unless some cells are empty or the times are uneven.
    `filename` is what the user called each. Data that hold more than `max_bytes`, at 8 bytes a value, are refused.
    """
    from chaoscast_emulators.data.joining import joined

    options = options or ReadOptions()
    options.check()
    sources = [path] if isinstance(path, str) or not isinstance(path, Sequence) else path
    names = [filename] if isinstance(filename, str) else filename
    names = names or [
        Path(each).name if isinstance(each, str | PathLike) else f"object {at}" for at, each in enumerate(sources, 1)
    ]
    if not sources:
        raise InputError("file: give at least one.")
    parts = []
    for source, name in zip(sources, names, strict=True):
        try:
            parts.append(part := _read_one(source, name, options, max_bytes))
        except InputError as error:
            raise InputError(f"In {name}, {error}" if len(sources) > 1 else str(error)) from error.__cause__
        max_bytes -= part.states.nbytes + part.forcing.nbytes
    return joined(parts, names)


def _read_one(source: Readable, name: str, options: ReadOptions, max_bytes: int) -> Observations:
    # The formats' libraries are slow to import, and `ReadOptions` must not wait for them.
    from chaoscast_emulators.data.readers.assembly import assemble
    from chaoscast_emulators.data.readers.formats import read_table

    if isinstance(source, str | PathLike):
        return assemble(read_table(Path(source), name, options, max_bytes), options)
    from chaoscast_maps.files import write_netcdf

    with tempfile.TemporaryDirectory() as folder:
        try:
            with NETCDF_LOCK:
                zone = write_netcdf(source, path := Path(folder, "xarray.nc"))
        except ValueError as error:
            raise InputError(f"data: {error}") from None
        return _read_one(path, name, options.model_copy(update={"time_zone": options.time_zone or zone}), max_bytes)
