"""Running the API on uvicorn."""

import gc
import signal
from types import FrameType

import structlog
import uvicorn

from chaoscast_api.app import create_app
from chaoscast_api.auth import is_loopback
from chaoscast_api.service import Service
from chaoscast_api.thread_pools import heavy_threads
from chaoscast_emulators.kernels.threads import CORES
from chaoscast_registry.settings import Settings

log = structlog.get_logger()

_GRACE_SECONDS = 10
_IDLE_SECONDS = 75  # longer than clients and proxies keep a connection, so that they are the ones to close it


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's own, this does not raise the signal again at the end, so the caller can clean up."""
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self.should_exit = self._service.job_watch.is_stopping = True


def serve(settings: Settings, host: str, port: int) -> None:
    """Answer requests until SIGTERM or SIGINT, and finish those under way. The database must be migrated."""
    app = create_app(settings, is_exposed=not is_loopback(host))
    service: Service = app.state.service
    if not is_loopback(host) and not service.registry.keys.keyring().in_force:
        # No key is made and shown here, because whatever a server prints ends up in a log.
        log.warning("requests are refused until a key exists", command="chaoscast keys create NAME --scope write")
    CORES.limit = heavy_threads()
    gc.freeze()  # a full collection would otherwise walk all that was imported, in the middle of some request
    gc.enable()
    config = uvicorn.Config(
        app,
        host=host,
        port=port,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    _Server(config, service).run()
