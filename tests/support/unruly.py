"""The `chaoscast` command, but a linear candidate misbehaves in the way that its `delays` stand for."""

import os
import signal
import sys
import time

import numpy as np
from threadpoolctl import threadpool_info

from chaoscast_emulators.base import InputError

HANGS, CRASHES, HOARDS, OVERREACHES, RAISES, COUNTS_THREADS, SLOW = range(11, 18)


def misbehave(delays):
    if delays == HANGS:
        time.sleep(3600)
    if delays == CRASHES:
        os.kill(os.getpid(), signal.SIGKILL)
    if delays == HOARDS:
        hoard = [np.ones(2**23) for _ in range(12)]
        time.sleep(3600 + len(hoard))
    if delays == OVERREACHES:
        np.empty(2**57)
    if delays == RAISES:
        raise KeyError("/a/secret/path")
    if delays == COUNTS_THREADS:
        raise InputError(f"{ {pool['num_threads'] for pool in threadpool_info()} } {'torch' in sys.modules}")
    if delays == SLOW:
        time.sleep(1)


def main():
    from chaoscast.cli import main
    from chaoscast_emulators.families.linear import LinearSpec

    fit = LinearSpec.fit
    LinearSpec.fit = lambda spec, task: misbehave(spec.delays) or fit(spec, task)
    main()


if __name__ == "__main__":
    main()
