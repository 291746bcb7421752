import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.image import imread

from chaoscast_emulators import train
from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.mlp import MlpSpec
from chaoscast_emulators.reports import figures
from chaoscast_emulators.reports.report import Report
from tests.emulators.reports.cases import autoregression, exact_linear, relu_network, report_on
from tests.emulators.reports.test_neurons import LAYERS

pytestmark = pytest.mark.filterwarnings("error")

MATH, FORMULA, MARKUP = r"$\frac{$", "=1+1", "_<script>&\x01"


@pytest.fixture(scope="module")
def data():
    names = {"variables": [MATH, FORMULA, "c", "d"], "forcings": ["$F$"]}
    return Trajectories.of(autoregression(0.9, 600, 4), np.linspace(0, 1, 600), layout="sites", **names)


@pytest.fixture(scope="module")
def model(data):
    return train(data, candidates=[{"family": "linear"}]).emulator


@pytest.fixture(scope="module")
def report(model, data):
    regions = [{"name": MARKUP, "box": {MATH: [0, None]}}, {"name": "@site", "variables": ["c"]}]
    sweep = {"forcing": "$F$", "values": [0, 1]}
    return report_on(
        model, data, data, leads=[1, 5], regions=regions, members=3, starts=50, climate_steps=200, sweep=sweep
    )


def words(svg):
    return {"".join(text.itertext()) for text in ElementTree.fromstring(svg).findall(".//{*}text")}


def test_a_stored_report_comes_back_whole(report):
    restored = Report.from_bytes(report.to_bytes())
    assert restored.document == json.loads(json.dumps(report.document, allow_nan=False))
    assert restored.to_bytes() == report.to_bytes()


def test_tables_keep_every_digit_and_start_no_formula(report):
    tables = {name: list(csv.DictReader(io.StringIO(report.csv(name).decode()))) for name in report.tables}
    assert list(tables) == [
        "errors",
        "variables",
        "error_map",
        "climate",
        "climate_curves",
        "climate_by_forcing",
        "lyapunov",
        "fixed_points",
        "bifurcation",
    ]
    assert [float(row["rmse"]) for row in tables["errors"]] == [row.rmse for row in report.findings.rows]
    assert [float(row["mean"]) for row in tables["climate_by_forcing"][:4]] == report.findings.sweep.rows[0].mean
    cells = {cell for rows in tables.values() for row in rows for cell in row.values()}
    assert {"'=1+1", "'@site"} <= cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("error_map", {MATH, "_<script>& "}),
        ("skill", {"_<script>& ", "@site"}),
        ("sites", {MATH, "@site"}),
        ("bands", {"@site", "Ensemble's CRPS (standard deviations)"}),
        ("forecast", {MATH, FORMULA}),
        ("space_time", {MATH}),
        ("attractors", {MATH, "Training data"}),
        ("climate", {MATH, "200 steps"}),
        ("bifurcation", {"$F$", MATH, "stable fixed point"}),
        ("climate_by_forcing", {"$F$", "range in training"}),
    ],
)
def test_figures_show_names_as_plain_text(report, name, shown):
    drawn = words(figures.render(report, name, "svg"))
    assert shown <= drawn
    assert not any("mathdefault" in word for word in drawn)


def test_figures_of_a_network_on_a_lone_series():
    data = Trajectories.of(autoregression(0.9, 200))
    report = report_on(relu_network(MlpSpec(hidden=[4], activation="relu"), data.schema, LAYERS), data, leads=[1])
    assert "Hidden layer 1" in words(figures.render(report, "neurons", "svg"))
    assert "x0, one step before" in words(figures.render(report, "freezing", "svg"))
    assert report.csv("neurons").count(b"\n") == 1 + 3 * 4


def test_figures_of_datasets_and_models(model, data):
    assert {MATH, "$F$"} <= words(figures.draw_dataset(data, "svg"))
    assert {MATH, "Model, running free"} <= words(figures.draw_model(model, data, "svg"))


def test_values_too_large_for_an_axis_are_refused():
    def preview(size):
        return figures.draw_dataset(Trajectories.of(np.tile([[size], [-size]], (9, 1))), "svg")

    assert words(preview(1e298))
    with pytest.raises(InputError, match="cannot be drawn"):
        preview(1e308)


def test_threads_draw_the_same_picture(report):
    with ThreadPoolExecutor(3) as pool:
        (picture,) = set(pool.map(lambda _: figures.render(report, "sites"), range(3)))
    assert imread(io.BytesIO(picture)).std() > 0.02


def test_what_a_report_lacks_is_refused(report):
    with pytest.raises(InputError, match="figure: there is no 'neurons'"):
        figures.render(report, "neurons")
    with pytest.raises(InputError, match="format: there is no 'pdf'"):
        figures.render(report, "skill", "pdf")
    with pytest.raises(InputError, match="table: there is no 'freezing'"):
        report.csv("freezing")


AWKWARD = {
    "samples": st.sampled_from([2, 3, 9, 60]),
    "width": st.sampled_from([1, 2, 5]),
    "layout": st.sampled_from(["vector", "sites", "ring"]),
    "spread": st.sampled_from([0, 1e-30, 1, 1e30]),
    "offset": st.sampled_from([0, 0.1]),
    "factor": st.sampled_from([0, 1, -3, 1e300]),
    "leads": st.sampled_from([None, [1], [70]]),
}


def awkward_report(samples, width, layout, spread, offset, factor, leads):
    data = Trajectories.of(offset + spread * autoregression(0.5, samples, width), layout=layout)
    model = exact_linear(data.schema, factor * np.eye(width))
    return model, data, report_on(model, data, data, leads=leads, climate_steps=40)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(**AWKWARD)
def test_awkward_data_and_wild_models_give_plain_json_and_tables(**case):
    *_, report = awkward_report(**case)
    assert json.loads(json.dumps(report.document, allow_nan=False))["rows"][0]["region"] == "all"
    assert not any(b"nan" in report.csv(name) or b"inf" in report.csv(name) for name in report.tables)


def test_axes_carry_the_unit_of_times_that_are_not_dates():
    data = Trajectories.of(autoregression(0.9, 50), units={"time": "ms"})
    assert "time (ms)" in words(figures.draw_dataset(data, "svg"))


def test_a_rollout_is_drawn_past_the_year_9999():
    data = Trajectories.of(autoregression(0.9, 50), dt=1000, time_unit="years", origin="1900-01-01")
    assert {"year", "30000"} <= words(figures.draw_dataset(data, "svg"))
