"""Timing two implementations of the same work."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Work = Callable[[], NDArray[Any]]


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    ours: float
    theirs: float
    """Both in seconds, or in bytes."""
    target: float | None = None
    """The least that theirs / ours should be."""
    measure: Literal["CPU", "wall", "memory"] = "CPU"


@dataclass(frozen=True)
class Rate:
    """Of one step of one member."""

    work: str
    seconds: float
    multiplications: float
    precision: type[np.floating]


def fastest(
    works: Mapping[str, Callable[[], object]], rounds: int = 9, clock: Callable[[], float] = time.process_time
) -> dict[str, float]:
    """The least time of each. They take turns, so that all meet the same load."""
    times = dict.fromkeys(works, np.inf)
    for _ in range(rounds):
        for name, work in works.items():
            began = clock()
            work()
            times[name] = min(times[name], clock() - began)
    return times


def race(ours: Work, peers: Mapping[str, Work], tolerance: float, rounds: int = 9) -> dict[str, float]:
    """The least CPU time of `ours` and of each peer, whose output must agree with ours."""
    for name, peer in peers.items():
        agree(name, ours(), peer(), tolerance)
    return fastest({"ours": ours, **peers}, rounds)


def agree(peer: str, ours: NDArray[Any], theirs: NDArray[Any], tolerance: float) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=False, err_msg=f"{peer} disagrees")


def peak_rate(precision: type[np.floating]) -> float:
    """Multiplications a second in a large matrix product."""
    size = 1024
    square = np.ones((size, size), precision)
    return size**3 / fastest({"product": lambda: square @ square})["product"]
