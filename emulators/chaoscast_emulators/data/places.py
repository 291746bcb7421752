"""Which of a grid's cells lie in an area, or under a mask."""

import math
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Discriminator, PlainValidator, Tag, WithJsonSchema

from chaoscast_emulators.base import Flags, InputError
from chaoscast_emulators.data.alignment.cells import cell_order
from chaoscast_emulators.data.alignment.sources import Axes
from chaoscast_emulators.data.grids import geometry_of, kind_of
from chaoscast_emulators.domains.geometry import Coordinate, GriddedVariable
from chaoscast_emulators.domains.grid import Cells

Interval: TypeAlias = tuple[float | None, float | None]
_ROUNDING = 1e-6  # of a bound: a coordinate in single precision must still meet it


def _flags(value: Any) -> list[Any]:
    try:
        # As objects first: given one long string, numpy would make every cell as large.
        flags = np.array(value, dtype=object)
        is_flags = 1 <= flags.ndim <= 8 and flags.size > 0 and {*flags.flat} <= {0, 1}
    except (TypeError, ValueError):
        is_flags = False
    if not is_flags:
        raise InputError("it must be lists of true and false, or of 1 and 0, with the shape of the grid.")
    return list(flags.astype(int).tolist())


Nested: TypeAlias = Annotated[list[Any], PlainValidator(_flags), WithJsonSchema({"type": "array", "items": {}})]


class LabelledMask(Axes):
    values: Nested
    """For each cell, with the last axis changing fastest."""


Mask: TypeAlias = Annotated[
    Annotated[Nested, Tag("lists")] | Annotated[LabelledMask, Tag("labelled")],
    Discriminator(lambda mask: "labelled" if isinstance(mask, dict | LabelledMask) else "lists"),
]


def in_area(cells: Cells, area: dict[str, Interval]) -> Flags | None:
    """On the variable's axes. `None` if it does not lie on all that the area names."""
    inside = np.ones(cells.shape, dtype=bool)
    for name, (low, high) in area.items():
        coordinate = _coordinate(cells, name)
        if coordinate is None and name not in cells.variable.axes:
            known = [*(axis.name for axis in cells.geometry.axes), *(each.name for each in cells.geometry.coordinates)]
            if name not in known and kind_of(name, {}) not in {each.kind or "" for each in cells.geometry.coordinates}:
                raise InputError(f"there is no axis {name!r}; the choices are {', '.join(dict.fromkeys(known))}.")
            return None
        values = cells.geometry.spread(coordinate.name if coordinate else name, cells.variable)
        slack = _ROUNDING * max(abs(low or 0), abs(high or 0))
        if low is None or high is None:
            inside &= np.isfinite(values) if low is None else values >= low - slack
            inside &= np.isfinite(values) if high is None else values <= high + slack
        elif coordinate and coordinate.kind == "longitude":
            span = high - low if high >= low else (high - low) % 360
            inside &= (values - low + slack) % 360 <= span + 2 * slack
        elif low > high and name in cells.variable.axes and cells.geometry.axis(name).periodic:
            inside &= (values >= low - slack) | (values <= high + slack)
        else:  # xarray's users write the bounds of a descending axis in its own order
            inside &= (values >= min(low, high) - slack) & (values <= max(low, high) + slack)
    return inside


def _coordinate(cells: Cells, name: str) -> Coordinate | None:
    """By its name or, so that `lat` also means `latitude`, by its kind."""
    if own := next((each for each in cells.geometry.coordinates_of(cells.variable) if each.name == name), None):
        return own
    kind = None if name in cells.variable.axes else kind_of(name, {})
    return cells.geometry.of_kind(kind, cells.variable) if kind else None


def in_mask(cells: Cells, mask: Any) -> Flags | None:
    """On the variable's axes; a mask on some holds all along the others. `None` if it lacks one of the mask's."""
    if isinstance(mask, LabelledMask):
        flags = np.array(mask.values, dtype=bool).ravel()
        if len(flags) != math.prod(mask.sizes.values()):
            raise InputError(f"the mask's axes have {math.prod(mask.sizes.values()):,} cells, not {len(flags):,}.")
        given = GriddedVariable(name="mask", axes=tuple(mask.axes))
        theirs = Cells(geometry_of(mask.sizes, mask.all_coordinates(), [given]), given)
        long = theirs.geometry.long_axes(given)
        named = {(each.name if (each := _coordinate(cells, axis)) else axis) for axis in long}
        if not named <= {*cells.variable.axes}:
            if named <= {axis.name for axis in cells.geometry.axes}:
                return None
            raise InputError(f"the mask's axes are {', '.join(long)}, not among {', '.join(cells.variable.axes)}.")
        axes = [axis for axis in cells.variable.axes if axis in named]
        part = GriddedVariable.model_construct(name=cells.name, axes=tuple(axes))
        flags = flags[cell_order(Cells(cells.geometry, part), theirs)]
    else:
        flags = np.squeeze(np.array(mask, dtype=bool))
        axes = cells.geometry.long_axes(cells.variable)[-max(flags.ndim, 1) :]
        if flags.shape != cells.geometry.shape(axes):
            shapes = [cells.geometry.shape(cells.geometry.long_axes(each)) for each in cells.geometry.variables]
            if flags.shape in shapes:
                return None
            shape = cells.geometry.shape(axes)
            raise InputError(f"the mask has the shape {flags.shape}, and the axes {', '.join(axes)} have {shape}.")
    sizes = [size if axis in axes else 1 for axis, size in zip(cells.variable.axes, cells.shape, strict=True)]
    return np.broadcast_to(flags.reshape(sizes), cells.shape)


def extent(cells: Cells) -> str:
    """The range of each of its coordinates, as a sentence."""
    numbered = [each.name for each in cells.geometry.coordinates_of(cells.variable) if not each.is_text]
    spans = []
    for name in dict.fromkeys([*cells.variable.axes, *numbered]):
        values = cells.geometry.spread(name, cells.variable)
        spans.append(f"{name} from {np.nanmin(values):g} to {np.nanmax(values):g}")
    return f"{cells.name!r} has {', '.join(spans)}."
