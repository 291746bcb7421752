"""NetCDF-4 with CF times. The library must seek, so the file is made on disk and then sent."""

import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.calendar import MODEL_CALENDARS, MONTHS, dates_of
from chaoscast_emulators.data.netcdf_lock import NETCDF_LOCK
from chaoscast_emulators.data.writers.export import Export, ExportBlock
from chaoscast_emulators.domains.geometry import Geometry
from chaoscast_emulators.domains.grid import Cells
from chaoscast_maps.arrays import coordinates

MOST_VARIABLES = 256
"""The library slows with the square of their number, so more are written as one array."""


def write(export: Export) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.nc"
        _write_file(path, export)
        with path.open("rb") as file:
            yield from iter(partial(file.read, 2**20), b"")


def cf_attributes(export: Export) -> dict[str, str]:
    """Of the time variable."""
    schema, unit = export.schema, export.elapsed_unit
    calendar = schema.calendar if schema.calendar in MODEL_CALENDARS else "proleptic_gregorian"
    attributes = {
        "units": re.sub(r"^\w+", "days", unit) if _in_days(export) else unit,
        "calendar": calendar if schema.has_dates else "",
        "time_zone": schema.time_zone,
    }
    return {key: value for key, value in attributes.items() if value}


def cf_times(export: Export, times: Floats) -> Floats:
    if not _in_days(export):
        return times
    return np.asarray((dates_of(export.schema, times) - dates_of(export.schema, 0)) / np.timedelta64(1, "D"))


def _in_days(export: Export) -> bool:
    """CF's months are twelfths of a mean year, not those of the calendar, and it has no business days."""
    return export.has_dates and (export.schema.time_unit in MONTHS or export.schema.calendar == "business")


def legal_name(name: str) -> str:
    return re.sub(r"^[^\w]|[/\x00-\x1f\x7f]| $", "_", name[:60]) or "_"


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
        self.time = self._variable(export.time_name, "time", "")
        self.time.setncatts(cf_attributes(export))
        if export.is_fragmented:
            self.fragments = self._variable(export.trajectory_name, "trajectory", "", "i8")
            dataset.coordinates = f"{export.time_name} {export.trajectory_name}"
        if schema.grid:
            self._add_axes(schema.grid)
        self.stack = None if schema.grid else self._stack()
        gridded = {each.start: Cells(schema.grid, each) for each in schema.grid.variables} if schema.grid else {}
        self.fields: list[tuple[Cells, Any]] = []
        self.singles: dict[int, Any] = {}
        names, at = schema.columns, 0 if self.stack is None else len(schema.variables)
        while at < len(names):
            if cells := gridded.get(at):
                self.fields.append((cells, self._field(cells)))
            else:
                self.singles[at] = self._variable(names[at], export.roles[names[at]], schema.units.get(names[at], ""))
            at = cells.columns.stop if cells else at + 1

    def append(self, block: ExportBlock) -> None:
        rows, table = slice(self.rows, self.rows + len(block.times)), np.hstack([block.states, block.forcing])
        self.rows = rows.stop
        self.time[rows] = cf_times(self.export, block.times)
        if self.export.is_fragmented:
            self.fragments[rows] = block.fragments
        if self.stack is not None:
            self.stack[rows] = block.states
        for cells, variable in self.fields:
            variable[rows] = cells.unstack(table)
        for column, variable in self.singles.items():
            variable[rows] = table[:, column]

    def _add_axes(self, grid: Geometry) -> None:
        for axis in grid.axes:
            self.dataset.createDimension(axis.name, axis.size)
        if periodic := [f"{axis.name}:{axis.size}" for axis in grid.axes if axis.periodic]:
            self.dataset.periodic = ",".join(periodic)
        for name, labels in coordinates(grid.model_dump()).items():
            kind: Any = str if labels.dtype.kind == "U" else labels.dtype
            variable = self.dataset.createVariable(name, kind, [*map(str, labels.dims)], fill_value=False)
            variable.setncatts(labels.attrs)
            variable[:] = labels.values.astype(object) if kind is str else labels.values

    def _field(self, cells: Cells) -> Any:
        role = "variable" if cells.columns.start < len(self.export.schema.variables) else "forcing"
        variable = self._variable(cells.name, role, cells.variable.unit, "f8", *cells.variable.axes)
        if others := [
            each.name for each in cells.geometry.coordinates_of(cells.variable) if each.name not in each.axes
        ]:
            variable.coordinates = " ".join(others)
        return variable

    def _stack(self) -> Any:
        schema = self.export.schema
        units = {schema.units.get(name, "") for name in schema.variables}
        if len(schema.variables) <= MOST_VARIABLES or len(units) > 1:
            return None
        axis = self.export.free_name("variable")
        self.dataset.createDimension(axis, len(schema.variables))
        self.dataset.createVariable(axis, str, (axis,))[:] = np.array(schema.variables, dtype=object)
        return self._variable(self.export.free_name("states"), "variable", units.pop(), "f8", axis)

    def _variable(self, name: str, role: str, unit: str, kind: str = "f8", *axes: str) -> Any:
        """A name that NetCDF forbids is mended, and kept whole in an attribute."""
        legal = legal_name(name)
        while legal in self.dataset.variables or (legal != name and legal in self.export.roles):
            legal += "_"
        variable = self.dataset.createVariable(legal, kind, (self.along, *axes), fill_value=np.nan if axes else False)
        attributes = {"role": role, "units": unit, "column_name": name if legal != name else ""}
        variable.setncatts({key: value for key, value in attributes.items() if value})
        return variable
