"""A quiet process with the library loaded, from which a child is forked for each job.

The worker itself cannot fork, as it has threads and connections. Torch is imported here at most, and never run: a
child would hang on the thread pool that running leaves behind.
"""

import importlib
import os
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from multiprocessing.sharedctypes import RawValue
from pathlib import Path

import structlog
from threadpoolctl import threadpool_limits

from chaoscast_registry import Registry
from chaoscast_registry.errors import LeaseLost
from chaoscast_registry.leases import Claim
from chaoscast_registry.settings import Settings
from chaoscast_workers.attempt import Attempt, Gauges, run_attempt
from chaoscast_workers.kinds import KINDS
from chaoscast_workers.kinds.trial import NETWORK_TRIAL
from chaoscast_workers.processes import fork

LEASE_LOST = 3
"""The exit status of a child that found its job gone."""
POSTPONED = 4
"""The exit status of a child that met an outage, and queued its job again."""
# A running job keeps its work through an outage of the array store this long. A signed request expires in five minutes.
_STORE_PATIENCE_SECONDS = 240


class ForkServer:
    """The worker's handle on it. There is one child at a time."""

    def __init__(self, settings: Settings) -> None:
        self.gauges = RawValue(Gauges)
        self.child: int | None = None
        self._pipe, theirs = Pipe()
        self.process = fork(partial(_serve, settings, theirs, self.gauges), "fork server", stoppable=False)
        theirs.close()

    def start(self, claim: Claim) -> None:
        self.gauges.reset()
        self._pipe.send(claim)

    def wait(self, timeout: float | None = None) -> int | None:
        """The child's exit status, negative for a signal, or `None` if it still runs."""
        while self._pipe.poll(timeout):
            self.child, status = self._pipe.recv()
            if status is not None:
                return int(status)
        return None

    def kill(self) -> None:
        """End the child. The server does it, because only a parent knows that a process id is still its child's."""
        self._pipe.send(None)
        self.wait()


def _serve(settings: Settings, pipe: "Connection[object, Claim | None]", gauges: Gauges) -> None:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = str(settings.job_threads)  # for libraries that are yet to load
    threadpool_limits(settings.job_threads)
    registry = Registry(settings, store_patience=_STORE_PATIENCE_SECONDS)
    while True:
        claim = pipe.recv()
        if claim is None:
            continue  # meant for a child that had just ended
        if claim.kind == NETWORK_TRIAL:
            importlib.import_module("torch")
        child = fork(partial(_work, Attempt(registry, claim, gauges)), claim.kind, stoppable=False)
        pipe.send((child.pid, None))
        if pipe in wait([pipe, child.sentinel]):
            child.kill()
        child.join()
        pipe.send((None, child.exitcode))
        child.close()


def _work(attempt: Attempt) -> None:
    claim = attempt.claim
    structlog.contextvars.bind_contextvars(job_id=claim.parent_id or claim.id, request_id=claim.request_id)
    with suppress(OSError):
        # When the machine runs out of memory, Linux is to end this process and not the worker.
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        is_postponed = run_attempt(attempt, KINDS[claim.kind])
    except LeaseLost:
        os._exit(LEASE_LOST)
    os._exit(POSTPONED if is_postponed else 0)  # without waiting for the threads of libraries
