"""Sharing the members of a large run among threads. No member's numbers depend on the others, so none changes."""

import contextvars
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.stepper import Stepper

Part = TypeVar("Part")

_THREAD_WORK = 10_000_000  # multiplications; fewer do not repay starting a thread
_STEP_OVERHEAD = 100  # what moving a step's numbers costs, in multiplications
_STOPPABLE_WORK = 1_000_000_000  # between two looks at `STOP`; some tenths of a second

STOP: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("stop", default=None)
"""Once this event is set, the runs in its context raise `CancelledError`."""


class Cores:
    """Those of this process. Runs that overlap share them."""

    def __init__(self) -> None:
        self.limit: int | None = None
        """By default `OMP_NUM_THREADS`, which each worker sets to its share, or else all that the process may use."""
        self._busy = 0
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, wanted: int) -> Iterator[int]:
        """As many as are free, up to `wanted`. The caller's own thread is one, so it never waits."""
        with self._lock:
            count = max(1, min(wanted, (self.limit or _default_limit()) - self._busy))
            self._busy += count
        try:
            yield count
        finally:
            with self._lock:
                self._busy -= count


CORES = Cores()


def _default_limit() -> int:
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True, eq=False)
class ThreadedStepper:
    single: Stepper
    step_cost: int
    """The multiplications in one step of one member."""
    warm_up: int
    """The most rows of history that `start` steps through."""

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        steps = min(histories.shape[1] - 1, self.warm_up)
        carries = self._in_parts(lambda part: self.single.start(histories[part], forcing[part]), len(histories), steps)
        return carries[0] if len(carries) == 1 else np.concatenate(carries)

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        steps = forcing.shape[1]
        block = max(1, _STOPPABLE_WORK // (max(1, len(carry)) * (self.step_cost + _STEP_OVERHEAD)))
        if steps <= block or STOP.get() is None:
            return self._advance(carry, forcing, noise)
        blocks = []
        for first in range(0, steps, block):
            span = np.s_[:, first : first + block]
            carry, states = self._advance(carry, forcing[span], None if noise is None else noise[span])
            blocks.append(states)
        return carry, np.concatenate(blocks, axis=1)

    def _advance(self, carry: Floats, forcing: Floats, noise: Floats | None) -> tuple[Floats, Floats]:
        def run(part: slice) -> tuple[Floats, Floats]:
            return self.single.advance(carry[part], forcing[part], None if noise is None else noise[part])

        parts = self._in_parts(run, len(carry), forcing.shape[1])
        if len(parts) == 1:
            return parts[0]
        carries, states = zip(*parts, strict=True)
        return np.concatenate(carries), np.concatenate(states)

    def _in_parts(self, run: Callable[[slice], Part], members: int, steps: int) -> list[Part]:
        if (stop := STOP.get()) and stop.is_set():
            raise CancelledError
        worth = members * steps * (self.step_cost + _STEP_OVERHEAD) // _THREAD_WORK
        if not worth:
            return [run(slice(None))]
        # The threads end with the call, so the process stays safe to fork.
        with CORES.borrow(min(worth, members)) as count, ThreadPoolExecutor(count) as helpers:
            own, *others = (slice(*ends) for ends in pairwise(members * index // count for index in range(count + 1)))
            futures = [helpers.submit(contextvars.copy_context().run, run, part) for part in others]
            return [run(own), *(future.result() for future in futures)]
