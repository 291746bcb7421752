"""The console in a real browser, on a real service."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.api.support import Api
from tests.console.conftest import LINEAR, unique
from tests.console.support import (
    choose_file,
    control,
    drawn_range,
    enter,
    expect_picture,
    expect_title,
    follow,
    forecast_chart,
    numbers,
    press,
    read_chart,
)
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::chaoscast.TrustWarning")]

MARKUP = "<img src=x onerror=alert(1)>"
SHOWN = {"rel": 1e-4, "abs": 1e-9}  # five digits


def test_the_truth_is_drawn_at_its_own_dates_across_gaps_and_named_beside_a_scenario(page, client, model, tank):
    hours = pd.date_range("2001-01-01", periods=24 * 40, freq="h", name="date")
    hourly = pd.DataFrame({"depth": np.arange(len(hours)) / 240, "rain": 0.0}, hours)
    data = client.upload(hourly.drop(hours[24 * 12 : 24 * 14]))
    page.goto(f"/#/models/{model.ref}/forecast")
    enter(page, {"Start from": data.id, "Start at": "2001-01-11", "Steps": 10, "rain at the start": 1})
    press(page, "Forecast")
    expect(page.get_by_role("alert")).to_have_text("Column for level: this is needed.")
    enter(page, {"Column for level": "depth"})
    press(page, "Forecast")
    chart = forecast_chart(page)
    time, readings = read_chart(chart, "End")
    assert (time, readings[-1]) == ("2001-01-21 00:00:00", "Observed 2")
    time, readings = read_chart(chart, *["ArrowLeft"] * 7)
    assert (time, len(readings)) == ("2001-01-14 00:00:00", 1)
    expect(page.get_by_text("Observed, under the recorded forcing")).to_be_visible()


def test_a_diverged_run_neither_flattens_the_truth_nor_hides_its_warning(page, runaway):
    page.goto(f"/#/models/{runaway.ref}/forecast")
    enter(page, {"Start at": 10, "Steps": 600})
    press(page, "Forecast")
    expect(page.get_by_text("Diverged at step")).to_be_visible()
    expect(page.get_by_text("The model learnt from this dataset")).to_be_visible()
    low, high = drawn_range(forecast_chart(page))
    assert low <= 1 < 1.05**59 <= high < 100

    follow(page, "Rollout")
    enter(page, {"Steps": 1000, "Name": "too far"})
    press(page, "Start the rollout")
    expect_title(page, "too far")
    expect(page.get_by_text("Diverged at step")).to_be_visible()


def test_a_ramp_is_not_dropped_and_its_dataset_is_drawn_to_the_end(page, client, tmp_path):
    page.goto("/")
    follow(page, "Simulate a system")
    enter(page, {"Samples": 20_000, "rho": "30,5", "From": 6, "To": 10, "Seed": 4, "Name": (name := unique("ramp"))})
    press(page, "Simulate")
    expect(page.get_by_role("alert")).to_contain_text("rho: “30,5” is not a number")
    enter(page, {"rho": 30})
    press(page, "Simulate")
    expect(page.get_by_role("alert")).to_contain_text("Forced parameter")
    enter(page, {"Forced parameter": "sigma"})
    press(page, "Simulate")
    expect_title(page, name)
    expect(page.get_by_text("lorenz63, rho 30, sigma from 6 to 10, seed 4")).to_be_visible()
    chart = page.get_by_role("application", name="The time series")
    assert read_chart(chart, "End", panel=3)[1] == ["10"]
    chart.locator(".u-over").first.hover()
    expect(chart.locator(".readout").last).to_have_text(re.compile(r"^(7\.9|8)"))
    made = client.dataset(page.url.rsplit("/", 1)[1])
    (low, high), x = drawn_range(chart), made.to_numpy()[:, 0]
    assert low <= x.min() < x.max() <= high
    chart.press("+")
    expect(page.get_by_role("button", name="Show all")).to_be_visible()
    expect(chart).to_be_focused()
    assert numbers(read_chart(chart, "Home", panel=3)[1][0])[0] == pytest.approx(7.5, abs=0.02)
    assert "The first 5,000 of 20,000 rows" in made.figure().save(tmp_path / "figure.svg").read_text()


def test_a_forecast_from_a_click_or_typed_rows_is_the_services_and_survives_going_back(page, client, tank, tmp_path):
    model = client.train(unique("rough"), tank, forcings=["rain"], candidates=["linear"])  # so that its band is wide
    page.goto(f"/#/models/{model.ref}/forecast")
    page.get_by_role("img", name="level, from").locator(".u-over").click()
    expect(control(page, "Start at")).to_have_value(re.compile("2001-07-"))
    enter(page, {"Steps": 30, "Band in %": 50, "Members": 3})
    press(page, "Forecast")
    data = client.dataset(model.info["dataset"])
    expected = model.forecast(data, 30, row=data.row_at(control(page, "Start at").input_value()), level=0.5, members=3)
    expect(page.get_by_role("heading", name=f"Trust {expected.trusted_steps} of 30 steps")).to_be_visible()
    follow(page, "Versions")
    expect(page.get_by_role("heading", name="Aliases")).to_be_visible()
    page.go_back()
    _, (forecast, _) = read_chart(forecast_chart(page), "End")
    ends = [table[-1, 0] for table in (expected.states, expected.lower, expected.upper)]
    assert numbers(forecast) == pytest.approx(ends, **SHOWN)
    plot = forecast_chart(page).locator(".u-over")
    plot.drag_to(plot, source_position={"x": 5, "y": 20})
    assert read_chart(forecast_chart(page), "End")[0] < str(expected.index[9].date())
    with page.expect_download() as download:
        press(page, "Download CSV")
    expected.to_csv(tmp_path / "expected.csv")
    pd.testing.assert_frame_equal(pd.read_csv(download.value.path()), pd.read_csv(tmp_path / "expected.csv"))

    enter(page, {"Start from": "typed", "History": "1\n2", "Steps": 1, "rain at the start": 60})
    expect(control(page, "Start at")).to_have_count(0)
    press(page, "Forecast")
    expect(page.get_by_text("Forcing out of range")).to_be_visible()
    assert read_chart(forecast_chart(page), "Home") == ("Step -1", ["Observed 1"])


def test_valid_steps_that_outlast_their_test_are_a_lower_bound(page, model):
    page.goto(f"/#/models/{model.ref}/leaderboard")
    expect(page.get_by_role("row").filter(has_text="chosen")).to_contain_text("at least")
    expect(page.get_by_role("row").filter(has_text="persistence")).not_to_contain_text("at least")


def test_two_scenarios_share_a_chart(page, model):
    page.goto(f"/#/models/{model.ref}/forecast")
    enter(page, {"Steps": 200, "rain at the start": 0.3})
    page.get_by_text("Compare", exact=True).click()
    enter(page, {"Compare with": model.ref})
    page.get_by_role("group", name="Forcing of the second run").get_by_label("rain at the start").fill("0.6")
    press(page, "Forecast")
    _, readings = read_chart(forecast_chart(page), "End")
    # The law's steady level is the rain over 0.3.
    assert np.array([numbers(each)[:2] for each in readings]) == pytest.approx(np.array([[0.3, 1], [0.6, 2]]), rel=1e-3)


def test_an_upload_is_previewed_with_its_roles_and_its_text_stays_text(page, client):
    rows = [f"{day:02}/03/2001,{-999 if day == 3 else 9999 if day == 7 else day / 4},{day % 3}" for day in range(1, 13)]
    page.goto("/#/upload")
    choose_file(page, f"{MARKUP}.csv", "\n".join([f"date,{MARKUP},rain", *rows]))
    expect(page.get_by_role("alert")).to_contain_text("Date format")
    expect(page.get_by_role("cell", name="02/03/2001")).to_be_visible()
    enter(page, {"Date format": "%d/%m/%Y", "Missing values": "-999,9999", "Role of rain": "forcing"})
    control(page, "Name").focus()
    expect(page.get_by_text("2001-03-12")).to_be_visible()
    press(page, "Upload")
    expect_title(page, f"{MARKUP}.csv")
    expect(page.get_by_role("img", name=f"{MARKUP}, from")).to_be_visible()
    expect(page.locator("img[src=x]")).to_have_count(0)
    made = client.dataset(page.url.rsplit("/", 1)[1])
    assert made.forcings == ["rain"]
    assert list(made.to_pandas()[MARKUP].dropna()) == [day / 4 for day in range(1, 13) if day not in (3, 7)]

    page.get_by_text("Rename it").click()
    enter(page, {"Name": "March"})
    press(page, "Rename")
    expect_title(page, "March")
    press(page, "Delete")
    expect_title(page, "Datasets")
    assert made.id not in [each.id for each in client.datasets()]


def test_a_refused_upload_keeps_its_file_and_a_late_one_leaves_the_user_alone(page):
    page.goto("/#/upload")
    choose_file(page, "late.csv", "t,a\n1,5\n2,2\n3,4\n")
    page.get_by_text("How to read it").click()
    enter(page, {"Time step": 7})
    press(page, "Upload")
    expect(control(page, "Time step")).to_be_focused()
    expect(page.locator(".refusal")).to_be_in_viewport()
    expect(page.locator(".refusal")).to_contain_text("Time step: ")

    enter(page, {"Time step": ""})
    held = []
    page.route("**/v1/jobs/*?wait=*", lambda route: held.append(route))
    press(page, "Upload")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    page.evaluate("location.hash = '#/simulate'")
    enter(page, {"Samples": 123})
    page.unroute("**/v1/jobs/*?wait=*")
    expect(page.get_by_text("Upload finished.")).to_be_visible()
    expect(control(page, "Samples")).to_have_value("123")
    follow(page, "Open the dataset")
    expect_title(page, "late.csv")


def test_a_training_asks_before_it_reuses_a_name_and_a_failed_one_keeps_its_form(page, client, tank):
    earlier = client.train(unique("twice"), tank, candidates=LINEAR)
    page.goto(f"/#/datasets/{earlier.info['dataset']}")
    expect(page.get_by_role("link", name=earlier.ref)).to_be_visible()
    follow(page, "Train a model")
    expect(control(page, "Budget in seconds")).to_have_attribute("placeholder", "None")
    enter(page, {"Model name": "no spaces", "rain": "forcings"})
    control(page, "linear").check()
    press(page, "Start training")
    expect(page.get_by_role("alert")).to_contain_text("Model name: a name has")
    page.agrees = False
    enter(page, {"Model name": earlier.name})
    with page.expect_event("dialog"):
        press(page, "Start training")
    assert f"{earlier.name} exists" in page.questions[0]

    page.agrees = True
    page.get_by_text("More options").click()
    press(page, "Add a region")
    enter(page, {"Column": "level", "At least": -1000})
    press(page, "Start training")
    follow(page, "Back to the form")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    enter(page, {"At least": 3})
    press(page, "Start training")
    follow(page, f"Open {earlier.name}@2")
    expect_picture(page, "A free run")
    trained = client.model(earlier.name)
    assert (trained.forcings, trained.info["plan"]["exclude"][0]["box"]) == (["rain"], {"level": [3, None]})


def test_a_live_leaderboard_keeps_its_scroll_and_focus(page, client, model):
    """The answers are replayed from a finished training, so that the test decides when a candidate arrives."""
    job, cards = next(client.jobs("succeeded", "training")).info, list(model.info["candidates"])
    running = job | {"state": "running", "result": None}
    page.route(f"**/v1/jobs/{job['id']}*", lambda route: route.fulfill(json=running))

    def so_far(route):
        route.fulfill(json={"candidates": cards, "ranking": [*range(len(cards))], "pending": 3 - len(cards)})

    page.route("**/candidates", so_far)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"/#/jobs/{job['id']}")
    expect(page.get_by_text("2 candidates still to finish")).to_be_visible()
    board = page.get_by_role("region", name="Leaderboard")
    board.focus()
    board.evaluate("element => element.scrollTo(60, 0)")
    cards.append(cards[0] | {"index": 1})
    expect(board.locator("tbody tr")).to_have_count(2)
    expect(board).to_be_focused()
    expect(board).to_have_js_property("scrollLeft", 60)
    page.unroute_all(behavior="ignoreErrors")


def test_a_reconstruction_is_drawn_beside_its_holes_and_a_backtest_has_its_scores(page, client, model, tank):
    holed = tank.drop(tank.index[100:103]).assign(level=tank["level"].mask(tank.index.isin(tank.index[[-5, -1]])))
    data = client.upload(holed, forcings=["rain"])
    assert model.truth(data, 1).index[0] == model.forecast(data, 1).index[0] == tank.index[-1]
    page.goto(f"/#/models/{model.ref}/reconstruct")
    enter(page, {"Dataset": data.id})
    press(page, "Reconstruct")
    chart = page.get_by_role("application", name="The time series")
    time, (filled,) = read_chart(chart, "End", *["ArrowLeft"] * 4)
    assert (time, numbers(filled)) == (str(tank.index[-5].date()), pytest.approx([tank["level"].iloc[-5]], abs=0.01))
    assert read_chart(chart, "ArrowLeft")[1][1].startswith("Measured")

    page.goto(f"/#/models/{model.ref}/backtest")
    enter(page, {"Refits": 1, "Leads": "1, 2"})
    press(page, "Run the backtest")
    expect(page.get_by_role("region", name="By refit").locator("tbody tr")).to_have_count(2)


def test_equations_are_typeset_with_names_as_text(page, client):
    time = np.arange(300) / 10
    swing = pd.DataFrame({"theta": np.sin(time), "<b>$v}": np.cos(time)}, pd.Index(time, name="time"))
    model = client.train(unique("swing"), swing, candidates=[{"family": "polynomial", "degree": 1}])
    page.goto(f"/#/models/{model.ref}")
    expect(page.locator("math")).to_have_count(2)
    expect(page.locator("math mfrac").first).to_contain_text("θ")
    expect(page.locator("math").first).to_contain_text("<b>$v}")


def test_maps_follow_the_slider_and_an_area_is_picked_on_them(page, gridded, wave):
    page.goto(f"/#/models/{gridded.ref}/forecast")
    enter(page, {"Start at": "1995-01", "Steps": 6})
    press(page, "Forecast")
    control(page, "Step").press("End")
    expect(page.locator(".slider output")).to_contain_text("1995-07-01")
    observed = page.get_by_role("application", name="Observed: sst (K)")
    for key in ("ArrowRight", "Shift+ArrowUp", "Shift+ArrowRight", "Enter"):
        observed.press(key)
    july = wave.sel(time="1995-07-01")
    assert numbers(observed.locator(".readout").inner_text()) == pytest.approx(
        [60, 270, july.sel(lat=60, lon=270).item()], **SHOWN
    )
    area = july.sel(lat=[60, 30], lon=[225, 270])
    _, (_, mean) = read_chart(forecast_chart(page), "End")
    assert numbers(mean) == pytest.approx([area.weighted(np.cos(np.radians(area.lat))).mean().item()], **SHOWN)

    follow(page, "Modes")
    expect(page.get_by_role("region", name="Modes").get_by_role("cell").nth(1)).to_have_text("12")
    expect(page.get_by_role("application", name="A quarter of a period later")).to_be_visible()


def test_a_report_on_a_dragged_area_outlives_its_version(page, client, gridded, tmp_path):
    copy = client.import_model(unique("copy"), gridded.export(tmp_path / "model"))
    page.goto(f"/#/models/{copy.ref}/reports")
    enter(page, {"Dataset": gridded.info["dataset"], "Leads": "1, 5"})
    press(page, "Add a region")
    expect(page.locator(".slider output")).to_have_text("1990-01-01")
    canvas = page.locator(".layers canvas").last
    width, height = (canvas.bounding_box()[side] for side in ("width", "height"))
    corners = {"x": width - 20, "y": 10}, {"x": 45, "y": height / 2}
    canvas.drag_to(canvas, source_position=corners[0], target_position=corners[1])
    press(page, "Make a report")
    expect(page.get_by_role("cell", name="region 1", exact=True)).to_have_count(2)
    (region,) = client.report(page.url.rsplit("/", 1)[1]).info["regions"]
    assert region["area"] == {"lat": [30, 60], "lon": [0, 315]}
    copy.delete()
    follow(page, "Reports")
    follow(page, copy.ref)
    expect(page.get_by_text(f"{copy.ref}, since deleted")).to_be_visible()


def test_an_alias_is_moved_from_the_keyboard(page, client, model):
    page.goto(f"/#/models/{model.ref}")
    expect_title(page, model.ref)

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


def visit_every_page(page, model):
    tabs = ("overview", "leaderboard", "modes", "forecast", "rollout", "reconstruct", "backtest", "reports", "versions")
    lists = ("datasets", "upload", "simulate", "train", "import", "jobs", "models", "reports")
    for place in (*lists, f"datasets/{model.info['dataset']}", *(f"models/{model.ref}/{tab}" for tab in tabs)):
        page.evaluate("document.querySelector('h1')?.remove()")
        page.goto(f"/#/{place}")
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)
        yield place


def test_no_page_is_wider_than_a_phone(page, gridded):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    for place in visit_every_page(page, gridded):
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, place


def test_a_read_key_sees_only_what_it_may_use(open_console, keyed, model):
    allowed = {"Forecast", "Export", "Zoom in", "Show more", "CSV", "Parquet", "NetCDF", "NPY"}
    with open_console(keyed.url, keyed.create_key("read")) as page:
        for place in visit_every_page(page, model):
            assert {*page.locator("main :is(button, .button):visible").all_inner_texts()} <= allowed, place
        expect(page.get_by_role("link", name="Rollout")).to_have_count(0)


def test_a_key_is_asked_for_again_without_losing_the_form(open_console, tmp_path):
    api = Api(tmp_path)
    try:
        first, second = (api.registry.keys.create(name, "write") for name in ("first", "second"))
        with open_console(str(api.http.base_url).rstrip("/")) as page:

            def give(key):
                control(page, "Key").fill(key)
                page.keyboard.press("Enter")

            page.goto("/")
            give("not-the-key")
            expect(page.get_by_role("alert")).to_contain_text("does not accept")
            give(first)
            for section, words in (("Models", "no models"), ("Reports", "no reports"), ("Jobs", "Nothing has run")):
                follow(page, section)
                expect(page.get_by_role("heading", name=words)).to_be_visible()
            follow(page, "Simulate a system")
            enter(page, {"Samples": 123})
            api.registry.keys.revoke("first")
            until(lambda: api.http.get("/v1/service", headers={"Authorization": f"Bearer {first}"}).is_error, "401")
            press(page, "Simulate")
            give(second)
            press(page, "Cancel")
            expect(page.get_by_text("It was cancelled")).to_be_visible()
            (job,) = api.http.get("/v1/jobs", headers={"Authorization": f"Bearer {second}"}).json()["items"]
            assert api.registry.jobs.payload(job["id"])["simulation"]["samples"] == 123
            page.goto("/#/models/absent")
            expect_title(page, "Not found")
            page.context.set_offline(True)
            follow(page, "Models")
            expect(page.get_by_role("alert")).to_contain_text("does not answer")
    finally:
        api.stop()
