"""Forked processes that end with their parent."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess

import structlog

log = structlog.get_logger()

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_PR_SET_PDEATHSIG = 1


def fork(target: Callable[[], object], name: str, *, stoppable: bool = True) -> BaseProcess:
    """Run `target` in a copy of this process, which must have no database connection and no busy thread.

    Ctrl-C reaches a whole process group. A process that is not `stoppable` ignores it, and leaves the stopping to its
    parent.
    """
    parent = os.getpid()

    def run() -> None:
        _end_with(parent)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL if stoppable else signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        try:
            target()
        except Exception:
            log.exception("process failed", process=name)
            sys.exit(1)

    process = multiprocessing.get_context("fork").Process(target=run, name=name)
    # The child must not meet a signal with its parent's handlers.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    return process


class StopRequest:
    """Whether SIGTERM or SIGINT has come. It is a plain flag, as a signal handler may take no lock."""

    def __init__(self) -> None:
        self.made = False
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "made", True))


def _end_with(parent: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    else:
        threading.Thread(target=_watch, args=[parent], daemon=True).start()
    if os.getppid() != parent:
        os._exit(1)


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
