import json
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.families.linear import LinearSpec
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.forecast import forecast
from chaoscast_emulators.forecasting.request import ForecastRequest
from chaoscast_emulators.metrics import hindcast
from chaoscast_emulators.reports import context
from chaoscast_emulators.reports.report import ReportRequest, make_report
from tests.emulators.reports.cases import autoregression, exact_linear, lorenz, report_on, rows_of

RIGHT = {"name": "right", "box": {"x": [0, None]}}


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 1000),
    gaps=st.sampled_from([0, 0.05, 0.3]),
    leads=st.lists(st.integers(1, 12), min_size=1, max_size=3),
    at_once=st.sampled_from([20, 500_000]),
)
def test_rows_equal_a_loop_over_single_forecasts(seed, gaps, leads, at_once):
    rng = np.random.default_rng(seed)
    data = Trajectories.of(rng.normal([5, 0], [2, 0.5], (120, 2)), rng.normal(size=120)).keep(rng.random(120) >= gaps)
    matrix = rng.normal(0, 0.25, (2, 3))
    region = {"name": "part", "box": {"x0": [4, None], "u0": [None, 0.5]}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(context, "BLOCK_VALUES", at_once)
        patch.setattr(hindcast, "BLOCK_VALUES", at_once)
        report = report_on(exact_linear(data.schema, matrix), data, leads=leads, regions=[region])

    states, mean, std = data.states, data.states.mean(0), data.states.std(0)
    for lead in leads:
        starts = [
            row
            for fragment in data.fragments()
            for row in range(fragment.start, fragment.stop - lead)
            if states[row, 0] >= 4 and data.forcing[row, 0] < 0.5
        ]
        row = rows_of(report)["part", lead]
        assert row["count"] == len(starts)
        if not starts:
            assert row["mae"] is row["rmse"] is row["correlation"] is row["persistence_rmse"] is None
            continue
        forecasts = states[starts]
        for step in range(lead):
            forecasts = np.hstack([forecasts, data.forcing[np.add(starts, step)]]) @ matrix.T
        observed = states[np.add(starts, lead)]
        ours, theirs = ((run - mean) / std for run in (forecasts, observed))
        assert row["mae"] == pytest.approx(np.abs(ours - theirs).mean())
        assert row["rmse"] == pytest.approx(np.sqrt(np.mean((ours - theirs) ** 2)))
        assert row["correlation"] == pytest.approx(
            (ours * theirs).sum() / np.linalg.norm(ours) / np.linalg.norm(theirs)
        )
        assert row["persistence_rmse"] == pytest.approx(np.sqrt(np.mean(((states[starts] - observed) / std) ** 2)))
        own_units = [row for row in report.findings.variable_rows if (row.region, row.lead) == ("part", lead)]
        assert [row.mae for row in own_units] == pytest.approx(np.abs(forecasts - observed).mean(0))
        assert [row.bias for row in own_units] == pytest.approx((forecasts - observed).mean(0))


def test_an_autoregression_has_its_textbook_skill():
    data = Trajectories.of(autoregression(0.9, 100_000))
    for (_, lead), row in rows_of(
        report_on(exact_linear(data.schema, [[0.9]]), data, leads=[1, 8], regions=[])
    ).items():
        assert row["rmse"] == pytest.approx(np.sqrt(1 - 0.9 ** (2 * lead)), rel=0.02)
        assert row["correlation"] == pytest.approx(0.9**lead, abs=0.02)
        assert row["persistence_rmse"] == pytest.approx(np.sqrt(2 - 2 * 0.9**lead), rel=0.02)


def test_diverged_forecasts_are_counted_and_charged_a_bounded_error():
    values = autoregression(0.5, 1000, width=2)
    values[:, 1] = np.arange(1000) % 10 == 0  # only these rows set the unstable variable going
    data = Trajectories.of(values)
    calm = {"name": "calm", "variables": ["x0"]}
    report = report_on(exact_linear(data.schema, np.diag([0.5, 1e200])), data, leads=[1, 5], regions=[calm])
    json.dumps(report.document, allow_nan=False)
    for lead in (1, 5):  # huge, and then not finite
        row = rows_of(report)["all", lead]
        assert (row["count"], row["diverged"]) == (1000 - lead, 100)
        assert 10 * 100 / 2000 < row["mae"] < 5
        assert abs(row["correlation"]) < 0.5
    assert rows_of(report)["calm", 1]["diverged"] == 0


def test_errors_on_data_at_rest_are_not_mistaken_for_divergence():
    data = Trajectories.of(1 + 1e-9 * autoregression(0, 100))
    report = report_on(exact_linear(data.schema, [[0.5]]), data, leads=[1], regions=[])
    assert report.findings.rows[0].diverged == 0
    assert report.findings.variable_rows[0].mae == pytest.approx(0.5)


def test_data_are_thinned_to_the_models_step():
    data = Trajectories.of(autoregression(0.9, 500), dt=0.1)
    coarse = exact_linear(data.schema.model_copy(update={"dt": 0.3}), [[0.9**3]])
    regions = [{"name": "high", "box": {"x0": [1, None]}}]
    thinned = report_on(coarse, data, leads=[2], regions=regions)
    fine = report_on(exact_linear(data.schema, [[0.9]]), data, leads=[6], regions=regions)
    coarse, alike = rows_of(thinned)["high", 2], rows_of(fine)["high", 6] | {"lead": 2}
    # Each takes the autocorrelation over its own step.
    assert coarse.pop("damped_persistence_rmse") == pytest.approx(alike.pop("damped_persistence_rmse"), rel=0.01)
    assert coarse == pytest.approx(alike)
    assert thinned.findings.dt == pytest.approx(0.3)


def test_a_daily_model_meets_hourly_data():
    hourly = Trajectories.of(autoregression(0.9, 100), dt=3600, time_unit="seconds", origin=datetime(2020, 1, 1))
    daily = exact_linear(hourly.schema.model_copy(update={"dt": 1, "time_unit": "days"}), [[0.5]])
    assert rows_of(report_on(daily, hourly, leads=[1]))["all", 1]["count"] == 100 - 24


def test_a_seasonal_model_reads_the_datasets_own_calendar():
    def months(first, count):
        states = [1.0]
        for month in range(first - 1, first + count - 2):
            states.append(0.5 * states[-1] + np.sin(2 * np.pi * month / 12))
        return Trajectories.of(states, time_unit="months", origin=datetime(2000, first, 1))

    model = Emulator.fit(LinearSpec(season=True), months(1, 120))
    report = report_on(model, months(5, 121), leads=[7], climate_steps=120)
    assert rows_of(report)["all", 7]["rmse"] < 1e-3
    assert report.findings.climate.model.std == pytest.approx(months(5, 121).states[1:].std(0), rel=1e-3)


def test_a_shared_model_is_scored_on_sets_of_other_sites():
    data = Trajectories.of(np.hstack([autoregression(0.9, 3000, 2), autoregression(-0.9, 3000, 3)]), layout="sites")
    training = data.pick(["x0", "x1"])
    model = Emulator.fit(LinearSpec(shared=True), training)
    rows = rows_of(report_on(model, data, training, leads=[1], regions=[{"name": "far", "variables": ["x4"]}]))
    alone = rows_of(report_on(model, data, leads=[1], variables=["x4"]))["all", 1]
    assert rows["far", 1]["rmse"] == pytest.approx(alone["rmse"])
    assert rows["far", 1]["training_samples"] == 0

    rows = rows_of(report_on(model, data, training, leads=[1], variables=data.schema.variables))
    assert rows["trained sites", 1]["rmse"] < 0.5 < 1.5 < rows["other sites", 1]["rmse"]
    assert rows["trained sites", 1]["training_samples"] == 3000


def test_training_samples_follow_renamed_columns():
    data = lorenz(3000)
    training = data.keep(data.states[:, 0] < 0)
    model = Emulator.fit(LinearSpec(), training)
    high = {"name": "high", "box": {"z": [30, None]}}
    rows = rows_of(report_on(model, data, training, leads=[1], regions=[RIGHT, high]))
    counts = [rows[name, 1]["training_samples"] for name in ("all", "right", "high")]
    assert counts == [len(training), 0, (training.states[:, 2] >= 30).sum()]

    renamed = replace(data, schema=data.schema.model_copy(update={"variables": ("z", "y", "x")}))
    report = report_on(model, renamed, training, leads=[1], regions=[high, RIGHT], variables=["z", "y", "x"])
    assert [row.training_samples for row in report.findings.rows] == [len(training), 0, len(training)]


def test_a_region_may_use_a_column_that_the_model_does_not_read():
    data = lorenz(3000)
    training = data.pick(["z"])
    report = report_on(Emulator.fit(LinearSpec(delays=3), training), data, training, regions=[RIGHT], climate_steps=50)
    assert rows_of(report)["right", 1]["count"] == (data.states[2:-1, 0] >= 0).sum()
    assert rows_of(report)["right", 1]["training_samples"] is None
    assert report.findings.climate.model.time_in_region == {"right": None}
    assert report.findings.climate.data.time_in_region["right"] == pytest.approx((data.states[:, 0] >= 0).mean())


def test_starts_caps_each_lead_and_the_draw_repeats():
    data = lorenz(3000).keep(np.arange(3000) % 100 > 0)
    model = Emulator.fit(LinearSpec(), data)
    first, again, other = (report_on(model, data, leads=[1, 80, 5000], starts=200, seed=seed) for seed in (1, 1, 2))
    assert [rows_of(first)["all", lead]["count"] for lead in (1, 80, 5000)] == [200, 200, 0]
    assert first.to_bytes() == again.to_bytes() != other.to_bytes()


def test_a_rare_region_gets_its_own_starts_without_tilting_the_whole():
    data = Trajectories.of(autoregression(0, 20_000))
    tail = {"name": "tail", "box": {"x0": [2, None]}}
    model = exact_linear(data.schema, [[1]])
    report, plain = (report_on(model, data, leads=[1], regions=regions, starts=300) for regions in ([tail], []))
    assert rows_of(report)["tail", 1]["count"] == sum(report.findings.error_histogram.model) == 300
    assert rows_of(report)["tail", 1]["mae"] == pytest.approx(2.37, rel=0.1)  # the normal's mean beyond 2
    assert rows_of(report)["all", 1] == pytest.approx(rows_of(plain)["all", 1])


def test_the_error_map_averages_each_cell():
    data = lorenz(3000)
    report = report_on(exact_linear(data.schema, 0.9 * np.eye(3)), data, data, leads=[1], plane=["z", "x"])
    grid, (x, _, z) = report.findings.error_map, data.states[:-1].T
    errors = (np.abs(0.9 * data.states[:-1] - data.states[1:]) / data.states.std(0)).mean(1)
    counts, sums = (np.histogram2d(x, z, [grid.y_edges, grid.x_edges], weights=w)[0] for w in (None, errors))
    assert grid.count == counts.tolist()
    assert np.array(grid.mae, dtype=float)[counts > 0] == pytest.approx(sums[counts > 0] / counts[counts > 0], rel=1e-5)
    assert np.sum(grid.training_samples) == 3000
    assert sum(report.findings.error_histogram.model) == sum(report.findings.error_histogram.persistence) == 2999


def test_progress_rises_to_one():
    data, shares = lorenz(3000), []
    make_report(Emulator.fit(LinearSpec(), data), data, ReportRequest(climate_steps=5000), progress=shares.append)
    assert shares == sorted(shares)
    assert shares[0] < 1 == shares[-1]


def test_steps_are_matched_through_the_units_that_files_state():
    in_seconds = Trajectories.of(0.5 ** np.arange(20), dt=0.01, units={"time": "s"})
    in_milliseconds = Trajectories.of(in_seconds.states, dt=10, units={"time": "ms"})
    row = rows_of(report_on(exact_linear(in_milliseconds.schema, [[0.5]]), in_seconds, leads=[1]))["all", 1]
    assert (row["count"], row["rmse"]) == (19, 0)


@pytest.mark.parametrize(
    "candidate",
    [
        {"family": "local", "delays": 2, "neighbours": 8},
        {"family": "tdm", "delays": 2, "units": 8, "tries": 500},
        {"family": "tdm", "delays": 2, "units": 8, "tries": 500, "shared": True},
    ],
)
def test_a_reports_error_is_that_of_the_models_own_forecasts(candidate):
    data, other = (Trajectories.of(autoregression(0.9, 80, 2, seed), layout="sites") for seed in (0, 1))
    model = Emulator.fit(SPECS.validate_python(candidate), data)
    made = [forecast(model, ForecastRequest(history=other.states[row - 2 : row], steps=1)) for row in range(2, 80)]
    errors = (np.array([each.states[0] for each in made]) - other.states[2:]) / other.states.std(axis=0)
    report = report_on(model, other, data, leads=[1], climate_steps=100)
    assert rows_of(report)["all", 1]["mae"] == pytest.approx(np.abs(errors).mean())
    assert ("freezing" in report.figures) == (candidate["family"] == "tdm")
