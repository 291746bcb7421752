"""An xarray object as a NetCDF file, so that the reader treats both alike."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

_MEANINGS = (
    *("units", "calendar", "axis", "bounds", "climatology", "ancillary_variables", "_FillValue", "missing_value"),
    *("cf_role", "sample_dimension", "instance_dimension", "coordinates", "role", "column_name", "time_zone"),
    *("standard_name", "positive"),
)
_PACKING = ("scale_factor", "add_offset", "_Unsigned")


def as_dataset(data: xr.Dataset | xr.DataArray) -> xr.Dataset:
    if isinstance(data, xr.Dataset):
        return data
    if not isinstance(data, xr.DataArray):
        raise ValueError(f"a {type(data).__name__} is neither a file nor an xarray object.")
    return data.to_dataset("variable") if "variable" in data.indexes else data.to_dataset(name=data.name or "x0")


def write_netcdf(data: xr.Dataset | xr.DataArray, path: Path) -> str | None:
    """Returns the name of the dates' zone, which the file cannot hold. Data that it cannot hold are a `ValueError`."""
    dataset, zone = _as_in_memory(as_dataset(data))
    try:
        dataset.to_netcdf(path)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise ValueError(f"it cannot be sent as NetCDF ({error}).") from None
    return zone


def _as_in_memory(dataset: xr.Dataset) -> tuple[xr.Dataset, str | None]:
    """Without the packing and limits of the file that it came from, which arithmetic and joins leave stale."""
    variables, zone = {}, None
    for name, variable in dataset.variables.items():
        stated = {"bounds": variable.encoding.get("bounds")} | variable.attrs
        values, encoding = variable.data, {}
        # Whole numbers with a scale among their attributes were opened undecoded, and are still packed.
        kept = _MEANINGS + _PACKING * (variable.dtype.kind in "iu")
        attrs = {key: stated[key] for key in kept if stated.get(key) is not None}
        if variable.dtype.kind == "c":
            raise ValueError(f"the variable {name!r} is complex. Send its real and imaginary parts.")
        if isinstance(variable.dtype, pd.DatetimeTZDtype):
            values = pd.Index(values).astype(str).to_numpy(dtype=object)
            zone = getattr(variable.dtype.tz, "key", None) or getattr(variable.dtype.tz, "zone", None)
        elif variable.dtype.kind == "M" or (variable.dtype.kind == "O" and hasattr(dataset[name], "dt")):
            encoding = {"units": "seconds since 1970-01-01", "dtype": "float64"}
            attrs = {key: value for key, value in attrs.items() if key not in ("units", "calendar")}
        elif variable.dtype.kind in "biuf" and name in dataset.data_vars and not attrs.keys() & _PACKING:
            # NetCDF has no float16, and takes -32767 among short integers for a gap.
            values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
        variables[name] = xr.Variable(variable.dims, values, attrs, encoding)
    coordinates = {name: variables.pop(name) for name in dataset.coords}
    stated = {key: value for key in ("layout", "periodic") if isinstance(value := dataset.attrs.get(key), str)}
    plain = xr.Dataset(variables, xr.Coordinates(coordinates, indexes={}), stated)
    # Where nothing else says so, the unlimited dimension is the time.
    plain.encoding["unlimited_dims"] = {*dataset.encoding.get("unlimited_dims", ())} & {*plain.dims}
    return plain, zone
