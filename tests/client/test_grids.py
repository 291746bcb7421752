import httpx
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot

from chaoscast import Refused
from tests.emulators.grids.cases import LAT, LON, field

pytestmark = pytest.mark.filterwarnings("ignore::chaoscast.TrustWarning")


@pytest.fixture(scope="module")
def runs():
    made = [field(seed=seed, lat=LAT, lon=LON).to_dataset().assign(co2=("time", np.arange(80.0))) for seed in (0, 1)]
    return [run.assign(t=run.t.where(run.lat + run.lon != 80)) for run in made]


@pytest.fixture(scope="module")
def model(client, runs):
    return client.train("grid", runs, forcings="co2", candidates=["linear"])


def test_fields_go_in_and_come_out_over_http(client, model, runs):
    past, forcing = runs[0].isel(time=slice(70)), {"co2": runs[0].co2}
    answer = model.forecast(past.transpose("lon", "time", "lat"), 3, forcing=forcing, members=2).to_xarray()
    assert answer.t_members.dims == ("member", "time", "lat", "lon")
    assert answer.t_lower.attrs["units"] == "K"
    assert answer.t.isnull().reset_coords(drop=True).equals(runs[0].t[70:73].isnull())
    np.testing.assert_array_equal(model.forecast(past.t.values, 3, forcing={"co2": 70}).to_xarray().t.shape, (3, 4, 4))
    rolled = model.rollout(past, 3, forcing=forcing).to_xarray()
    xr.testing.assert_allclose(rolled.t, answer.t.reset_coords(drop=True))
    body = {"dataset": client.upload(runs[0]).id, "row": 69, "steps": 3, "members": 2}
    file = httpx.post(f"{client.url}/v1/models/grid/forecast?format=netcdf", json=body, timeout=60)
    xr.testing.assert_allclose(xr.load_dataset(file.content, engine="netcdf4"), answer)


def test_a_forecast_is_mapped_beside_the_truth_on_any_axes(model, runs):
    forecast = model.forecast(runs[0], 5, row=69)
    truth = runs[0].assign_coords(lon=LON - 360).isel(lat=slice(None, None, -1)).transpose("lon", "lat", "time")
    made, observed, error = (axes.collections[0].get_array() for axes in _maps(forecast.plot(truth=truth, steps=[2])))
    np.testing.assert_array_equal(observed.filled(np.nan), runs[0].t[71])
    np.testing.assert_allclose(error, made - observed)
    change = _maps(forecast.plot(truth=truth, steps=[2], change=True))[1].collections[0].get_array()
    np.testing.assert_allclose(change.filled(np.nan), runs[0].t[71] - runs[0].t[69])
    assert len(_maps(model.forecast(runs[0], 5, row=69, trust=False).plot())) == 3
    with pytest.raises(Refused, match="steps: the forecast has the steps 1 to 5"):
        forecast.plot(steps=[6])


def test_a_report_takes_an_xarray_mask_and_gives_maps(model, runs):
    north = (runs[0].t[0] * 0 + runs[0].lat > 0).transpose("lon", "lat")
    regions = [{"name": "mask", "mask": north}, {"name": "area", "area": {"lat": [0, 90]}}]
    report = model.report(runs[1], leads=[1, 2], regions=regions, climate_steps=0)
    errors, maps = report.table("variables").set_index(["region", "lead"]).rmse, report.to_xarray()
    squares = (maps.t_rmse.sel(lat=slice(0, 90)) ** 2).weighted(np.cos(np.deg2rad(maps.lat))).mean(["lat", "lon"])
    assert errors["mask"].equals(errors["area"])
    np.testing.assert_allclose(errors["area"], np.sqrt(squares), rtol=1e-5)


def _maps(figure):
    pyplot.close(figure)
    return [axes for axes in figure.axes if axes.get_title()]
