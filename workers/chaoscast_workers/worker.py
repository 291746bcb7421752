"""A worker: a Celery consumer whose one task is to run jobs until none is left."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import structlog

from chaoscast_registry import Registry
from chaoscast_registry.errors import Unavailable
from chaoscast_registry.notifier import TASK, celery_app
from chaoscast_registry.settings import Settings
from chaoscast_workers.fork_server import ForkServer
from chaoscast_workers.processes import StopRequest
from chaoscast_workers.runner import Runner

log = structlog.get_logger()

_SPARE_LOOK_SECONDS = 0.5


def run_worker(settings: Settings) -> None:
    """Until SIGTERM or SIGINT, when it hands back the job that it has, or until a part of it dies."""
    server = ForkServer(settings)  # first, while there are no threads
    stop = StopRequest()
    runner = Runner(Registry(settings), server, stop)
    busy = threading.Lock()

    def answer() -> None:
        with busy:
            try:
                runner.drain()
            except Exception:
                # The child's state is unknown. A fresh worker takes this one's place, and the sweeper its job.
                log.exception("worker failed")
                stop.made = True

    # Celery has a thread of its own, as its shutdown can wait for ever on a frozen broker.
    consumer = threading.Thread(target=_celery_worker(settings, answer).start, daemon=True)
    consumer.start()
    while not stop.made and consumer.is_alive() and server.process.is_alive():
        time.sleep(0.1)
    stop.made = True
    with busy:
        os._exit(0)


def run_spare_worker(settings: Settings) -> None:
    """Runs brief jobs while long ones hold every worker. It takes no messages, which are for the regular workers."""
    server = ForkServer(settings)
    stop, registry = StopRequest(), Registry(settings)
    runner, looks = Runner(registry, server, stop, spare=True), 0
    while not stop.made and server.process.is_alive():
        time.sleep(_SPARE_LOOK_SECONDS)
        with suppress(Unavailable):
            looks = looks + 1 if registry.leases.needs_spare() else 0
        if looks > 2:  # by when an idle worker would have taken the job
            runner.drain()
            looks = 0
    os._exit(0)


def _celery_worker(settings: Settings, answer: Callable[[], None]) -> Any:
    app = celery_app(settings, timeout=5)
    on_redis = settings.broker_url is not None
    app.conf.update(
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_disable_prefetch=on_redis,
        # With a count of 1, one failed acknowledgement would stall a Redis consumer for good.
        worker_prefetch_multiplier=100 if on_redis else 1,
    )
    app.task(name=TASK)(answer)
    return app.WorkController(
        pool_cls="threads",
        concurrency=1,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        ready_callback=_keep_looking,
    )


def _keep_looking(consumer: Any) -> None:
    """Redis's event loop notices that the worker is free again only when it wakes, which is once a second."""
    if consumer.hub is not None:
        consumer.hub.call_repeatedly(0.05, lambda: None)
