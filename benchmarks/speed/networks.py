"""Closed loops of networks."""

import time
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from benchmarks.speed.peers import onnx_loop, torch_loop
from benchmarks.speed.race import Rate, Row, agree, fastest, race
from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.threads import CORES, ThreadedStepper
from chaoscast_emulators.training.network import Activation, Layer, Network

_GAIN = 0.7  # the map then contracts, so that whole runs can be compared; time does not depend on the weights
_DENSE = (3, 128, 128, 3)


def rows() -> Iterator[Row | Rate]:
    activations: tuple[Activation, ...] = ("silu", "relu")
    for activation in activations:
        name, network = f"`mlp` 3-128-128-3, {activation}", _network(_DENSE, activation, taps=1)
        yield from _race(f"{name}, one trajectory", network, 1, 3, 2000, targets=(25, 8))
        yield from _race(f"{name}, 256 members", network, 256, 3, 100, targets=(None, 1))
    default, papers = _network((1, 32, 32, 32, 1), "silu", taps=5), _network((1, 128, 128, 1), "relu", taps=5)
    yield from _race("`cnn` 32-32-32 (the default), 40 sites", default, 1, 40, 300, targets=(2, 2))
    yield from _race("`cnn` 128-128 (Scher and Messori's), 40 sites", papers, 1, 40, 100, targets=(2, 2))


def thread_rows() -> Iterator[Row]:
    network = _network(_DENSE, "silu", taps=1)
    stepper = ThreadedStepper(network.stepper(np.arange(1)), _weights(network), warm_up=0)
    start, forcing = np.random.default_rng(1).standard_normal((256, 3)), np.empty((256, 1000, 0))

    def on(threads: int) -> Floats:
        CORES.limit = threads
        states = stepper.advance(start, forcing)[1]
        CORES.limit = 1
        return states

    agree("one thread", on(2), on(1), tolerance=0)
    two, one = fastest({"two": lambda: on(2), "one": lambda: on(1)}, clock=time.perf_counter).values()
    yield Row("256 members of the `mlp`, 1,000 steps, on 2 threads", "the same on 1", two, one, measure="wall")


def _network(widths: tuple[int, ...], activation: Activation, taps: int) -> Network:
    rng = np.random.default_rng(0)
    *hidden, readout = (
        Layer(
            rng.normal(0, _GAIN / np.sqrt(taps * inputs), (taps, inputs, units)).astype(np.float32),
            rng.normal(0, 0.3, units).astype(np.float32),
        )
        for inputs, units in pairwise(widths)
    )
    return Network(tuple(hidden), readout, activation, increments=False, ring=taps > 1)


def _weights(network: Network) -> int:
    return sum(layer.weights.size for layer in (*network.hidden, network.readout))


def _race(
    work: str, network: Network, members: int, variables: int, steps: int, targets: tuple[float | None, float]
) -> Iterator[Row | Rate]:
    start = np.random.default_rng(1).standard_normal((members, variables), np.float32)
    stepper, forcing = network.stepper(np.arange(1)), np.empty((members, steps, 0))
    in_torch, in_onnx = torch_loop(network), onnx_loop(network, members, variables)
    peers = {"torch": lambda: in_torch(start, steps), "ONNX Runtime": lambda: in_onnx(start, steps)}
    times = race(lambda: stepper.advance(start.astype(np.float64), forcing)[1], peers, tolerance=1e-5)
    for peer, target in zip(peers, targets, strict=True):
        yield Row(f"{work}, a step", peer, times["ours"] / steps, times[peer] / steps, target)
    sites = variables if network.ring else 1
    yield Rate(work, times["ours"] / steps / members, _weights(network) * sites, np.float32)
