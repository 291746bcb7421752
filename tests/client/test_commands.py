"""The command line: its output, its files and its exit status."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.waiting import free_port

EXACT = '{"family": "linear", "delays": 2, "ridge": 1e-12}'


def test_from_a_file_to_a_model_to_a_forecast_csv(run, tank, name):
    tank.to_csv("tank.csv")
    trained = run("train", name, "tank.csv", "--forcings", "rain", "--candidate", EXACT, "--candidate", "linear")
    assert trained.status == 0, trained.err
    assert f"{name}@1" in trained.out
    assert "persistence" in trained.out

    printed = run("forecast", name, "tank.csv", "--steps", 10, "--row", 279, "--plot", "forecast.png")
    table = pd.read_csv(io.StringIO(printed.out))
    assert list(table.columns) == ["time", "level", "level_lower", "level_upper", "trusted"]
    assert list(table["time"]) == list(tank.index[280:290].strftime("%Y-%m-%d"))
    np.testing.assert_allclose(table["level"], tank["level"].iloc[280:290], atol=1e-6)
    assert Path("forecast.png").read_bytes().startswith(b"\x89PNG")


def test_a_forecast_without_trust_has_the_states_alone(run, tank_model, tank):
    tank.to_csv("tank.csv")
    printed = run("forecast", tank_model.ref, "tank.csv", "--steps", 3, "--row", 279, "--no-trust", "--plot", "it.png")
    assert printed.out.splitlines()[0] == "time,level"


def test_an_export_says_when_it_holds_training_states(run, tank_model, tank, name):
    tank.to_csv("tank.csv")
    run("train", name, "tank.csv", "--forcings", "rain", "--candidate", "local")
    assert "training states" in run("models", "export", name, "local.safetensors").err
    assert "training states" not in run("models", "export", tank_model.ref, "linear.safetensors").err


def test_the_forcing_may_come_from_a_file_of_its_own(run, tank_model, tank):
    tank.iloc[:280].to_csv("past.csv")
    tank[["rain"]].iloc[270:].to_csv("scenario.csv")
    arguments = tank_model.ref, "past.csv", "--steps", 10, "--forcing-from", "scenario.csv"
    for command in "forecast", "rollout":
        assert run(command, *arguments, "-o", "out.csv").status == 0
        np.testing.assert_allclose(pd.read_csv("out.csv")["level"], tank["level"].iloc[280:290], atol=1e-6)
    assert run("forecast", *arguments, "--forcing", "rain=1").status == 2
    earlier = run("rollout", *arguments, "--json").json["id"]
    assert "under its name" in run("rollout", tank_model.ref, earlier, "--continue", *arguments[2:]).err


def test_warnings_are_printed_and_strict_makes_them_count(run, tank_model):
    arguments = "forecast", tank_model.ref, tank_model.info["dataset"], "--steps", 3, "--forcing", "rain=40:50"
    doubted = run(*arguments, "--json")
    assert "warning: forcing_out_of_range" in doubted.err
    assert "forcing_out_of_range" in {warning["code"] for warning in doubted.json["warnings"]}
    assert doubted.json["times"] == ["2011-01-01", "2011-02-01", "2011-03-01"]
    assert run(*arguments, "--strict", "-o", "out.csv").status == 3
    assert len(pd.read_csv("out.csv")) == 3


def test_a_run_that_blows_up_is_null_in_json_and_empty_in_csv(run, name):
    spiral = (1.01 * np.exp(1j / 3)) ** np.arange(300)
    pd.DataFrame({"=real": spiral.real, "imaginary": spiral.imag}).to_csv("spiral.csv", index=False)
    data = run("train", name, "spiral.csv", "--candidate", "linear", "--json").json["dataset"]
    answer = run("forecast", name, data, "--steps", 3000, "--json", "-o", "out.csv", "--plot", "out.svg").json
    (step,) = (warning["step"] for warning in answer["warnings"] if warning["code"] == "diverged")
    assert [row == [None, None] for row in answer["states"]] == [at >= step for at in range(1, 3001)]
    table = pd.read_csv("out.csv")
    assert table["'=real"].count() == step - 1
    assert table["trusted"].sum() == answer["trusted_steps"]


def test_datasets(run):
    made = run(
        "simulate", "lorenz63", "--samples", 20, "--parameter", "rho=30", "--forcing", "sigma=9:11", "--json"
    ).json
    assert run("datasets", "download", made["id"], "run.csv").status == 0
    np.testing.assert_allclose(pd.read_csv("run.csv")["sigma"], np.linspace(9, 11, 20))
    uploaded = run("upload", "run.csv", "--variables", "x,z", "--read", "decimal=.", "--json").json
    assert uploaded["variables"] == ["x", "z"]
    assert uploaded["id"] in run("datasets", "list").out
    assert run("datasets", "delete", uploaded["id"], "--json").json == {"deleted": uploaded["id"]}
    assert run("datasets", "show", uploaded["id"]).status == 1
    assert "lorenz96" in run("systems").out


def test_a_table_between_a_preamble_and_a_footer(run):
    Path("log.txt").write_text("Rate 100\n\n7 8\n1 1\n1.5 2\n2.5 1\n0.5 3\nEnd of the run\n")
    uploaded = run("upload", "log.txt", "--read", "header=3", "--read", "skip=4", "--read", "footer=1", "--json").json
    assert (uploaded["variables"], uploaded["samples"]) == (["7", "8"], 3)


def test_redirected_output_is_utf_8_whatever_the_code_page(run, client, monkeypatch):
    dataset = client.upload(pd.DataFrame({"σ": [1.5, 0.5, 2.5]}))
    monkeypatch.setattr("sys.stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert [run("datasets", *words).status for words in (["show", dataset.id], ["list"])] == [0, 0]
    assert pipe.buffer.getvalue().decode().count("σ") >= 2


def test_models(run, circle_model, name):
    run("models", "export", circle_model.ref, "model.safetensors")
    assert [run("models", "import", name, "model.safetensors", "--json").json["version"] for _ in "ab"] == [1, 2]
    assert run("models", "alias", f"{name}@1").out == f"{name}@champion is now {name}@1.\n"
    assert run("models", "show", name, "--json").json["version"] == 1
    assert "champion=1" in run("models", "list").out
    assert run("models", "delete", name).status == 2
    run("models", "unalias", name, "champion")
    run("models", "delete", f"{name}@1")
    assert [version["version"] for version in run("models", "versions", name, "--json").json] == [2]
    assert run("models", "delete", name, "--all").status == 0


def test_rollouts_and_jobs(run, circle_model, circle):
    start = "rollout", circle_model.ref, circle_model.info["dataset"]
    job = run(*start, "--steps", 50, "--no-wait", "--json").json
    first = run("jobs", "wait", job["id"], "--json").json["result"]["dataset"]
    assert run("rollout", circle_model.ref, first, "--continue", "--steps", 50, "-o", "more.npy").status == 0
    np.testing.assert_allclose(np.load("more.npy"), circle.iloc[551:601], atol=1e-6)

    endless = run(*start, "--steps", 10**9, "--stride", 10**8, "--no-wait", "--json").json["id"]
    gave_up, _ = run("jobs", "wait", endless, "--timeout", 0), run("jobs", "cancel", endless)
    assert (gave_up.status, run("jobs", "wait", endless).status) == (1, 1)
    assert endless in run("jobs", "list", "--state", "cancelled").out


def test_reports(run, circle_model):
    arguments = (
        "--leads",
        "1,2",
        "--option",
        "climate_steps=0",
        "--region",
        '{"name": "[red]x", "box": {"east": [0, 9]}}',
    )
    made = run("report", circle_model.ref, circle_model.info["dataset"], *arguments, "--json").json
    assert "[red]x" in run("reports", "show", made["id"], "-o", "report").out
    expected = {f"{name}.csv" for name in made["tables"]} | {f"{name}.png" for name in made["figures"]}
    assert {path.name for path in Path("report").iterdir()} == expected
    assert made["id"] in run("reports", "list", "--model", circle_model.name).out
    assert run("reports", "delete", made["id"]).status == 0


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["train", "m", "data/absent.csv"], 1, "neither a file nor"),
        (["train", "m", "bad.csv"], 1, "oops"),
        (["forecast", "absent", "bad.csv"], 1, "absent"),
        (["simulate", "lorenz63", "--forcing", "sigma"], 2, "NAME=VALUE"),
        (["simulate", "lorenz63", "-o", "nowhere/run.csv"], 2, "no folder"),
        (["train", "m", "bad.csv", "--candidate", "{family"], 2, "not JSON"),
    ],
)
def test_a_failure_has_a_sentence_and_a_status(run, arguments, status, cause):
    Path("bad.csv").write_text("a\n" + "".join(f"{np.sin(row)}\n" for row in range(30)) + "oops\n1.5\n")
    outcome = run(*arguments, "--json")
    assert (outcome.status, outcome.out) == (status, "")
    assert cause in outcome.err


def test_a_service_that_is_down_has_its_own_status(run, monkeypatch):
    monkeypatch.setattr("chaoscast.transport.sleep", lambda _: None)
    outcome = run("--url", f"http://127.0.0.1:{free_port()}", "models", "list")
    assert outcome.status == 4
    assert "chaoscast serve" in outcome.err


def test_an_upload_is_previewed_named_and_renamed(run, client, tank):
    tank.to_csv("tank.csv")
    shown = run("upload", "tank.csv", "--forcings", "rain", "--preview")
    assert [line.split()[:2] for line in shown.out.splitlines()[1:4]] == [
        ["month", "time"],
        ["level", "variable"],
        ["rain", "forcing"],
    ]
    refused = run("upload", "tank.csv", "--dt", 7, "--preview")
    assert (refused.status, "level" in refused.out, "dt:" in refused.err) == (1, True, True)

    made = run("simulate", "lorenz63", "--samples", 10, "--name", "first try", "--json").json
    assert (made["name"], made["models"]) == ("first try", [])
    assert run("datasets", "rename", made["id"], " ").status == 1
    assert run("datasets", "rename", made["id"], "σ = 10", "--json").json["name"] == client.dataset(made["id"]).name
    assert client.dataset(made["id"]).name == "σ = 10"


def test_the_truth_goes_with_a_forecast_from_a_date(run, client, tank, tank_model):
    data = client.dataset(tank_model.info["dataset"])
    assert tank_model.ref in data.info["models"]
    row = data.row_at("2010-07")
    truth = tank_model.truth(data, 10, row)
    pd.testing.assert_frame_equal(truth, tank[["level"]][:250].reindex(truth.index), check_freq=False)
    assert (truth.index[0], truth["level"].count()) == (pd.Timestamp("2010-08"), 5)
    assert run("forecast", tank_model.ref, data.id, "--steps", 4, "--row", row, "--plot", "a.svg").status == 0
    assert "truth" in Path("a.svg").read_text()
