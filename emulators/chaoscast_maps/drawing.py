"""One map. `coasts.npy` has Natural Earth's 1:110m coastlines (public domain) in hundredths of a degree."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

MASKED, _COAST, _LINE = "#cfcfcf", "#333333", "#0072b2"
_HALO = [withStroke(linewidth=1.1, foreground="white", alpha=0.45)]  # shows a coast on dark colours too
_PEN_UP = np.iinfo(np.int16).min
_OUTLIERS = 0.005  # the share of values at each end that may lie beyond the colours
_WIDTH = 3.7  # of one map, in inches


def plane_of(field: xr.DataArray) -> tuple[xr.DataArray, str]:
    """Of a field on three axes, the level with most values, and its label. Axes of one point are dropped."""
    field = field.squeeze(drop=True)
    if field.ndim <= 2:
        return field, ""
    flat = {dim for kind in ("latitude", "longitude") for each in _of_kind(field, kind) for dim in each.dims}
    levels = [dim for dim in field.dims if field[dim].attrs.get("axis") == "Z"]
    across = str(min(field.dims, key=lambda dim: (dim not in levels, dim in flat, field.sizes[dim])))
    counts = field.notnull().sum([dim for dim in field.dims if dim != across]).to_numpy()
    fullest = np.flatnonzero(counts == counts.max())
    at = int(fullest[len(fullest) // 2])
    label = field[across].to_numpy()[at]
    return field.isel({across: at}, drop=True), f"{across} {label if isinstance(label, str) else format(label, 'g')}"


def colours_for(fields: Sequence[xr.DataArray], centred: bool = False) -> ScalarMappable:
    """One scale for all. It is centred on 0 if asked, or if the values lie well to both sides of it."""
    values = np.concatenate([plane_of(field)[0].to_numpy().ravel() for field in fields])
    known = values[np.isfinite(values)]
    low, high = np.quantile(known, [_OUTLIERS, 1 - _OUTLIERS]) if len(known) else (0.0, 0.0)
    if centred or min(-low, high) > max(-low, high) / 5:
        reach = max(abs(low), abs(high)) or 1.0
        return ScalarMappable(Normalize(-reach, reach), "RdBu_r")
    return ScalarMappable(Normalize(low, high if high > low else low + (abs(low) or 1)), "viridis")


def map_size(field: xr.DataArray) -> tuple[float, float]:
    """The inches that suit one map of it, with its labels."""
    plane, _ = plane_of(field)
    shape = 0.5
    if plane.ndim == 2:
        x, y, is_globe = _positions(plane)
        shape = float(np.ptp(y.to_numpy()) / (np.ptp(x.to_numpy()) or 1)) if is_globe else 0.8
    return _WIDTH, 0.55 + 0.72 * _WIDTH * float(np.clip(shape, 0.35, 1.1))


def draw_row(
    figure: Figure, row: Sequence[Axes], fields: dict[str, xr.DataArray], colours: ScalarMappable, label: str
) -> None:
    """Maps under their titles, with one colour bar; or lines, if the grid has one axis."""
    for axes, (title, field) in zip(row, fields.items(), strict=True):
        plane, level = plane_of(field)
        axes.set_title(", ".join(filter(None, [title, level])), parse_math=False, fontsize="medium")
        if plane.ndim == 2:
            _draw_map(axes, plane, colours)
        else:
            _draw_line(axes, plane, colours, label)
    if plane.ndim == 2:
        bar = figure.colorbar(colours, ax=list(row), aspect=18, pad=0.02)
        bar.set_label(label, parse_math=False)
        bar.outline.set_visible(False)


def _draw_line(axes: Axes, line: xr.DataArray, colours: ScalarMappable, label: str) -> None:
    line = line if line.ndim else line.expand_dims("cell")
    along = line[line.dims[0]]
    order = np.argsort(points := _numbers(along))
    axes.plot(points[order], line.to_numpy()[order], color=_LINE)
    axes.update_datalim([(points[0], colours.norm.vmin or 0), (points[0], colours.norm.vmax or 0)])
    axes.set_xlabel(_label(along), parse_math=False)
    axes.set_ylabel(label, parse_math=False)


def _draw_map(axes: Axes, plane: xr.DataArray, colours: ScalarMappable) -> None:
    x, y, is_globe = _positions(plane)
    if x.ndim == y.ndim == 1:
        x, y = (each.isel({each.dims[0]: np.argsort(each.to_numpy())}) for each in (x, y))
        values = plane.transpose(y.dims[0], x.dims[0]).to_numpy()[np.ix_(y["index"], x["index"])]
    else:
        x, y, values = x.broadcast_like(plane), y.broadcast_like(plane), plane.to_numpy()
    axes.set_facecolor(MASKED)
    corners = _corners(x.to_numpy()), _corners(y.to_numpy())
    axes.pcolormesh(*corners, values, cmap=colours.cmap, rasterized=True).set_norm(colours.norm)
    for axis, along in (axes.xaxis, x), (axes.yaxis, y):
        if ticks := {"latitude": _north, "longitude": _east}.get(along.attrs.get("standard_name", "")):
            axis.set_major_locator(
                MaxNLocator(4, steps=[1, 2, 3, 6, 9, 10] if np.ptp(along.data) > 90 else [1, 2, 5, 10])
            )
            axis.set_major_formatter(FuncFormatter(ticks))
        else:
            axis.set_label_text(_label(along), parse_math=False)
    if is_globe:
        axes.set(xlim=axes.get_xlim(), ylim=np.clip(axes.get_ylim(), -90, 90))
        for turn in (-360, 0, 360, 720):
            axes.plot(_coasts()[:, 0] + turn, _coasts()[:, 1], color=_COAST, linewidth=0.45, path_effects=_HALO)
    elif y.attrs.get("axis") == "Z" and str(y.name).lower().startswith(("p", "depth", "lev")):
        axes.invert_yaxis()


def _corners(centres: NDArray[Any]) -> NDArray[Any]:
    """Halfway between the centres, and as far again beyond the outer ones."""
    for axis in range(centres.ndim):
        padded = np.pad(
            np.moveaxis(centres, axis, 0), [(1, 1)] + [(0, 0)] * (centres.ndim - 1), "reflect", reflect_type="odd"
        )
        centres = np.moveaxis((padded[1:] + padded[:-1]) / 2, 0, axis)
    return centres


def _positions(plane: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray, bool]:
    """What runs to the right and upwards, and whether these are longitude and latitude."""
    east, north = (next(iter(_of_kind(plane, kind)), None) for kind in ("longitude", "latitude"))
    if east is not None and north is not None and len({*east.dims, *north.dims}) == 2:
        turned = _unwrapped(east)
        # A mesh that holds a pole has no order from west to east, so it is drawn on its own axes.
        if all(np.abs(np.diff(turned, axis=axis)).max() < 90 for axis in range(turned.ndim)) or turned.ndim == 1:
            return _indexed(east, turned), _indexed(north, north.to_numpy()), True
    y, x = sorted((plane[dim] for dim in plane.dims), key=_sideways)
    across = _unwrapped(x) if x.attrs.get("standard_name") == "longitude" else _numbers(x)
    return _indexed(x, across), _indexed(y, _numbers(y)), False


def _sideways(along: xr.DataArray) -> int:
    """Levels run upwards, and x and longitudes to the right. Otherwise the last axis runs to the right."""
    if along.attrs.get("axis") == "Z":
        return -1
    return int(along.attrs.get("standard_name") == "longitude" or str(along.name).lower() == "x")


def _indexed(coordinate: xr.DataArray, values: NDArray[Any]) -> xr.DataArray:
    index = {"index": (coordinate.dims, np.arange(values.size))} if values.ndim == 1 else {}
    return xr.DataArray(values, index, coordinate.dims, coordinate.name, coordinate.attrs)


def _of_kind(field: xr.DataArray, kind: str) -> list[xr.DataArray]:
    """Its coordinates that have all their values, the curvilinear ones first."""
    found = [each for each in field.coords.values() if each.attrs.get("standard_name") == kind and each.ndim]
    return sorted((each for each in found if np.isfinite(each).all()), key=lambda each: -each.ndim)


def _unwrapped(longitudes: xr.DataArray) -> NDArray[Any]:
    """With no jump within the grid, so that a basin across the date line is in one piece."""
    values = longitudes.to_numpy().astype(float)
    if values.ndim > 1:
        return np.unwrap(np.unwrap(values, period=360, axis=0), period=360, axis=1)
    points = np.sort(values)
    gaps = np.diff(points, append=points[0] + 360)
    if gaps.max() < 1.5 * max(gaps[-1], np.median(gaps)):
        return values
    return np.where(values <= points[gaps.argmax()], values + 360, values)


def _numbers(along: xr.DataArray) -> NDArray[Any]:
    return along.to_numpy() if along.dtype.kind in "iuf" else np.arange(along.size)


def _label(along: xr.DataArray) -> str:
    return f"{along.name} ({along.attrs['units']})" if "units" in along.attrs else str(along.name)


def _north(degrees: float, _: int) -> str:
    return f"{abs(degrees):g}°{'N' if degrees > 0 else 'S' if degrees < 0 else ''}"


def _east(degrees: float, _: int) -> str:
    degrees = round((degrees + 180) % 360 - 180, 6)
    return f"{abs(degrees):g}°{'' if degrees in (0, -180) else 'E' if degrees > 0 else 'W'}"


@cache
def _coasts() -> NDArray[Any]:
    with files(__package__).joinpath("coasts.npy").open("rb") as file:
        points = np.load(file)
    return np.where(points == _PEN_UP, np.nan, points / 100)
