"""Grids from labelled arrays. This is where an axis is found to be a latitude, a level or a circle."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from chaoscast_emulators.base import Flags, InputError
from chaoscast_emulators.data.schema import listing
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.domains.areas import unwrapped
from chaoscast_emulators.domains.geometry import Axis, Coordinate, Geometry, GriddedVariable, Kind, mask_of

_NAMES: dict[Kind, set[str]] = {
    "latitude": {"lat", "lats", "latitude", "nav_lat", "xlat", "tlat", "lat_rho", "rlat", "grid_latitude"},
    "longitude": {"lon", "lons", "long", "longitude", "nav_lon", "xlong", "tlong", "lon_rho"},
    "vertical": {"lev", "level", "plev", "pressure", "pressure_level", "depth", "height", "altitude", "isobaricinhpa"},
    "area": {"cell_area", "areacella", "areacello"},
}


def geometry_of(masks: Sequence[xr.DataArray], periodic: Collection[str] = ()) -> Geometry:
    """From one array for each variable, with its name, unit, axes and coordinates, that is true where it has values.

    Their cells are the first columns, in this order.
    """
    sizes = {str(axis): size for mask in masks for axis, size in mask.sizes.items()}
    if unknown := [name for name in periodic if name not in sizes]:
        raise InputError(f"periodic: there is no axis {unknown[0]!r}; the choices are {listing([*sizes])}.")
    labelled = {str(name): each for mask in masks for name, each in mask.coords.items() if each.dtype.kind in "iufUO"}
    coordinates = [_coordinate(name, each) for name, each in labelled.items() if each.ndim]
    # A rotated pole's own latitudes are good for areas, but places are named by the true ones.
    coordinates.sort(key=lambda each: -len(each.axes))
    circles = {axis for each in coordinates if each.kind == "longitude" for axis in _circling(labelled[each.name])}
    variables, start = [], 0
    for mask in masks:
        present: Flags = mask.to_numpy()
        if not present.any():
            raise InputError(f"The variable {mask.name!r} has no values.")
        axes, unit = tuple(map(str, mask.dims)), str(mask.attrs.get("units", "")).strip()
        variables.append(GriddedVariable(name=str(mask.name), axes=axes, unit=unit, start=start, mask=mask_of(present)))
        start += int(present.sum())
    return Geometry(
        axes=tuple(Axis(name=name, size=size, periodic=name in {*periodic, *circles}) for name, size in sizes.items()),
        coordinates=tuple(coordinates),
        variables=tuple(variables),
    )


def _coordinate(name: str, labels: xr.DataArray) -> Coordinate:
    values, axes = labels.to_numpy().ravel().tolist(), tuple(map(str, labels.dims))
    if labels.dtype.kind in "UO":
        return Coordinate(name=name, axes=axes, values=tuple(map(str, values)))
    if not np.isfinite(labels).all():
        if name in axes:
            raise InputError(f"The coordinate {name!r} has missing values.")
        values = [value if math.isfinite(value) else None for value in values]
    unit = str(labels.attrs.get("units", "")).strip()
    return Coordinate(name=name, axes=axes, values=tuple(values), unit=unit, kind=_kind(name, unit, labels))


def _kind(name: str, unit: str, labels: xr.DataArray) -> Kind | None:
    """By CF's marks, or by its usual name if its unit and values allow that."""
    names, unit = {name.lower(), str(labels.attrs.get("standard_name", ""))}, unit.lower()
    if unit.startswith("deg") or not unit:
        direction = unit.removeprefix("degrees").removeprefix("degree").strip("_ ")
        if (direction in ("north", "n") or names & _NAMES["latitude"]) and not (abs(labels) > 90.001).any():
            return "latitude"
        if direction in ("east", "e") or names & _NAMES["longitude"]:
            return "longitude"
    if names & _NAMES["area"]:
        return "area"
    is_level = labels.attrs.get("axis") == "Z" or "positive" in labels.attrs or unit in ("pa", "hpa", "millibars")
    return "vertical" if is_level or names & _NAMES["vertical"] else None


def _circling(longitudes: xr.DataArray) -> list[str]:
    """The axes along whose middle line one more step leads back to the start, once round the globe."""
    found = []
    for axis, size in longitudes.sizes.items():
        line = longitudes.isel({other: count // 2 for other, count in longitudes.sizes.items() if other != axis})
        if size >= 3 and np.isfinite(line).all():
            points = unwrapped(line.to_numpy().astype(np.float64))
            steps, closing = np.abs(np.diff(points)), 360 - abs(points[-1] - points[0])
            if 0.5 * steps.min() < closing < 1.5 * np.median(steps) and steps.max() < 4 * np.median(steps):
                found.append(str(axis))
    return found


def gridded(
    variables: Mapping[str, ArrayLike],
    axes: Mapping[str, ArrayLike | None],
    forcing: ArrayLike | None = None,
    *,
    periodic: Collection[str] = (),
    units: Mapping[str, str] | None = None,
    **schema: Any,
) -> Trajectories:
    """From arrays of `(time, *axes)` or `(trajectory, time, *axes)`, which are NaN where a cell is masked.

    `axes` gives each axis's coordinate, or `None`. The rest is as in `Trajectories.of`.
    """
    units, labels = dict(units or {}), {name: points for name, points in axes.items() if points is not None}
    masks, tables = [], []
    for name, given in variables.items():
        values = np.ma.filled(np.ma.asarray(given, dtype=np.float64), np.nan)
        leading = values.ndim - len(axes)
        if leading not in (1, 2):
            raise InputError(f"variables: {name!r} has the shape {values.shape}, not (time, {', '.join(axes)}).")
        present = ~np.isnan(values).all(axis=tuple(range(leading)))
        try:
            masks.append(xr.DataArray(present, labels, tuple(axes), name, {"units": units.pop(name, "")}))
        except ValueError as error:
            raise InputError(f"axes: they do not fit {name!r} ({error}).") from None
        tables.append(values[..., present])
    if len({(table.shape[:-1], mask.shape) for table, mask in zip(tables, masks, strict=True)}) != 1:
        raise InputError("variables: give one or more arrays of the same shape.")
    geometry = geometry_of(masks, periodic)
    return Trajectories.of(np.concatenate(tables, axis=-1), forcing, **grid_columns(geometry, units), **schema)


def grid_columns(geometry: Geometry, units: Mapping[str, str]) -> dict[str, Any]:
    """The fields of a `Schema` whose variables are a grid's cells. `units` are those of its other columns."""
    cells = {name: variable.unit for variable in geometry.variables for name in geometry.cell_names(variable)}
    stated = {name: unit for name, unit in cells.items() if unit} | dict(units)
    return {"variables": tuple(cells), "layout": "grid", "grid": geometry, "units": stated}
