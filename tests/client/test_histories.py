"""What users hold as a history, with the times and values that must come back."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from chaoscast import Refused
from chaoscast.convert import dated, table_of

pytestmark = pytest.mark.filterwarnings("ignore::chaoscast.TrustWarning", "ignore:More than 20 figures")
EXACT = {"candidates": [{"family": "linear", "ridge": 1e-12}]}
HOURS = pd.date_range("2021-03-27", periods=60, freq="h", tz="Europe/Paris")  # into summer time
DAYS = pd.date_range("2021-03-01", periods=10, tz="Asia/Tokyo")


def waves(index):
    angle = 0.3 * np.arange(len(index))
    return pd.DataFrame({"a": np.sin(angle), "b": np.cos(angle)}, index)


@pytest.fixture
def posts(client):
    """The paths that the client posts to."""
    with patch.object(client._http, "send", wraps=client._http.send) as send:
        yield lambda: [call.args[1].rpartition("/")[2] for call in send.call_args_list if call.args[0] != "GET"]


def test_frames_and_text_files_are_forecast_with_no_upload(tank_model, tank, tmp_path, posts):
    past = tank.iloc[:280]
    past.to_csv(tmp_path / "past.csv", sep=";", decimal=",")
    tank[["rain"]].to_csv(tmp_path / "rain.csv")
    histories = [
        tmp_path / "past.csv",
        past.to_period(),
        past.set_axis(past.index.date),
        past.reset_index(drop=True).assign(day=past.index.strftime("%d %b %Y")),
        past.reset_index(drop=True).assign(year=past.index.year, month=past.index.month),
        past.to_xarray().expand_dims(station=["weir"]),
        past.reset_index().to_xarray().drop_vars("index"),
    ]
    for history in histories:
        forecast = tank_model.forecast(history, 5, forcing=tmp_path / "rain.csv")
        np.testing.assert_allclose(forecast.states[:, 0], tank["level"].iloc[280:285], atol=1e-6)
        assert list(forecast.index) == list(tank.index[280:285])
    assert posts() == ["forecast"] * len(histories)


def test_a_binary_file_is_uploaded_for_the_moment(tank_model, tank, tmp_path, posts):
    tank[["level"]].to_parquet(tmp_path / "level.parquet")
    forecast = tank_model.forecast(tmp_path / "level.parquet", 5, forcing=tank, row=279)
    np.testing.assert_allclose(forecast.states[:, 0], tank["level"].iloc[280:285], atol=1e-6)
    assert posts()[:2] == ["datasets", "forecast"]
    assert len(posts()) == 3  # and it is deleted


def test_a_grid_is_forecast_however_it_is_laid_out(client, name, posts):
    days = pd.date_range("2000", periods=80)
    axes = {"time": days, "lat": [-5.0, 5.0], "lon": [-170.0, 10.0, 175.0]}
    phases = np.arange(6).reshape(2, 3)
    field = xr.DataArray(np.sin(0.3 * np.arange(80)[:, None, None] + phases), axes, name="sst", attrs={"units": "K"})
    field = field.where(phases != 4)
    model = client.train(name, field, **EXACT)
    before = len(posts())
    turned = field.assign_coords(lon=field.lon % 360).isel(lat=[1, 0]).transpose("lon", "time", "lat")
    truth = field[70:73].to_numpy()[:, phases != 4]
    for history, row in (field[:70], None), (turned, 69), (field[69], None), (turned.to_dataset(), -11):
        forecast = model.forecast(history, 3, row=row)
        np.testing.assert_allclose(forecast.states, truth, atol=1e-5)
        assert list(forecast.index) == list(days[70:73])
    assert posts()[before:] == ["forecast"] * 4
    with pytest.raises(Refused, match="in degC, but the model learnt it in K"):
        model.forecast(field.assign_attrs(units="degC"), 3)
    with pytest.raises(Refused, match="forecast_many"):
        model.forecast(field.expand_dims(member=2), 3)


def test_several_series_are_refused_in_every_form(client, circle_model, circle, tmp_path):
    panel = pd.concat({"A": circle.iloc[:300], "B": circle.iloc[:300]}, names=["id"])
    panel.to_csv(tmp_path / "panel.csv")
    apart = pd.concat({"A": circle.iloc[:100], "B": circle.iloc[200:300]}, names=["id"])
    for history in panel, apart, panel.reset_index(), panel.to_xarray(), tmp_path / "panel.csv", client.upload(panel):
        with pytest.raises(Refused, match="forecast_many"):
            circle_model.forecast(history, 3)
    for forecast in circle_model.forecast_many([part for _, part in panel.groupby("id")], 3):
        pd.testing.assert_frame_equal(forecast.to_pandas(), circle.iloc[300:303], atol=1e-6)


def test_numbered_columns_in_another_order(client, circle, name):
    frame = circle.set_axis([0, 1], axis="columns")
    forecast = client.train(name, frame, **EXACT).forecast(frame[[1, 0]].iloc[:600], 5)
    np.testing.assert_allclose(forecast.states, circle.iloc[600:605], atol=1e-6)


def test_times_come_back_in_the_models_unit(client, name, tmp_path):
    seconds = waves(pd.Index(np.arange(501) / 100, name="time (s)"))
    model = client.train(name, seconds, **EXACT)
    milliseconds = seconds.set_axis(pd.Index(np.arange(501) * 10, name="time (ms)"))
    durations = seconds.set_axis(pd.to_timedelta(milliseconds.index, "ms"))
    for history in milliseconds, milliseconds.reset_index(), client.upload(milliseconds), durations:
        np.testing.assert_allclose(model.forecast(history, 2).index, [5.01, 5.02])
    with pytest.raises(Refused, match="in m, but the model's are in s"):
        model.forecast(seconds.rename_axis("time (m)"), 2)


@pytest.mark.parametrize(
    "times",
    [
        pd.bdate_range("2021-01-04", periods=120),
        pd.date_range("2023-01-01", periods=120, tz="Europe/Berlin"),
        pd.date_range("2023-03-22", periods=120, freq="h", tz="Europe/Berlin"),
        xr.date_range("2000-12-01", periods=120, calendar="360_day", use_cftime=True),
        xr.date_range("2003-12-01", periods=120, calendar="noleap", use_cftime=True),
    ],
    ids=["business days", "zoned days", "zoned hours", "360 days", "no leap"],
)
def test_a_forecast_goes_on_with_the_historys_calendar(client, name, times, tmp_path):
    frame = waves(times.rename("time"))
    data = frame.to_xarray() if isinstance(times, xr.CFTimeIndex) else frame
    stored = client.upload(data)
    model = client.train(name, stored, **EXACT)
    stored.save(tmp_path / "saved.csv")
    for history in data, stored, stored.to_pandas(), *[tmp_path / "saved.csv"] * (getattr(times, "tz", None) is None):
        forecast = model.forecast(history, 40, row=79)
        assert list(forecast.index) == list((times if history is data else stored.to_pandas().index)[80:])
        np.testing.assert_allclose(forecast.states, frame.iloc[80:], atol=1e-6)
        (line,) = (line for line in forecast.plot("a", truth=stored).axes[0].lines if line.get_label() == "truth")
        np.testing.assert_allclose(line.get_ydata(), frame["a"].iloc[80:], atol=1e-12)


def test_whole_years_are_dates_in_xarray_too(client, name, posts):
    frame = waves(pd.RangeIndex(1900, 1990, name="year"))
    model = client.train(name, frame, **EXACT)
    assert model.forecast(frame.to_xarray(), 1).index[0] == model.forecast(frame, 1).index[0] == pd.Timestamp("1990")
    assert posts()[-2:] == ["forecast"] * 2


def test_months_stamped_at_their_end_are_dated_by_their_start(tank_model, tank):
    starts, ends = tank.index[:280], tank.index[1:281]
    past = tank.iloc[:280].set_axis(ends.rename("time")).to_xarray()
    past["time_bnds"], past["time"].attrs["bounds"] = (("time", "edge"), np.stack([starts, ends], 1)), "time_bnds"
    assert tank_model.forecast(past, 1, forcing={"rain": 0.5}).index[0] == tank.index[280]


def test_dropped_rows_are_a_gap(circle_model, circle):
    frame = circle.reset_index(drop=True).drop([694, 695])
    np.testing.assert_array_equal(circle_model.forecast(frame, 1).history, frame.loc[696:])


def test_a_temperature_called_t_is_not_the_time():
    assert table_of(pd.DataFrame({"T": [3.0, 1, 2], "U": [1.0, 5, 2]}), []).times is None


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (HOURS.astype(str), HOURS),
        (DAYS.astype(str), DAYS.tz_localize(None)),
        (DAYS.date, DAYS.tz_localize(None)),
        *((DAYS.strftime(form), DAYS.tz_localize(None)) for form in ("%d/%m/%Y", "%m/%d/%Y", "%d %b %Y")),
    ],
)
def test_a_forcings_dates_may_still_be_text(written, meant):
    table = table_of(pd.DataFrame({"station": "A", "when": written, "rain": 1.0}), ["rain"])
    assert list(dated(table, (meant[1] - meant[0]).total_seconds()).times) == list(meant)


def test_other_text_is_no_time():
    table = table_of(pd.DataFrame({"station": ["A", "B"], "note": [None, "dry"], "rain": 1.0}), ["rain"])
    assert dated(table, 1).times is None
