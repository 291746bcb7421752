"""Files out, block by block, so that a dataset need not fit in memory."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.schema import Schema, positions
from chaoscast_emulators.data.writers.export import Export

_BLOCK_VALUES = 2**18


class Format(NamedTuple):
    media_type: str
    suffix: str


FORMATS = {
    "npy": Format("application/x-npy", ".npy"),
    "csv": Format("text/csv; charset=utf-8", ".csv"),
    "parquet": Format("application/vnd.apache.parquet", ".parquet"),
    "netcdf": Format("application/x-netcdf", ".nc"),
}
"""Each is written by the module of its name."""


def write(
    format: str,
    schema: Schema,
    bounds: Integers,
    start_times: Floats,
    blocks: Iterable[tuple[Floats, Floats]],
    stamps: Callable[[Integers], Floats] | None = None,
) -> Iterator[bytes]:
    """The file, in pieces. `blocks` are the rows of states and forcing in order, cut anywhere. See `Export`."""
    positions([format], list(FORMATS), "format")
    writer = importlib.import_module(f"{__name__}.{format}")
    pieces: Iterator[bytes] = writer.write(Export(schema, bounds, start_times, blocks, stamps))
    return pieces


def write_trajectories(format: str, data: Observations) -> Iterator[bytes]:
    size = 1 + _BLOCK_VALUES // data.width
    blocks = ((data.states[at : at + size], data.forcing[at : at + size]) for at in range(0, len(data), size))
    return write(
        format, data.schema, data.bounds, data.start_times, blocks, None if data.stamps is None else data.times
    )
