"""The cells that a report scores: those that the model can forecast, and the default areas among them."""

from contextlib import suppress
from itertools import compress, product

import numpy as np

from chaoscast_emulators.base import Flags, Floats, InputError
from chaoscast_emulators.data.alignment.cells import cell_order
from chaoscast_emulators.data.places import Interval
from chaoscast_emulators.data.regions import Region
from chaoscast_emulators.data.schema import Schema, positions
from chaoscast_emulators.domains.areas import unwrapped
from chaoscast_emulators.domains.grid import Cells

_TROPICS, _GLOBAL = 30, 90  # degrees: a grid that spans so many latitudes is cut into zones


def trained_columns(fed: Schema, trained: Schema, shared: bool) -> Flags:
    """Which of the columns that a model is fed it has learnt from."""
    known = {*trained.variables}
    found = np.array([not shared or name in known for name in fed.variables])
    own = {cells.name: cells for cells in trained.domain.gridded}
    for cells in fed.domain.gridded if own else ():
        found[cells.columns] = False
        with suppress(KeyError, InputError):  # a shared model may be fed any grid
            found[cells.columns] = own[cells.name].present.ravel()[cell_order(cells, own[cells.name])][cells.present]
    return found


def columns_in(region: Region, dataset: Schema, fed: Schema) -> Flags:
    """Which of the columns that a model is fed lie in a region of the dataset."""
    if not region.is_spatial:
        return np.ones(len(fed.variables), dtype=bool)
    # A flat table of a gridded model's columns lies on the model's grid.
    schema = dataset if dataset.grid or region.variables else fed
    names = {*compress(schema.variables, region.columns(schema))}
    inside = np.array([name in names for name in fed.variables])
    if region.variables and not fed.domain.gridded:
        positions(region.variables, fed.variables, f"region {region.name!r}, among the forecast variables")
    if not inside.any():
        raise InputError(
            f"region {region.name!r}: the model forecasts none of its cells. If they were held out of the training, "
            "only a shared model or a cnn can: train with shared, or with the candidate cnn."
        )
    return inside


def default_areas(schema: Schema, trained: Flags) -> list[Region]:
    """What was held out and the rest; or else the tropics and the zones beside them, or quarters."""
    cells = schema.domain.gridded[0]
    if (seen := trained[cells.columns]).any() and not seen.all():
        placed = cells.place(seen.astype(np.float64))
        masks = {"trained cells": placed == 1, "held-out cells": placed == 0}
        return [Region(name=name, mask=mask.tolist()) for name, mask in masks.items()]
    regions = []
    for area in _zones(cells) or _quarters(cells):
        name = ", ".join(f"{axis[:24]} {low:.4g} to {high:.4g}" for axis, (low, high) in area.items())
        with suppress(InputError):  # it may be all land
            (region := Region(name=name, area=area)).check(schema)
            regions.append(region)
    return regions


def _zones(cells: Cells) -> list[dict[str, Interval]]:
    if (latitude := cells.geometry.of_kind("latitude", cells.variable)) is None:
        return []
    values = cells.geometry.spread(latitude.name, cells.variable)[cells.present]
    if not np.ptp(values) > _GLOBAL:
        return []
    zones = values[values < -_TROPICS], values[np.abs(values) <= _TROPICS], values[values > _TROPICS]
    return [{latitude.name: (zone.min(), zone.max())} for zone in zones if len(zone)]


def _quarters(cells: Cells) -> list[dict[str, Interval]]:
    """Halves of the last two axes that are not levels."""
    geometry, halves = cells.geometry, {}
    for axis in geometry.long_axes(cells.variable):
        kind = own.kind if (own := geometry.coordinate(axis)) else None
        if kind == "longitude":
            points = geometry.points(axis)[np.argsort(_from_the_west(geometry.points(axis)))]
        else:
            points = np.sort(geometry.points(axis))
        if kind != "vertical":
            halves[axis] = [(half[0], half[-1]) for half in np.array_split(points, 2)]
    axes = list(halves)[-2:]
    return [dict(zip(axes, each, strict=True)) for each in product(*(halves[axis] for axis in axes))] if axes else []


def _from_the_west(longitudes: Floats) -> Floats:
    """Degrees east of the first point after the widest gap."""
    points = np.sort(unwrapped(longitudes))
    gaps = np.diff(points, prepend=points[-1] - 360)
    return np.asarray((unwrapped(longitudes) - points[np.round(gaps, 3).argmax()]) % 360)
