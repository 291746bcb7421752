"""Timing two implementations of the same work."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Work = Callable[[], NDArray[Any]]


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    ours: float
    theirs: float
    """Both in CPU seconds."""
    multiplications: float | None = None
    """How many the work needs, if it is mostly matrix products."""


def fastest(works: Mapping[str, Work], rounds: int = 9) -> dict[str, float]:
    """The least CPU time of each. They take turns, so that all meet the same load."""
    times = dict.fromkeys(works, np.inf)
    for _ in range(rounds):
        for name, work in works.items():
            began = time.process_time()
            work()
            times[name] = min(times[name], time.process_time() - began)
    return times


def race(work: str, ours: Work, peers: Mapping[str, Work], tolerance: float, multiplications: float) -> list[Row]:
    for name, peer in peers.items():
        np.testing.assert_allclose(ours(), peer(), rtol=0, atol=tolerance, err_msg=f"{work}: {name} disagrees")
    times = fastest({"ours": ours, **peers})
    return [Row(work, name, times["ours"], times[name], multiplications) for name in peers]


def peak_rate() -> float:
    """Multiplications a second in a large float32 matrix product."""
    size = 1024
    square = np.ones((size, size), np.float32)
    return size**3 / fastest({"product": lambda: square @ square})["product"]
