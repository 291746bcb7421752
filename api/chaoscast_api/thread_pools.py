"""Thread pools for forecasts and figures. Each kind has its own, so that slow work never delays other requests."""

import asyncio
import contextvars
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

from fastapi.concurrency import run_in_threadpool

from chaoscast_api.backpressure import TRANSFER
from chaoscast_api.errors import TooBusy
from chaoscast_emulators.kernels.threads import STOP
from chaoscast_registry.settings import usable_cores

Result = TypeVar("Result")

_QUICK_THREADS = 8
# Each takes a twentieth of a second at most.
_QUICK_BODY_BYTES = 2**20
_QUICK_WORK = 2e8
_QUICK_VALUES = 200_000
# A few milliseconds of each. The way to a thread and back would add a tenth to that.
INSTANT_BODY_BYTES = 2**15
_INSTANT_WORK, _INSTANT_VALUES = 1e8, 10_000
_BYTES_PER_VALUE = 24  # a state and the two edges of its band


@dataclass(frozen=True)
class Computation(Generic[Result]):
    """A validated request: what to run, and how large it is."""

    run: Callable[[], Result]
    work: float
    values: float

    @property
    def is_quick(self) -> bool:
        return self.work <= _QUICK_WORK and self.values <= _QUICK_VALUES

    @property
    def is_instant(self) -> bool:
        return self.work <= _INSTANT_WORK and self.values <= _INSTANT_VALUES


class FairPool:
    """Each key may queue only as much work as there are threads. The rest waits outside, so keys take turns."""

    def __init__(self, threads: int, name: str) -> None:
        self._executor = ThreadPoolExecutor(threads, name)
        self._slots: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(threads))

    async def run(self, work: Callable[[], Result], answer_bytes: int = 0) -> Result:
        """If the client leaves, work that waits is dropped, and a model that runs is stopped."""
        stop = threading.Event()
        try:
            return await TRANSFER.get().unless_disconnected(self._in_turn(work, answer_bytes, stop))
        finally:
            stop.set()

    async def run_brief(self, work: Callable[[], Result]) -> Result:
        """For work that is not worth watching the client for, unless it has to wait."""
        return await (self.run(work) if self._slots[TRANSFER.get().owner].locked() else self._in_turn(work))

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    async def _in_turn(
        self, work: Callable[[], Result], answer_bytes: int = 0, stop: threading.Event | None = None
    ) -> Result:
        transfer, context = TRANSFER.get(), contextvars.copy_context()
        context.run(STOP.set, stop)
        async with self._slots[transfer.owner]:
            await transfer.reserve(answer_bytes)
            return await asyncio.get_running_loop().run_in_executor(self._executor, context.run, work)


class ThreadPools:
    def __init__(self, most_slow: int) -> None:
        self.figures = FairPool(1, "figures")  # matplotlib draws one at a time
        self._quick = FairPool(_QUICK_THREADS, "quick")
        self._slow = FairPool(heavy_threads(), "slow")
        self._most_slow = most_slow
        self._slow_counts: Counter[str] = Counter()
        self._at_hand = 0

    async def compute(self, prepare: Callable[[], Computation[Result]], body_bytes: int) -> Result:
        """A quick request is prepared and run in one visit to a thread."""

        def run_if_quick() -> Result | Computation[Result]:
            computation = prepare()
            return computation.run() if computation.is_quick else computation

        outcome = await (self.slowly if body_bytes > _QUICK_BODY_BYTES else self._quick.run_brief)(run_if_quick)
        if isinstance(outcome, Computation):
            return await self.slowly(outcome.run, int(_BYTES_PER_VALUE * outcome.values))
        return outcome

    async def compute_at_hand(self, computation: Computation[Result]) -> Result:
        """For one that needs no store. The event loop itself runs an instant one, unless others are waiting."""
        self._at_hand += 1
        try:
            await asyncio.sleep(0)  # lets those that have arrived be counted
            if self._at_hand == 1 and computation.is_instant:
                return computation.run()
            return await self.compute(lambda: computation, 0)
        finally:
            self._at_hand -= 1

    async def read(self, parse: Callable[[], Result], body_bytes: int) -> Result:
        """Parsing takes many times a body's size in memory, so large bodies take turns."""
        return await (self.slowly(parse) if body_bytes > _QUICK_BODY_BYTES else run_in_threadpool(parse))

    async def slowly(self, work: Callable[[], Result], answer_bytes: int = 0) -> Result:
        owner = TRANSFER.get().owner
        if self._slow_counts[owner] >= self._most_slow:
            raise TooBusy(
                f"{self._most_slow} of your large requests are under way, which is the limit slow_forecasts. "
                "Try again later, or submit a rollout."
            )
        self._slow_counts[owner] += 1
        try:
            return await self._slow.run(work, answer_bytes)
        finally:
            self._slow_counts[owner] -= 1

    def close(self) -> None:
        for pool in (self.figures, self._quick, self._slow):
            pool.close()


def heavy_threads() -> int:
    """One core stays free for everything else."""
    return max(1, usable_cores() - 1)
