"""Records with holes and uneven times, from the upload to the reconstruction."""

import numpy as np
import pandas as pd
import pytest

from chaoscast import JobFailed, Refused

FIELD = [{"family": "polynomial", "degree": 1}]


def rotation(times):
    times = pd.Index(times, name="time")
    return pd.DataFrame({"east": 3 * np.cos(0.7 * times), "north": 10 + np.sin(0.7 * times)}, times)


@pytest.fixture(scope="module")
def logged():
    rng = np.random.default_rng(0)
    frame = rotation(np.sort(rng.uniform(0, 100, 500)))
    frame.iloc[1:-1] = frame.iloc[1:-1].mask(rng.random((498, 2)) < 0.2)
    return frame


def test_a_dataset_is_stored_and_shown_as_it_was_measured(client, service, logged):
    data = client.upload(logged)
    assert (data.samples, data.info["missing_values"], data.info["even"]) == (500, logged.isna().sum().sum(), False)
    pd.testing.assert_frame_equal(data.to_pandas(), logged)
    pd.testing.assert_frame_equal(data.to_pandas(10, 20), logged.iloc[10:20])
    rows = client._http.get(f"/v1/datasets/{data.id}/rows", step=7)
    assert rows["times"] == logged.index[::7].tolist()
    np.testing.assert_array_equal(np.array(rows["states"], dtype=float), logged.iloc[::7])
    assert data.figure().png.startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_model_is_trained_used_and_kept_current_on_them(client, logged, name):
    model = client.train(name, logged.iloc[:300], candidates=FIELD)
    assert "measured values only" in " ".join(model.notes)
    data = client.upload(logged)
    for history in logged, data:
        found = model.forecast(history, 10)
        assert found.index[0] == pytest.approx(logged.index[-1] + model.dt)
        assert found.states == pytest.approx(rotation(found.index).to_numpy(), abs=0.01)
        assert "uneven times" in found.notes[0]
    run = model.rollout(logged, 10)
    assert (run.to_numpy(), run.notes) == (pytest.approx(found.states), found.notes)
    assert model.figure().png.startswith(b"\x89PNG")

    newer = model.retrain(logged)
    assert (newer.version, newer.info["spec"], newer.dt, newer.info["refitted"]) == (
        2,
        model.info["spec"],
        model.dt,
        True,
    )
    scores = model.backtest(data, origins=[400], leads=[3], starts=10)
    assert scores.rows.loc[(400, 3), "rmse"] < 0.01
    assert scores.variable_rows.index.tolist() == [("east", 3), ("north", 3)]


def test_a_reconstruction_has_the_rows_that_were_given(client, circle, circle_model):
    holed = circle.iloc[:60].copy()
    holed.iloc[[20, 21, 22, 59]] = np.nan
    pd.testing.assert_frame_equal(circle_model.reconstruct(holed).to_pandas(), circle.iloc[:60], atol=1e-4)
    gapped = client.upload(holed)
    assert circle_model.reconstruct(gapped).samples == 56
    pd.testing.assert_frame_equal(circle_model.reconstruct(gapped, even=True).to_pandas(), circle.iloc[:59], atol=1e-4)
    with pytest.raises(Refused, match="needs east, north"):
        circle_model.reconstruct(client.upload(holed.set_axis(["a", "b"], axis=1)))


def test_data_that_were_sent_for_a_job_go_when_it_fails(client, circle, circle_model):
    before = {each.id for each in client.datasets()}
    empty_at_first = circle.iloc[:100].copy()
    empty_at_first.iloc[1:60, 0] = np.nan
    with pytest.raises(JobFailed, match="the refit at row 50"):
        circle_model.backtest(empty_at_first, origins=[50])
    assert {each.id for each in client.datasets()} == before


def test_a_table_that_runs_on_with_its_forcing_starts_at_its_last_state(tank, tank_model, tmp_path):
    planned = tank.iloc[200:230].copy()
    planned.iloc[20:, 0] = planned.iloc[18, 0] = np.nan
    planned.to_csv(path := tmp_path / "planned.csv")
    found = tank_model.forecast(path, 10)
    assert found.states[:, 0] == pytest.approx(tank["level"].iloc[220:230], abs=1e-3)
    assert found.index.equals(tank.index[220:230])


@pytest.mark.slow
def test_the_commands(run, circle, circle_model, name):
    circle.iloc[:300].mask(np.arange(600).reshape(-1, 2) == 301).to_csv("log.csv")
    assert "1 were missing" in run("reconstruct", circle_model.ref, "log.csv", "-o", "filled.csv").err
    assert pd.read_csv("filled.csv", index_col=0).to_numpy() == pytest.approx(circle.iloc[:300].to_numpy(), abs=1e-4)
    assert run("train", name, "log.csv", "--like", circle_model.ref, "--json").json["spec"] == circle_model.info["spec"]
    assert run("backtest", circle_model.ref, "log.csv", "--origins", 1, "--json").json["rows"][0]["rmse"] < 1e-4
