"""Tables of columns as xarray objects. A `grid` is the JSON form of a schema's."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import netCDF4
import numpy as np
import xarray as xr
from numpy.typing import NDArray

Grid: TypeAlias = Mapping[str, Any]
Table: TypeAlias = tuple[tuple[str, ...], NDArray[Any]]
"""The names of its leading axes, and its values as (*leading, column)."""


class NameClash(ValueError):
    pass


def on_axes(
    grid: Grid | None, columns: Sequence[str], units: Mapping[str, str], tables: Mapping[str, Table]
) -> xr.Dataset:
    """Each variable of each table, under its own name and the table's suffix. Masked cells are NaN."""
    sizes = {axis["name"]: axis["size"] for axis in grid["axes"]} if grid else {}
    starting = {variable["start"]: variable for variable in grid["variables"]} if grid else {}
    arrays, at = [], 0
    while at < len(columns):
        variable = starting.get(at) or {"name": columns[at], "axes": (), "unit": units.get(columns[at]), "mask": None}
        shape = [sizes[axis] for axis in variable["axes"]]
        mask = variable["mask"] or "1" * int(np.prod(shape))
        present, stop = np.frombuffer(mask.encode(), "S1") == b"1", at + mask.count("1")
        for suffix, (leading, table) in tables.items():
            placed = np.full((*table.shape[:-1], len(present)), np.nan)
            placed[..., present] = table[..., at:stop]
            values, attributes = placed.reshape((*table.shape[:-1], *shape)), _with_unit(variable["unit"])
            arrays.append((variable["name"] + suffix, ((*leading, *variable["axes"]), values, attributes)))
        at = stop
    if len(named := dict(arrays)) < len(arrays):
        raise NameClash("A variable's name clashes with that of another's band.")
    used = {axis for dims, _, _ in named.values() for axis in dims}
    return xr.Dataset(named, {name: each for name, each in coordinates(grid).items() if used.issuperset(each.dims)})


def coordinates(grid: Grid | None) -> dict[str, xr.Variable]:
    """With CF's `standard_name` or `axis` on those whose kind is known."""
    if grid is None:
        return {}
    sizes, found = {axis["name"]: axis["size"] for axis in grid["axes"]}, {}
    marks = {kind: {"standard_name": kind} for kind in ("latitude", "longitude")}
    marks |= {"vertical": {"axis": "Z"}, "area": {"standard_name": "cell_area"}}
    for each in grid["coordinates"]:
        values = np.array(each["values"], dtype=float if None in each["values"] else None)
        attributes = _with_unit(each["unit"]) | marks.get(each["kind"], {})
        found[each["name"]] = xr.Variable(each["axes"], values.reshape([sizes[a] for a in each["axes"]]), attributes)
    return found


def _with_unit(unit: str | None) -> dict[str, str]:
    return {"units": unit} if unit else {}


def of_forecast(forecast: Any, grid: Grid | None, units: Mapping[str, str], steps: xr.Variable) -> xr.Dataset:
    """For each variable `x`: `x`, `x_lower`, `x_upper`, and an ensemble's `x_members` or `x_quantiles`.

    `forecast` is the client's or the library's, and `steps` is its coordinate.
    """
    along = str(steps.dims[0])
    labels: dict[str, Any] = {along: steps}
    attributes = {}
    if forecast.trusted_steps is not None:
        labels["trusted"] = along, np.arange(len(steps)) < forecast.trusted_steps
        attributes = {"trusted_steps": forecast.trusted_steps, "level": forecast.level}
    parts = {"": forecast.states, "_lower": forecast.lower, "_upper": forecast.upper}
    tables: dict[str, Table] = {suffix: ((along,), table) for suffix, table in parts.items() if table is not None}
    if forecast.quantiles is not None:
        tables["_quantiles"] = ("quantile", along), forecast.quantiles
        labels["quantile"] = "quantile", np.array(forecast.levels)
    elif forecast.members is not None:
        tables["_members"] = ("member", along), forecast.members
        labels["member"] = "member", np.arange(len(forecast.members))
    dataset = on_axes(grid, forecast.variables, units, tables)
    if clashing := labels.keys() & dataset.data_vars.keys():
        raise NameClash(f"The variable {clashing.pop()!r} has the name of one of a forecast's coordinates.")
    return dataset.assign_coords(labels).assign_attrs(attributes)


def of_modes(modes: Mapping[str, Any], schema: Mapping[str, Any]) -> xr.Dataset:
    """For each variable `x`: `x` and `x_quadrature`. What is known of each mode is a coordinate."""
    tables: dict[str, Table] = {"": (("mode",), modes["patterns"]), "_quadrature": (("mode",), modes["quadratures"])}
    timed = _with_unit(schema.get("time_unit") or schema["units"].get("time"))
    return on_axes(schema.get("grid"), schema["variables"], schema["units"], tables).assign_coords(
        mode=("mode", np.arange(1, len(modes["patterns"]) + 1), {"kind": modes["kind"]}),
        period=("mode", modes["periods"], timed),
        decay_time=("mode", modes["decay_times"], timed),
        variance_share=("mode", modes["variance_shares"]),
    )


def of_download(content: bytes) -> xr.Dataset:
    """A dataset's NetCDF download. If it has several fragments, `trajectory` is a dimension before `time`."""
    with netCDF4.Dataset("download.nc", memory=content) as file:
        store = xr.backends.NetCDF4DataStore(file)  # type: ignore[no-untyped-call]
        dataset = xr.open_dataset(store, decode_times=False, decode_timedelta=False).load().drop_encoding()
    dataset.set_close(None)
    roles = {each.attrs.get("role"): str(name) for name, each in dataset.coords.items()}
    dataset = with_dates(dataset, roles["time"])
    if "trajectory" not in roles:
        return dataset
    leading, rows = (roles["trajectory"], roles["time"]), str(dataset[roles["time"]].dims[0])
    return dataset.set_index({rows: leading}).unstack(rows).transpose(*leading, ...)


def with_dates(dataset: xr.Dataset, time: str) -> xr.Dataset:
    """With its CF times as dates. Months and years are written as such only beyond the year 9999, and stay numbers."""
    counted = dataset[time].variable.to_base_variable()
    if "calendar" not in counted.attrs or not counted.attrs["units"].startswith(("days", "seconds")):
        return dataset
    is_modelled = counted.attrs["calendar"] != "proleptic_gregorian"
    dates = xr.coders.CFDatetimeCoder(use_cftime=is_modelled, time_unit="us").decode(counted)
    return dataset.assign_coords({time: (dates.dims, dates.values)})
