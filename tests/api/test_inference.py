import json
import subprocess

import numpy as np
import pytest

from tests.support.servers import program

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


KSERVE_SCRIPT = """
import asyncio, json, sys
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

async def main(url, model, rain):
    tensors = {"history": (np.array([[1.0], [2.0]]), "FP64"), "steps": (np.array([3]), "INT64")}
    tensors["rain"] = (np.array(json.loads(rain)), "FP64")
    client = InferenceRESTClient(RESTConfig(protocol="v2", timeout=120))
    found = [await client.is_server_live(url), await client.is_server_ready(url)]
    found += [await client.is_model_ready(url, model), await client.is_model_ready(url, "nobody")]
    for binary in (False, True):
        inputs = [InferInput(name, list(array.shape), kind) for name, (array, kind) in tensors.items()]
        for tensor in inputs:
            tensor.set_data_from_numpy(tensors[tensor.name][0], binary_data=binary)
        request = InferRequest(model, inputs, parameters={"binary_data_output": binary})
        answer = await client.infer(url, request, model_name=model)
        found.append(answer.get_output_by_name("states").as_numpy().tolist())
    print(json.dumps(found))

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.slow
def test_kserve_s_own_client_infers(service, tank_model, expected):
    """It needs an older FastAPI than the service's, so it has an environment of its own."""
    python = program("kserve-python", "KServe as .ci/run does")
    command = [python, "-I", "-c", KSERVE_SCRIPT, service.url, tank_model.partition("@")[0], json.dumps(RAIN["data"])]
    done = subprocess.run(command, capture_output=True, text=True, env={}, timeout=600)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [True, True, True, False, expected["states"], expected["states"]]


def test_fields_that_other_clients_add_are_passed_over(service, path):
    assert service.submit(f"{path}/infer", model_name="any", inputs=[HISTORY, STEPS, RAIN])["outputs"]
    assert service.get("/v2/") == service.get("/v2")


def test_an_unknown_model_is_not_found(service):
    answer = service.http.get("/v2/models/nobody/ready")
    assert (answer.status_code, answer.json()) == (404, {"error": "There is no model 'nobody'."})
