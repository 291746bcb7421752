import json

import numpy as np
import pytest

HISTORY = {"name": "history", "shape": [2, 1], "datatype": "FP64", "data": [1.0, 2.0]}
STEPS = {"name": "steps", "shape": [1], "datatype": "INT64", "data": [3]}
RAIN = {"name": "rain", "shape": [5], "datatype": "FP32", "data": [0, 0.5, 1, 0.5, 0]}
LENGTH = "Inference-Header-Content-Length"


@pytest.fixture(scope="module")
def path(tank_model):
    return "/v2/models/{}/versions/{}".format(*tank_model.split("@"))


@pytest.fixture(scope="module")
def expected(service, tank_model):
    return service.submit(
        f"/v1/models/{tank_model}/forecast", history=[[1], [2]], steps=3, forcing={"rain": RAIN["data"]}
    )


def test_metadata_name_the_tensors(service, path):
    found = service.get(path)
    assert found == service.get(path.removesuffix("/versions/1"))
    assert found["versions"] == ["1"]
    assert {each["name"]: each["shape"] for each in found["inputs"]} == {"history": [-1, 1], "steps": [1], "rain": [-1]}
    assert [each["name"] for each in found["outputs"]] == ["states", "lower", "upper"]
    assert service.get(f"{path}/ready")["ready"]
    assert service.get("/v2")["extensions"] == ["binary_tensor_data"]


@pytest.mark.parametrize("data", [[1.0, 2.0], [[1.0], [2.0]]])
def test_inference_equals_the_forecast(service, path, expected, data):
    answer = service.submit(f"{path}/infer", id="7", inputs=[HISTORY | {"data": data}, STEPS, RAIN])
    assert (answer["id"], answer["model_version"]) == ("7", "1")
    assert answer["parameters"]["trusted_steps"] == expected["trusted_steps"]
    assert json.loads(answer["parameters"]["warnings"]) == expected["warnings"]
    tables = {each["name"]: np.reshape(each["data"], each["shape"]).tolist() for each in answer["outputs"]}
    assert tables == {name: expected[name] for name in ("states", "lower", "upper")}


def test_tensors_may_be_binary(service, path, expected):
    rain = {"name": "rain", "shape": [5], "datatype": "FP32", "parameters": {"binary_data_size": 20}}
    outputs = [{"name": "lower"}, {"name": "states", "parameters": {"binary_data": True}}]
    head = json.dumps({"inputs": [HISTORY, rain, STEPS], "outputs": outputs}).encode()
    content, headers = head + np.array(RAIN["data"], "<f4").tobytes(), {LENGTH: str(len(head))}
    answer = service.call("POST", f"{path}/infer", content=content, headers=headers)
    split = int(answer.headers[LENGTH])
    lower, states = json.loads(answer.content[:split])["outputs"]
    assert (lower["data"], states["parameters"]) == (np.ravel(expected["lower"]).tolist(), {"binary_data_size": 24})
    assert np.frombuffer(answer.content[split:], "<f8").tolist() == np.ravel(expected["states"]).tolist()
    for wrong in (content[:-1], content + b"\0"):
        assert service.http.post(f"{path}/infer", content=wrong, headers=headers).status_code == 400


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([HISTORY, STEPS], "'rain' is missing"),
        ([HISTORY, STEPS, RAIN, RAIN], "more than once"),
        ([HISTORY, STEPS, RAIN, RAIN | {"name": "snow"}], "snow"),
        ([HISTORY | {"shape": [3, 1]}, STEPS, RAIN], "do not fill the shape"),
        ([HISTORY | {"data": ["1", "2"]}, STEPS, RAIN], "valid number"),
        ([HISTORY, STEPS | {"data": [2.5]}, RAIN], "steps"),
    ],
)
def test_errors_have_the_protocol_s_shape(service, path, inputs, words):
    answer = service.http.post(f"{path}/infer", json={"inputs": inputs})
    assert (answer.status_code, list(answer.json())) == (400, ["error"])
    assert words in answer.json()["error"]


def test_an_unknown_model_is_not_found(service):
    answer = service.http.get("/v2/models/nobody/ready")
    assert (answer.status_code, answer.json()) == (404, {"error": "There is no model 'nobody'."})
