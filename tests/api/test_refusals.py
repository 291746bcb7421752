import json
from collections import defaultdict

import pytest

from tests.api.support import PRESENT, SIMULATION, refusal

GOOD = {"history": [[1.0], [2.0]], "steps": 5, "forcing": {"rain": 0}}


def post(service, path, body):
    return service.http.post(path, content=json.dumps(body), headers={"content-type": "application/json"})


@pytest.mark.parametrize("route", ["forecast", "rollouts"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"history": [[None], [float("nan")]]}, "history: its last 2 rows have no value"),
        ({"history": [[1.0, 2.0]] * 2}, "history: each row needs 1"),
        ({"history": [[1.0], []]}, "history: every row"),
        ({"history": [[1.0]]}, "at least 2 rows"),
        ({"history": []}, "history"),
        ({"history": None}, "exactly one"),
        ({"dataset": "x"}, "exactly one"),
        ({"row": 3}, "there is no row 3"),
        ({"steps": 0}, "steps"),
        ({"steps": 10**12}, "steps"),
        ({"stepz": 5}, "stepz: there is no such field"),
        ({"forcing": {}}, "'rain' is missing"),
        ({"forcing": {"rain": 0, "snow": 1}}, "snow"),
        ({"forcing": {"rain": [0] * 5}}, "needs 7 values"),
        ({"forcing": {"rain": float("inf")}}, "forcing.rain"),
        ({"forcing": {"rain [mm]": "wet"}}, "forcing.rain [mm]"),
        ({"time": "last Tuesday"}, "time"),
    ],
)
def test_a_bad_run_is_refused_with_its_cause(service, tank_model, route, change, words):
    assert words in refusal(post(service, f"/v1/models/{tank_model}/{route}", GOOD | change), 422)


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"dataset": "nothing"}, 404, "no dataset 'nothing'"),
        ({"model": "../m"}, 422, "model: a name"),
        ({"variables": ["vorticity"]}, 422, "vorticity"),
        ({"candidates": [{"family": "oracle"}]}, 422, "there is no family 'oracle'"),
        ({"candidates": {"family": "linear"}}, 422, "candidates: this must be a list."),
        ({"candidates": []}, 422, "candidates: List should have at least 1 item, not 0."),
        ({"candidates": [{"family": "linear"}], "grid": {f"a{i}": [1, 2] for i in range(20_000)}}, 422, "at most 50"),
        ({"candidates": [{"delays": 3}]}, 422, "candidates[0]: it needs a 'family'."),
        ({"candidates": [{"family": "linear", "delay": 3}]}, 422, "delay: there is no such field"),
        ({"candidates": [{"family": "linear", "delays": 1500}]}, 422, "too few"),
        ({"candidates": [{"family": "mlp", "hidden": [10**7] * 2}]}, 422, "hidden"),
        ({"candidates": [{"family": "linear"}] * 2, "repeats": 600}, 422, "the limit candidates"),
        ({"exclude": [{"name": "r", "box": {"w": [0, None]}}]}, 422, "'w'"),
        ({"rule": "reference_density", "reference": "nothing"}, 404, "no dataset"),
    ],
)
def test_a_bad_training_is_refused_at_submission(service, lorenz_data, change, status, words):
    assert words in refusal(post(service, "/v1/trainings", {"model": "m", "dataset": lorenz_data} | change), status)


def test_a_list_of_wrong_items_is_not_called_empty(service, lorenz_data):
    detail = refusal(post(service, "/v1/trainings", {"model": "m", "dataset": lorenz_data, "candidates": [{}]}), 422)
    assert detail == "candidates[0]: it needs a 'family'."


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"system": "lorenz64"}, "system: there is no 'lorenz64'"),
        ({"samples": 10**9}, "the limit dataset_bytes"),
        ({"samples": 10**6, "dt": 10**6}, "the limit simulation_work"),
        ({"dt": float("nan")}, "dt"),
        ({"seed": 10**30}, ""),
        ({"parameters": {"rho": "\ud800"}}, ""),
        ({"\ud800": 1}, ""),
    ],
)
def test_a_bad_simulation_is_refused_at_submission(service, change, words):
    assert words in refusal(post(service, "/v1/simulations", SIMULATION | change), 422)


@pytest.mark.parametrize("path", ["/v1/simulations", "/v1/models/any/forecast"])
def test_a_body_must_be_json_and_say_so(service, path):
    as_json = {"content-type": "application/json"}
    assert "application/json" in refusal(service.http.post(path, data={"steps": 1}), 415)
    assert "not JSON" in refusal(service.http.post(path, content="{'steps': 1}", headers=as_json), 422)
    assert refusal(service.http.post(path, content="[]", headers=as_json), 422).startswith("body: ")
    assert service.http.post(path, content="[" * 100_000, headers=as_json).is_client_error


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("/v1/trainings", "candidates"),
        ("/v1/models/any/reports", "leads"),
        ("/v1/models/any/forecast", "variables"),
        ("/v1/models/any/forecasts", "forcing"),
    ],
)
def test_a_crowd_of_values_is_refused_before_each_is_found_wrong(service, path, field):
    assert "500,000 values" in refusal(post(service, path, {field: [None] * 500_001}), 422)


def test_long_histories_and_forcings_are_no_crowd(service, tank_model):
    body = {"history": [[0.0]] * 300_000, "steps": 1, "forcing": {"rain": [0] * 600_000}}
    assert "needs 300001 values" in refusal(post(service, f"/v1/models/{tank_model}/forecast", body), 422)


def test_what_is_not_there_is_named(service, lorenz):
    name, body = lorenz.partition("@")[0], {"history": PRESENT, "steps": 1}
    assert "no model 'nobody'" in refusal(service.http.post("/v1/models/nobody/forecast", json=body), 404)
    assert "no version '9'" in refusal(service.http.post(f"/v1/models/{name}@9/forecast", json=body), 404)
    assert "no alias 'best'" in refusal(service.http.get(f"/v1/models/{name}@best"), 404)
    assert "no job" in refusal(service.http.get("/v1/jobs/%00/events"), 404)
    assert "/v1/nowhere" in refusal(service.http.get("/v1/nowhere"), 404)
    assert "PUT" in refusal(service.http.put("/v1/systems"), 405)


def test_a_misspelt_query_is_refused(service, lorenz, lorenz_data):
    assert "fromat" in refusal(service.http.get(f"/v1/datasets/{lorenz_data}/data?fromat=csv"), 422)
    assert "cursor" in refusal(service.http.get("/v1/jobs?cursor=x"), 422)
    body = {"history": PRESENT, "steps": 1}
    assert "members" in refusal(service.http.post(f"/v1/models/{lorenz}/forecast?members=3", json=body), 422)


def test_no_route_passes_over_an_unknown_query(api, exported):
    api.add_model("m", exported)
    for template, operations in api.http.get("/openapi.json").json()["paths"].items():
        path = template.format_map(defaultdict(lambda: "m"))
        for method in operations if path.startswith("/v1/") and path != "/v1/service" else ():
            answer = api.http.request(method, path, params={"version": 1}, json={} if method == "post" else None)
            # A route with a query of its own may first find that its job, dataset or report is not there.
            has_query = any(each["in"] == "query" for each in operations[method].get("parameters", ()))
            assert (has_query and answer.status_code == 404) or "version: " in refusal(answer, 422), path
    assert refusal(api.http.request("DELETE", "/v1/models/m", json={"version": 1}), 422).startswith("body: ")
    assert api.http.get("/v1/models/m").is_success
