"""Parquet tables."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers.cells import keeps_text
from chaoscast_emulators.data.readers.numbers import ColumnBuilder, DecimalMark
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import Allowance, Column, Role, Table, Text, check_width, names_and_units
from chaoscast_emulators.domains import Layout

_BLOCK_ROWS, _TEXT_BLOCK_ROWS = 2**18, 2**10
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def read_table(path: Path, options: ReadOptions, allowance: Allowance) -> Table:
    with path.open("rb") as source:
        metadata = pq.read_metadata(source)
        check_width(metadata.num_columns)
        groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        allowance.check(8 * sum(group.num_rows for group in groups) * metadata.num_columns)
        allowance.check(sum(group.total_byte_size for group in groups) // 2)
        # Text stays in its dictionary until its size is known: one long value may fill every row.
        texts = [at for at in range(metadata.num_columns) if _fits_dictionary([g.column(at) for g in groups])]
        # In nanoseconds, INT96 dates before 1677 would wrap around.
        reading = {"pre_buffer": False, "buffer_size": 2**20, "coerce_int96_timestamp_unit": "us"}
        file = pq.ParquetFile(source, metadata=metadata, read_dictionary=texts, **reading)
        table = Table(_range_index(file.schema_arrow, metadata.num_rows, allowance))
        fields = _fields(file.schema_arrow)
        for field, parts in zip(fields, names_and_units([field.name for field in fields]), strict=True):
            column = _described(field, *parts)
            values = _values(file, field, keeps_text(column, options), DecimalMark(options.decimal), allowance)
            if values is None:
                table.notes.append(f"The column {field.name!r} holds {field.type}, and was left out.")
            else:
                column.values = values
                table.columns.append(column)
    stated = (metadata.metadata or {}).get(b"layout", b"").decode()
    table.layout = next((layout for layout in get_args(Layout) if layout == stated != "grid"), "vector")
    return table


def _fits_dictionary(chunks: list[pq.ColumnChunkMetaData]) -> bool:
    return all(chunk.physical_type == "BYTE_ARRAY" and "DELTA" not in "".join(chunk.encodings) for chunk in chunks)


def _fields(schema: pa.Schema) -> list[pa.Field]:
    """With a DataFrame's index first, as in its CSV."""
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"file: more than one column is named {repeated[0]!r}; rename them to differ.")
    index = _index(schema)
    return sorted(schema, key=lambda field: field.name not in index)


def _index(schema: pa.Schema) -> list[Any]:
    """For each level of a DataFrame's index, its column's name or else the description of a range."""
    return list((schema.pandas_metadata or {}).get("index_columns", []))


def _range_index(schema: pa.Schema, rows: int, allowance: Allowance) -> list[Column]:
    """pandas keeps an index of evenly spaced whole numbers, such as years, in the metadata alone."""
    for level in _index(schema):
        if isinstance(level, dict) and isinstance(heading := level["name"], str) and heading not in schema.names:
            # Arrow keeps the metadata of a table that was cut or joined, where it no longer holds.
            if len(range(level["start"], level["stop"], level["step"])) != rows:
                break
            allowance.spend(8 * rows)
            ((name, unit),) = names_and_units([heading])
            return [Column(name, level["start"] + level["step"] * np.arange(float(rows)), unit, aliases=(heading,))]
    return []


def _period(field: pa.Field) -> str | None:
    """The frequency of a column of pandas periods, which is stored as counts of them."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    stated = field.metadata or {}
    is_period = stated.get(b"ARROW:extension:name") == b"pandas.period"
    return json.loads(stated[b"ARROW:extension:metadata"])["freq"] if is_period else None


def _described(field: pa.Field, name: str, unit: str) -> Column:
    stated = {key.decode(errors="ignore"): text.decode(errors="ignore") for key, text in (field.metadata or {}).items()}
    role = next((role for role in get_args(Role) if role == stated.get("role")), None)
    if role:
        name, unit = field.name, ""
    name = "" if _PANDAS_INDEX.fullmatch(name) else name
    if pa.types.is_duration(field.type):
        name, unit = name or "elapsed time", "s"
    calendar, zone = stated.get("calendar", "standard"), getattr(field.type, "tz", None) or ""
    return Column(name, np.empty(0), stated.get("unit", unit), role, (field.name,), calendar, zone)


def _values(
    file: pq.ParquetFile, field: pa.Field, keep_text: bool, mark: DecimalMark, allowance: Allowance
) -> NDArray[Any] | Text | None:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    kind = getattr(kind, "storage_type", kind)
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)
    if not (is_text or pa.types.is_primitive(kind) or pa.types.is_decimal(kind)) or pa.types.is_null(kind):
        return None
    is_unbounded = is_text and not pa.types.is_dictionary(field.type)
    batches = file.iter_batches(
        _TEXT_BLOCK_ROWS if is_unbounded else _BLOCK_ROWS, columns=[field.name], use_threads=False
    )
    blocks = (batch.column(field.name) for batch in batches)
    is_label = pa.types.is_boolean(kind) or (keep_text and pa.types.is_integer(kind))
    if not (is_text or is_label or pa.types.is_time(kind)):
        arrays = []
        for block in blocks:
            allowance.spend(8 * len(block))
            arrays.append(block.storage if isinstance(block, pa.ExtensionArray) else block.cast(kind))
        values = pa.chunked_array(arrays, kind)
        if frequency := _period(field):
            ordinals = values.fill_null(np.iinfo(np.int64).min).to_numpy()
            return pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).to_timestamp().to_numpy()
        return _typed(values)
    builder = ColumnBuilder(allowance, keep_text)
    for block in blocks:
        if pa.types.is_dictionary(block.type):
            allowance.check(pc.sum(pc.binary_length(block.dictionary).take(block.indices)).as_py() or 0)
        cells = pc.utf8_trim_whitespace(block.cast(pa.string()))
        mark.learn(cells, lambda row: f"row {builder.rows + row + 1}")
        builder.add(cells, mark.mark)
    return builder.finish()


def _typed(values: pa.ChunkedArray) -> NDArray[Any]:
    if pa.types.is_duration(values.type):
        return np.asarray(values.to_numpy() / np.timedelta64(1, "s"))
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.string())  # Only the way through text rounds correctly.
    elif pa.types.is_temporal(values.type):
        return np.asarray(values.to_numpy(), dtype="datetime64[us]")
    return np.asarray(values.cast(pa.float64(), safe=False).to_numpy())
