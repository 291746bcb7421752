"""A forecast as an xarray object or a NetCDF file."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.calendar import time_of
from chaoscast_emulators.data.netcdf_lock import NETCDF_LOCK
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.writers.export import Export
from chaoscast_emulators.data.writers.netcdf import MOST_VARIABLES, cf_attributes, cf_times, legal_name
from chaoscast_maps.arrays import Grid, NameClash, of_forecast, with_dates


def decoded(forecast: Any) -> xr.Dataset:
    schema: Schema = forecast.schema
    dataset = _encoded(forecast, schema.grid.model_dump() if schema.grid else None)
    return dataset if forecast.times is None else with_dates(dataset, "time")


def netcdf_bytes(forecast: Any, attributes: dict[str, Any]) -> bytes:
    """As in a download, many plain variables are written as one array, and names that NetCDF forbids are mended."""
    schema: Schema = forecast.schema
    grid = schema.grid.model_dump() if schema.grid else _stacked(schema)
    dataset = _encoded(forecast, grid).assign_attrs(attributes)
    for name in [str(name) for name in dataset.data_vars if legal_name(str(name)) != name]:
        legal = legal_name(name)
        while legal in dataset.variables:
            legal += "_"
        dataset = dataset.rename({name: legal})
        dataset[legal].attrs["column_name"] = name
    with tempfile.TemporaryDirectory() as folder:
        with NETCDF_LOCK:
            dataset.to_netcdf(path := Path(folder, "forecast.nc"), engine="netcdf4")
        return path.read_bytes()


def _encoded(forecast: Any, grid: Grid | None) -> xr.Dataset:
    schema, count = forecast.schema, len(forecast.states)
    steps = xr.Variable("step", np.arange(1, count + 1))
    if forecast.times is not None:
        # A zone's dates are given on the clock on which they are counted, so the zone must not move them again.
        first = time_of(schema.model_copy(update={"time_zone": None}), forecast.times[0])
        export = Export(schema, np.array([0, count]), np.array([first]), ())
        steps = xr.Variable("time", cf_times(export, first + np.arange(count) * schema.dt), cf_attributes(export))
    try:
        return of_forecast(forecast, grid, schema.units, steps)
    except NameClash as error:
        raise InputError(f"format: {error}") from None


def _stacked(schema: Schema) -> Grid | None:
    if len(schema.variables) <= MOST_VARIABLES:
        return None
    units = {schema.units.get(name, "") for name in schema.variables}
    unit = units.pop() if len(units) == 1 else ""
    return {
        "axes": [{"name": "variable", "size": len(schema.variables)}],
        "coordinates": [
            {"name": "variable", "axes": ["variable"], "values": schema.variables, "unit": "", "kind": None}
        ],
        "variables": [{"name": "states", "axes": ["variable"], "unit": unit, "start": 0, "mask": None}],
    }
