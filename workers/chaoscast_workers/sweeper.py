"""Periodic recovery: expires leases, notifies workers again, and collects garbage. Any number may run at once."""

import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import structlog

from chaoscast_registry import Registry, garbage_collection
from chaoscast_registry.errors import Misconfigured, Unavailable
from chaoscast_registry.settings import Settings

log = structlog.get_logger()

_PERIOD_SECONDS = 0.5
_PULSE_SECONDS = 5
_JOB_ID = "[0-9a-f]" * 32  # the home may also hold files of its user's own


class Sweeper:
    def __init__(self, registry: Registry, pulse: Path | None = None) -> None:
        self._registry = registry
        self._pulse = pulse
        self._last_look = self._watching_since = -float("inf")

    def take_back_jobs(self) -> None:
        """Requeue the jobs of silent workers. After a pause, which may have hit them too, they get a lease to renew."""
        lease = self._registry.settings.lease_seconds
        self._registry.ping()
        now = time.time()  # unlike the monotonic clock, it runs while a laptop sleeps
        if not 0 <= now - self._last_look <= max(lease / 2, 3 * _PERIOD_SECONDS):
            self._watching_since = now
        self._last_look = now
        if now - self._watching_since >= lease:
            for claim in self._registry.leases.expire():
                log.warning("lease expired", job_id=claim.parent_id or claim.id, attempt=claim.attempt)

    def beat(self) -> None:
        """Touch the pulse file, unless the database is away or the array store refuses this process."""
        if self._pulse is None:
            return
        self._registry.ping()
        try:
            self._registry.files.check()
        except Misconfigured:
            return
        except Unavailable:
            pass  # an outage is no fault of this process
        self._pulse.touch()

    def notify(self) -> None:
        if waiting := self._registry.jobs.queue_depth():
            self._registry.notifier.top_up(waiting)

    def collect_garbage(self) -> None:
        for folder in self._registry.settings.scratch.glob(_JOB_ID):
            if not self._registry.leases.is_unfinished(folder.name):
                shutil.rmtree(folder, ignore_errors=True)
        garbage_collection.collect(self._registry.db, self._registry.files)


def run_sweeper(settings: Settings, pulse: Path | None = None) -> None:
    """Each chore has a thread, so that a frozen broker or array store holds up no other."""
    sweeper = Sweeper(Registry(settings), pulse)
    for chore in (sweeper.notify, sweeper.collect_garbage):
        threading.Thread(target=_repeat, args=[chore], daemon=True).start()
    threading.Thread(target=_repeat, args=[sweeper.beat, _PULSE_SECONDS], daemon=True).start()
    _repeat(sweeper.take_back_jobs)


def _repeat(chore: Callable[[], None], period: float = _PERIOD_SECONDS) -> None:
    while True:
        try:
            with suppress(Unavailable):
                chore()
        except Exception:
            log.exception("chore failed", chore=chore.__name__)
        time.sleep(period)
