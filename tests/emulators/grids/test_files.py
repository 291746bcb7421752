import numpy as np
import pandas as pd
import pytest
import xarray as xr

from chaoscast_emulators import InputError
from chaoscast_emulators.data.writers import write_trajectories
from tests.emulators.grids.cases import GRIDS, LAT, LON, curvilinear, dataset_of, field, uploaded


@pytest.mark.parametrize("kind", GRIDS)
def test_a_grid_comes_back_as_it_was_given(kind, tmp_path):
    given = dataset_of(GRIDS[kind]())
    data = uploaded(given)
    assert data.schema.layout == "grid"
    xr.testing.assert_equal(back := data.to_xarray(), given)
    assert all(back[name].attrs["units"] == "K" for name in given)
    (path := tmp_path / "download.nc").write_bytes(b"".join(write_trajectories("netcdf", data)))
    assert uploaded(path).schema.grid == data.schema.grid


def test_curvilinear_cells_are_weighted_by_their_areas():
    lat, lon = np.meshgrid(np.arange(10.0, 70, 2), np.arange(170.0, 190, 2), indexing="ij")
    places = {"lat": (("y", "x"), lat), "lon": (("y", "x"), (lon + 180) % 360 - 180)}
    weights = uploaded(field(3, y=30, x=10).assign_coords(places)).schema.domain.weights
    np.testing.assert_allclose(weights, (cosines := np.cos(np.deg2rad(lat)).ravel()) / cosines.mean(), rtol=5e-3)
    stated = curvilinear().to_dataset().assign(areacello=(("y", "x"), np.arange(1.0, 13).reshape(3, 4)))
    np.testing.assert_allclose(uploaded(stated).schema.domain.weights, np.arange(1, 13) / 6.5)


def test_periodic_axes_are_kept_by_a_download_but_not_by_a_part_of_it():
    whole = uploaded(field(y=3, x=4), periodic="x").to_xarray()
    assert uploaded(whole).schema.domain.gridded[0].periodic == (False, True)
    assert uploaded(whole.isel(x=slice(3))).schema.domain.gridded[0].periodic == (False, False)
    with pytest.raises(InputError, match="periodic: there is no axis 'z'; the choices are y, x"):
        uploaded(whole, periodic="z")
    with pytest.raises(InputError, match="periodic: it needs variables on spatial axes"):
        uploaded(field(), periodic="x")


@pytest.mark.parametrize(
    ("data", "options", "layout"),
    [
        (field(station=["a", "b", "c"]), {}, "sites"),
        (field(station=3), {}, "sites"),
        (field(x=8), {"layout": "ring"}, "ring"),
        (field(y=2, x=2), {"variables": "t_0_1,t_1_1"}, "sites"),
    ],
)
def test_what_is_no_grid_stays_sites(data, options, layout):
    schema = uploaded(data, **options).schema
    assert (schema.layout, schema.grid) == (layout, None)


def test_a_mark_for_land_is_refused_and_then_becomes_the_mask():
    data = field(lat=LAT, lon=LON)
    data[:, 1, 2] = -999
    with pytest.raises(InputError, match="set missing to -999, which masks those cells"):
        uploaded(data)
    assert uploaded(data, missing="-999").to_xarray().t.isnull().equals(data == -999)


def test_scenarios_and_members_are_trajectories_with_their_own_forcing():
    runs = [field(seed=seed, lat=LAT, lon=LON) for seed in range(6)]
    data = xr.concat([xr.concat(runs[:3], "ens"), xr.concat(runs[3:], "ens")], "scenario").to_dataset()
    data["co2"] = ("scenario", "time"), np.outer([1, 2], np.arange(80.0))
    read = uploaded(data, forcings="co2")
    back = read.to_xarray()
    assert (read.lengths.tolist(), back.t.dims) == ([80] * 6, ("trajectory", "time", "lat", "lon"))
    np.testing.assert_array_equal(back.t, runs)
    assert back.co2[:, 1].values.tolist() == [1, 1, 1, 2, 2, 2]


def test_several_runs_are_put_on_the_first_ones_grid_and_clock():
    first, second = field(lat=LAT, lon=LON), field(seed=1, lat=LAT, lon=LON)[30:]
    turned = second.assign_coords(lon=(LON + 180) % 360 - 180).sortby("lon").transpose("lon", "lat", "time")
    data = uploaded([first[:50], first[50:], turned])
    assert data.lengths.tolist() == [80, 50]
    xr.testing.assert_equal(data.to_xarray().t[1, 30:].drop_vars("trajectory"), second)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda run: run[:, 1:], "its lat has 3 points from -10 to 50, not 4 points from -40 to 50"),
        (lambda run: run.assign_attrs(units="degC"), "is in degC, not K"),
        (lambda run: run.assign_coords(time=pd.date_range("2000", periods=80)), "step is 1 days, not 1 months"),
        (lambda run: run.rename("q"), "It has q, not t"),
    ],
)
def test_runs_that_do_not_go_together_are_refused(change, cause):
    run = field(lat=LAT, lon=LON)
    with pytest.raises(InputError, match=f"object 2 does not go with object 1.*{cause}"):
        uploaded([run, change(run)])


def test_four_axes_are_refused_with_the_way_out():
    with pytest.raises(InputError, match=r"lies on 4 axes \(model, z, y, x\).*name it as trajectory"):
        uploaded(data := field(model=2, z=2, y=2, x=2))
    assert len(uploaded(data, trajectory="model").lengths) == 2
