"""CSV with one header line, and units in square brackets."""

import io
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.csv

from chaoscast_emulators.data.spreadsheet import csv_line
from chaoscast_emulators.data.writers.export import Export

_ROWS_ONLY = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")


def write(export: Export) -> Iterator[bytes]:
    units = export.schema.units | {export.time_name: "" if export.has_dates else export.elapsed_unit}
    names = [export.trajectory_name] * export.is_fragmented + [export.time_name, *export.roles]
    yield csv_line(f"{name} [{units[name]}]" if units.get(name) else name for name in names).encode()
    for block in export.blocks():
        times = export.iso_dates(block.times) if export.has_dates else block.times
        columns = [block.fragments] * export.is_fragmented + [times]
        columns += [pa.array(column, from_pandas=True) for column in block.columns()]  # a hole is an empty cell
        text = io.BytesIO()
        # Arrow writes the shortest digits that give the same float64 back.
        pyarrow.csv.write_csv(pa.table(columns, names=names), text, _ROWS_ONLY)
        yield text.getvalue()
