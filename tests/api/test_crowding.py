"""Clients that send much, read nothing, or leave. Each must cost little, and cost other keys nothing."""

import json
import socket
import threading
import tracemalloc
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from fastapi import Response

from chaoscast_api import decoding, thread_pools
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels import threads
from chaoscast_emulators.reports import figures
from tests.api.support import PRESENT, SIMULATION, refusal
from tests.support.stores import add_dataset
from tests.support.waiting import until

MIB = 2**20
FORECAST = "/v1/models/m/forecast"
AS_JSON = {"content-type": "application/json"}


@pytest.fixture
def send():
    """Sends a request on a socket of its own, and reads nothing."""
    with ExitStack() as sockets:

        def send(api, path, body=None, length=None, key=None):
            content = b"" if body is None else json.dumps(body).encode()
            lines = [f"{'GET' if body is None else 'POST'} {path} HTTP/1.1", "Host: localhost"]
            lines += ["Content-Type: application/json", f"Content-Length: {length or len(content)}"]
            lines += [f"Authorization: Bearer {key}"] if key else []
            connection = sockets.enter_context(socket.create_connection(("127.0.0.1", api.port), timeout=120))
            connection.sendall("\r\n".join([*lines, "", ""]).encode() + content)
            return connection

        yield send


def status(connection):
    return int(connection.recv(12)[9:])


def two_keys(api):
    keys = [api.registry.keys.create(name, "read") for name in ("ada", "bob")]
    until(lambda: api.http.get("/v1/jobs").status_code == 401, "keys to be in force")
    return keys


def test_an_unread_answer_of_rows_holds_a_block_and_not_the_dataset(api, send):
    states = np.random.default_rng(0).normal(size=(50_000, 98))
    path = f"/v1/datasets/{add_dataset(api.registry, Trajectories.of(states))}/rows"
    assert api.http.get(path, params={"step": 997}).json()["states"] == states[::997].tolist()
    tracemalloc.start()
    try:
        reader = send(api, path).makefile("rb")
        assert b'"states":[[' in reader.read(2 * MIB)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    reader.close()
    assert peak < 0.6 * states.nbytes


def test_unfinished_bodies_fill_only_their_key_s_share_and_then_time_out(start_api, send):
    api = start_api(buffered_bytes=4 * MIB, stall_seconds=3)
    ada, bob = two_keys(api)

    def post(key, size=MIB):
        headers = AS_JSON | {"Authorization": f"Bearer {key}"}
        return api.http.post(FORECAST, content=b" " * size + b"{}", headers=headers)

    unfinished = send(api, FORECAST, {}, length=2 * MIB, key=ada)
    assert post(bob).status_code == post(ada, 100).status_code == 422
    crowded = post(ada)
    assert ("buffered_bytes" in refusal(crowded, 429), crowded.headers["retry-after"]) == (True, "5")
    assert status(unfinished) == 408
    assert post(ada).status_code == 422


def test_an_unread_answer_counts_against_its_key_until_it_is_dropped(start_api, send):
    api = start_api(buffered_bytes=64 * MIB, stall_seconds=2)
    api.app.add_api_route("/v1/large", lambda: Response(bytes(30 * MIB)))
    ada, bob = two_keys(api)

    def get(key):
        return api.http.get("/v1/large", headers={"Authorization": f"Bearer {key}"})

    assert status(send(api, "/v1/large", key=ada)) == 200
    assert "buffered_bytes" in refusal(get(ada), 429)
    assert len(get(bob).content) == 30 * MIB
    until(lambda: get(ada).is_success, "the unread answer to be dropped")


def test_a_large_forecast_is_not_computed_until_there_is_room_for_its_answer(start_api, send, exported):
    api = start_api(buffered_bytes=8 * MIB)
    api.add_model("m", exported)
    body = {"history": PRESENT, "steps": 150_000}
    unread = send(api, FORECAST, body)
    assert status(unread) == 200
    second = send(api, FORECAST, body | {"steps": 70_000})
    second.settimeout(0.5)
    with pytest.raises(TimeoutError):
        status(second)
    assert api.http.post(FORECAST, json=body | {"steps": 5}).is_success
    unread.close()
    second.settimeout(120)
    assert status(second) == 200


@pytest.mark.parametrize("path", [FORECAST, "/v2/models/m/infer", "/v1/simulations", "/v1/models/m/rollouts"])
@pytest.mark.parametrize("item", [b"[1],", b'{"a":1},', b"1,1,1,1,"])
def test_json_with_too_many_values_is_refused_unparsed(api, monkeypatch, path, item):
    monkeypatch.setattr(decoding, "from_json", None)
    answer = api.http.post(path, content=b'{"history":[' + item * 1_300_000 + b"1]}", headers=AS_JSON)
    assert (answer.status_code, "5,000,000 values" in answer.text) == (413, True)


def test_figures_block_no_other_route_take_turns_by_key_and_are_dropped_with_their_clients(api, send, monkeypatch):
    path = f"/v1/datasets/{add_dataset(api.registry)}/figure"
    (ada, bob), drawn, released = two_keys(api), [], threading.Event()

    def draw(_, form, rows):
        drawn.append(form)
        released.wait()
        return b""

    monkeypatch.setattr(figures, "draw_dataset", draw)
    try:
        viewers = [send(api, path, key=ada) for _ in range(60)]
        until(lambda: drawn, "the first figure")
        other = send(api, f"{path}?format=svg", key=bob)
        assert api.http.get("/v1/models", headers={"Authorization": f"Bearer {bob}"}).is_success
        until(lambda: api.service.pools.figures._executor._work_queue.qsize(), "the other key's figure to queue")
        for viewer in viewers:
            viewer.close()
        until(lambda: b'status="400"} 60' in api.service.metrics.exposition(), "the departures to be seen")
    finally:
        released.set()
    assert (status(other), drawn) == (200, ["png", "svg"])


def test_a_forecast_stops_when_its_client_leaves(api, send, exported, monkeypatch):
    api.add_model("m", exported)
    begun, stopped, real = threading.Event(), threading.Event(), threads.ThreadedStepper._advance

    def advance(*arguments):
        try:
            result = real(*arguments)
        except CancelledError:
            stopped.set()
            raise
        begun.set()
        threads.STOP.get().wait(120)
        return result

    monkeypatch.setattr(threads, "_STOPPABLE_WORK", 10**4)
    monkeypatch.setattr(threads.ThreadedStepper, "_advance", advance)
    leaver = send(api, FORECAST, {"history": PRESENT, "steps": 10**5})
    assert begun.wait(120)
    leaver.close()
    assert stopped.wait(120)


def test_a_forecast_that_can_be_stopped_has_the_same_numbers(api, exported, monkeypatch):
    api.add_model("m", exported)
    body = {"history": PRESENT, "steps": 300, "members": 3}
    whole = api.http.post(FORECAST, json=body).json()
    monkeypatch.setattr(thread_pools, "_QUICK_WORK", 0)
    monkeypatch.setattr(threads, "_STOPPABLE_WORK", 10**4)
    assert api.http.post(FORECAST, json=body).json() == whole


def test_any_number_of_listeners_share_one_query(api, send, monkeypatch):
    ids = [api.http.post("/v1/simulations", json=SIMULATION).json()["id"] for _ in range(4)]
    for job_id in ids * 25:
        assert status(send(api, f"/v1/jobs/{job_id}/events")) == 200
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.http.get, f"/v1/jobs/{ids[0]}", params={"wait": 3600})
        until(lambda: len(api.service.job_watch._listeners) == 101, "every listener")
        asked, real = [], api.registry.jobs.get_many
        monkeypatch.setattr(api.registry.jobs, "get_many", lambda job_ids: asked.append(job_ids) or real(job_ids))
        monkeypatch.setattr(api.registry.jobs, "get", None)
        until(lambda: len(asked) > 2, "some queries")
        assert asked[:3] == [set(ids)] * 3
        api.registry.jobs.cancel(ids[0])
        assert waiting.result().json()["state"] == "cancelled"


def test_a_listener_that_leaves_is_forgotten(api, send):
    job = api.http.post("/v1/simulations", json=SIMULATION).json()
    connections = [send(api, f"/v1/jobs/{job['id']}{ending}") for ending in ("/events", "?wait=3600")]
    until(lambda: len(api.service.job_watch._listeners) == 2, "both listeners")
    for connection in connections:
        connection.close()
    until(lambda: not api.service.job_watch._listeners, "both to be forgotten")
