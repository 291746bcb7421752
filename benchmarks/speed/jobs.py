"""Jobs on a real service, from submission to result. Each job has one thread."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.speed.race import Row, agree, fastest
from chaoscast_emulators.base import Floats
from chaoscast_emulators.systems import Simulation, simulate
from tests.support.service import Service

_HISTORY = [[1.0, 1.0, 20.0]]
_TINY: dict[str, Any] = {"system": "lorenz63", "samples": 100, "dt": 0.01}
_SCALES = [0.4, 0.5, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0]


def rows() -> Iterator[Row]:
    with _service(workers=1) as service:
        alone, expected = _sweep(service)
    with _service(workers=2) as service:
        together, states = _sweep(service)
        agree("one worker", states, expected, tolerance=0)
        yield Row("a sweep of 8 `features` candidates on 2 workers", "the same on 1", together, alone, 1.7, "wall")
        yield _tiny_job(service)


def memory_rows() -> Iterator[Row]:
    with _service(workers=1) as service:
        model = service.train(
            service.simulate("lorenz63", 10_000), {"family": "polynomial", "degree": 2, "substeps": 1}
        )
        short, long = (_peak_of_rollout(service, model, steps) for steps in (10**6, 10**8))
    yield Row("a rollout job of 10⁸ steps, storing every tenth", "the same of 10⁶", long, short, 0.83, "memory")


@contextmanager
def _service(workers: int) -> Iterator[Service]:
    settings = {"CHAOSCAST_WORKERS": str(workers), "CHAOSCAST_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), settings) as service:
        yield service


def _sweep(service: Service) -> tuple[float, Floats]:
    """Its wall time, and a forecast by its winner."""
    dataset = service.simulate("lorenz63", 25_000)
    began = time.perf_counter()
    model = service.train(dataset, {"family": "features"}, grid={"scale": _SCALES})
    seconds = time.perf_counter() - began
    return seconds, np.array(service.submit(f"/v1/models/{model}/forecast", history=_HISTORY, steps=100)["states"])


def _tiny_job(service: Service) -> Row:
    def job() -> Floats:
        return service.download(service.simulate(**_TINY))

    agree("the library", job(), simulate(Simulation(**_TINY)).states, tolerance=0)
    works = {"ours": job, "torch": lambda: subprocess.run([sys.executable, "-c", "import torch"], check=True)}
    times = fastest(works, 4, time.perf_counter).values()
    return Row("a simulation job of 100 samples, downloaded", "starting Python and importing torch", *times, 2, "wall")


def _peak_of_rollout(service: Service, model: str, steps: int) -> int:
    """The largest resident size that the job's process is seen to have."""
    root = psutil.Process(service.process.pid)
    standing = {child for role in root.children() for child in (role, *role.children())}
    job = service.submit(f"/v1/models/{model}/rollouts", history=_HISTORY, steps=steps, stride=10)
    with ThreadPoolExecutor(1) as waiter:
        result, peak = waiter.submit(service.result, job), 0
        while not wait([result], 0.005).done:
            for child in set(root.children(recursive=True)) - standing:
                with suppress(psutil.NoSuchProcess):
                    while child.is_running():
                        peak = max(peak, child.memory_info().rss)
                        time.sleep(0.005)
    assert result.result()["steps"] == steps
    return peak
