"""Wakes workers with a Celery message. The message names no job, so losing or doubling one does no harm."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import structlog
from celery import Celery
from kombu import Connection, Producer

from chaoscast_registry import embedded_broker
from chaoscast_registry.settings import Settings

log = structlog.get_logger()

TASK = "chaoscast.ring"  # brokers may hold messages of this name from an earlier release
QUEUE = "chaoscast"
_MOST_MESSAGES = 8
_TIMEOUT_SECONDS = 2


def celery_app(settings: Settings, *, timeout: float) -> Celery:
    # Celery lets its own variables override any setting, and they would be another project's.
    for variable in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[variable]
    app = Celery("chaoscast", set_as_current=False, fixups=[])
    app.conf.update(task_default_queue=QUEUE, task_ignore_result=True, broker_connection_timeout=timeout)
    if settings.broker_url is None:
        app.conf.update(embedded_broker.configuration(settings.home, QUEUE))
    else:
        timeouts = {"socket_timeout": timeout, "socket_connect_timeout": timeout}
        app.conf.update(broker_url=_verified(settings.broker_url.get_secret_value()), broker_transport_options=timeouts)
    return app


def _verified(url: str) -> str:
    """Left to itself, kombu checks no certificate. Options in the URL, such as `ssl_ca_certs`, are kept."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    options = {"ssl_cert_reqs": "required", **dict(parse_qsl(parts.query))}
    options.setdefault("ssl_check_hostname", str(options["ssl_cert_reqs"] not in ("none", "CERT_NONE")))
    return parts._replace(query=urlencode(options)).geturl()


class Notifier:
    """It never raises and never waits long: the sweeper notifies again for any job that is still waiting."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings, timeout=_TIMEOUT_SECONDS)
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._quiet_until = 0.0

    def notify(self) -> None:
        self._send(lambda channel: 1)

    def top_up(self, waiting: int) -> None:
        """Make sure that the broker holds a message for each of the `waiting` jobs, up to a few."""
        self._send(lambda channel: min(waiting, _MOST_MESSAGES) - channel.queue_declare(QUEUE).message_count)

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _send(self, count: Callable[[Any], int]) -> None:
        with self._lock:
            if time.monotonic() < self._quiet_until:
                return
            try:
                if self._connection is None:
                    self._connection = self._app.connection_for_write()
                    self._connection.ensure_connection(max_retries=0)
                channel = self._connection.default_channel
                for _ in range(count(channel)):
                    self._app.send_task(TASK, producer=Producer(channel), retry=False, ignore_result=True)
            except Exception as error:  # each transport has errors of its own
                is_untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)  # the text itself may hold a password
                log.warning(
                    "broker unavailable", cause="untrusted certificate" if is_untrusted else type(error).__name__
                )
                self._quiet_until = time.monotonic() + _TIMEOUT_SECONDS
                self._disconnect()

    def _disconnect(self) -> None:
        if self._connection is not None:
            with suppress(Exception):
                self._connection.release()
            self._connection = None
