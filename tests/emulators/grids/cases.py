"""Small grids of every kind. Each cell decays at a rate of its own, so that a scrambled forecast shows."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from chaoscast_emulators import Emulator
from chaoscast_emulators.data.readers import ReadOptions, read
from chaoscast_emulators.families import SPECS

LAT, LON = np.array([-40.0, -10, 20, 50]), np.array([0.0, 90, 180, 270])


def field(rows=80, name="t", seed=0, **axes):
    """`axes` are coordinates or sizes."""
    rng = np.random.default_rng(seed)
    shape = [size if isinstance(size, int) else len(size) for size in axes.values()]
    values, rates = rng.normal(size=(rows, *shape)), np.linspace(0.2, 0.9, math.prod(shape)).reshape(shape)
    for row in range(1, rows):
        values[row] += rates * values[row - 1]
    labels = {axis: points for axis, points in axes.items() if not isinstance(points, int)}
    times = pd.date_range("2000", periods=rows, freq="MS")
    return xr.DataArray(values, {"time": times, **labels}, ("time", *axes), name, {"units": "K"})


def curvilinear():
    y, x = np.indices((3, 4))
    places = {"nav_lat": 10 + 20.0 * y + 2 * x, "nav_lon": (160 + 15.0 * x - 3 * y + 180) % 360 - 180}
    return field(y=3, x=4).assign_coords({name: (("y", "x"), values) for name, values in places.items()})


def coupled():
    sea, air = field(name="sst", lat=LAT, lon=LON), field(name="wind", seed=1, level=[850, 500], lat=LAT, lon=LON)
    return xr.Dataset(
        {"sst": sea.where(sea.lon + sea.lat != 80), "index": field(seed=2), "wind": air.where(air.lat < 50)}
    )


GRIDS = {
    "square": lambda: field(lat=LAT, lon=LON),
    "line": lambda: field(x=np.linspace(0, 1, 5)),
    "box": lambda: field(z=[1.0, 5], y=[0.0, 1, 2], x=[0.0, 1]),
    "descending, across the date line": lambda: field(lat=LAT[::-1], lon=[160.0, 175, -170]),
    "singleton axes": lambda: field(level=[500], lat=[5.0], lon=LON),
    "no coordinates": lambda: field(y=3, x=3),
    "single precision": lambda: field(lat=np.float32([0.1, 0.2, 0.3]), lon=np.float32([-0.1, 0, 0.1])),
    "named components": lambda: field(component=["u", "v"], x=[0, 1, 2]),
    "curvilinear": curvilinear,
    "two masks and an index": coupled,
}


def dataset_of(data):
    return data if isinstance(data, xr.Dataset) else data.to_dataset()


def uploaded(data, **options):
    return read(data, options=ReadOptions(**options))


def fitted(data, **spec):
    return Emulator.fit(SPECS.validate_python({"family": "linear"} | spec), data)
