"""Which cell of one grid is which of another: by axis names and coordinates, in any order or direction."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from chaoscast_emulators.base import Flags, Floats, InputError, Integers
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.domains.geometry import Geometry
from chaoscast_emulators.domains.grid import Cells

_SAME_STEP = 0.01  # of the least step: coordinates are often rounded, or in single precision
_SAME_DEGREES = 1e-3
_UNNAMED = "x0"


def matched_cells(
    model: Schema, wanted: Sequence[str], grid: Geometry | None, names: Sequence[str], stands_for: Mapping[str, str]
) -> dict[str, str]:
    """Of the model's `wanted` columns, the name under which data with this grid and these columns hold each cell.

    `stands_for` has the data's names for gridded variables that they call otherwise than the model.
    """
    if model.grid is None or grid is None:
        return {}
    columns, needed, found = model.columns, {*wanted}, dict[str, str]()
    held = {variable.name.casefold(): variable for variable in grid.variables}
    held |= {variable.name: variable for variable in grid.variables}
    for variable in model.grid.variables:
        name = stands_for.get(variable.name, variable.name)
        other = held.get(name) or held.get(name.casefold())
        if len(grid.variables) == len(model.grid.variables) == 1 and _UNNAMED in (name, grid.variables[0].name):
            other = grid.variables[0]
        if other and columns[variable.start] in needed:
            own, theirs = Cells(model.grid, variable), Cells(grid, other)
            places = _columns(own, theirs, cell_order(own, theirs))
            found |= zip(columns[own.columns], map(names.__getitem__, places.tolist()), strict=True)
    return found


def as_known(columns: Sequence[str], grid: Geometry | None, names: Sequence[str]) -> list[str]:
    """Some of the `names` of a table with this grid, with each gridded variable's cells as its one name."""
    cells = {name: each.name for each in grid.variables for name in names[grid.columns(each)]} if grid else {}
    return list(dict.fromkeys(cells.get(name, name) for name in columns))


def cell_order(own: Cells, other: Cells) -> Integers:
    """On the axes of `own`, the flat index of the same cell of `other`. Another grid is refused with the difference."""
    pairs = _paired_axes(own, other)
    # An axis of one point that only one of them has makes no difference.
    order = [other.variable.axes.index(name) for name in pairs.values()]
    numbers = np.arange(other.present.size).reshape(other.shape)
    numbers = np.moveaxis(numbers, order, range(len(order))).reshape(other.geometry.shape([*pairs.values()]))
    by_position = []
    for at, (mine, theirs) in enumerate(pairs.items()):
        if (places := _places(own, mine, other, theirs)) is None:
            by_position.append(at)
        else:
            numbers = numbers.take(places, axis=at)
    for count in range(len(by_position) + 1):
        for flipped in itertools.combinations(by_position, count):
            turned = np.flip(numbers, flipped).reshape(own.shape)
            if _lie_together(own, other, turned):
                return turned
    raise _other_grid(other, "its cells lie at other latitudes and longitudes")


def _paired_axes(own: Cells, other: Cells) -> dict[str, str]:
    def key(cells: Cells, axis: str) -> str:
        coordinate = cells.geometry.coordinate(axis)
        return (coordinate.kind if coordinate else None) or axis.casefold()

    by_key = {key(other, axis): axis for axis in other.variable.axes}
    pairs = {axis: axis if axis in other.variable.axes else by_key.get(key(own, axis)) for axis in own.variable.axes}
    paired = {mine: theirs for mine, theirs in pairs.items() if theirs}
    mine, theirs = (cells.geometry.long_axes(cells.variable) for cells in (own, other))
    if not ({*mine} <= {*paired} and {*theirs} <= {*paired.values()} and len({*paired.values()}) == len(paired)):
        difference = f"its axes are {', '.join(theirs) or 'none'}, not {', '.join(mine)}"
        several = ". If it holds several runs, give them to forecast_many" * ({*mine} < {*theirs})
        raise _other_grid(other, difference + several)
    return paired


def _places(own: Cells, mine: str, other: Cells, theirs: str) -> Integers | None:
    """Where each of the model's points lies along the other axis; `None` if one of them has no coordinate."""
    wanted, given = own.geometry.coordinate(mine), other.geometry.coordinate(theirs)
    difference = f"its {theirs} has {_extent(other, theirs)}, not {_extent(own, mine)}"
    if own.geometry.axis(mine).size != other.geometry.axis(theirs).size:
        raise _other_grid(other, difference)
    if wanted is None or given is None:
        return None
    if wanted.values == given.values:
        return np.arange(len(wanted.values))
    if wanted.is_text or given.is_text:
        labels = {label: at for at, label in enumerate(given.values)}
        places = np.array([labels.get(label, -1) for label in wanted.values])
    else:
        points = own.geometry.points(mine), other.geometry.points(theirs)
        places = _nearest(*points, None)
        if (places < 0).any() and wanted.kind == "longitude":
            places = _nearest(*points, 360)
    if (places < 0).any():
        raise _other_grid(other, f"{difference}; it lacks {_shown(wanted.values[int(places.argmin())])}")
    return places


def _nearest(wanted: Floats, given: Floats, period: float | None) -> Integers:
    """-1 where none is near."""
    steps = np.diff(np.unique(wanted))
    tolerance = _SAME_STEP * steps.min() if len(steps) else 1e-6 * abs(wanted[0])
    if period:
        # The cut lies just before one of the points, so that rounding puts none on the wrong side of it.
        wanted, given = ((points - wanted[0] + tolerance) % period for points in (wanted, given))
    order = np.argsort(given, kind="stable")
    places = order[np.searchsorted(given[order], wanted - tolerance).clip(max=len(given) - 1)]
    return np.where(np.abs(given[places] - wanted) <= tolerance, places, -1)


def _lie_together(own: Cells, other: Cells, order: Integers) -> bool:
    """Whether the latitudes and longitudes that are not axes agree, as far as both have them."""
    for kind in ("latitude", "longitude"):
        mine, theirs = own.geometry.of_kind(kind, own.variable), other.geometry.of_kind(kind, other.variable)
        if mine and theirs and mine.name not in mine.axes and theirs.name not in theirs.axes:
            given = other.geometry.spread(theirs.name, other.variable).ravel()[order]
            apart = (own.geometry.spread(mine.name, own.variable) - given + 180) % 360 - 180
            if (np.abs(apart[own.present]) > _SAME_DEGREES).any():
                return False
    return True


def _columns(own: Cells, other: Cells, order: Integers) -> Integers:
    """The other's column for each of the model's. Another mask is refused with the difference."""
    present, differences = other.present.ravel()[order], []
    if (lacking := own.present & ~present).any():
        differences.append(f"it has no values in {_some(own, lacking)}")
    if (extra := present & ~own.present & ~own.left_out).any():
        differences.append(f"it has values in {_some(own, extra)}, which should be masked")
    if differences:
        raise InputError(f"{other.name!r} has another mask: {', and '.join(differences)}.")
    return np.asarray(other.columns.start + np.cumsum(other.present)[order[own.present]] - 1)


def _some(cells: Cells, flags: Flags) -> str:
    first, count, place = np.unravel_index(flags.argmax(), flags.shape), int(flags.sum()), []
    for axis, at in zip(cells.variable.axes, first, strict=True):
        coordinate = cells.geometry.coordinate(axis)
        place.append(f"{axis} {_shown(coordinate.values[at] if coordinate else int(at))}")
    return f"the cell at {', '.join(place)}" if count == 1 else f"{count:,} cells, such as at {', '.join(place)}"


def _extent(cells: Cells, axis: str) -> str:
    coordinate, size = cells.geometry.coordinate(axis), cells.geometry.axis(axis).size
    if coordinate is None:
        return f"{size:,} points"
    first, last = _shown(coordinate.values[0]), _shown(coordinate.values[-1])
    return f"the one point {first}" if size == 1 else f"{size:,} points from {first} to {last}"


def _shown(label: float | str | None) -> str:
    return f"{label:g}" if isinstance(label, float) else str(label)[:40]


def _other_grid(other: Cells, difference: str) -> InputError:
    return InputError(f"{other.name!r} is on another grid: {difference}.")
