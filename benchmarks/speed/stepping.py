"""Closed loops of networks."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from benchmarks.speed.peers import onnx_loop, torch_loop
from benchmarks.speed.race import Row, race
from chaoscast_emulators.training.network import Activation, Layer, Network

_GAIN = 0.7  # the map then contracts, so that whole runs can be compared; time does not depend on the weights


def rows() -> Iterator[Row]:
    activations: tuple[Activation, ...] = ("relu", "silu")
    for activation in activations:
        network = _network((3, 128, 128, 3), activation, taps=1)
        yield from _race(f"mlp 3-128-128-3, {activation}, one trajectory", network, 1, 3, 2000)
        yield from _race(f"mlp 3-128-128-3, {activation}, 256 members", network, 256, 3, 100)
    yield from _race("cnn 32-32-32, silu, 40 sites", _network((1, 32, 32, 32, 1), "silu", taps=5), 1, 40, 300)
    yield from _race("cnn 128-128, relu, 40 sites", _network((1, 128, 128, 1), "relu", taps=5), 1, 40, 100)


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


def _race(work: str, network: Network, members: int, variables: int, steps: int) -> list[Row]:
    start = np.random.default_rng(1).standard_normal((members, variables), np.float32)
    stepper, forcing = network.stepper(np.arange(1)), np.empty((members, steps, 0))
    in_torch, in_onnx = torch_loop(network), onnx_loop(network, members, variables)
    weights = sum(layer.weights.size for layer in (*network.hidden, network.readout))
    return race(
        f"{work}, {steps:,} steps",
        lambda: stepper.advance(start.astype(np.float64), forcing)[1],
        {"torch": lambda: in_torch(start, steps), "ONNX Runtime": lambda: in_onnx(start, steps)},
        tolerance=1e-5,
        multiplications=weights * members * steps * (variables if network.ring else 1),
    )
