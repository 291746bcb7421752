"""Forecasts through the client, held against the laws that made the data."""

import io
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from chaoscast import Refused, TrustWarning, ramp

pytestmark = pytest.mark.filterwarnings("ignore::chaoscast.TrustWarning")


def tank_law(history, rain):
    """The levels after `history`; `rain` begins at the present row."""
    levels, rains = list(history["level"].iloc[-2:]), [history["rain"].iloc[-2], *rain]
    for before, now in zip(rains, rain, strict=False):
        levels.append(0.9 * levels[-1] - 0.2 * levels[-2] + now + 0.5 * before)
    return levels[2:]


def with_text_dates(frame, form):
    """As `pandas.read_csv` leaves them."""
    return frame.reset_index(drop=True).assign(day=frame.index.strftime(form))


@pytest.mark.parametrize(
    "dressed",
    [
        lambda frame: frame,
        lambda frame: frame[["north", "east"]].assign(other=1.0),
        lambda frame: frame.rename(columns={"east": "East (km)"}).reset_index(),
        lambda frame: frame.reset_index(names="seconds"),
        lambda frame: frame.to_xarray(),
        lambda frame: frame.to_xarray().to_dataarray(),
    ],
    ids=["frame", "reordered", "time column", "unnamed time column", "xarray", "stacked xarray"],
)
def test_columns_are_matched_by_name(circle_model, circle, dressed):
    forecast = circle_model.forecast(dressed(circle.iloc[:600]), 100)
    pd.testing.assert_frame_equal(forecast.to_pandas(), circle.iloc[600:], atol=1e-6)


def test_arrays_files_and_datasets_are_histories_too(client, circle_model, circle, tmp_path):
    past, expected = circle.iloc[:600], circle.iloc[600:610].to_numpy()
    past[["north", "east"]].to_csv(tmp_path / "past.csv", sep=";", decimal=",")
    past.to_csv(tmp_path / "timeless.csv", index=False)
    for history in (past.to_numpy(), past.iloc[-1].tolist(), tmp_path / "past.csv", str(tmp_path / "timeless.csv")):
        np.testing.assert_allclose(circle_model.forecast(history, 10).states, expected, atol=1e-6)
    assert not {"past.csv", "timeless.csv"} & {dataset.name for dataset in client.datasets()}
    np.testing.assert_allclose(circle_model.forecast(client.upload(circle), 10, row=599).states, expected, atol=1e-6)
    assert list(circle_model.forecast(past.to_numpy(), 2).index) == [1, 2]
    assert list(circle_model.forecast(past.to_numpy(), 2, time=5).index) == [5.25, 5.5]
    assert list(circle_model.forecast(past.to_numpy(), 2, times=past.index).index) == list(circle.index[600:602])


def test_a_history_at_another_step_is_refused(client, circle_model, circle, tank_model, tank, tmp_path):
    coarse = circle.iloc[::2]
    for history in (coarse, coarse.reset_index(), coarse.to_xarray(), client.upload(coarse)):
        with pytest.raises(Refused, match=r"0\.5 apart, but the model's dt is 0\.25"):
            circle_model.forecast(history, 5)
    coarse.to_csv(tmp_path / "coarse.csv")
    with pytest.raises(Refused, match=r"0\.5 apart, but the model's dt is 0\.25"):
        circle_model.forecast(tmp_path / "coarse.csv", 5)
    daily = tank.set_axis(pd.date_range(end="2000-11-01", periods=300))
    for history in (daily, client.upload(daily)):
        with pytest.raises(Refused, match=r"the model's (dt, which is 1 months|are in months)"):
            tank_model.forecast(history, 5, forcing={"rain": 0.5})


@pytest.mark.parametrize("shared", [False, True])
def test_values_must_be_in_the_models_units(client, circle, name, shared, tmp_path):
    def stating(unit):
        return circle[["east"]].set_axis([f"east, sea ({unit})"], axis="columns")

    model = client.train(name, stating("m"), candidates=[{"family": "linear", "delays": 2, "shared": shared}])
    stating("m").to_csv(tmp_path / "m.csv")
    stating("mm").to_csv(tmp_path / "mm.csv")
    np.testing.assert_allclose(model.forecast(tmp_path / "m.csv", 3).states, model.forecast(stating("m"), 3).states)
    stored = client.upload(stating("mm").rename(columns=lambda label: f"new {label}" if shared else label))
    for history in (stating("mm"), tmp_path / "mm.csv", stored, stored.to_xarray()):
        with pytest.raises(Refused, match=r"is in mm, but the model learnt it in m\."):
            model.forecast(history, 3)
    with pytest.raises(Refused, match=r"is in mm, but the model learnt it in m\."):
        model.report(stored)


def test_a_model_with_a_lead_takes_every_nth_row_when_asked(client, circle, name, tmp_path):
    model = client.train(name, circle, lead=4, candidates=[{"family": "linear", "ridge": 1e-12}])
    circle.to_csv(tmp_path / "timeless.csv", index=False)
    for history in (circle, circle.to_numpy(), circle.reset_index(drop=True), tmp_path / "timeless.csv"):
        with pytest.raises(Refused, match="`every` to 4"):
            model.forecast(history, 3)
        forecast = model.forecast(history, 3, row=501, every=4)
        np.testing.assert_allclose(forecast.states, circle.iloc[[505, 509, 513]], atol=1e-6)
    forecast = model.forecast(client.dataset(model.info["dataset"]), 3, row=501, every=4)
    pd.testing.assert_frame_equal(forecast.to_pandas(), circle.iloc[[505, 509, 513]], atol=1e-6)


def test_bad_histories_are_refused_with_the_cause(circle_model, circle, tank_model, tank):
    for history, cause in (
        (circle[["east"]], "needs north"),
        (circle.iloc[::-1], "order of time"),
        (circle * np.nan, "have no value"),
        (circle.iloc[:0], "empty"),
        (np.zeros((4, 3)), "needs 2 values"),
        (np.zeros((2, 4, 2)), "forecast_many"),
    ):
        with pytest.raises(Refused, match=cause):
            circle_model.forecast(history, 5)
    with pytest.raises(Refused, match="only 1 follow the last gap"):
        tank_model.forecast(tank.drop(tank.index[-30:-1]), 5, forcing={"rain": 0.5})
    with pytest.raises(Refused, match="horizon"):
        circle_model.forecast(circle, 5, horizon=3)
    with pytest.raises(Refused, match="row: it must be a whole number"):
        tank_model.forecast(tank, 5, row="2000-01-01")
    with pytest.raises(Refused, match="give a list"):
        circle_model.forecast_many(circle, 5)


def test_the_recorded_forcing_is_joined_to_the_given_one(tank_model, tank):
    past, future = tank.iloc[:280], tank.iloc[280:290]
    listed = future["rain"].tolist()
    for forcing in (
        {"rain": listed},
        {"rain": tank["rain"].iloc[:290].to_numpy()},
        future,
        tank,
        {"rain": tank["rain"]},
        {"Rain (mm)": listed},
        tank["rain"],
        tank.to_xarray(),
        {"rain": tank.to_xarray()["rain"]},
        with_text_dates(tank, "%Y-%m-%d"),
        with_text_dates(tank, "%d/%m/%Y"),
        with_text_dates(tank, "%m/%d/%Y"),
    ):
        forecast = tank_model.forecast(past, 10, forcing=forcing)
        pd.testing.assert_series_equal(
            forecast.to_pandas()["level"], future["level"].rename_axis("time"), atol=1e-6, check_freq=False
        )
    np.testing.assert_allclose(tank_model.forecast(tank, 10, row=279).states[:, 0], future["level"], atol=1e-6)
    for given, rain in (
        (0.3, [0.3] * 4),
        (tank.to_xarray()["rain"][0], [tank["rain"].iloc[0]] * 4),
        (ramp(0.2, 0.6), [0.2, 0.3, 0.4, 0.5]),
    ):
        forecast = tank_model.forecast(past, 4, forcing={"rain": given})
        np.testing.assert_allclose(forecast.states[:, 0], tank_law(past, rain), atol=1e-6)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
@pytest.mark.parametrize("present", ["2010-12-01", "2011-01-01"])
def test_months_as_text_are_not_taken_for_days_in_january(tank_model, tank, present, form):
    past = tank.loc[:present]
    future = tank.iloc[len(past) :].iloc[:14]
    forecast = tank_model.forecast(past, 14, forcing=with_text_dates(future, form))
    np.testing.assert_allclose(forecast.states[:, 0], future["level"], atol=1e-6)
    np.testing.assert_array_equal(forecast._lined_up(with_text_dates(tank, form))["level"], future["level"])


def test_a_forcing_that_does_not_fit_is_refused(tank_model, tank):
    past = tank.iloc[:280]
    for forcing, cause in (
        ({}, "give 'rain'"),
        ({"rain": [0.5] * 9}, "needs 10 values"),
        ({"rain": tank["rain"].iloc[279:289]}, "no value for step 10"),
        (with_text_dates(tank.iloc[281:291], "%d.%m.%Y"), "no value for step 1,"),
        ({"rain": tank.to_xarray()["rain"][281:291]}, "no value for step 1,"),
        (tank[["level"]], "none of its columns"),
        (0.5, "under its name"),
        ({"rian": [0.5] * 10}, "no 'rian'"),
        ({"rain": float("nan")}, "NaN"),
        ({"rain": 0.5, "sun": 1}, "sun"),
    ):
        with pytest.raises(Refused, match=cause):
            tank_model.forecast(past, 10, forcing=forcing)


def test_a_forcing_may_be_a_file_or_a_dataset(client, tank_model, tank, tmp_path):
    past, future = tank.iloc[:280], tank.iloc[280:290]
    tank.drop(tank.index[20]).assign(level=np.nan).to_csv(tmp_path / "dated.csv", sep=";", decimal=",")
    future[["rain"]].rename(columns=str.upper).to_csv(tmp_path / "timeless.csv", index=False)
    for forcing in (tmp_path / "dated.csv", str(tmp_path / "timeless.csv"), client.upload(tank)):
        for forecast in (
            tank_model.forecast(past, 10, forcing=forcing),
            *tank_model.forecast_many([past, past], 10, forcing=forcing),
        ):
            np.testing.assert_allclose(forecast.states[:, 0], future["level"], atol=1e-6)
    assert not {"dated", "timeless"} & {Path(dataset.name).stem for dataset in client.datasets()}


def test_files_without_times_are_not_lined_up_from_zero(client, tank, name, tmp_path):
    record = tank.set_axis(pd.Index(np.arange(len(tank)) + 5.0, name="time"))
    model = client.train(name, record, forcings="rain", candidates=[{"family": "linear", "delays": 2, "ridge": 1e-12}])
    record[["rain"]].to_csv(tmp_path / "timed.csv")
    forecast = model.forecast(record.iloc[:50], 10, forcing=tmp_path / "timed.csv")
    np.testing.assert_allclose(forecast.states[:, 0], record["level"].iloc[50:60], atol=1e-6)
    record[["rain"]].to_csv(tmp_path / "timeless.csv", index=False)
    record.iloc[:50].to_csv(tmp_path / "past.csv", index=False)
    for history, forcing in (
        (record.iloc[:50], tmp_path / "timeless.csv"),
        (record.iloc[:50], client.upload(tmp_path / "timeless.csv")),
        (tmp_path / "past.csv", tmp_path / "timed.csv"),
        (tmp_path / "past.csv", record),
    ):
        with pytest.raises(Refused, match="needs 10 values"):
            model.forecast(history, 10, forcing=forcing)
    forecast = model.forecast(tmp_path / "past.csv", 10, forcing=record.iloc[50:60])
    np.testing.assert_allclose(forecast.states[:, 0], record["level"].iloc[50:60], atol=1e-6)


def test_the_times_of_a_forcing_count_beside_a_history_that_has_none(tank_model, tank):
    past = tank.iloc[:280].reset_index(drop=True)
    forecast = tank_model.forecast(past, 5, forcing=tank, time=tank.index[279])
    np.testing.assert_allclose(forecast.states[:, 0], tank["level"].iloc[280:285], atol=1e-6)
    with pytest.raises(Refused, match="no value for step 1,"):
        tank_model.forecast(past, 5, forcing=tank.iloc[290:295], time=tank.index[279])
    for uneven in tank.iloc[280:286].drop(tank.index[282]), tank.iloc[280:290:2]:
        with pytest.raises(Refused, match="not all one step apart"):
            tank_model.forecast(past, 5, forcing=uneven)


def test_a_file_of_forcings_is_not_shifted_by_a_time_zone(client, tank, name, tmp_path):
    record = tank.set_axis(pd.date_range("2024-03-25", periods=len(tank), freq="h", tz="Europe/Berlin"))
    model = client.train(name, record, forcings="rain", candidates=[{"family": "linear", "delays": 2, "ridge": 1e-12}])
    record.iloc[:200].to_csv(past := tmp_path / "past.csv")
    record[["rain"]].to_csv(scenario := tmp_path / "scenario.csv")
    record[["rain"]].tz_localize(None).iloc[160:].to_csv(local := tmp_path / "local.csv")
    for history in past, record.iloc[:200], record.iloc[:200].tz_convert("UTC"), client.upload(past):
        for forcing in scenario, record:
            forecast = model.forecast(history, 3, forcing=forcing)
            np.testing.assert_allclose(forecast.states[:, 0], record["level"].iloc[200:203], atol=1e-6)
        for forcing in local, record.tz_localize(None):
            with pytest.raises(Refused, match="time zone"):
                model.forecast(history, 3, forcing=forcing)
    with pytest.raises(Refused, match="time zone"):
        model.forecast_many([record.iloc[:200]], 3, forcing=client.upload(local))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rain\n1\n2\nNaN\n3\n", "has a gap"),
        ("rain,sun\n,1\n1,1\n2,1\n3,1\n", "has a gap"),
        ("month,rain\n2013-06,1\n2013-07,2\n2013-08,3\n", "no value for step 1,"),
        ("sun\n1\n2\n3\n", "no column 'rain'"),
    ],
)
def test_a_file_of_forcings_that_does_not_fit_is_refused(tank_model, tank, tmp_path, text, cause):
    (tmp_path / "scenario.csv").write_text(text)
    with pytest.raises(Refused, match=cause):
        tank_model.forecast(tank.loc[:"2013-04"], 3, forcing=tmp_path / "scenario.csv")


def test_a_forcing_may_cover_all_of_a_stored_history(client, tank_model, tank):
    stored = client.dataset(tank_model.info["dataset"])
    forecast = tank_model.forecast(stored, 1e1, forcing={"rain": tank["rain"].iloc[:260].to_numpy()})
    np.testing.assert_allclose(forecast.states[:, 0], tank["level"].iloc[250:260], atol=1e-6)


def test_an_array_with_a_forcing_serves_as_it_did_in_training(client, tank, name):
    array = tank[["rain", "level"]].to_numpy()
    model = client.train(name, array, forcings="x0", candidates=[{"family": "linear", "delays": 2, "ridge": 1e-12}])
    np.testing.assert_allclose(model.forecast(array, 5, row=99).states, array[100:105, 1:], atol=1e-6)
    assert model.report(array, leads=[1], climate_steps=0).to_pandas()["rmse"].max() < 1e-6


def test_a_file_need_not_hold_a_forcing_that_is_given(tank_model, tank, tmp_path):
    tank[["level"]].to_csv(tmp_path / "level.csv")
    forecast = tank_model.forecast(tmp_path / "level.csv", 3, forcing={"rain": 0.5})
    np.testing.assert_allclose(forecast.states[:, 0], tank_law(tank.assign(rain=0.5), [0.5] * 3), atol=1e-6)
    with pytest.raises(Refused, match="rain"):
        tank_model.forecast(tmp_path / "level.csv", 3)


def test_a_files_forcing_counts_though_another_is_absent(client, tank, name, tmp_path):
    record = tank.assign(sun=np.sin(np.arange(len(tank)) ** 2))
    candidates = [{"family": "linear", "delays": 2, "ridge": 1e-12}]
    model = client.train(name, record, forcings=["rain", "sun"], candidates=candidates)
    tank.to_csv(tmp_path / "sunless.csv")
    forecast = model.forecast(tmp_path / "sunless.csv", 3, forcing={"rain": 0.5, "sun": 0})
    np.testing.assert_allclose(forecast.states[:, 0], tank_law(tank, [0.5] * 3), atol=1e-6)


def test_no_name_becomes_a_formula_in_a_spreadsheet(circle_model, circle):
    replace(circle_model.forecast(circle, 1), variables=[" =a", "b;=c"]).to_csv(text := io.StringIO())
    assert text.getvalue().startswith(""""time","' =a","b;=c",""")


def test_the_services_warnings_are_python_warnings_at_the_callers_line(tank_model, tank):
    with warnings.catch_warnings(record=True, action="always") as caught:
        forecast = tank_model.forecast(tank, 5, forcing={"rain": 50})
    doubts = [each for each in caught if each.category is TrustWarning]
    assert [each.message for each in doubts] == forecast.warnings
    assert "forcing_out_of_range" in {each.message.code for each in doubts}
    assert {each.filename for each in doubts} == {__file__}


def test_ensembles_in_every_form(circle_model, circle, tmp_path):
    ensemble = circle_model.forecast(circle, 6, members=9, seed=1)
    np.testing.assert_array_equal(ensemble.to_pandas("members").loc[4], ensemble.members[4])
    np.testing.assert_array_equal(ensemble.to_xarray()["north_members"].sel(member=4), ensemble.members[4, :, 1])
    median = circle_model.forecast(circle, 6, members=9, seed=1, quantiles=[0.1, 0.5])
    np.testing.assert_allclose(median.to_pandas("quantiles").loc[0.5], np.median(ensemble.members, axis=0))
    median.to_csv(tmp_path / "median.csv")
    table = pd.read_csv(tmp_path / "median.csv")
    np.testing.assert_array_equal(table["north_q0.5"], median.quantiles[1, :, 1])
    np.testing.assert_array_equal(table["east_upper"], median.to_xarray()["east_upper"])


def test_a_band_at_another_level_and_none_at_all(circle_model, circle):
    usual, narrow = (circle_model.forecast(circle, 6, **options) for options in ({}, {"level": 0.5}))
    assert (usual.level, narrow.to_xarray().attrs["level"]) == (0.9, 0.5)
    assert (narrow.upper - narrow.lower < usual.upper - usual.lower).all()
    for plain in circle_model.forecast(circle, 6, trust=False), *circle_model.forecast_many([circle], 6, trust=False):
        np.testing.assert_array_equal(plain.states, usual.states)
        assert (plain.lower, plain.trusted_steps, list(plain.to_xarray())) == (None, None, plain.variables)
    with pytest.raises(Refused, match="trust=True"):
        plain.to_pandas("lower")
    with pytest.raises(Refused, match="level"):
        circle_model.forecast(circle, 6, level=90)


def test_a_batch_equals_its_forecasts(tank_model, tank):
    histories, forcing = [tank.iloc[:100], tank.iloc[40:200]], [{"rain": 0.2}, tank]
    for together, history, drive in zip(
        tank_model.forecast_many(histories, 7, forcing=forcing), histories, forcing, strict=True
    ):
        pd.testing.assert_frame_equal(together.to_pandas(), tank_model.forecast(history, 7, forcing=drive).to_pandas())


def test_a_shared_model_answers_under_the_names_of_the_sites_it_is_given(client, name):
    waves = pd.DataFrame({f"s{phase}": np.sin(0.3 * np.arange(400) + phase) for phase in range(6)})
    candidates = [{"family": "linear", "delays": 2, "shared": True, "ridge": 1e-12}]
    model = client.train(name, waves.iloc[:, :3], layout="sites", candidates=candidates)
    unseen = waves[["s5", "s3", "s4"]]
    forecast = model.forecast(unseen.iloc[:300], 20)
    assert forecast.variables == model.rollout(unseen, 20).variables == ["s5", "s3", "s4"]
    np.testing.assert_allclose(forecast.states, unseen.iloc[300:320], atol=1e-5)


def test_the_plot_draws_the_band_the_truth_and_the_horizon(tank_model, tank):
    forecast = tank_model.forecast(tank, 10, row=279)
    (axes,) = forecast.plot(truth=tank).axes
    lines = {line.get_label(): line for line in axes.lines}
    np.testing.assert_array_equal(lines["forecast"].get_ydata()[1:], forecast.states[:, 0])
    np.testing.assert_array_equal(lines["truth"].get_ydata(), tank["level"].iloc[280:290])
    horizon = lines[f"trusted for {forecast.trusted_steps} steps"].get_xdata()[0]
    assert horizon == tank.index[279 + forecast.trusted_steps]
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == {tank["level"].iloc[279], *forecast.lower[:, 0], *forecast.upper[:, 0]}


def test_the_truth_is_lined_up_by_its_times_in_every_form(client, tank_model, tank):
    forecast = tank_model.forecast(tank, 10, row=199)
    for truth in (
        tank["level"],
        tank.rename(columns={"level": "Level (m)"}).iloc[::-1],
        tank.to_xarray(),
        with_text_dates(tank, "%d/%m/%Y"),
        client.dataset(tank_model.info["dataset"]),
        tank["level"].iloc[200:].to_numpy(),
    ):
        np.testing.assert_array_equal(forecast._lined_up(truth)["level"], tank["level"].iloc[200:210])
    for truth, cause in ((tank.iloc[:100], "rows between"), (tank.to_numpy(), r"\(time, 1\)"), ("tank.csv", "Upload")):
        with pytest.raises(Refused, match=cause):
            forecast.plot(truth=truth)


def test_a_continued_rollout_equals_one_long_run(circle_model, circle):
    first = circle_model.rollout(circle.iloc[:100], 300, stride=10)
    joined = pd.concat([first.to_pandas(), circle_model.continue_rollout(first, 300).to_pandas()])
    pd.testing.assert_frame_equal(joined, circle.iloc[109::10], atol=1e-6)
    np.testing.assert_allclose(first.climate["mean"], circle.iloc[100:400].mean(), atol=1e-6)


def test_a_continued_ensemble_keeps_its_quantiles(circle_model, circle):
    first, whole = (circle_model.rollout(circle, steps, members=5, quantiles=[0.1, 0.9]) for steps in (10, 20))
    np.testing.assert_array_equal(circle_model.continue_rollout(first, 10).to_numpy(), whole.to_numpy()[:, 10:])
