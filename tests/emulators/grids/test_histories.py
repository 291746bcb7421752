import numpy as np
import pytest
import xarray as xr

from chaoscast.convert import table_of
from chaoscast_emulators import ForecastRequest, InputError, forecast
from chaoscast_emulators.forecasting.request import RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.split import usable
from tests.emulators.grids.cases import GRIDS, LAT, LON, coupled, curvilinear, dataset_of, field, fitted, uploaded


def labelled(data):
    return table_of(data, ["cell"]).labelled(slice(0, None), "months")


def forecast_of(model, history, **fields):
    return forecast(model, ForecastRequest(history=history, steps=2, **fields)).to_xarray()


@pytest.mark.parametrize("sent", [labelled, uploaded])
@pytest.mark.parametrize("kind", GRIDS)
def test_a_history_is_matched_in_any_order_and_direction(kind, sent):
    given = dataset_of(GRIDS[kind]())
    data = uploaded(given)
    model = fitted(data)
    expected = forecast_of(model, data.states, time="2006-08-01")
    placed = [axis for axis in given.dims if axis != "time" and (axis in given.coords or kind == "curvilinear")]
    turned = given.isel({axis: slice(None, None, -1) for axis in placed}).transpose(*[*given.dims][::-1])
    if "lon" in given.coords:
        turned = turned.assign_coords(lon=turned.lon.astype(float) % 360 - 360).rename(lon="longitude")
    xr.testing.assert_equal(forecast_of(model, sent(turned)), expected)
    for name in given:
        assert expected[name].dims == given[name].dims
        assert expected[name][0].isnull().values.tolist() == given[name][0].isnull().values.tolist()


@pytest.mark.parametrize("sent", [labelled, uploaded])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.assign_coords(lon=LON + 45), "another grid: its lon has 4 points from 45 to 315, not.*lacks 0"),
        (lambda t: t[:, :3], "its lat has 3 points from -40 to 20, not 4 points from -40 to 50"),
        (lambda t: t.rename(lat="y").assign_coords(y=LAT), "its axes are y, lon, not lat, lon"),
        (lambda t: t.assign_coords(level=[850]), "its level has the one point 850, not the one point 500"),
        (lambda t: t.where(t.lat < 50), "another mask: it has no values in 4 cells, such as at lat 50, lon 0"),
        (lambda t: t.fillna(0), "it has values in the cell at lat -40, lon 90, level 500, which should be masked"),
        (lambda t: t.assign_attrs(units="degC"), "is in degC, but the model learnt it in K"),
        (lambda t: t.rename("q"), "the model needs t, and the history has q"),
    ],
)
def test_another_grid_or_mask_is_refused_with_the_difference(change, cause, sent):
    given = field(lat=LAT, lon=LON, level=[500])
    given[:, 0, 1] = np.nan
    with pytest.raises(InputError, match=cause):
        forecast_of(fitted(uploaded(given)), sent(change(given)))


def test_another_curvilinear_grid_of_the_same_shape_is_refused():
    given = curvilinear()
    with pytest.raises(InputError, match="its cells lie at other latitudes and longitudes"):
        forecast_of(fitted(uploaded(given)), labelled(given.assign_coords(nav_lat=given.nav_lat + 1)))


def test_positions_that_do_not_fit_their_axes_are_refused():
    history = labelled(given := curvilinear())
    history["grids"]["t"]["coordinates"]["nav_lon"]["axes"] = ["y"]
    with pytest.raises(InputError, match="the axes of 'nav_lon' have 3 points, not 12"):
        forecast_of(fitted(uploaded(given)), history)


def test_a_shared_models_rollout_stays_on_the_historys_grid_when_it_is_continued():
    other = field(lat=[5.0, 15], lon=[10.0, 20, 30])
    model = fitted(uploaded(field(lat=LAT, lon=LON)), shared=True)
    request = RolloutRequest(history=labelled(other), steps=2).aligned(model, None)
    first = Rollout(model, RolloutRequest.model_validate_json(request.model_dump_json(exclude_unset=True)))
    list(first)
    for run in first, Rollout(model, RolloutRequest(steps=2), after=first.checkpoint()):
        assert run.schema.domain.gridded[0].shape == (2, 3)


def test_a_variable_may_stand_for_one_of_another_name():
    given = field(lat=LAT, lon=LON)
    model, renamed = fitted(uploaded(given)), labelled(given.rename("t2m").transpose("time", "lon", "lat"))
    xr.testing.assert_equal(forecast_of(model, renamed, variables=["t2m"]), forecast_of(model, labelled(given)))


def test_a_gridded_forcing_is_matched_by_its_coordinates_too():
    given = coupled()[["wind", "sst"]]
    model = fitted(uploaded(given, forcings="sst"))
    turned = given.transpose("time", "lon", "level", "lat")
    xr.testing.assert_equal(*(forecast_of(model, labelled(each), row=70) for each in (given, turned)))


def test_only_a_shared_model_forecasts_an_area_that_was_held_out():
    given = field(lat=LAT, lon=LON)
    seen = usable(uploaded(given), Plan(exclude=[{"name": "north", "area": {"lat": [20, None]}}]))
    joint = forecast_of(fitted(seen), labelled(given)).t
    assert joint.isnull().all(["time", "lon"]).values.tolist() == [False, False, True, True]
    shared = forecast_of(fitted(seen, shared=True), labelled(given)).t
    slope, _ = np.polyfit(given[-1].values.ravel(), shared[0].values.ravel(), 1)
    assert shared.dims == given.dims
    np.testing.assert_allclose(shared[0] - shared[0].mean(), slope * (given[-1] - given[-1].mean()), atol=1e-9)
