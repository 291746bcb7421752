"""SeaweedFS, with outages and wrong settings. nginx stands before it, to answer 503 when told to."""

import time

import numpy as np
import pytest

from chaoscast_api import readiness
from chaoscast_registry.errors import Misconfigured
from chaoscast_workers.sweeper import Sweeper
from tests.api.support import Api
from tests.support.servers import Nginx, PgBouncer, TlsRedis
from tests.support.service import Service
from tests.support.stacks import HISTORY, Stack
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture
def proxy(s3):
    with Nginx(s3.port, "proxy_set_header Host $http_host;") as proxy:
        yield proxy


@pytest.fixture
def start_api(tmp_path, monkeypatch):
    started = []

    def start(env):
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        started.append(Api(tmp_path / "home", arrays_url=env["CHAOSCAST_ARRAYS_URL"]))
        return started[-1]

    monkeypatch.setattr(readiness, "_RECHECK_SECONDS", 0)
    yield start
    for api in started:
        api.stop()


@pytest.fixture
def managed(postgres):
    """The settings for a database and a broker as a cloud provides them: behind a pooler, and over TLS."""
    with PgBouncer(postgres) as pooler, TlsRedis() as broker:
        yield {"CHAOSCAST_DATABASE_URL": pooler.new_database(), "CHAOSCAST_BROKER_URL": broker.url}


def test_queued_jobs_wait_out_an_outage_and_a_running_one_keeps_its_work(tmp_path, s3, proxy, managed):
    env = managed | s3.new_prefix() | {"AWS_ENDPOINT_URL": proxy.url, "CHAOSCAST_LEASE_SECONDS": "4"}
    with Service(tmp_path, env) as service:
        stack = Stack(service, None)
        rollout = service.submit(f"/v1/models/{stack.model}/rollouts", history=HISTORY, steps=10**9, stride=1000)

        def progress():
            return service.get(f"/v1/jobs/{rollout['id']}")["progress"]

        until(progress, "the rollout to begin")
        proxy.broken.touch()
        until(lambda: proxy.refusals() > 7, "the rollout's checkpoint to be tried for longer than a request would be")
        stalled_at = progress()
        jobs = [stack.submit(kind) for kind in ("simulation", "training")]
        until(lambda: service.log().count("kind=simulation") > 8, "more attempts than a job may lose")
        for job in jobs:
            path = f"/v1/jobs/{job['id']}"
            until(lambda: "array store is not available" in str(service.get(path)), "its reason")  # noqa: B023
        assert stack.forecast().is_success
        assert service.http.get("/v2/health/ready").is_success
        proxy.broken.unlink()
        made, _ = map(service.result, jobs)
        np.testing.assert_array_equal(service.download(made["dataset"])[:1000], service.download(stack.dataset))
        until(lambda: progress() > stalled_at, "the rollout to go on")
        assert "rollout resumed" not in service.log()


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, "refuses the service's key"),
        ({"AWS_ACCESS_KEY_ID": "hunter2"}, "refuses the service's key"),
        ({"CHAOSCAST_ARRAYS_URL": "s3://hunter2/arrays"}, "no such bucket"),
    ],
)
def test_a_wrong_key_or_bucket_is_named_and_fails_both_health_checks(start_api, s3, tmp_path, wrong, words):
    api = start_api(s3.new_prefix() | wrong)
    answer = api.http.get("/v2/health/ready")
    assert (answer.status_code, words in answer.json()["error"], "hunter2" in answer.text) == (503, True, False)
    with pytest.raises(Misconfigured, match=words):
        api.registry.files.paths("datasets")
    Sweeper(api.registry, tmp_path / "pulse").beat()
    assert not (tmp_path / "pulse").exists()


def test_a_store_that_never_answered_fails_readiness_and_a_later_outage_does_not(start_api, s3, proxy):
    proxy.broken.touch()
    api = start_api(s3.new_prefix() | {"AWS_ENDPOINT_URL": proxy.url})
    assert api.http.get("/v2/health/ready").status_code == 503
    proxy.broken.unlink()
    assert api.http.get("/v2/health/ready").status_code == 200
    proxy.broken.touch()
    while proxy.refusals() < 4:
        assert api.http.get("/v2/health/ready").status_code == 200
        time.sleep(0.02)
