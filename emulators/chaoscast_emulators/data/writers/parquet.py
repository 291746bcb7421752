"""Parquet, with each column's role and unit in its metadata."""

import io
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from chaoscast_emulators.data.calendar import MODEL_CALENDARS
from chaoscast_emulators.data.writers.export import Export

_FEWEST_GROUP_ROWS = 1024
"""The footer has an entry for each column of each group, so a wide table needs its groups gathered."""


def write(export: Export) -> Iterator[bytes]:
    def field(name: str, kind: pa.DataType, role: str, unit: str = "", calendar: str = "") -> pa.Field:
        stated = {"role": role, "unit": unit, "calendar": calendar}
        return pa.field(name, kind, metadata={key: text for key, text in stated.items() if text})

    # Parquet has no 30 February, so a model's dates are text.
    calendar = export.schema.calendar if export.schema.calendar in MODEL_CALENDARS else ""
    dates = export.iso_dates if calendar else export.utc
    kind = pa.string() if calendar else pa.timestamp("us", export.schema.time_zone)
    time = (kind, "time", "") if export.has_dates else (pa.float64(), "time", export.elapsed_unit)
    fields = [
        *[field(export.trajectory_name, pa.int64(), "trajectory")] * export.is_fragmented,
        field(export.time_name, *time, calendar),
        *(field(name, pa.float64(), role, export.schema.units.get(name, "")) for name, role in export.roles.items()),
    ]
    schema = pa.schema(fields, metadata={"layout": export.schema.layout})
    sink, group = io.BytesIO(), schema.empty_table()
    with pq.ParquetWriter(sink, schema, use_dictionary=False) as writer:
        for block in export.blocks():
            times = dates(block.times) if export.has_dates else block.times
            columns = [block.fragments] * export.is_fragmented + [times, *block.columns()]
            group = pa.concat_tables([group, pa.table(columns, schema=schema)])
            if len(group) >= _FEWEST_GROUP_ROWS:
                writer.write_table(group)
                group = schema.empty_table()
                yield _drained(sink)
        if len(group):
            writer.write_table(group)
    yield _drained(sink)


def _drained(sink: io.BytesIO) -> bytes:
    """Arrow counts its position itself, so the buffer can start again."""
    written = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return written
