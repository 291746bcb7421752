import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from chaoscast_api import forecasting
from chaoscast_emulators.artifact import Artifact
from chaoscast_registry.limits import Limits
from chaoscast_registry.settings import Settings
from tests.api.support import PRESENT, SIMULATION, refusal


def test_the_docs_list_every_limit_with_its_default():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    documented = dict(re.findall(r"^\| `(\w+)` \| ([^|]+) \|", page, re.MULTILINE))
    assert documented.keys() == Limits.model_fields.keys()
    assert Limits(**{name: value.replace(",", "") for name, value in documented.items()}) == Limits()


def test_limits_are_read_from_the_environment(monkeypatch):
    monkeypatch.setenv("CHAOSCAST_LIMITS__UPLOAD_BYTES", "500MB")
    assert Settings().limits == Limits(upload_bytes=500_000_000)


def test_a_body_is_cut_off_at_its_limit_whether_or_not_it_states_its_length(start_api):
    api = start_api(request_bytes=1000, upload_bytes=5000)
    as_json = {"content-type": "application/json"}
    for path in ("/v1/simulations", "/v1/models/m/forecast"):
        for content in (b" " * 1001, iter([b" " * 600] * 2)):
            assert "request_bytes" in refusal(api.http.post(path, content=content, headers=as_json), 413)
    assert api.http.post("/v1/datasets", files={"file": b"1\n" * 2000}).status_code == 202
    assert "upload_bytes" in refusal(api.http.post("/v1/datasets", files={"file": b"1\n" * 3000}), 413)


@pytest.mark.parametrize(
    ("limit", "route", "body"),
    [
        ("forecast_values", "forecast", {"history": PRESENT, "steps": 100, "members": 4}),
        ("forecast_values", "forecasts", {"histories": [PRESENT] * 4, "steps": 100}),
        ("forecast_work", "forecast", {"history": PRESENT, "steps": 100}),
        ("rollout_work", "rollouts", {"history": PRESENT, "steps": 100, "stride": 100}),
        ("rollout_bytes", "rollouts", {"history": PRESENT, "steps": 100}),
    ],
)
def test_a_run_past_a_limit_is_refused_by_its_name(start_api, exported, limit, route, body):
    api = start_api(**{limit: 1000})
    api.add_model("m", exported)
    detail = refusal(api.http.post(f"/v1/models/m/{route}", json=body), 422)
    assert detail.startswith("steps")
    assert limit in detail


def test_the_largest_rollout_of_the_cheapest_model_is_refused(service, tank_model):
    body = {"history": [[0], [0]], "forcing": {"rain": 0}, "steps": 10**9, "stride": 10**9, "members": 10_000}
    assert "rollout_work" in refusal(service.http.post(f"/v1/models/{tank_model}/rollouts", json=body), 422)


def test_a_full_queue_says_when_to_come_back(start_api):
    api = start_api(queued_jobs=1)
    assert api.http.post("/v1/simulations", json=SIMULATION).status_code == 202
    answer = api.http.post("/v1/simulations", json=SIMULATION)
    assert "queued_jobs" in refusal(answer, 429)
    assert int(answer.headers["retry-after"]) > 0


def test_slow_forecasts_hold_up_nothing_and_are_limited_in_number(start_api, exported, monkeypatch):
    api = start_api(slow_forecasts=1)
    api.add_model("m", exported)
    begun, released, real = threading.Event(), threading.Event(), forecasting.forecast_from

    def held_if_long(request, initials):
        if request.steps > 1:
            begun.set()
            released.wait()
        return real(request.model_copy(update={"steps": 1}), initials)

    def ask(steps):
        return api.http.post("/v1/models/m/forecast", json={"history": PRESENT, "steps": steps})

    monkeypatch.setattr(forecasting, "forecast_from", held_if_long)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(ask, 10**6)
        try:
            assert begun.wait(120)
            assert ask(1).is_success
            assert "slow_forecasts" in refusal(ask(10**6), 429)
            crowd = {"histories": [PRESENT] * 1000, "steps": 1}
            assert "slow_forecasts" in refusal(api.http.post("/v1/models/m/forecasts", json=crowd), 429)
        finally:
            released.set()
        assert slow.result().is_success
    assert ask(10**6).is_success


def test_loaded_models_stay_within_their_limit(start_api, exported):
    api = start_api(model_cache_bytes=5 * len(exported) + 2**17)
    artifact = Artifact.from_bytes(exported)
    del artifact.manifest["provenance"]
    loaded = []
    for index in range(4):
        artifact.arrays["scaling/state_mean"] += 1
        api.add_model(f"m{index}", artifact.to_bytes())
        loaded.append(api.service.models.get(f"m{index}")[1])
    assert api.service.models.get("m3")[1] is loaded[3]
    assert api.service.models.get("m0")[1] is not loaded[0]
