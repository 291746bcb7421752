"""Thread pools for forecasts. Slow forecasts have a pool of their own, so that they never delay quick ones."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

from chaoscast_api.errors import Refusal
from chaoscast_registry.settings import usable_cores

Result = TypeVar("Result")

_QUICK_THREADS = 8
# About a twentieth of a second of each.
_QUICK_BODY_BYTES = 2**21
_QUICK_WORK = 2e8
_QUICK_VALUES = 200_000


@dataclass(frozen=True)
class Computation(Generic[Result]):
    """A validated request: what to run, and how large it is."""

    run: Callable[[], Result]
    work: float
    values: float

    @property
    def is_quick(self) -> bool:
        return self.work <= _QUICK_WORK and self.values <= _QUICK_VALUES


class ThreadPools:
    def __init__(self, most_slow: int) -> None:
        self._quick = ThreadPoolExecutor(_QUICK_THREADS, "quick")
        self._slow = ThreadPoolExecutor(heavy_threads(), "slow")
        self._most_slow = most_slow
        self._slow_count = 0

    async def compute(self, prepare: Callable[[], Computation[Result]], body_bytes: int) -> Result:
        """A quick request is prepared and run in one visit to a thread."""
        if body_bytes > _QUICK_BODY_BYTES:
            return await self._slowly(lambda: prepare().run())

        def run_if_quick() -> Result | Computation[Result]:
            computation = prepare()
            return computation.run() if computation.is_quick else computation

        outcome = await _on(self._quick, run_if_quick)
        return await self._slowly(outcome.run) if isinstance(outcome, Computation) else outcome

    def close(self) -> None:
        for pool in (self._quick, self._slow):
            pool.shutdown(wait=False, cancel_futures=True)

    async def _slowly(self, work: Callable[[], Result]) -> Result:
        if self._slow_count >= self._most_slow:
            raise Refusal(
                429,
                f"{self._most_slow} large forecasts are under way, which is the limit slow_forecasts. "
                "Try again later, or submit a rollout.",
            )
        self._slow_count += 1
        try:
            return await _on(self._slow, work)
        finally:
            self._slow_count -= 1


def heavy_threads() -> int:
    """One core stays free for everything else."""
    return max(1, usable_cores() - 1)


def _on(pool: ThreadPoolExecutor, work: Callable[[], Result]) -> asyncio.Future[Result]:
    return asyncio.get_running_loop().run_in_executor(pool, contextvars.copy_context().run, work)
