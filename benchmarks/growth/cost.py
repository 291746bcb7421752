"""What a piece of work costs a process of its own, as a job has. It needs Linux."""

import ctypes
import multiprocessing
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    bytes: int = 0
    """By how much the peak of resident memory rose. The data were there before."""


def measured(work: Callable[[], object]) -> tuple[Cost, Any]:
    """With the work's result, if that is bytes."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def run() -> None:
        ctypes.CDLL(None).malloc_trim(0)  # or a small run would hide in pages that the parent has freed
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        began, resident = time.process_time(), _peak()
        result = work()
        sender.send((Cost(time.process_time() - began, _peak() - resident), isinstance(result, bytes) and result))

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    sender.close()
    outcome = receiver.recv()
    child.join()
    return outcome


def _peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
