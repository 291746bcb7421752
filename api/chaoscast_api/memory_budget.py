"""A limit on the bytes that requests hold in memory at once, of which no key can take all."""

import asyncio
from collections import Counter
from collections.abc import Callable
from functools import partial

from chaoscast_api.errors import TooBusy

_KEY_SHARE = 0.5
_UNFORESEEN_SHARE = 0.75  # so that a key whose large forecasts fill its share still gets its other answers


class MemoryBudget:
    """For the event loop only. Taking bytes returns the function that gives them back."""

    def __init__(self, limit: int, patience: float) -> None:
        self._limit = limit
        self._patience = patience
        self._held: Counter[str] = Counter()
        self._freed = asyncio.Event()

    async def take(self, owner: str, size: int) -> Callable[[], None]:
        """Wait until the bytes fit. More than a key's share fits once the key holds nothing else."""
        try:
            async with asyncio.timeout(self._patience):
                while not self._fits(owner, size, _KEY_SHARE):
                    await self._freed.wait()
        except TimeoutError:
            raise _too_busy() from None
        return self._hold(owner, size)

    def take_now(self, owner: str, size: int) -> Callable[[], None]:
        """For bytes that exist already, and would only add up while they waited."""
        if not self._fits(owner, size, _UNFORESEEN_SHARE):
            raise _too_busy()
        return self._hold(owner, size)

    def _counted(self, size: int) -> int:
        return min(size, int(_KEY_SHARE * self._limit))

    def _fits(self, owner: str, size: int, share: float) -> bool:
        size = self._counted(size)
        return self._held[owner] + size <= share * self._limit and self._held.total() + size <= self._limit

    def _hold(self, owner: str, size: int) -> Callable[[], None]:
        self._held[owner] += self._counted(size)
        return partial(self._give_back, owner, self._counted(size))

    def _give_back(self, owner: str, size: int) -> None:
        self._held[owner] -= size
        self._freed.set()
        self._freed = asyncio.Event()


def _too_busy() -> TooBusy:
    return TooBusy(
        "Too many large requests or unread answers are under way, which is the limit buffered_bytes. Try again later."
    )
