"""The console in a real browser, on a real service."""

import re
import uuid

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from chaoscast import Client
from tests.support.service import Service

MARKUP = "<img src=x onerror=alert(1)>"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def expect_picture(page, description):
    expect(page.get_by_role("img", name=description)).not_to_have_js_property("naturalWidth", 0)


def test_from_a_simulation_to_a_trained_model(page, client):
    name = f"m{uuid.uuid4().hex[:8]}"
    page.goto("/")
    follow(page, "Simulate a system")
    page.get_by_label("Samples").fill("600")
    page.get_by_label("rho", exact=True).fill("30")
    press(page, "Simulate")
    expect_picture(page, "The time series of lorenz63")
    made = client.dataset(page.url.rsplit("/", 1)[1])
    np.testing.assert_array_equal(made.to_numpy(), client.simulate("lorenz63", 600, parameters={"rho": 30}).to_numpy())

    follow(page, "Train a model")
    page.get_by_label("Model name").fill("no spaces")
    page.get_by_label("z", exact=True).select_option("Forcing")
    page.get_by_label("linear").check()
    press(page, "Start training")
    expect(page.get_by_role("alert")).to_contain_text("letters, digits")
    page.get_by_label("Model name").fill(name)
    press(page, "Start training")
    expect(page.get_by_role("row").filter(has_text="chosen")).to_contain_text("linear")
    follow(page, f"Open {name}@1")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}@1")
    assert (client.model(name).variables, client.model(name).forcings) == (["x", "y"], ["z"])


def test_an_upload_keeps_its_text_as_text(page, tmp_path):
    table = pd.DataFrame({MARKUP: np.sin(np.arange(40)), "b": np.cos(np.arange(40))})
    page.goto("/#/upload")
    page.get_by_label("File").set_input_files(
        {"name": f"{MARKUP}.csv", "mimeType": "text/csv", "buffer": table.to_csv(index=False).encode()}
    )
    press(page, "Upload")
    expect(page.get_by_role("columnheader", name=MARKUP)).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{MARKUP}.csv")
    expect(page.locator("img[src=x]")).to_have_count(0)
    with page.expect_download() as download:
        press(page, "NPY")
    np.testing.assert_array_equal(np.load(download.value.path()), table)
    press(page, "Delete")
    expect(page.get_by_role("heading", level=1)).to_have_text("Datasets")
    expect(page.get_by_role("link", name=MARKUP)).to_have_count(0)


@pytest.mark.slow
def test_a_run_past_the_year_9999_shows_its_times_as_numbers(page, client):
    years = pd.date_range("1900", periods=60, freq="YS")
    wave = pd.Series(np.sin(np.arange(60)), years)
    model = client.train("console-years", wave, candidates=[{"family": "linear", "delays": 2}])
    page.goto(f"/#/datasets/{model.rollout(wave, 20_000, stride=10_000).id}")
    expect(page.get_by_role("cell", name="10,059")).to_be_visible()


def test_a_failed_job_says_why(page):
    page.goto("/#/upload")
    page.get_by_label("File").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,5\n3,2\n2,4\n"}
    )
    page.get_by_label("Variables").fill("depth")
    press(page, "Upload")
    expect(page.get_by_role("alert")).to_contain_text("depth")


@pytest.mark.slow
def test_a_running_job_is_watched_and_cancelled(page, model):
    job = model.start_rollout([[1.0, 1.0, 20.0]], 10**9, stride=10**8, forcing={"rho": 28})
    try:
        page.goto(f"/#/jobs/{job.id}")
        expect(page.get_by_role("status")).to_have_text("running")
        press(page, "Cancel")
        expect(page.get_by_role("status")).to_have_text("cancelled")
    finally:
        job.cancel()


@pytest.mark.slow
def test_a_models_equations_attractor_leaderboard_and_error_map(page, model):
    page.goto(f"/#/models/{model.name}")
    expect(page.locator("pre")).to_have_text("\n".join(model.equations))
    expect_picture(page, "A free run")
    follow(page, "Leaderboard")
    expect(page.locator("tbody strong")).to_have_text(list(model.leaderboard()["family"]))
    follow(page, "Errors")
    page.get_by_text("More options").click()
    page.get_by_label("Leads").fill("1, 5")
    press(page, "Make a report")
    expect_picture(page, "Error map")
    expect(page.get_by_role("row").filter(has=page.get_by_role("cell", name="all", exact=True))).to_have_count(2)


@pytest.mark.filterwarnings("ignore::chaoscast.TrustWarning")
@pytest.mark.slow
def test_a_forecast_shows_its_band_horizon_and_warnings(page, client, model, tmp_path):
    page.goto(f"/#/models/{model.ref}/forecast")
    page.get_by_label("Present row").fill("700")
    page.get_by_label("Steps").fill("200")
    press(page, "Forecast")
    expected = model.forecast(client.dataset(model.info["dataset"]), 200, row=700)
    trusted = expected.trusted_steps
    expect(page.get_by_role("heading", name=f"Trust {trusted} of 200 steps")).to_be_visible()
    panel = page.get_by_role("img", name="The forecast of z")
    observed, forecast = (
        np.array(re.findall(r"[\d.]+", panel.locator(kind).get_attribute("d")), float)
        for kind in (".observed", ".forecast")
    )
    np.testing.assert_allclose(forecast, observed[-len(forecast) :], atol=1)  # within a pixel
    expect(panel.locator(".band, .horizon")).to_have_count(2)
    with page.expect_download() as download:
        press(page, "Download CSV")
    expected.to_csv(tmp_path / "expected.csv")
    pd.testing.assert_frame_equal(pd.read_csv(download.value.path()), pd.read_csv(tmp_path / "expected.csv"))

    page.get_by_text("Type a history instead").click()
    page.get_by_label("History").fill("1, 1, 20")
    page.get_by_label("Forcing rho").fill("28:60")
    press(page, "Forecast")
    expect(page.get_by_text("Forcing out of range")).to_be_visible()


@pytest.mark.slow
def test_an_alias_is_moved_from_the_keyboard(page, client, model):
    page.goto(f"/#/models/{model.ref}")
    expect(page.get_by_role("heading", level=1)).to_have_text(model.ref)

    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"The Tab key never reaches {target}.")

    tab_to(page.get_by_role("link", name="Versions"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Aliases")).to_be_visible()
    tab_to(page.get_by_role("textbox", name="Alias"))
    page.keyboard.type("staging\n")
    expect(page.get_by_role("region", name="Aliases")).to_contain_text("staging")
    assert client.aliases(model.name) == {"staging": 1}


@pytest.mark.slow
def test_no_page_is_wider_than_a_phone(page, model):
    page.set_viewport_size({"width": 360, "height": 740})
    tabs = [f"models/{model.ref}/{tab}" for tab in ("leaderboard", "forecast", "versions")]
    for place in (
        "datasets",
        f"datasets/{model.info['dataset']}",
        "upload",
        "simulate",
        "train",
        "jobs",
        "models",
        *tabs,
    ):
        page.evaluate("document.querySelector('h1')?.remove()")
        page.goto(f"/#/{place}")
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, place


@pytest.mark.slow
def test_keys_empty_states_and_errors(open_console, tmp_path):
    own = Service(tmp_path, {"CHAOSCAST_WORKERS": "1"})
    reader, writer = own.create_key("read"), own.create_key("write")
    with own, open_console(own.url) as page:

        def enter(key):
            page.get_by_label("Key").fill(key)
            page.keyboard.press("Enter")

        page.goto("/")
        enter("not-the-key")
        expect(page.get_by_role("alert")).to_contain_text("does not accept")
        enter(reader)
        for section, words in (("Datasets", "Start with"), ("Models", "no models yet"), ("Jobs", "Nothing has run")):
            follow(page, section)
            expect(page.get_by_role("heading", name=words)).to_be_visible()
        follow(page, "Simulate a system")
        press(page, "Simulate")
        expect(page.get_by_role("alert")).to_contain_text("read")

        press(page, "Forget key")
        enter(writer)
        page.get_by_label("Samples").fill("100")
        press(page, "Simulate")
        expect_picture(page, "The time series")
        assert [dataset.samples for dataset in Client(own.url, reader).datasets()] == [100]
        page.goto("/#/models/absent")
        expect(page.get_by_role("heading", name="Not found")).to_be_visible()

        own.stop()
        follow(page, "Models")
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
