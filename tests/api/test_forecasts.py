import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from chaoscast_api import encoding
from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.forecast import forecast
from chaoscast_emulators.forecasting.request import ForecastRequest
from tests.api.support import PRESENT, refusal

NPY = {"content-type": "application/x-npy"}


def ask(service, model, route="forecast", **body):
    return service.submit(f"/v1/models/{model}/{route}", **body)


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def test_the_answer_is_the_library_s_to_the_last_bit(service, lorenz, exported):
    body = {"history": PRESENT, "steps": 50, "members": 3, "seed": 4}
    served = ask(service, lorenz, **body)
    local = forecast(Emulator.from_artifact(Artifact.from_bytes(exported)), ForecastRequest(**body))
    for name in ("states", "lower", "upper", "members"):
        assert np.array_equal(served[name], getattr(local, name))
    assert f"{served['model']}@{served['version']}" == lorenz
    assert (served["variables"], served["dt"], served["trusted_steps"]) == (["x", "y", "z"], 0.01, local.trusted_steps)


def test_rows_and_forcing_line_up_with_the_true_law(service, tank_model, tank):
    history, forcing = tank[["level"]][95:100].to_numpy().tolist(), {"rain": tank["rain"][95:110].tolist()}
    answer = ask(service, tank_model, history=history, steps=10, forcing=forcing, time=tank["date"][99])
    assert np.allclose(answer["states"], tank[["level"]][100:110], atol=1e-6)
    assert answer["times"] == tank["date"][100:110].tolist()


def test_labelled_rows_are_lined_up_by_the_service(service, tank_model, tank):
    past, future = tank[90:100], tank[95:120]
    history = {"columns": ["Rain", "level"], "values": past[["rain", "level"]].to_numpy().tolist()}
    history["values"][6][1] = None
    scenario = {"columns": ["rain"], "values": future[["rain"]].to_numpy().tolist(), "times": future["date"].tolist()}
    dates = past["date"].tolist()
    for start in (
        {"history": history | {"times": dates}, "forcing": {"rain": scenario}},
        {"history": history["values"], "variables": history["columns"], "times": dates, "forcing_from": scenario},
        {"history": {"text": past.to_csv(index=False)}, "forcing_from": {"text": future.to_csv(index=False)}},
    ):
        answer = ask(service, tank_model, steps=10, **start)
        assert np.allclose(answer["states"], tank[["level"]][100:110], atol=1e-6)
        assert answer["times"] == tank["date"][100:110].tolist()
    run = service.result(ask(service, tank_model, "rollouts", steps=10, **start))["dataset"]
    assert service.download(run).tolist() == answer["states"]
    answer = ask(service, tank_model, steps=1, history=history | {"times": dates}, forcing={"rain": 0})
    assert (answer["history"], answer["history_times"]) == (past[["level"]][7:].to_numpy().tolist(), dates[7:])


def test_a_forecast_is_drawn_with_its_band_and_warnings(service, tank_model):
    def drawn(size):
        body = {"history": [[size], [-size]], "steps": 9, "forcing": {"rain": 50}, "members": 2}
        return service.http.post(f"/v1/models/{tank_model}/forecast?format=svg", json=body)

    assert all(words in drawn(1).text for words in ("level", "90 % band", "members", "forcing_out_of_range at step 0"))
    assert drawn(1e298).is_success
    assert "cannot be drawn" in refusal(drawn(1e307), 422)


def test_a_dataset_gives_the_history_its_time_and_its_forcing(service, tank_model, tank_data, tank):
    answer = ask(service, tank_model, dataset=tank_data, row=-11, steps=11)
    assert np.allclose(answer["states"][:10], tank[["level"]][-10:], atol=1e-6)
    assert answer["times"][:10] == tank["date"][-10:].tolist()
    beyond = service.http.post(
        f"/v1/models/{tank_model}/forecast", json={"dataset": tank_data, "row": -11, "steps": 12}
    )
    assert "records it for 11 of the 12 steps" in refusal(beyond, 422)


@pytest.mark.parametrize("future", [0.5, {"ramp": [0.5, 1.0]}, [0.5, 1.0]])
def test_a_given_forcing_follows_the_recorded_one(service, tank_model, tank_data, tank, future):
    level, rain = tank["level"].to_numpy(), tank["rain"].to_numpy()
    now = rain[-1] if isinstance(future, list) else 0.5
    answer = ask(service, tank_model, dataset=tank_data, steps=2, forcing={"rain": future})
    assert answer["states"][0][0] == pytest.approx(0.9 * level[-1] - 0.2 * level[-2] + now + 0.5 * rain[-2], abs=1e-6)


def test_a_finer_dataset_is_thinned_and_its_columns_matched_by_name(service, lorenz, lorenz_data):
    states = service.download(lorenz_data)[:9]
    content = "z,y,x\n" + "".join(f"{z!r},{y!r},{x!r}\n" for x, y, z in states.tolist())
    fine, coarse = (service.upload("zyx.csv", content.encode(), dt=dt) for dt in ("0.005", "0.02"))
    direct = ask(service, lorenz, history=states[::2].tolist(), steps=3)
    assert ask(service, lorenz, dataset=fine, steps=3)["states"] == direct["states"]
    path = f"/v1/models/{lorenz}/forecast"
    assert "0.02" in refusal(service.http.post(path, json={"dataset": coarse, "steps": 3}), 422)
    assert "no row 9" in refusal(service.http.post(path, json={"dataset": fine, "row": 9, "steps": 3}), 422)


def test_a_shared_model_answers_under_the_names_of_the_dataset_s_sites(service, lorenz_data):
    shared = service.train(lorenz_data, {"family": "linear", "delays": 2, "shared": True})
    dataset = service.upload("sites.csv", b"north,south\n1,2\n3,5\n4,6\n", dt="0.01")
    answer = ask(service, shared, dataset=dataset, steps=2)
    assert answer["variables"] == ["north", "south"]
    assert answer["states"] == ask(service, shared, history=[[3, 5], [4, 6]], steps=2)["states"]


def test_a_history_never_spans_a_gap(service, tank_model, tank):
    dataset = service.upload("gap.csv", tank[:10].drop(5).to_csv(index=False).encode(), time="date", forcings="rain")
    answer = service.http.post(f"/v1/models/{tank_model}/forecast", json={"dataset": dataset, "row": 5, "steps": 1})
    assert "at least 2 rows, and only 1 follow" in refusal(answer, 422)


def test_arrays_go_in_and_out_as_npy(service, tank_model):
    body = {"steps": 4, "forcing": {"rain": 50}, "time": "2004-12-01"}
    plain = ask(service, tank_model, history=[[1.0], [2.0]], **body)
    request = {"content": npy(np.array([1, 2], ">i2")), "headers": NPY}
    query, path = body | {"forcing": '{"rain": 50}'}, f"/v1/models/{tank_model}/forecast"
    assert service.call("POST", path, params=query, **request).json() == plain

    single = service.call("POST", path, params=query | {"format": "npy"}, **request)
    assert np.load(io.BytesIO(single.content)).tolist() == plain["states"]
    assert {"code": "forcing_out_of_range", "step": 0} in json.loads(single.headers["chaoscast-forecast"])["warnings"]

    packed = dict(np.load(io.BytesIO(service.call("POST", path, params=query | {"format": "npz"}, **request).content)))
    assert json.loads(packed.pop("summary").item()) | {name: array.tolist() for name, array in packed.items()} == plain


@pytest.mark.parametrize(
    "content",
    [b"", npy(np.ones((9, 3)))[:-1], npy(np.array([[None] * 3])), npy(np.array([["1"] * 3])), npy(np.ones((1, 1, 3)))],
    ids=["empty", "cut short", "objects", "text", "three axes"],
)
def test_a_bad_array_is_refused(service, lorenz, content):
    refusal(service.http.post(f"/v1/models/{lorenz}/forecast?steps=1", content=content, headers=NPY), 422)


def test_a_batch_gives_what_each_history_would(service, lorenz, lorenz_data):
    histories = service.download(lorenz_data)[:6].reshape(3, 2, 3)
    alone = [ask(service, lorenz, history=history.tolist(), steps=5) for history in histories]
    assert ask(service, lorenz, "forecasts", histories=histories.tolist(), steps=5)["forecasts"] == alone
    packed = service.call(
        "POST", f"/v1/models/{lorenz}/forecasts?steps=5&format=npz", content=npy(histories), headers=NPY
    )
    assert np.load(io.BytesIO(packed.content))["upper"].tolist() == [each["upper"] for each in alone]


def test_rows_are_null_once_a_run_diverges(service, tank_model):
    answer = ask(service, tank_model, history=[[0], [0]], steps=4, forcing={"rain": [0, 0, 0, 1e300, 0, 0]})
    assert [row is None for row in answer["states"]] == [False, False, True, True]
    assert "diverged" in [warning["code"] for warning in answer["warnings"]]


def test_a_continued_rollout_equals_the_forecast(service, tank_model, tank_data):
    driven = {"forcing": {"rain": 0.3}, "stride": 2}
    first = service.result(ask(service, tank_model, "rollouts", dataset=tank_data, steps=10, **driven))["dataset"]
    second = service.result(ask(service, tank_model, "rollouts", continue_from=first, steps=6, **driven))["dataset"]
    whole = ask(service, tank_model, dataset=tank_data, steps=16, forcing={"rain": 0.3})
    assert np.vstack([service.download(first), service.download(second)]).tolist() == whole["states"][1::2]
    assert service.get(f"/v1/datasets/{second}/rows")["times"] == whole["times"][11::2]
    wrong = service.http.post(f"/v1/models/{tank_model}/rollouts", json={"continue_from": tank_data, "steps": 6})
    assert "not the output of a rollout" in refusal(wrong, 422)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(npst.arrays(np.float64, npst.array_shapes(min_dims=2, max_dims=2, min_side=0)), st.text(), st.integers(1, 9))
def test_json_holds_every_float_however_it_is_cut(table, name, block):
    rows = [[value if np.isfinite(value) else None for value in row] for row in table.T.tolist()]
    expected = [None if set(row) == {None} else row for row in rows]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoding, "_BLOCK_VALUES", block)
        text = b"".join(encoding.json_pieces({name: [{"a": table.T}, {"b": table.T[None], "c": "[null]"}]}))
    assert json.loads(text) == {name: [{"a": expected}, {"b": [expected], "c": "[null]"}]}


def test_a_version_answers_alike_when_it_is_at_hand_and_not_once_it_is_deleted(service, exported):
    service.call("POST", "/v1/models/at-hand/versions", files={"file": ("model", exported)})
    first, again = (ask(service, "at-hand@1", history=PRESENT, steps=20) for _ in range(2))
    assert first == again
    service.call("DELETE", "/v1/models/at-hand@1")
    assert service.http.post("/v1/models/at-hand@1/forecast", json={"history": PRESENT, "steps": 20}).status_code == 404
