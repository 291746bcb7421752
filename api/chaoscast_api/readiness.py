"""Whether the array store's settings are right, for the readiness probe."""

import asyncio
import time

from chaoscast_registry.errors import Misconfigured, Unavailable
from chaoscast_registry.files import Files

_RECHECK_SECONDS = 5
_WAIT_SECONDS = 5


class StoreCheck:
    """Once the store has answered, an outage does not count: forecasts work, and no replica would do better."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._fault: str | None = "The array store has not answered yet."
        self._checked_at = -float("inf")
        self._check: asyncio.Task[None] | None = None

    async def require(self) -> None:
        """While all is well, this does not wait for the store."""
        if self._check is None or (self._check.done() and time.monotonic() > self._checked_at + _RECHECK_SECONDS):
            self._check = asyncio.create_task(asyncio.to_thread(self._refresh))
        if self._fault:
            await asyncio.wait([self._check], timeout=_WAIT_SECONDS)
        if self._fault:
            raise Unavailable(self._fault)

    def _refresh(self) -> None:
        try:
            self._files.check()
            self._fault = None
        except Unavailable as error:
            if self._fault or isinstance(error, Misconfigured):
                self._fault = str(error)
        self._checked_at = time.monotonic()
