"""Grids from arrays and their coordinates. This is where an axis is found to be a latitude, a level or a circle."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.schema import listing
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.domains.areas import GAP, unwrapped
from chaoscast_emulators.domains.geometry import Axis, Coordinate, Geometry, GriddedVariable, Kind, mask_of

_NAMES: dict[Kind, set[str]] = {
    "latitude": {"lat", "lats", "latitude", "nav_lat", "xlat", "tlat", "lat_rho", "rlat", "grid_latitude"},
    "longitude": {"lon", "lons", "long", "longitude", "nav_lon", "xlong", "tlong", "lon_rho"},
    "vertical": {"lev", "level", "plev", "pressure", "pressure_level", "depth", "height", "altitude", "isobaricinhpa"},
    "area": {"cell_area", "areacella", "areacello"},
}


def geometry_of(
    sizes: Mapping[str, int],
    coordinates: Sequence[Coordinate],
    variables: Sequence[GriddedVariable],
    periodic: Collection[str] = (),
) -> Geometry:
    """The variables keep their `start`. Longitudes that circle the globe are periodic unasked."""
    if unknown := [name for name in periodic if name not in sizes]:
        raise InputError(f"periodic: there is no axis {unknown[0]!r}; the choices are {listing([*sizes])}.")
    # The first of a kind is the one that is used, and a rotated pole's own latitudes are not the true ones.
    ordered = sorted(coordinates, key=lambda each: -len(each.axes))
    closed = Geometry.checked([Axis(name=name, size=size) for name, size in sizes.items()], ordered, variables)
    circles = {axis for each in coordinates if each.kind == "longitude" for axis in _circling(each, sizes)}
    axes = (axis.model_copy(update={"periodic": axis.name in {*periodic, *circles}}) for axis in closed.axes)
    return closed.model_copy(update={"axes": tuple(axes)})


def coordinate_of(name: str, axes: Sequence[str], labels: NDArray[Any], attributes: Mapping[Any, Any]) -> Coordinate:
    values = labels.ravel().tolist()
    if labels.dtype.kind not in "iuf":
        words = (word.decode(errors="replace") if isinstance(word, bytes) else str(word) for word in values)
        return Coordinate(name=name, axes=tuple(axes), values=tuple(words))
    if not np.isfinite(labels).all():
        if name in axes:
            raise InputError(f"The coordinate {name!r} has missing values.")
        values = [value if math.isfinite(value) else None for value in values]
    kind = kind_of(name, attributes)
    if kind == "latitude" and (np.abs(labels) > 90.001).any():
        kind = None
    unit = str(attributes.get("units", "")).strip()
    return Coordinate(name=name, axes=tuple(axes), values=tuple(values), unit=unit, kind=kind)


def kind_of(name: str, attributes: Mapping[Any, Any]) -> Kind | None:
    """By CF's marks, or by its usual name if its unit allows that."""
    names, unit = {name.lower(), str(attributes.get("standard_name"))}, str(attributes.get("units", "")).lower().strip()
    if unit.startswith(("deg", "°")) or not unit:
        direction = unit.removeprefix("degrees").removeprefix("degree").strip("°_ ")
        if direction in ("north", "n") or names & _NAMES["latitude"]:
            return "latitude"
        if direction in ("east", "e") or names & _NAMES["longitude"]:
            return "longitude"
    if names & _NAMES["area"]:
        return "area"
    is_level = str(attributes.get("axis")) == "Z" or "positive" in attributes or unit in ("pa", "hpa", "millibars")
    return "vertical" if is_level or names & _NAMES["vertical"] else None


def _circling(longitude: Coordinate, sizes: Mapping[str, int]) -> list[str]:
    """The axes along whose middle line one more step leads back to the start, once round the globe."""
    table, found = np.array(longitude.values, dtype=np.float64).reshape([sizes[axis] for axis in longitude.axes]), []
    for at, axis in enumerate(longitude.axes):
        lines = np.moveaxis(table, at, -1).reshape(-1, sizes[axis])
        if sizes[axis] >= 3 and np.isfinite(line := lines[len(lines) // 2]).all():
            points = unwrapped(line)
            steps, closing = np.abs(np.diff(points)), 360 - abs(points[-1] - points[0])
            if steps.min() / 2 < closing < 1.5 * np.median(steps) and steps.max() < GAP * np.median(steps):
                found.append(axis)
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
    arrays = [np.ma.filled(np.ma.asarray(given, dtype=np.float64), np.nan) for given in variables.values()]
    leading = arrays[0].ndim - len(axes) if arrays and axes else 0
    if leading not in (1, 2) or len({array.shape for array in arrays}) > 1:
        raise InputError(f"variables: give one or more arrays of one shape, as (time, {', '.join(axes)}).")
    units, described, start = dict(units or {}), [], 0
    masks = [np.asarray(~np.isnan(array).all(axis=tuple(range(leading)))) for array in arrays]
    for name, present in zip(variables, masks, strict=True):
        if not present.any():
            raise InputError(f"variables: {name!r} has no values.")
        unit = units.pop(name, "")
        described.append(GriddedVariable(name=name, axes=tuple(axes), unit=unit, start=start, mask=mask_of(present)))
        start += int(present.sum())
    sizes = dict(zip(axes, masks[0].shape, strict=True))
    labels = {name: np.asarray(points) for name, points in axes.items() if points is not None}
    if misfits := [name for name, points in labels.items() if points.shape != (sizes[name],)]:
        raise InputError(f"axes: {misfits[0]!r} needs {sizes[misfits[0]]} coordinates, one for each point.")
    coordinates = [coordinate_of(name, [name], points, {}) for name, points in labels.items()]
    columns = grid_columns(geometry_of(sizes, coordinates, described, periodic), units)
    states = np.concatenate([array[..., present] for array, present in zip(arrays, masks, strict=True)], axis=-1)
    return Trajectories.of(states, forcing, **columns, **schema)


def grid_columns(geometry: Geometry, units: Mapping[str, str]) -> dict[str, Any]:
    """The fields of a `Schema` whose variables are a grid's cells. `units` are those of its other columns."""
    cells = {name: variable.unit for variable in geometry.variables for name in geometry.cell_names(variable)}
    stated = {name: unit for name, unit in cells.items() if unit} | dict(units)
    return {"variables": tuple(cells), "layout": "grid", "grid": geometry, "units": stated}
