import re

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

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def api(tmp_path_factory, exported):
    started = Api(tmp_path_factory.mktemp("home"), forecast_values=1000)
    started.add_model("lorenz", exported)
    started.http.put("/v1/models/lorenz/aliases/kept", json={"version": 1})  # so that no request deletes it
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


@pytest.mark.parametrize("mode", list(GenerationMode))
def test_generated_requests_get_documented_answers_and_no_5xx(api, mode):
    schema = schemathesis.openapi.from_dict(api.http.get("/openapi.json").json())
    for operation in (result.ok() for result in schema.get_all_operations()):
        has_input = operation.body or operation.query
        if not has_input and mode is GenerationMode.NEGATIVE:
            continue

        @settings(
            derandomize=True,
            deadline=None,
            max_examples=3,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(mode), st.booleans())
        def check(case, real):
            if real:
                case.path_parameters |= {name: "lorenz" for name in case.path_parameters if name in ("ref", "name")}
            case.call_and_validate(base_url=str(api.http.base_url), checks=CHECKS)

        check()
