"""What the client does for gridded variables: their names, their axes in a request, and their maps."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from chaoscast.convert import Floats, axes_of, is_xarray
from chaoscast.errors import Refused
from chaoscast.extras import require
from chaoscast.options import names
from chaoscast.transport import Record

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure


def quantities(info: Record, role: str = "variables") -> list[str]:
    """The variables or forcings of a dataset or model, with a gridded one as one name and not one for each cell."""
    if not (grid := info.get("grid")):
        return list(info[role])
    first, sizes = 0 if role == "variables" else len(info["variables"]), _sizes(grid)
    starting, found, at = {each["start"] - first: each for each in grid["variables"]}, [], 0
    while at < len(info[role]):
        each = starting.get(at) or {"name": info[role][at], "axes": (), "mask": None}
        found.append(each["name"])
        at += each["mask"].count("1") if each["mask"] else int(np.prod([sizes[axis] for axis in each["axes"]]))
    return found


def _sizes(grid: Record) -> dict[str, int]:
    return {axis["name"]: axis["size"] for axis in grid["axes"]}


def to_map(grid: Record | None, width: int, chosen: Sequence[str] | None) -> list[str]:
    """The gridded variables that a plot shows as maps. There are none if it is asked for single columns."""
    gridded = [each["name"] for each in grid["variables"] if chosen or each["start"] < width] if grid else []
    if not (wanted := names(chosen)):
        return gridded[:3]
    if 0 < len(maps := [name for name in wanted if name in gridded]) < len(wanted):
        raise Refused("variables: a plot shows either gridded variables or single columns, not both.")
    return maps


def on_model_axes(array: Floats, model: Record) -> "xarray.DataArray | None":
    """An array of `(time, *axes)`, if the model has one gridded variable and that is its shape."""
    grid = model.get("grid")
    if not grid or len(quantities(model)) > 1 or array.ndim < 3:
        return None
    variable = grid["variables"][0]
    if array.shape[1:] != (shape := tuple(_sizes(grid)[axis] for axis in variable["axes"])):
        raise Refused(f"history: an array of {variable['name']!r} must be (time, {str(shape)[1:]}, not {array.shape}.")
    require("xarray", "A gridded history")
    import xarray

    return xarray.DataArray(array, dims=["time", *variable["axes"]], name=variable["name"])


def with_masks(regions: Any) -> Any:
    """With each mask that is an xarray object as its labelled form."""
    if not isinstance(regions, list | tuple):
        return regions
    return [
        {**region, "mask": axes_of(mask) | {"values": mask.fillna(0).to_numpy().astype(float).ravel()}}
        if isinstance(region, Mapping) and is_xarray(mask := region.get("mask", ()))
        else region
        for region in regions
    ]


def new_figure(**options: Any) -> "Figure":
    require("plot", "Plotting")
    figure: Figure = import_module("matplotlib.pyplot").figure(**options)
    return figure


def draw_overview(data: "xarray.Dataset", shown: Sequence[str]) -> "Figure":
    from chaoscast_maps.figures import draw_maps, moment, overview

    if "trajectory" in data.dims:
        data = data.isel(trajectory=0).dropna("time", how="all", subset=shown)
    when = moment(data["time"].to_index()[:1].tolist()[0])
    return draw_maps([overview(data[name], "time", when) for name in shown], new_figure)[0]


def like(truth: "xarray.DataArray", field: "xarray.DataArray") -> "xarray.DataArray":
    """The truth, whose first axis is time, on the axes of a forecast's field."""
    truth = truth.squeeze([axis for axis in truth.dims[1:] if truth.sizes[axis] == 1], drop=True)
    axes = [str(axis) for axis in field.dims[1:] if field.sizes[axis] > 1]
    if {*truth.dims[1:]} != {*axes}:
        raise Refused(f"truth: the axes of {field.name!r} must be time, {', '.join(axes)}.")
    for axis in (axis for axis in axes if axis in truth.coords and axis in field.coords):
        wanted, held = field[axis].to_numpy(), truth[axis].to_numpy()
        near = 0.01 * np.diff(np.unique(wanted)).min() if wanted.dtype.kind in "iuf" else None
        if field[axis].attrs.get("standard_name") == "longitude":
            wanted, held = ((points - wanted[0] + near) % 360 for points in (wanted, held))
        truth = truth.assign_coords({axis: held}).drop_duplicates(axis).sortby(axis)
        try:
            truth = truth.sel({axis: wanted}, method=None if near is None else "nearest", tolerance=near)
        except KeyError:
            raise Refused(f"truth: its {axis} does not have all of the forecast's points.") from None
    if any(truth.sizes[axis] != field.sizes[axis] for axis in axes):
        raise Refused(f"truth: {field.name!r} has another shape than the forecast.")
    return truth.transpose(truth.dims[0], *axes)
