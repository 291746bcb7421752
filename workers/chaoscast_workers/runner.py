"""Claims jobs, and watches the child that works on each: its lease, its time and its memory."""

import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
import structlog

from chaoscast_registry import Registry, scheduling
from chaoscast_registry.errors import LeaseLost, Unavailable
from chaoscast_registry.leases import Claim
from chaoscast_workers.attempt import OUT_OF_MEMORY
from chaoscast_workers.fork_server import LEASE_LOST, POSTPONED, ForkServer
from chaoscast_workers.processes import StopRequest

log = structlog.get_logger()

_LOOK_SECONDS = 0.05
_OUTAGE_SECONDS = 1  # the pause after a job met an outage, which the next job would meet too
_HEARTBEAT_SECONDS = 0.5  # also how soon progress shows, and a cancelled job stops


class Runner:
    def __init__(self, registry: Registry, server: ForkServer, stop: StopRequest, *, spare: bool = False) -> None:
        self._is_spare = spare
        self._registry = registry
        self._leases = registry.leases
        self._limits = registry.settings.limits
        self._server = server
        self._stop = stop

    def drain(self) -> None:
        """Run jobs until none is left. If the database is down, the sweeper will notify again."""
        with suppress(Unavailable):
            while not self._stop.made and (claim := self._leases.claim(spare=self._is_spare)):
                self._run(claim)
                # The job may have queued more parts than this worker can take.
                if (others := self._registry.jobs.queue_depth() - 1) > 0:
                    self._registry.notifier.top_up(others)

    def _run(self, claim: Claim) -> None:
        ids = {"job_id": claim.parent_id or claim.id, "request_id": claim.request_id}
        with structlog.contextvars.bound_contextvars(**ids, kind=claim.kind, attempt=claim.attempt):
            log.info("attempt began")
            began = time.monotonic()
            try:
                self._supervise(claim)
            except LeaseLost:
                self._leases.abandon(claim)
            log.info("attempt ended", seconds=round(time.monotonic() - began, 3))

    def _supervise(self, claim: Claim) -> None:
        began = renewed = time.monotonic()
        oom_kills = _oom_kills()
        self._server.start(claim)
        while (status := self._server.wait(_LOOK_SECONDS)) is None:
            if self._stop.made:
                self._server.kill()
                return self._leases.release(claim)
            seconds = claim.earlier_seconds + time.monotonic() - began
            if self._is_spare and seconds > scheduling.SPARE_SECONDS:
                self._server.kill()
                return self._leases.evict(claim)
            breach = self._breach(seconds)
            if not breach and time.monotonic() > renewed + _HEARTBEAT_SECONDS:
                breach, renewed = self._heartbeat(claim), time.monotonic()
            if breach:
                self._server.kill()
                log.warning("job stopped", reason=breach)
                return self._leases.fail(claim, breach)
        if status == LEASE_LOST:
            raise LeaseLost
        if status == POSTPONED:
            time.sleep(_OUTAGE_SECONDS)
        elif status == -signal.SIGKILL and _oom_kills() > oom_kills:
            self._leases.fail(claim, OUT_OF_MEMORY)
        elif status != 0:
            log.warning("job crashed", status=status)
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            self._leases.lose(claim, f"Its process crashed ({how}).")
        return None

    def _heartbeat(self, claim: Claim) -> str | None:
        """Renew the lease. Returns the reason to stop a trial that has overrun, unless no other trial has a model."""
        gauges = self._server.gauges
        try:
            self._leases.renew(claim, gauges.progress)
            if (
                claim.parent_id
                and time.monotonic() > gauges.overdue_at
                and self._leases.has_saved_part(claim.parent_id)
            ):
                return "It was stopped for overrunning its share of the budget."
        except Unavailable:
            pass  # the sweeper is as blind as we are, and waits a lease before it takes any job back
        except LeaseLost:
            self._server.kill()
            raise
        return None

    def _breach(self, seconds: float) -> str | None:
        limits = self._limits
        if seconds > limits.job_seconds:
            return f"The job ran for more than {limits.job_seconds:g} seconds, which is the limit job_seconds."
        with suppress(psutil.NoSuchProcess):
            if self._server.child and psutil.Process(self._server.child).memory_info().rss > limits.job_memory_bytes:
                allowed = limits.spell("job_memory_bytes", limits.job_memory_bytes)
                return f"{OUT_OF_MEMORY} The limit job_memory_bytes is {allowed}."
        return None


def _oom_kills() -> int:
    """How many processes Linux has ended for want of memory, in any container."""
    with suppress(OSError, ValueError):
        words = Path("/proc/vmstat").read_text().split()
        return int(words[words.index("oom_kill") + 1])
    return 0
