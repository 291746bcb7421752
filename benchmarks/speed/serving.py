"""Forecasts over HTTP, with their bands and warnings, beside a torch loop over the same weights."""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.speed.race import Row, agree, fastest
from benchmarks.speed.torch_server import torch_forecaster
from chaoscast_registry import Registry
from chaoscast_registry.settings import Settings
from tests.support.service import Service
from tests.support.waiting import free_port, until

_PATH = "/v1/models/mlp@1/forecast"
_CLIENTS, _REQUESTS_EACH, _ROUNDS = 16, 25, 3
_TOLERANCE = 0.02  # over 100 steps of a chaotic run whose values reach 40; the peer's state is float32


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
        dataset = service.simulate("lorenz63", 20_000, 0.01)
        service.train(dataset, {"family": "mlp", "hidden": [128, 128], "updates": 500}, model="mlp")
        history = service.download(dataset)[-1:].tolist()
        with closing(Registry(Settings(home=service.home))) as registry:
            artifact = registry.models.artifact(registry.models.resolve("mlp"))
        yield from _latency(service, artifact, history)
        (file := Path(folder, "model")).write_bytes(artifact)
        with _torch_server(file) as peer:
            yield from _throughput(service.port, peer, {"history": history, "steps": 100})


def _latency(service: Service, artifact: bytes, history: list[list[float]]) -> Iterator[Row]:
    in_torch = torch_forecaster(artifact)

    def served(trust: bool = True) -> httpx.Response:
        return service.call("POST", _PATH, json={"history": history, "steps": 1000, "trust": trust})

    answer = served().json()
    assert np.isfinite(np.array([answer["lower"], answer["upper"]], float)).all()
    agree("torch", np.array(answer["states"][:100]), in_torch(history, 100), _TOLERANCE)
    works = {"bands": served, "plain": lambda: served(trust=False), "torch": lambda: in_torch(history, 1000)}
    # A forecast that follows torch's loop finds the caches cold, so each is timed twice in a row.
    times = fastest(
        {name + turn: work for name, work in works.items() for turn in ("", " again")}, 60, time.perf_counter
    )
    bands, plain, theirs = (min(times[name], times[f"{name} again"]) for name in works)
    yield Row("1,000-step forecast over HTTP", "a bare torch loop", bands, theirs, target=6, measure="wall")
    yield Row('the same with `"trust": false`', "a bare torch loop", plain, theirs, target=15, measure="wall")


@contextmanager
def _torch_server(artifact: Path) -> Iterator[int]:
    port = free_port()

    def is_ready() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/docs", trust_env=False).is_success
        return False

    with subprocess.Popen([sys.executable, "-m", "benchmarks.speed.torch_server", artifact, str(port)]) as process:
        try:
            until(is_ready, "the torch server to start", seconds=300)
            yield port
        finally:
            process.terminate()


def _throughput(ours: int, theirs: int, body: dict[str, object]) -> Iterator[Row]:
    ports = ours, theirs
    states = (np.array(json.loads(asyncio.run(_client(port, body, 1)))["states"]) for port in ports)
    agree("FastAPI", *states, _TOLERANCE)
    wall, cpu = np.min([[_load(port, body) for port in ports] for _ in range(_ROUNDS)], axis=0).T
    peer = "FastAPI around a torch loop"
    work = f"100-step forecasts for {_CLIENTS} clients, each ({1 / wall[0]:,.0f} a second)"
    yield Row(work, peer, *wall, target=3, measure="wall")
    yield Row("the same, in the server's process", peer, *cpu)


def _load(port: int, body: dict[str, object]) -> tuple[float, float]:
    """The wall time, and the server's CPU time, for each request."""

    async def clients() -> None:
        await asyncio.gather(*(_client(port, body, _REQUESTS_EACH) for _ in range(_CLIENTS)))

    server = _listener(port)
    began = np.array([time.perf_counter(), sum(server.cpu_times()[:2])])
    asyncio.run(clients())
    return tuple(([time.perf_counter(), sum(server.cpu_times()[:2])] - began) / (_CLIENTS * _REQUESTS_EACH))


def _listener(port: int) -> psutil.Process:
    children = psutil.Process().children(recursive=True)
    return next(child for child in children if any(each.laddr.port == port for each in child.net_connections("tcp")))


async def _client(port: int, body: dict[str, object], requests: int) -> bytes:
    """Returns the last answer. It is a bare socket, as httpx would cost as much as the server that it measures."""
    content = json.dumps(body)
    head = f"POST {_PATH} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(content)}\r\n\r\n{content}".encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        for _ in range(requests):
            writer.write(request)
            headers = await reader.readuntil(b"\r\n\r\n")
            assert headers.startswith(b"HTTP/1.1 200"), headers
            answer = await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", headers)[0]))
    return answer
