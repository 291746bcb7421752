"""Large runs on several threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from chaoscast_emulators import Trajectories
from chaoscast_emulators.forecasting.forecast import forecast_batch
from chaoscast_emulators.forecasting.request import BatchRequest
from chaoscast_emulators.kernels import threads
from chaoscast_emulators.kernels.threads import CORES, ThreadedStepper
from tests.emulators.forecasting.models import ask, calibrated, roll
from tests.emulators.truth import lorenz

LARGE = 10**9
FAMILIES = {
    "linear": {"family": "linear", "delays": 2},
    "features": {"family": "features", "units": 40},
    "esn": {"family": "esn", "units": 40, "warmup": 8},
    "local": {"family": "local", "neighbours": 12},
    "polynomial": {"family": "polynomial", "form": "map", "degree": 2},
    "shared": {"family": "tdm", "units": 20, "delays": 3, "tries": 500, "shared": True},
}


class Spy:
    """A stepper that notes the thread and the members of each call, and first calls `meet`."""

    def __init__(self, meet=lambda: None):
        self.calls, self.meet = [], meet

    def advance(self, carry, forcing, noise=None):
        self.calls.append((threading.get_ident(), len(carry)))
        self.meet()
        return carry, np.zeros((*forcing.shape[:2], 1))


def run(spy, members, cost):
    ThreadedStepper(spy, cost, 0).advance(np.zeros((members, 1)), np.zeros((members, 10, 0)))
    return sorted(count for _, count in spy.calls)


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(CORES, "limit", 3)


@pytest.mark.parametrize("name", FAMILIES)
def test_results_do_not_depend_on_the_thread_count(name, monkeypatch):
    states = lorenz(800)
    emulator = calibrated(Trajectories.of(states), **FAMILIES[name])
    histories = np.array([states[first : first + 30] for first in range(0, 700, 100)])
    monkeypatch.setattr(threads, "_THREAD_WORK", 1)
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))

    def results(limit):
        CORES.limit = limit
        batch = forecast_batch(emulator, BatchRequest(histories=histories, steps=12))
        _, rolled = roll(emulator, history=histories[0], steps=12, members=5, block_steps=5)
        return (
            [(each.states, each.upper) for each in batch],
            ask(emulator, histories[0], 12, members=29).members,
            rolled,
        )

    expected = results(1)
    assert not started
    for limit in (2, 5):
        np.testing.assert_equal(results(limit), expected)
    assert started


def test_a_large_run_uses_every_core_at_once():
    assert run(Spy(threading.Barrier(3, timeout=60).wait), 10, LARGE) == [3, 3, 4]


@pytest.mark.parametrize(("members", "cost"), [(100, 1000), (1, LARGE)])
def test_a_small_or_single_run_stays_on_its_own_thread(members, cost):
    run(spy := Spy(), members, cost)
    assert spy.calls == [(threading.get_ident(), members)]


def test_runs_that_overlap_share_the_cores():
    running, may_end = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as other:
        first = other.submit(run, Spy(lambda: (running.set(), may_end.wait(60))), 2, LARGE)
        assert running.wait(60)
        second = run(Spy(), 12, LARGE)
        may_end.set()
    assert (first.result(), second) == ([1, 1], [12])
    assert run(Spy(), 12, LARGE) == [4, 4, 4]


def test_a_fault_on_a_helper_is_raised_and_frees_the_cores():
    caller = threading.get_ident()
    with pytest.raises(ZeroDivisionError):
        run(Spy(lambda: 1 / (threading.get_ident() == caller)), 12, LARGE)
    assert run(Spy(), 12, LARGE) == [4, 4, 4]


@pytest.mark.parametrize(("given", "parts"), [("1", [12]), ("4", [3, 3, 3, 3])])
def test_the_default_is_the_share_that_a_worker_sets(given, parts, monkeypatch):
    CORES.limit = None
    monkeypatch.setenv("OMP_NUM_THREADS", given)
    assert run(Spy(), 12, LARGE) == parts
