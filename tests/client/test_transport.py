"""Retries and errors, through a relay in front of the real service that misbehaves on cue."""

import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from rich.console import Console

from chaoscast import Client, NotAuthorized, NotFound, Refused, Unavailable, transport
from chaoscast.resources import jobs
from tests.support.waiting import free_port

PROBLEM = "application/problem+json"
LOSE_THE_ANSWER = "lose the answer"


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses, which are noted and not taken."""
    noted = []
    monkeypatch.setattr(transport, "sleep", noted.append)
    return noted


@pytest.fixture
def relay(service, pauses):
    """Each request takes the next of `cues`: an answer to give in the service's place, or to lose the service's."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            cue = server.cues.pop(0) if server.cues else None
            server.seen.append((self.command, self.path, self.headers))
            if cue in (None, LOSE_THE_ANSWER):
                headers = {
                    name: self.headers[name] for name in ("Content-Type", "Idempotency-Key") if name in self.headers
                }
                real = service.http.request(self.command, self.path, content=body, headers=headers)
                server.answers.append(real)
                if cue == LOSE_THE_ANSWER:
                    return
                cue = real.status_code, {"Content-Type": real.headers.get("Content-Type", "")}, real.content
            status, headers, content = cue
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_DELETE = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.cues, server.seen, server.answers = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_lost_answer_starts_no_second_job(relay):
    relay.cues = [LOSE_THE_ANSWER, LOSE_THE_ANSWER]
    values = np.random.default_rng(0).normal(size=(20, 2))
    job = Client(relay.url).start_upload(values)
    assert [answer.json()["id"] for answer in relay.answers] == [job.id] * 3
    np.testing.assert_array_equal(job.wait().to_numpy(), values)


def test_a_deletion_whose_answer_was_lost_has_succeeded(relay, client):
    dataset = Client(relay.url).simulate("lorenz63", 10, 0.01)
    relay.cues = [LOSE_THE_ANSWER]
    dataset.delete()
    with pytest.raises(NotFound):
        dataset.delete()


def test_an_import_whose_answer_was_lost_makes_one_version(relay, client, circle_model, name, tmp_path):
    relay.cues = [LOSE_THE_ANSWER]
    assert Client(relay.url).import_model(name, circle_model.export(tmp_path / "model")).version == 1
    assert len(list(client.versions(name))) == 1


def test_a_busy_service_is_given_the_time_that_it_asks_for(relay, pauses):
    busy = 429, {"Content-Type": PROBLEM, "Retry-After": "3"}, b'{"detail": "The queue is full."}'
    relay.cues = [busy, (503, {}, b"")]
    assert "lorenz63" in Client(relay.url).systems()
    assert pauses == [3, 0.5]
    relay.cues = [busy] * 2
    with pytest.raises(Unavailable, match="queue is full"):
        Client(relay.url, retries=1).systems()


def test_waiting_outlasts_an_outage(relay, monkeypatch):
    monkeypatch.setattr(jobs, "_POLL_SECONDS", 0.05)
    job = Client(relay.url, retries=0).start_simulation("lorenz63", 10, 0.01)
    relay.cues = [(502, {}, b"")] * 3
    assert job.wait().samples == 10


def test_a_terminal_gets_a_progress_bar(client, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(jobs, "Console", lambda **_: Console(file=screen, force_terminal=True, _environ={}))
    client.simulate("lorenz63", 10, 0.01)
    assert "simulation" in screen.getvalue()
    assert "100%" in screen.getvalue()


def test_a_refusal_is_not_retried(relay):
    with pytest.raises(Refused, match="samples"):
        Client(relay.url).simulate("lorenz63", -1, 0.01)
    assert len(relay.seen) == 1


def test_a_service_that_is_down_or_is_something_else(relay):
    with pytest.raises(Unavailable, match="chaoscast serve"):
        Client(f"http://127.0.0.1:{free_port()}").systems()
    for status in (200, 404):
        relay.cues = [(status, {"Content-Type": "text/html"}, b"<p>Welcome</p>")]
        with pytest.raises(Unavailable, match=r"not (as )?a chaoscast service"):
            Client(relay.url).systems()
    with pytest.raises(Refused, match="not the address"):
        Client("localhost:8000")


def test_the_key_comes_from_the_environment_and_is_never_shown(relay, monkeypatch):
    monkeypatch.setenv("CHAOSCAST_KEY", "s3cret\n")
    relay.cues = [(401, {"Content-Type": PROBLEM}, b"{}")] * 2
    with pytest.raises(NotAuthorized, match="does not accept this key") as raised:
        Client(relay.url).systems()
    assert relay.seen[0][2]["Authorization"] == "Bearer s3cret"
    assert "s3cret" not in str(raised.value)
    with pytest.raises(NotAuthorized, match="needs a key"):
        Client(relay.url, key="").systems()


def test_a_name_stays_one_segment_of_the_path(client, circle_model):
    for name in (f"{circle_model.name}?", f"{circle_model.name}#x", "..", "", f"{circle_model.name}/versions"):
        with pytest.raises(Refused):
            client.model(name)
