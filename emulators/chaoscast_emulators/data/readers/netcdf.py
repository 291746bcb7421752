"""NetCDF, classic or version 4, with CF's times, packing and missing values."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias, get_args

import h5py
import netCDF4
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.io import netcdf_file

from chaoscast_emulators.base import Flags, InputError
from chaoscast_emulators.data.netcdf_lock import NETCDF_LOCK
from chaoscast_emulators.data.readers.clues import RUN_NAMES, is_time_name
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import Allowance, Column, Role, Table, Text, check_width, loosely
from chaoscast_emulators.data.schema import Layout, listing

Variable: TypeAlias = "netCDF4.Variable[Any]"


def read_table(path: Path, options: ReadOptions, allowance: Allowance) -> Table:
    with NETCDF_LOCK:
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


def _attribute(owner: Any, name: str) -> str:
    return str(owner.getncattr(name)).strip() if name in owner.ncattrs() else ""


def _usable_cells(masked: Flags) -> Flags:
    """A cell's few holes split the series. Where holes would cost most of its rows, as under sea ice, the cells go."""
    masked = masked[~masked.all(axis=1)]
    sometimes, always = ~masked.all(axis=0), ~masked.any(axis=0)
    costly = 2 * np.count_nonzero(masked[:, sometimes].any(axis=1)) > len(masked)
    return np.asarray(always if costly and always.any() else sometimes)


class _Reader:
    def __init__(self, dataset: netCDF4.Dataset, options: ReadOptions, allowance: Allowance) -> None:
        self.dataset, self.options, self.allowance = dataset, options, allowance
        self.variables: dict[str, Variable] = dataset.variables
        self.notes: list[str] = []
        pointers = ("coordinates", "bounds", "climatology", "ancillary_variables")
        owners = [dataset, *self.variables.values()]
        self.auxiliary = {name for owner in owners for key in pointers for name in _attribute(owner, key).split()}
        self.clock = self._clock()
        self.along = self._time_dimension()
        self.runs = self._run_dimension()
        self.leading = [self.runs, self.along] if self.runs else [self.along]
        self.shape = [len(dataset.dimensions[name]) for name in self.leading]

    def table(self) -> Table:
        series = [v for v in self.variables.values() if self.along in v.dimensions and v is not self.clock]
        named = {loosely(name) for name in (*(self.options.forcings or ()), self.options.trajectory or "")}
        named |= {loosely(name) for name in self.options.variables or ()}
        chosen = [v for v in series if loosely(v.name) in named or self._is_default(v, named)]
        grids = [v for v in chosen if len(v.dimensions) > len({*self.leading} & {*v.dimensions})]
        columns = [column for variable in chosen for column in self._columns(variable, alone=len(grids) == 1)]
        check_width(len(columns))
        if not columns:
            raise InputError(f"file: no variable of numbers runs along {self.along!r}.")
        if self.clock is not None:
            columns.append(self._columns(self.clock, alone=False)[0])
            columns[-1].role = "time"
        else:
            columns.append(Column(self.along, np.tile(np.arange(self.shape[-1]), math.prod(self.shape[:-1]))))
            columns[-1].role = "index"
        if self.runs:
            columns.append(Column(self.runs, np.repeat(np.arange(self.shape[0]), self.shape[1]), role="trajectory"))
        forcings = {loosely(name) for name in self.options.forcings or ()}
        signals = [v for v in chosen if loosely(v.name) not in forcings and v.name not in self.auxiliary]
        default: Layout = "sites" if len(signals) == 1 and grids else "vector"
        layout = next((layout for layout in get_args(Layout) if layout == _attribute(self.dataset, "layout")), default)
        length = self.shape[-1]
        return Table(columns, lambda row: f"{self.along} index {row % length}", self.notes, layout=layout)

    def _is_default(self, variable: Variable, named: set[str]) -> bool:
        """Whether it is worth loading, though no option names it. The name of a cell begins with its variable's."""
        if _attribute(variable, "role") in get_args(Role) or loosely(variable.name) in RUN_NAMES:
            return True
        if variable.name in self.auxiliary or variable.name.endswith(("_bnds", "_bounds")):
            return False
        known = {loosely(name) for name in self.variables}
        return self.options.variables is None or not known >= {loosely(name) for name in self.options.variables}

    def _clock(self) -> "Variable | None":
        lines = [variable for variable in self.variables.values() if variable.ndim == 1]
        if self.options.time:
            return next((v for v in lines if loosely(v.name) == loosely(self.options.time)), None)
        tests = (
            lambda v: _attribute(v, "role") == "time" or _attribute(v, "axis") == "T",
            lambda v: " since " in _attribute(v, "units") and v.size > 1,
            lambda v: is_time_name(v.name) or (v.name in v.dimensions and loosely(v.name) in ("t", "year")),
        )
        for test in tests:
            if found := list(filter(test, lines)):
                return max(found, key=lambda v: v.name in v.dimensions)
        return None

    def _time_dimension(self) -> str:
        if self.clock is not None:
            return self.clock.dimensions[0]
        dimensions = self.dataset.dimensions
        if self.options.time:
            found = [name for name in dimensions if loosely(name) == loosely(self.options.time)]
        else:
            found = [name for name in dimensions if is_time_name(name) or name == "t" or len(dimensions) == 1]
            found = found or [name for name in dimensions if dimensions[name].isunlimited()]
        if len(found) != 1:
            raise InputError(f"time: name the dimension along which time runs, one of {listing(list(dimensions))}.")
        return found[0]

    def _run_dimension(self) -> str | None:
        wanted = {loosely(self.options.trajectory)} if self.options.trajectory else RUN_NAMES
        return next((name for name in self.dataset.dimensions if loosely(name) in wanted and name != self.along), None)

    def _columns(self, variable: Variable, alone: bool) -> list[Column]:
        """One for each cell of the variable's grid that is not masked."""
        kind = np.dtype(variable.dtype).kind
        grid = [name for name in variable.dimensions if name not in self.leading]
        if (
            kind not in "biufU"
            or (kind == "U" and grid)
            or (kind != "U" and not isinstance(variable.datatype, np.dtype))
        ):
            self.notes.append(f"The variable {variable.name!r} does not hold numbers, and was left out.")
            return []
        width = math.prod(len(self.dataset.dimensions[name]) for name in grid)
        self.allowance.spend(8 * math.prod(self.shape) * max(width, 1))
        values = self._rows(variable, grid, width)
        name, unit = _attribute(variable, "column_name") or variable.name, _attribute(variable, "units")
        role = next((role for role in get_args(Role) if role == _attribute(variable, "role")), None)
        if kind == "U":
            return [Column(name, Text(pa.chunked_array([values[:, 0].tolist()], pa.string()), 0, False), unit, role)]
        if not grid:
            calendar = _attribute(variable, "calendar").lower() or "standard"
            return [Column(name, values[:, 0], unit, role, calendar=calendar)]
        filled = _usable_cells(np.isnan(values))
        check_width(int(filled.sum()))
        if not filled.all():
            self.notes.append(f"{width - filled.sum():,} of the {width:,} cells of {name!r} are masked, and left out.")
        names = itertools.compress(enumerate(self._cell_names(name, grid, alone)), filled)
        return [Column(cell, values[:, at], unit, role or "variable", (name,)) for at, cell in names]

    def _rows(self, variable: Variable, grid: list[str], width: int) -> NDArray[Any]:
        """(row, cell), with NaN for what is masked. A variable that all runs share is repeated for each."""
        read = variable[:]
        values = np.ma.getdata(read)
        if values.dtype.kind != "O":
            values = values if values.dtype.kind == "f" else values.astype(np.float64)
            values[np.ma.getmaskarray(read)] = np.nan
        order = [variable.dimensions.index(name) for name in [*self.leading, *grid] if name in variable.dimensions]
        arranged = values.transpose(order)
        arranged = arranged.reshape(*arranged.shape[: len(order) - len(grid)], width)
        return np.broadcast_to(arranged, (*self.shape, width)).reshape(math.prod(self.shape), width)

    def _cell_names(self, name: str, grid: list[str], alone: bool) -> Iterator[str]:
        """Such as `sst_-5_120`; or the coordinate's own words, if they can stand alone."""
        axes = [axis for axis in grid if len(self.dataset.dimensions[axis]) > 1]
        labels = [self._labels(axis) for axis in axes]
        if alone and len(axes) == 1 and all(label[:1].isalpha() for label in labels[0]):
            return iter(labels[0])
        return ("_".join([name, *cell]) for cell in itertools.product(*labels))

    def _labels(self, axis: str) -> list[str]:
        size = len(self.dataset.dimensions[axis])
        coordinate = self.variables.get(axis)
        if coordinate is not None and coordinate.dimensions[:1] == (axis,):
            self.allowance.check(8 * coordinate.size)
            labels = [f"{label:g}" if isinstance(label, float) else str(label) for label in coordinate[:].tolist()]
            if len(set(labels)) == size and np.ndim(coordinate[:]) == 1:
                return labels
        return [str(at) for at in range(size)]
