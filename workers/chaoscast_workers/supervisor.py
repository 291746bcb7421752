"""Keeps a service's processes running, and stops them together."""

import time
from collections.abc import Callable
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path

import structlog

from chaoscast_registry.settings import Settings
from chaoscast_workers.preload import preload
from chaoscast_workers.processes import StopRequest, fork
from chaoscast_workers.sweeper import run_sweeper
from chaoscast_workers.worker import run_spare_worker, run_worker

log = structlog.get_logger()

API = "api"
_RESTART_SECONDS = 1
_STOP_SECONDS = 15


def supervise(settings: Settings, api: Callable[[], None] | None = None, pulse: Path | None = None) -> bool:
    """Run the workers, the sweeper and the `api` until SIGTERM or SIGINT. Returns false if the API could not run.

    Each is a fork of this process, so the library is loaded once for all of them, and a restart is immediate.
    """
    roles: dict[str, Callable[[], None]] = {API: api} if api else {}
    roles |= {f"worker {number + 1}": partial(run_worker, settings) for number in range(settings.workers)}
    roles["spare worker"] = partial(run_spare_worker, settings)
    roles["sweeper"] = partial(run_sweeper, settings, pulse)
    stop = StopRequest()
    running = {API: _start(API, api)} if api else {}
    try:
        preload()  # the API needs less, and answers meanwhile
        running |= {name: _start(name, role) for name, role in roles.items() if name != API and not stop.made}
        while not stop.made:
            time.sleep(0.1)
            for name, (process, started) in running.items():
                if process.exitcode is None or stop.made or time.monotonic() < started + _RESTART_SECONDS:
                    continue
                log.warning("process ended", process=name, status=process.exitcode)
                if name == API and process.exitcode > 0:
                    return False
                process.close()
                running[name] = _start(name, roles[name])
        return True
    finally:
        _stop_all([process for process, _ in running.values()])


def _start(name: str, role: Callable[[], None]) -> tuple[BaseProcess, float]:
    process = fork(role, name)
    log.info("process started", process=name, pid=process.pid)
    return process, time.monotonic()


def _stop_all(processes: list[BaseProcess]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _STOP_SECONDS
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()
    log.info("stopped")
