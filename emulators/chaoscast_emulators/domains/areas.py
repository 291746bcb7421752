"""How large a grid's cells are."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.domains.geometry import Geometry, GriddedVariable

GAP = 4
"""A step this many times longer than others is a gap, such as that of a basin cut at the date line."""
_SMALLEST = 1e-6  # of the mean: a cell must keep some weight, since EOFs divide by its root


def cell_areas(geometry: Geometry, variable: GriddedVariable) -> Floats:
    """For each cell that has a column, its area over the mean area. Levels all count the same."""
    areas = _areas(geometry, variable)[geometry.present(variable)]
    known = np.isfinite(areas) & (areas > 0)
    if not known.any():
        return np.ones(len(areas))
    usual = areas[known].mean()
    areas = np.maximum(np.where(np.isfinite(areas), areas, usual), _SMALLEST * usual)
    return np.asarray(areas / areas.mean())


def _areas(geometry: Geometry, variable: GriddedVariable) -> Floats:
    if stated := geometry.of_kind("area", variable):
        return geometry.spread(stated.name, variable)
    latitude, longitude = geometry.of_kind("latitude", variable), geometry.of_kind("longitude", variable)
    if latitude and longitude and len(latitude.axes) == 2 and min(geometry.shape(latitude.axes)) > 1:
        along = [variable.axes.index(axis) for axis in latitude.axes]
        return _curvilinear(geometry.spread(latitude.name, variable), geometry.spread(longitude.name, variable), along)
    areas = np.ones(geometry.shape(variable.axes))
    for at, axis in enumerate(variable.axes):
        # Where latitude and longitude share an axis, it is a list of places and not a direction.
        kinds = {each.kind: each for each in geometry.coordinates if each.axes == (axis,)}
        if geometry.axis(axis).size == 1 or "vertical" in kinds or {"latitude", "longitude"} <= set(kinds):
            continue
        own = kinds.get("latitude") or kinds.get("longitude")
        points = np.array(own.values, dtype=np.float64) if own else geometry.points(axis)
        areas *= _widths(points, own.kind if own else None).reshape(-1, *[1] * (len(variable.axes) - at - 1))
    return areas


def unwrapped(longitudes: Floats) -> Floats:
    """Without the jump of 360° at the date line or at Greenwich, and in one direction if a cut hid one."""
    steps = np.diff(longitudes)
    direction = np.sign(np.median((steps + 180) % 360 - 180)) if len(steps) else 0
    return np.asarray(longitudes[0] + np.append(0, np.cumsum(direction * (direction * steps % 360))))


def _widths(points: Floats, kind: str | None) -> Floats:
    steps = np.diff(unwrapped(points) if kind == "longitude" else points)
    if not ((steps > 0).all() or (steps < 0).all()):
        return np.cos(np.deg2rad(points)) if kind == "latitude" else np.ones(len(points))
    steps = np.abs(np.concatenate([steps[:1], steps, steps[-1:]]))
    shorter, longer = np.minimum(steps[:-1], steps[1:]), np.maximum(steps[:-1], steps[1:])
    widths: Floats = np.where(longer > GAP * shorter, shorter, (shorter + longer) / 2)
    if kind != "latitude":
        return widths
    north, south = (np.sin(np.deg2rad(np.clip(points + side * widths, -90, 90))) for side in (0.5, -0.5))
    return np.asarray(north - south)


def _curvilinear(latitude: Floats, longitude: Floats, along: list[int]) -> Floats:
    """The parallelogram of the steps along both axes, on the unit sphere, where the date line is no jump."""
    north, east = np.deg2rad(latitude), np.deg2rad(longitude)
    places = np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)
    first, second = (np.gradient(places, axis=axis) for axis in along)
    return np.asarray(np.linalg.norm(np.cross(first, second), axis=-1))
