import errno
import json
import socket
import subprocess
import sys
import tempfile
import threading

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from structlog.testing import capture_logs

from chaoscast_api import auth, encoding
from chaoscast_registry import exchange
from chaoscast_registry.errors import Unavailable
from tests.api.support import PRESENT, SIMULATION, refusal
from tests.support.waiting import free_port, is_listening, until

BODY = {"history": PRESENT, "steps": 5}
SERVER = """
import sys
from chaoscast_api.server import serve
from chaoscast_registry.logs import configure_logging
from chaoscast_registry.settings import Settings

settings = Settings(home=sys.argv[1], database_url=None, broker_url=None, arrays_url=None, log_format="json")
configure_logging(settings)
serve(settings, "127.0.0.1", int(sys.argv[2]))
print("torch" in sys.modules)
"""


@pytest.mark.slow
def test_a_server_forecasts_without_torch_logs_request_ids_and_stops_gracefully(api, service, lorenz_data, tmp_path):
    network = service.train(lorenz_data, {"family": "mlp", "hidden": [4]}, budget_seconds=0.1)
    api.add_model("net", service.call("GET", f"/v1/models/{network}/export").content)
    secret, port = api.registry.keys.create("tester", "write"), free_port()
    command = [sys.executable, "-c", SERVER, str(tmp_path / "home"), str(port)]
    http = httpx.Client(
        base_url=f"http://127.0.0.1:{port}", headers={"Authorization": f"Bearer {secret}"}, timeout=120, trust_env=False
    )
    with http, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            until(lambda: server.poll() is not None or is_listening(port), "the server", seconds=900)
            assert http.post("/v1/models/net/forecast", json=BODY | {"members": 2}).json()["states"][0]
            job = http.post("/v1/simulations", json=SIMULATION, headers={"X-Request-Id": "trace-1"}).json()
            with http.stream("GET", f"/v1/jobs/{job['id']}/events") as stream:
                server.terminate()
                assert b'"queued"' in stream.read()  # a stream that was cut off would raise
            printed, log = server.communicate(timeout=120)
        finally:
            server.kill()
    assert (server.returncode, printed) == (0, "False\n"), log
    traced = [line for line in map(json.loads, log.splitlines()) if line.get("request_id") == "trace-1"]
    assert [(line.get("job_id"), line.get("key")) for line in traced] == [(job["id"], None), (None, "tester")]
    assert secret not in log


def test_metrics_count_requests_jobs_and_warnings(api, exported):
    api.add_model("m", exported)
    api.http.post("/v1/models/m/forecast", json={"history": [[200, -200, -100]], "steps": 1})
    api.http.post("/v1/simulations", json=SIMULATION)
    api.http.get("/a/path/of/the/user's/own")
    families = text_string_to_metric_families(api.http.get("/metrics").text)
    found = {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}
    assert found["chaoscast_requests_total", "/v1/models/{ref}/forecast", "200", "POST"] == 1
    assert found["chaoscast_requests_total", "404", "GET", "other"] == 1
    assert found["chaoscast_warnings_total", "unfamiliar_state"] == 1
    assert found["chaoscast_jobs", "queued", "simulation"] == found[("chaoscast_queue_depth",)] == 1


def test_jobs_and_forecasts_are_taken_while_the_broker_is_down(start_api, exported):
    with socket.socket() as reserved:  # bound but not listening, so the port is ours and refuses connections
        reserved.bind(("127.0.0.1", 0))
        api = start_api(broker_url=f"redis://127.0.0.1:{reserved.getsockname()[1]}")
        api.add_model("m", exported)
        assert api.http.post("/v1/simulations", json=SIMULATION).status_code == 202
        assert api.http.post("/v1/models/m/forecast", json=BODY).is_success
        assert api.http.get("/v2/health/ready").is_success


def test_a_silent_database_gives_503_until_it_answers_again(api, monkeypatch):
    thawed, real = threading.Event(), api.registry.keys.keyring
    with monkeypatch.context() as patch:
        patch.setattr(auth, "_DATABASE_SECONDS", 0.05)
        patch.setattr(api.registry.keys, "keyring", lambda: thawed.wait() and real())
        try:
            assert "database" in refusal(api.http.post("/v1/models/m/forecast", json=BODY), 503)
            assert api.http.get("/v2/health/ready").status_code == 503
            assert api.http.get("/v2/health/live").status_code == 200
        finally:
            thawed.set()
    assert api.http.get("/v2/health/ready").status_code == 200


def test_an_unforeseen_error_gives_nothing_away(api, monkeypatch):
    def fail(*_):
        raise RuntimeError("password=hunter2 in /srv/chaoscast")

    monkeypatch.setattr(api.registry.jobs, "get", fail)
    with capture_logs() as log:
        answer = api.http.get("/v1/jobs/any")
    assert isinstance(log[0]["exc_info"], RuntimeError)
    assert answer.headers["x-request-id"] in refusal(answer, 500)
    assert not any(word in answer.text for word in ("hunter2", "/srv", "RuntimeError"))


def test_a_stored_model_that_cannot_be_read_is_the_service_s_fault(api, exported, monkeypatch):
    resolved = exchange.import_model(api.registry, "m", exported)
    monkeypatch.setattr(api.registry.models, "artifact", lambda _: b"")
    assert f"{resolved} cannot be loaded" in refusal(api.http.post("/v1/models/m/forecast", json=BODY), 500)


def test_an_upload_onto_a_full_disk_says_so(api, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device", "/tmp/spool")

    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", full)
    assert "storage is full" in refusal(api.http.post("/v1/datasets", files={"file": b"1\n2\n"}), 507)


def test_a_download_that_fails_midway_is_not_taken_for_whole(api):
    def pieces():
        yield bytes(2**21)
        raise Unavailable("The array store is not available.")

    api.app.add_api_route("/v1/broken", lambda: encoding.bytes_response(pieces(), encoding.BINARY))
    with capture_logs(), pytest.raises(httpx.TransportError):
        api.http.get("/v1/broken")
