"""NetCDF, classic or version 4, with CF's times, packing, missing values and ragged arrays."""

import itertools
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, get_args

import h5py
import netCDF4
import numpy as np
import pyarrow as pa
import xarray as xr
from numpy.typing import NDArray
from scipy.io import netcdf_file

from chaoscast_emulators.base import Flags, InputError
from chaoscast_emulators.data.netcdf_lock import NETCDF_LOCK
from chaoscast_emulators.data.readers.cf_times import reference_of
from chaoscast_emulators.data.readers.fill_values import has_value
from chaoscast_emulators.data.readers.inference import RUN_NAMES, is_time_name
from chaoscast_emulators.data.readers.netcdf_axes import file_geometry, is_spatial
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import (
    MOST_GRID_COLUMNS,
    Allowance,
    Column,
    Role,
    Table,
    Text,
    check_width,
    loosely,
)
from chaoscast_emulators.data.schema import listing
from chaoscast_emulators.domains import Layout
from chaoscast_emulators.domains.geometry import Geometry, GriddedVariable, mask_of

_RUN_DIMENSIONS = RUN_NAMES | {"ens", "ensemble", "ensemble member", "member id", "number", "realisation", "scenario"}
_POINTERS = ("coordinates", "bounds", "climatology", "ancillary_variables")


def read_table(path: Path, options: ReadOptions, allowance: Allowance) -> Table:
    with NETCDF_LOCK, warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        if h5py.is_hdf5(path):
            _check_self_contained(path, allowance)
        else:
            # The NetCDF library reads zeros past the end of a file that was cut short. SciPy's reader notices.
            netcdf_file(path, mmap=True).close()
        with netCDF4.Dataset(path.resolve()) as dataset:
            return _Reader(dataset, options, allowance).table()


def _check_self_contained(path: Path, allowance: Allowance) -> None:
    """HDF5 lets a file take its values from other files on the machine that reads it."""
    with h5py.File(path, "r") as file:
        links: list[tuple[str, object]] = []
        file.visititems_links(lambda name, link: links.append((name, link)))
        for name, link in links:
            item = file[name] if isinstance(link, h5py.HardLink) else None
            if item is None or (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)):
                raise InputError(f"file: {name!r} points to data elsewhere; send a file that holds its own values.")
            if isinstance(item, h5py.Dataset) and item.chunks:
                allowance.check(math.prod(item.chunks) * item.dtype.itemsize)


def _stated(owner: Any, name: str) -> str:
    return str(owner.attrs.get(name, "")).strip()


def _numbers(attribute: Any) -> NDArray[Any]:
    """Some programs write numbers as text."""
    if isinstance(attribute, str):
        return np.array(re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", attribute), dtype=np.float64)
    return np.ravel(attribute)


def _marks(raw: xr.Variable) -> NDArray[Any]:
    """What stands for a missing value, in the variable's own type, since xarray compares exactly."""
    unwritten: Any = netCDF4.default_fillvals[raw.dtype.str[1:]] if raw.dtype.itemsize > 1 else []
    fills, marks = _numbers(raw.attrs.get("_FillValue", unwritten)), _numbers(raw.attrs.get("missing_value", []))
    with np.errstate(all="ignore"):
        if raw.dtype.kind == "f":
            singles = marks.astype(np.float32)
            return np.unique(
                np.concatenate([fills, marks, singles, singles.astype(str).astype(float)], dtype=raw.dtype)
            )
        held = np.append(fills.astype(raw.dtype), marks.astype(raw.dtype)[marks.astype(raw.dtype) == marks])
        return held.astype(f"u{raw.dtype.itemsize}") if _stated(raw, "_Unsigned") == "true" else held


def _unpacked(raw: xr.Variable, dims: Any, values: NDArray[Any], **masking: Any) -> xr.Variable:
    packing = {key: each for key in ("scale_factor", "add_offset") for each in _numbers(raw.attrs.get(key, []))}
    packing |= {key: raw.attrs[key] for key in ("_Unsigned", "_Encoding") if key in raw.attrs}
    if not (packing or masking or values.dtype == "S1"):
        return xr.Variable(dims, values)
    return xr.decode_cf(xr.Dataset({" ": (dims, values, packing | masking)})).variables[" "].load()


def _valid_range(raw: xr.Variable) -> NDArray[Any]:
    """The limits of a packed variable are packed too, unless they are floats and it is not."""
    limits = np.array([-np.inf, np.inf])
    for key, sides in (("valid_range", [0, 1]), ("valid_min", [0]), ("valid_max", [1])):
        if len(stated := _numbers(raw.attrs.get(key, []))) == len(sides):
            is_packed = stated.dtype.kind != "f" or raw.dtype.kind == "f"
            limits[sides] = _unpacked(raw, "side", stated).values if is_packed else stated
    return np.sort(limits)


def _usable_cells(masked: Flags) -> Flags:
    """A cell's few holes split the series. Where holes would cost most of its rows, as under sea ice, the cells go."""
    masked = masked[~masked.all(axis=1)]
    sometimes, always = ~masked.all(axis=0), ~masked.any(axis=0)
    costly = 2 * np.count_nonzero(masked[:, sometimes].any(axis=1)) > len(masked)
    return np.asarray(always if costly and always.any() else sometimes)


class _Reader:
    def __init__(self, dataset: netCDF4.Dataset, options: ReadOptions, allowance: Allowance) -> None:
        self.options, self.allowance, self.dimensions = options, allowance, dataset.dimensions
        # Opening a whole xarray Dataset would load its text and coordinates before their size is checked.
        store: Any = xr.backends.NetCDF4DataStore(dataset)  # type: ignore[no-untyped-call]
        self.variables: dict[str, xr.Variable] = dict(store.get_variables())
        self.attrs = dict(store.get_attrs())
        self.notes: list[str] = []
        owners = [self, *self.variables.values()]
        self.auxiliary = {name for owner in owners for key in _POINTERS for name in _stated(owner, key).split()}
        self.time = self._time_variable()
        self.leading = self._leading_dimensions()
        self.sizes = {name: len(self.dimensions[name]) for name in self.leading}

    def table(self) -> Table:
        *runs, along = self.leading
        named = {*map(loosely, (*(self.options.variables or ()), *(self.options.forcings or ())))}
        named.add(loosely(self.options.trajectory or ""))
        series = [name for name, raw in self.variables.items() if along in raw.dims and name != self.time]
        chosen = [name for name in series if loosely(name) in named or self._is_default(name)]
        grids = [name for name in chosen if self._axes(name)]
        whole = self._keeps_grids(grids, named)
        columns = [column for name in chosen for column in self._columns(name, len(grids) == 1, whole)]
        check_width(len(columns))
        if not columns:
            raise InputError(f"file: no variable of numbers runs along {along!r}.")
        length, count = self.sizes[along], math.prod(self.sizes[name] for name in runs)
        counter = Column(along, np.tile(np.arange(length), count), role="index")
        columns.append(self._time_column(self.time) if self.time else counter)
        places = np.indices([self.sizes[name] for name in runs]).reshape(len(runs), count)
        columns += [Column(name, at.repeat(length), role="trajectory") for name, at in zip(runs, places, strict=True)]
        columns += self._ragged_runs(along)
        forcings = {*map(loosely, self.options.forcings or ())}
        signals = [name for name in chosen if loosely(name) not in forcings and name not in self.auxiliary]
        default: Layout = "sites" if len(signals) == 1 and grids else "vector"
        grid = self._geometry(columns)
        layout = next((layout for layout in get_args(Layout) if layout == _stated(self, "layout") != "grid"), default)
        return Table(columns, lambda row: f"{along} index {row % length}", self.notes, layout=layout, grid=grid)

    def _keeps_grids(self, grids: list[str], named: set[str]) -> bool:
        """If not, each cell is a column of its own, as where an option names single cells or another layout."""
        prefixes = tuple(f"{loosely(name)} " for name in grids)
        names_cells = any(name.startswith(prefixes) for name in named.difference(map(loosely, self.variables)))
        return not names_cells and (self.options.layout or _stated(self, "layout")) not in ("vector", "sites", "ring")

    def _geometry(self, columns: list[Column]) -> Geometry | None:
        if not (gridded := [column.cells for column in columns if column.cells]):
            return None
        if (count := sum(np.asarray(column.values).shape[1] for column in columns if column.cells)) > MOST_GRID_COLUMNS:
            raise InputError(f"file: its grids have {count:,} cells with values; the limit is {MOST_GRID_COLUMNS:,}.")
        sizes = {axis: len(self.dimensions[axis]) for variable in gridded for axis in variable.axes}
        # A download notes the size of each periodic axis, since a part that is cut from it no longer wraps.
        noted = [axis for axis, size in sizes.items() if f"{axis}:{size}" in _stated(self, "periodic").split(",")]
        return file_geometry(gridded, sizes, self.variables, self._decoded, self.options.periodic or noted)

    def gridded(self, name: str) -> xr.DataArray:
        """A variable as (row, *axes), decoded, with its axes' coordinates. One that all runs share is repeated."""
        axes = {axis: len(self.dimensions[axis]) for axis in self._axes(name)}
        self.allowance.spend(8 * math.prod(self.sizes.values()) * max(math.prod(axes.values()), 1))
        values = self._decoded(name).set_dims(self.sizes | axes).values  # type: ignore[no-untyped-call]
        coordinates = {axis: self._decoded(axis) for axis in axes if self._is_coordinate(axis)}
        rows = values.reshape(math.prod(self.sizes.values()), *axes.values())
        return xr.DataArray(rows, xr.Coordinates(coordinates, indexes={}), (self.leading[-1], *axes), name)

    def _axes(self, name: str) -> list[str]:
        raw = self.variables[name]
        dims = raw.dims[:-1] if raw.dtype == "S1" else raw.dims  # The last counts the letters.
        return [str(dim) for dim in dims if dim not in self.leading]

    def _is_coordinate(self, axis: str) -> bool:
        raw = self.variables.get(axis)
        return raw is not None and raw.dims[:1] == (axis,) and raw.ndim == 1 + ("_Encoding" in raw.attrs)

    def _decoded(self, name: str) -> xr.Variable:
        raw = self.variables[name]
        self.allowance.check(8 * raw.size)
        if (values := raw.values).dtype.kind not in "iuf":
            return _unpacked(raw, raw.dims, values)
        # Marks that do not occur would only cost a copy, and turn whole numbers into floats.
        marks = [mark for mark in _marks(raw) if (values.view(mark.dtype) == mark).any()]
        decoded = _unpacked(raw, raw.dims, values, **({"missing_value": marks} if marks else {}))
        low, high = _valid_range(raw)
        if np.isfinite([low, high]).any() and (outside := (decoded < low) | (decoded > high)).any():
            self.notes.append(f"{int(outside.sum()):,} values of {name!r} are outside its valid range, so missing.")
            return decoded.copy(data=np.where(outside, np.nan, decoded))
        return decoded

    def _is_default(self, name: str) -> bool:
        """Whether it is worth loading, though no option names it. The name of a cell begins with its variable's."""
        if self._role(name) or loosely(name) in RUN_NAMES:
            return True
        if name in self.auxiliary or name.endswith(("_bnds", "_bounds")):
            return False
        wanted = self.options.variables
        return wanted is None or not {*map(loosely, self.variables)} >= {*map(loosely, wanted)}

    def _role(self, name: str) -> Role | None:
        raw = self.variables[name]
        if "instance_dimension" in raw.attrs or ("cf_role" in raw.attrs and not self._axes(name)):
            return "trajectory"
        return next((role for role in get_args(Role) if role == _stated(raw, "role")), None)

    def _time_variable(self) -> str | None:
        """On one dimension, or on two where each station has its own times."""
        if wanted := self.options.time:
            return next((name for name in self.variables if loosely(name) == loosely(wanted)), None)
        tests = (
            lambda name, raw: _stated(raw, "role") == "time" or _stated(raw, "axis") == "T",
            lambda name, raw: " since " in _stated(raw, "units") and raw.size > 1,
            lambda name, raw: is_time_name(name) or (name in raw.dims and loosely(name) in ("t", "year")),
        )
        usable = {name: raw for name, raw in self.variables.items() if raw.dtype != "S1"}
        for ndim, test in [*((1, test) for test in tests), (2, tests[-1])]:
            if found := [name for name, raw in usable.items() if raw.ndim == ndim and test(name, raw)]:
                return max(found, key=lambda name: name in self.dimensions)
        return None

    def _leading_dimensions(self) -> list[str]:
        """Those of the runs, such as scenario and member, and that of time."""
        if self.time:
            found = [str(dim) for dim in self.variables[self.time].dims]
        elif self.options.time:
            found = [name for name in self.dimensions if loosely(name) == loosely(self.options.time)]
        else:
            found = [name for name in self.dimensions if is_time_name(name) or name == "t" or len(self.dimensions) == 1]
            found = found or [name for name, dimension in self.dimensions.items() if dimension.isunlimited()]
        if len(found) not in ((1, 2) if self.time else (1,)):
            raise InputError(f"time: name the dimension along which time runs, one of {listing([*self.dimensions])}.")
        named = self.options.trajectory
        wanted = {*map(loosely, [named, *named.split(",")])} if named else _RUN_DIMENSIONS
        runs = [name for name in self.dimensions if loosely(name) in wanted and name not in found]
        return [*runs, *found] if len(found) == 1 else found

    def _time_column(self, name: str) -> Column:
        (column,) = self._columns(name, alone=False)
        raw, column.role = self.variables[name], "time"
        bounds = self.variables.get(bounds_name := _stated(raw, "bounds"))
        if bounds is None or bounds.shape != (len(column.values), 2) or (times := column.numbers) is None:
            return column
        edges, units = self._decoded(bounds_name).values, _stated(bounds, "units") or column.unit
        with suppress(ValueError, OverflowError):
            own, other = reference_of(column.unit, column.calendar), reference_of(units, column.calendar)
            ends = edges.max(axis=1) * other.seconds + (other.date - own.date) / timedelta(seconds=1)
            if (np.abs(ends - times * own.seconds) <= 1).all() and np.ptp(edges[-1]) * other.seconds >= 86_399:
                column.values, column.unit = edges.min(axis=1), units
                self.notes.append("Each day, month or year was stamped at its end, and is dated by its start.")
        return column

    def _ragged_runs(self, along: str) -> list[Column]:
        """CF's contiguous ragged array: stations follow one another, and a variable counts the rows of each."""
        for name, raw in self.variables.items():
            if _stated(raw, "sample_dimension") == along and len(self.leading) == raw.ndim == 1:
                ends = np.cumsum(np.nan_to_num(self._decoded(name).values))
                runs = np.searchsorted(ends, np.arange(self.sizes[along]), side="right")
                return [Column(str(raw.dims[0]), runs, role="trajectory")]
        return []

    def _columns(self, key: str, alone: bool, whole: bool = False) -> list[Column]:
        """One for each cell that is not masked or, if a grid is kept `whole`, one for them all."""
        raw, role = self.variables[key], self._role(key)
        name, unit = _stated(raw, "column_name") or key, _stated(raw, "units")
        is_text = raw.dtype == "S1" or raw.encoding["dtype"] is str
        is_number = raw.dtype.kind in "iuf" and not raw.encoding["dtype"].metadata
        array = self.gridded(key) if (not self._axes(key) if is_text else is_number) else None
        if array is None or not (is_text or array.dtype.kind in "iuf"):
            self.notes.append(f"The variable {key!r} does not hold numbers, and was left out.")
            return []
        if array.ndim == 1:
            values = Text(pa.chunked_array([_words(array)], pa.string()), 0, False) if is_text else array.values
            calendar = _stated(raw, "calendar").lower() or "standard"
            return [Column(name, values, unit, role, calendar=calendar, zone=_stated(raw, "time_zone"))]
        cells = array.values.reshape(len(array), math.prod(array.shape[1:]))
        missing = ~has_value(cells, self.options)
        filled, axes = _usable_cells(missing), {str(axis): array.sizes[axis] for axis in array.dims[1:]}
        if not filled.all():
            self.notes.append(f"{(~filled).sum():,} of the {len(filled):,} cells of {name!r} are masked, and left out.")
        if whole and filled.any() and is_spatial(axes, self.variables):
            mask = mask_of(filled, np.asarray(~missing.all(axis=0)))
            gridded = GriddedVariable(name=name, axes=tuple(axes), unit=unit, mask=mask)
            return [Column(name, cells if filled.all() else cells[:, filled], unit, role or "variable", cells=gridded)]
        check_width(int(filled.sum()))
        names = itertools.compress(enumerate(_cell_names(name, array, alone)), filled)
        return [Column(cell, cells[:, at], unit, role or "variable", (name,)) for at, cell in names]


def _words(array: xr.DataArray) -> list[str]:
    return [word.decode(errors="replace") if isinstance(word, bytes) else word for word in array.values.tolist()]


def _cell_names(name: str, array: xr.DataArray, alone: bool) -> Iterator[str]:
    """Such as `sst_-5_120`; or the coordinate's own words, if they can stand alone."""
    axes = []
    for axis in (axis for axis in array.dims[1:] if array.sizes[axis] > 1):
        labels = [f"{label:g}" if isinstance(label, float) else str(label) for label in array[axis].values.tolist()]
        axes.append(labels if len(set(labels)) == len(labels) else [str(at) for at in range(len(labels))])
    if alone and len(axes) == 1 and all(label[:1].isalpha() for label in axes[0]):
        return iter(axes[0])
    return ("_".join([name, *cell]) for cell in itertools.product(*axes))
