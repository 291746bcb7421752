import re
import shutil
from collections import defaultdict

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.api.support import Api
from tests.deployment.save_registry import SAVED

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def api(tmp_path_factory, exported):
    started = Api(tmp_path_factory.mktemp("home"), forecast_values=1000)
    started.add_model("lorenz", exported)
    yield started
    started.stop()


def test_the_document_is_valid_and_gives_every_route_its_errors(api):
    document = api.http.get("/openapi.json").json()
    schemathesis.openapi.from_dict(document).validate()
    assert set(re.findall(r"#/components/schemas/([\w-]+)", str(document))) == document["components"]["schemas"].keys()
    for operations in document["paths"].values():
        assert all({"4XX", "5XX"} <= operation["responses"].keys() for operation in operations.values())


def test_the_examples_are_sound_requests(api):
    paths = api.http.get("/openapi.json").json()["paths"]
    for template in ("/v1/simulations", "/v1/models/{ref}/forecasts", "/v2/models/{ref}/infer"):
        for example in paths[template]["post"]["requestBody"]["content"]["application/json"]["examples"].values():
            assert api.http.post(template.format(ref="lorenz"), json=example["value"]).is_success


@pytest.fixture
def filled(tmp_path):
    """An API with something of every kind, and the values with which a generated request reaches each."""
    shutil.copytree(SAVED / "0.1.0", tmp_path / "home")
    api = Api(tmp_path / "home", forecast_values=5000)
    report = api.http.get("/v1/reports").json()["items"][0]
    training = api.http.get("/v1/jobs?kind=training").json()["items"][0]
    ids = {"datasets": report["dataset"], "reports": report["id"], "jobs": training["id"]}
    ids["table"] = api.http.get(f"/v1/reports/{report['id']}").json()["tables"][0]
    yield api, ids
    api.stop()


def with_real_targets(case, ids):
    resource = case.operation.path.split("/")[2:3]
    real = {"ref": "linear", "name": "linear", "version": "1", "id": ids.get("".join(resource))}
    if resource == ["reports"]:
        real["name"] = "skill" if "figures" in case.operation.path else ids["table"]
    case.path_parameters = {name: real.get(name, value) for name, value in (case.path_parameters or {}).items()}
    if isinstance(case.body, dict) and isinstance(case.body.get("dataset"), str):
        case.body["dataset"] = ids["datasets"]
    if case.query and "dataset" in case.query:
        case.query["dataset"] = ids["datasets"]


@pytest.mark.parametrize("mode", list(GenerationMode))
@pytest.mark.slow
def test_generated_requests_get_documented_answers_and_no_5xx(filled, mode):
    api, ids = filled
    schema = schemathesis.openapi.from_dict(api.http.get("/openapi.json").json())
    operations = sorted((result.ok() for result in schema.get_all_operations()), key=lambda op: op.method == "delete")
    statuses = defaultdict(set)
    for operation in operations:
        has_input = operation.body or operation.query
        if not has_input and mode is GenerationMode.NEGATIVE:
            continue
        is_cheap_and_varied = has_input and "figure" not in operation.path

        @settings(
            derandomize=True,
            deadline=None,
            max_examples=12 if is_cheap_and_varied else 3,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(mode), st.integers(0, 4))
        def check(case, die):
            if die < 4:
                with_real_targets(case, ids)
            answer = case.call_and_validate(base_url=str(api.http.base_url), checks=CHECKS, timeout=300)
            statuses[case.operation.label].add(answer.status_code)

        check()

    # Requests that all end in 404 would prove nothing.
    assert not [label for label, seen in statuses.items() if seen == {404} and not label.startswith("DELETE")]
    if mode is GenerationMode.POSITIVE:
        assert not [label for label, seen in statuses.items() if label.startswith("GET") and 200 not in seen]
