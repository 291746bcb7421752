import numpy as np
import pytest

from chaoscast_emulators import Emulator, InputError, train
from chaoscast_emulators.data.grids import gridded
from chaoscast_emulators.data.schema import Schema

LAT, LON = np.arange(-80.0, 90, 20), np.arange(0.0, 360, 30)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def ocean_and_air(rows=6):
    sst = noise(rows, len(LAT), len(LON))
    sst[:, 2:5, 3:6] = np.nan
    fields = {"sst": sst, "air": 100 * noise(rows, len(LAT), len(LON))[::-1]}
    return fields, gridded(fields, {"lat": LAT, "lon": LON}, noise(rows), units={"sst": "K"}, forcings=["co2"])


def test_cells_become_columns_and_come_back():
    fields, data = ocean_and_air()
    assert data.schema.variables[:2] == ("sst_-80_0", "sst_-80_30")
    assert data.schema.units["sst_-80_30"] == "K"
    assert list(data.schema.quantities) == ["sst", "air"]
    for cells in data.schema.domain.gridded:
        np.testing.assert_array_equal(cells.unstack(data.states), fields[cells.name])
    assert Schema.model_validate_json(data.schema.model_dump_json()) == data.schema


@pytest.mark.parametrize("lat", [LAT, LAT[::-1], np.arange(-90.0, 91, 30)])
def test_weights_are_the_areas_of_zones_on_a_sphere(lat):
    weights = gridded({"t": noise(3, len(lat), 12)}, {"lat": lat, "lon": LON}).schema.domain.weights
    half = abs(lat[1] - lat[0]) / 2
    zones = np.sin(np.deg2rad(np.minimum(lat + half, 90))) - np.sin(np.deg2rad(np.maximum(lat - half, -90)))
    np.testing.assert_allclose(weights.reshape(-1, 12), np.tile(zones[:, None] / zones.mean(), 12))


@pytest.mark.parametrize(
    ("lon", "wraps"),
    [
        (LON, True),
        (LON[::-1] - 180, True),
        (np.roll(LON, 5), True),
        (LON[:-1], False),
        (np.array([150.0, 170, -170, -150]), False),
        (np.array([-170.0, -150, -130, 130, 150, 170]), False),
    ],
)
def test_longitudes_wrap_if_they_circle_the_globe_and_the_date_line_is_no_wide_cell(lon, wraps):
    (cells,) = gridded({"t": noise(3, len(lon))}, {"lon": lon}).schema.domain.gridded
    assert cells.periodic == (wraps,)
    np.testing.assert_allclose(cells.areas, 1)


def test_each_variable_has_one_scale_and_each_cell_a_mean():
    _, data = ocean_and_air(50)
    domain = data.schema.domain
    mean, scale = domain.moments(data.states)
    np.testing.assert_allclose(mean, data.states.mean(axis=0))
    for cells in domain.gridded:
        variance = np.average(data.states.var(axis=0)[cells.columns], weights=cells.areas)
        np.testing.assert_allclose(scale[cells.columns], np.sqrt(variance))


def test_neighbours_wrap_only_on_periodic_axes_and_skip_the_mask():
    values = noise(3, 2, 3)
    values[:, 1, 1] = np.nan
    (cells,) = gridded({"u": values}, {"y": None, "x": None}, periodic=["x"]).schema.domain.gridded
    assert cells.neighbours([(0, -1), (1, 0)]).tolist() == [[2, 3], [0, -1], [1, 4], [4, -1], [-1, -1]]


def test_a_choice_of_cells_narrows_the_mask():
    fields, data = ocean_and_air()
    air = data.pick(["air"])
    np.testing.assert_array_equal(air.schema.domain.gridded[0].unstack(air.states), fields["air"])
    part = air.pick(air.schema.variables[12:])
    assert not part.schema.domain.gridded[0].present[0].any()
    assert air.pick(air.schema.variables[::-1]).schema.layout == "sites"
    assert data.pick(["co2"], []).schema.layout == "vector"
    forced = data.pick(forcings=["sst"]).schema
    assert (list(forced.quantities), len(forced.forcings)) == (["air"], 99)


def test_constant_cells_train_and_a_constant_variable_does_not():
    values = noise(80, 2, 2).cumsum(axis=0)
    values[:, 0, 0] = 271.35
    plan, axes = {"candidates": [{"family": "linear"}]}, {"y": None, "x": None}
    emulator = train(gridded({"t": values}, axes), **plan).emulator
    assert Emulator.from_artifact(emulator.to_artifact()).schema.grid == emulator.schema.grid
    with pytest.raises(InputError, match="'flat' is constant"):
        train(gridded({"t": values, "flat": np.ones_like(values)}, axes), **plan)
