"""NetCDF-4 with CF times. The library must seek, so the file is made on disk and then sent."""

import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from chaoscast_emulators.data.calendar import MODEL_CALENDARS, MONTHS, dates_of
from chaoscast_emulators.data.netcdf_lock import NETCDF_LOCK
from chaoscast_emulators.data.writers.export import Export, ExportBlock

_MOST_VARIABLES = 256
"""The library slows with the square of their number, so more are written as one array."""


def write(export: Export) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.nc"
        _write_file(path, export)
        with path.open("rb") as file:
            yield from iter(partial(file.read, 2**20), b"")


def _write_file(path: Path, export: Export) -> None:
    with NETCDF_LOCK:
        dataset = netCDF4.Dataset(path, "w")
    try:
        with NETCDF_LOCK:
            file = _File(dataset, export)
        for block in export.blocks():
            with NETCDF_LOCK:
                file.append(block)
    finally:
        with NETCDF_LOCK:
            dataset.close()


class _File:
    def __init__(self, dataset: netCDF4.Dataset, export: Export) -> None:
        self.dataset, self.export, self.rows = dataset, export, 0
        schema = export.schema
        # Fragments may overlap in time, so time cannot be their dimension.
        self.along = export.free_name("row") if export.is_fragmented else export.time_name
        dataset.createDimension(self.along, export.rows)
        dataset.layout = schema.layout
        # CF's months are twelfths of a mean year, not those of the calendar, and it has no business days.
        self.in_days = export.has_dates and (schema.time_unit in MONTHS or schema.calendar == "business")
        unit = re.sub(r"^\w+", "days", export.elapsed_unit) if self.in_days else export.elapsed_unit
        self.time = self._variable(export.time_name, "time", unit)
        if schema.has_dates:
            self.time.calendar = schema.calendar if schema.calendar in MODEL_CALENDARS else "proleptic_gregorian"
        if schema.time_zone:
            self.time.time_zone = schema.time_zone
        if export.is_fragmented:
            self.fragments = self._variable(export.trajectory_name, "trajectory", "", "i8")
            dataset.coordinates = f"{export.time_name} {export.trajectory_name}"
        self.stack = self._stack()
        singles = [name for name in export.roles if self.stack is None or name in schema.forcings]
        self.singles = [self._variable(name, export.roles[name], schema.units.get(name, "")) for name in singles]

    def append(self, block: ExportBlock) -> None:
        rows, schema = slice(self.rows, self.rows + len(block.times)), self.export.schema
        self.rows = rows.stop
        if self.in_days:
            self.time[rows] = (dates_of(schema, block.times) - dates_of(schema, 0)) / np.timedelta64(1, "D")
        else:
            self.time[rows] = block.times
        if self.export.is_fragmented:
            self.fragments[rows] = block.fragments
        if self.stack is not None:
            self.stack[rows] = block.states
        for variable, values in zip(
            self.singles, block.columns() if self.stack is None else block.forcing.T, strict=True
        ):
            variable[rows] = values

    def _stack(self) -> Any:
        schema = self.export.schema
        units = {schema.units.get(name, "") for name in schema.variables}
        if len(schema.variables) <= _MOST_VARIABLES or len(units) > 1:
            return None
        axis = self.export.free_name("variable")
        self.dataset.createDimension(axis, len(schema.variables))
        self.dataset.createVariable(axis, str, (axis,))[:] = np.array(schema.variables, dtype=object)
        return self._variable(self.export.free_name("states"), "variable", units.pop(), "f8", axis)

    def _variable(self, name: str, role: str, unit: str, kind: str = "f8", *axes: str) -> Any:
        """A name that NetCDF forbids is mended, and kept whole in an attribute."""
        legal = re.sub(r"^[^\w]|[/\x00-\x1f\x7f]| $", "_", name[:60]) or "_"
        while legal in self.dataset.variables or (legal != name and legal in self.export.roles):
            legal += "_"
        variable = self.dataset.createVariable(legal, kind, (self.along, *axes), fill_value=False)
        attributes = {"role": role, "units": unit, "column_name": name if legal != name else ""}
        variable.setncatts({key: value for key, value in attributes.items() if value})
        return variable
