"""Trajectories as a Zarr group.

`states` and `forcing` are (series, row, column). There is one series, unless several grow side by side as an ensemble's
do. Laid end to end, the series are cut into fragments by `bounds`, and `start_times` has each fragment's first time.
Rows that have times of their own have them in `stamps`. A hole is stored as infinity, since NaN shows a lost chunk.
"""

import asyncio
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec
from zarr.storage import ObjectStore

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_registry.errors import Damaged
from chaoscast_registry.files import Files, storage_errors

if TYPE_CHECKING:
    from zarr.core.array_spec import ArrayConfigParams

_CHUNK_VALUES = 2**18
_BUFFER_VALUES = 2**24  # for all series together; less would cut a wide ensemble into very many files
_WRITE_EVERY_CHUNK: "ArrayConfigParams" = {"write_empty_chunks": True}
_Array: TypeAlias = "zarr.Array[Any]"


class ArrayWriter:
    """Writes up to `capacity` rows of each series to a place, and holds one chunk of each in memory.

    With `flushed`, it goes on after that many rows, which a writer of the same shape has left at the place.
    """

    def __init__(
        self, files: Files, place: str, schema: Schema, capacity: int, series: int = 1, flushed: int | None = None
    ) -> None:
        self.place, self.schema, self.series = place, schema, series
        self.rows = self._written = self._durable = flushed or 0
        self.fragments = 0
        self._files = files
        widths = {"states": len(schema.variables), "forcing": len(schema.forcings)}
        width = sum(widths.values())
        self._chunk_rows = max(1, min(capacity, min(_CHUNK_VALUES, _BUFFER_VALUES // series) // width))
        # Short series share a chunk. Long ones do not, as they are read one after another.
        together = min(series, max(1, _CHUNK_VALUES // (max(capacity, 1) * width)))
        self._buffers = {name: np.empty((series, self._chunk_rows, size)) for name, size in widths.items() if size}
        if flushed is not None:
            self._reopen()
            return
        with storage_errors():
            described = {"schema": schema.model_dump(mode="json")}
            self._group = zarr.create_group(ObjectStore(files.at(place, create=True)), attributes=described)
            self._tables = {
                name: self._create(name, (series, capacity, size), (together, self._chunk_rows, size), np.float64)
                for name, size in widths.items()
                if size
            }

    def append(self, states: Floats, forcing: Floats) -> None:
        """Each is (series, row, column), or (row, column) if it is the same in every series."""
        given = {"states": states, "forcing": forcing}
        done, count = 0, states.shape[-2]
        while done < count:
            held = self.rows % self._chunk_rows
            taken = min(self._chunk_rows - held, count - done)
            for name, buffer in self._buffers.items():
                buffer[:, held : held + taken] = given[name][..., done : done + taken, :]
            done += taken
            self.rows += taken
            if self.rows % self._chunk_rows == 0:
                self._write_buffers()

    def write(self, data: Observations) -> None:
        """All the rows at once, with their holes and times, and close."""
        tables = data.states, data.forcing
        self.append(*(np.where(np.isnan(table), np.inf, table) for table in tables) if data.may_have_holes else tables)
        self.close(data.bounds, data.start_times, data.stamps)

    def append_from(self, place: str, rows: int) -> None:
        """Take over the first rows that another writer, of the same shape, flushed."""
        earlier = _ArrayReader(self._files, place)
        for start in range(0, rows, self._chunk_rows):
            span = np.s_[:, start : min(start + self._chunk_rows, rows)]
            states = earlier.read("states", span)
            self.append(states, earlier.read("forcing", span) if self.schema.forcings else states[..., :0])

    def flush(self) -> None:
        """Make every appended row durable and readable."""
        self._write_buffers()
        self._make_durable()

    def close(self, bounds: Integers, start_times: Floats, stamps: Floats | None = None) -> None:
        self.fragments = len(start_times)
        lists = {"bounds": bounds, "start_times": start_times} | ({} if stamps is None else {"stamps": stamps})
        self._write_buffers()
        with storage_errors():
            for table in self._tables.values():
                if table.shape[1] != self.rows:
                    asyncio.run(_shorten(table, self.rows))
            for name, values in lists.items():
                dtype = np.int64 if name == "bounds" else np.float64
                self._create(name, values.shape, (max(1, min(len(values), _CHUNK_VALUES)),), dtype)[:] = values
        self._make_durable(*lists)

    def _reopen(self) -> None:
        """Read back only the last chunk, which is still to be filled."""
        with storage_errors():
            self._group = zarr.open_group(ObjectStore(self._files.at(self.place)), mode="r+", zarr_format=3)
            self._tables = {name: self._open(name) for name in self._buffers}
        held, earlier = self.rows % self._chunk_rows, _ArrayReader(self._files, self.place)
        for name, buffer in self._buffers.items():
            buffer[:, :held] = earlier.read(name, np.s_[:, self.rows - held : self.rows])

    def _open(self, name: str) -> _Array:
        return zarr.open_array(self._group.store, path=name, mode="r+", zarr_format=3).with_config(_WRITE_EVERY_CHUNK)

    def _make_durable(self, *others: str) -> None:
        """Of the chunks, only the new ones: a long rollout's checkpoints would otherwise grow ever slower."""
        parts = ["zarr.json", *others]
        spans = range(self._durable // self._chunk_rows, -(-self.rows // self._chunk_rows))
        for name, table in self._tables.items():
            groups = range(table.cdata_shape[0])
            parts += [f"{name}/zarr.json", *(f"{name}/c/{group}/{span}/0" for group in groups for span in spans)]
        self._files.make_durable(self.place, parts)
        self._durable = self.rows

    def _write_buffers(self) -> None:
        if self._written == self.rows:
            return
        first = self._written - self._written % self._chunk_rows
        with storage_errors():
            for name, table in self._tables.items():
                table[:, first : self.rows] = self._buffers[name][:, : self.rows - first]
        self._written = self.rows

    def _create(self, name: str, shape: tuple[int, ...], chunks: tuple[int, ...], dtype: type[np.number]) -> _Array:
        return self._group.create_array(
            name,
            shape=shape,
            chunks=chunks,
            dtype=dtype,
            fill_value=np.nan if dtype is np.float64 else -1,  # never a stored value, so a missing chunk shows
            compressors=[Crc32cCodec()],  # chaotic floats hardly compress
            config=_WRITE_EVERY_CHUNK,
        )


async def _shorten(table: _Array, rows: int) -> None:
    """No chunk lies beyond the rows, but `table.resize` would try to delete each of up to a million."""
    opened = await zarr.AsyncArray.open(table.store_path)
    await opened.resize((table.shape[0], rows, table.shape[2]), delete_outside_chunks=False)


class _ArrayReader:
    def __init__(self, files: Files, place: str) -> None:
        self._files, self._place = files, place
        self._opened: dict[str, _Array] = {}

    def array(self, name: str) -> _Array:
        if name not in self._opened:
            with storage_errors():
                store = ObjectStore(self._files.at(self._place), read_only=True)
                self._opened[name] = zarr.open_array(store, path=name, mode="r", zarr_format=3)
        return self._opened[name]

    def read(self, name: str, selection: slice | tuple[slice, slice] | Integers) -> NDArray[Any]:
        try:
            with storage_errors():
                values = np.ascontiguousarray(self.array(name)[selection])
        except ValueError as error:  # a wrong checksum
            raise Damaged from error
        if values.size and not values.min() >= (-np.inf if values.dtype.kind == "f" else 0):
            raise Damaged
        return values


class StoredTrajectories:
    """A dataset's arrays, read as they are asked for."""

    def __init__(
        self,
        files: Files,
        place: str,
        schema: Schema,
        samples: int,
        notes: tuple[str, ...],
        has_holes: bool = False,
        has_stamps: bool = False,
    ) -> None:
        self.has_holes, self.has_stamps = has_holes, has_stamps
        self.schema = schema
        self.notes = notes
        self._samples = samples
        self._reader = _ArrayReader(files, place)

    def __len__(self) -> int:
        return self._samples

    @cached_property
    def bounds(self) -> Integers:
        return self._reader.read("bounds", slice(None))

    @cached_property
    def start_times(self) -> Floats:
        return self._reader.read("start_times", slice(None))

    def window(self, start: int, stop: int) -> Observations:
        """Consecutive rows, with their fragments and times."""
        stop = min(stop, len(self))
        first, last = np.searchsorted(self.bounds, start, "right") - 1, np.searchsorted(self.bounds, stop)
        opens = self.bounds[first:last]
        start_times = self.start_times[first:last] + np.maximum(start - opens, 0) * self.schema.dt
        bounds = np.append(np.maximum(opens, start), stop) - start
        if self.has_stamps:
            stamps = self._reader.read("stamps", slice(start, stop))
            return Observations(
                self.schema, *self.rows(start, stop), bounds, stamps[bounds[:-1]], self.notes, stamps=stamps
            )
        kind = Observations if self.has_holes else Trajectories
        return kind(self.schema, *self.rows(start, stop), bounds, start_times, self.notes)

    def load(self) -> Observations:
        return self.window(0, len(self))

    def rows(self, start: int, stop: int) -> tuple[Floats, Floats]:
        """States and forcing, as (row, column)."""
        stop = min(stop, len(self))
        states = self._rows("states", len(self.schema.variables), start, stop)
        return states, self._rows("forcing", len(self.schema.forcings), start, stop)

    def row_blocks(self, start: int, stop: int) -> Iterator[tuple[Floats, Floats]]:
        """The `rows`, a few megabytes at a time."""
        rows = range(start, stop)
        return zip(self.table_blocks("states", rows), self.table_blocks("forcing", rows), strict=True)

    def table_blocks(self, name: Literal["states", "forcing"], rows: range) -> Iterator[Floats]:
        """These rows of one table, read a few megabytes at a time however far apart they lie."""
        width = len(self.schema.variables if name == "states" else self.schema.forcings)
        count = max(1, 2 * _CHUNK_VALUES // len(self.schema.columns) // rows.step)
        for first in range(0, len(rows), count):
            block = rows[first : first + count]
            yield np.ascontiguousarray(self._rows(name, width, block[0], block[-1] + 1)[:: rows.step])

    def locate(self, rows: Integers) -> tuple[Integers, Floats]:
        """The fragment and the time of each row."""
        fragment = np.searchsorted(self.bounds, rows, side="right") - 1
        if self.has_stamps:
            return fragment, self._reader.read("stamps", rows)
        return fragment, self.start_times[fragment] + (rows - self.bounds[fragment]) * self.schema.dt

    def times(self, rows: Integers) -> Floats:
        return self.locate(rows)[1]

    def _rows(self, name: str, width: int, start: int, stop: int) -> Floats:
        if width == 0 or start >= stop:
            return np.empty((max(stop - start, 0), width))
        length = self._reader.array(name).shape[1]
        pieces = []
        while start < stop:
            series, row = divmod(start, length)
            whole = (stop - start) // length if row == 0 else 0
            span = np.s_[series : series + max(whole, 1), row : row + stop - start]
            pieces.append(self._reader.read(name, span).reshape(-1, width))
            start += len(pieces[-1])
        table = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        return np.where(np.isinf(table), np.nan, table) if self.has_holes else table
