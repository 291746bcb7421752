"""Which of a NetCDF file's dimensions are the axes of a grid, and which of its variables are their coordinates."""

from collections.abc import Callable, Mapping, Sequence

import xarray as xr

from chaoscast_emulators.data.grids import coordinate_of, geometry_of, kind_of
from chaoscast_emulators.data.readers.table import loosely
from chaoscast_emulators.domains.geometry import Geometry, GriddedVariable

_LISTS = frozenset(["station", "site", "sensor", "location", "variable", "channel", "feature", "component", "mode"])


def is_spatial(axes: Mapping[str, int], variables: Mapping[str, xr.Variable]) -> bool:
    """A single point is no grid, and nor is one axis that lists stations or variables."""
    long = [axis for axis, size in axes.items() if size > 1]
    if len(long) != 1:
        return bool(long)
    own = variables.get(long[0])
    is_named = own is not None and (own.dtype.kind not in "iuf" or own.encoding["dtype"] is str)
    has_ids = any("cf_role" in raw.attrs and raw.dims[:1] == (long[0],) for raw in variables.values())
    return not (is_named or has_ids or loosely(long[0]).removesuffix(" id").removesuffix("s") in _LISTS)


def file_geometry(
    gridded: Sequence[GriddedVariable],
    sizes: Mapping[str, int],
    variables: Mapping[str, xr.Variable],
    decoded: Callable[[str], xr.Variable],
    periodic: Sequence[str],
) -> Geometry:
    """With each axis's own coordinate, and any latitudes, longitudes, levels and areas that lie on the axes."""
    coordinates = []
    for name, raw in variables.items():
        dims = [str(dim) for dim in (raw.dims[:-1] if raw.dtype == "S1" else raw.dims)]
        is_known = name not in sizes and raw.dtype.kind in "iuf" and kind_of(name, raw.attrs)
        if dims and sizes.keys() >= {*dims} and (dims == [name] or is_known):
            labels = decoded(name)
            if labels.ndim == len(dims):
                coordinates.append(coordinate_of(name, dims, labels.values, raw.attrs))
    return geometry_of(sizes, coordinates, gridded, periodic)
