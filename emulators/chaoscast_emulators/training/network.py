"""A fitted network as plain arrays: how it is stored, run and looked into, all without torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import Floats, Integers, NamedArrays, Singles
from chaoscast_emulators.kernels.stepper import Stepper, WindowStepper

Activation: TypeAlias = Literal["relu", "silu", "tanh", "sigmoid", "gelu"]
_CACHE_LINE = 64


class Layer(NamedTuple):
    weights: NDArray[np.floating]
    """(tap, input, unit). A dense layer has one tap. Tap `t` of a convolution reads `t − taps // 2` sites ahead."""
    bias: NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Network:
    """Works on (window, site, channel). A dense network has one site, whose channels are the whole window."""

    hidden: tuple[Layer, ...]
    readout: Layer
    activation: Activation
    increments: bool
    """Whether the read-out is added to the present state."""
    ring: bool

    def to_arrays(self) -> NamedArrays:
        arrays: NamedArrays = {"increments": np.array([self.increments])}
        for index, layer in enumerate((*self.hidden, self.readout)):
            arrays |= {f"weights{index}": layer.weights, f"bias{index}": layer.bias}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: NamedArrays, activation: Activation, ring: bool) -> Self:
        count = sum(name.startswith("weights") for name in arrays)
        *hidden, readout = (Layer(arrays[f"weights{index}"], arrays[f"bias{index}"]) for index in range(count))
        return cls(tuple(hidden), readout, activation, bool(arrays["increments"][0]), ring)

    def for_kernel(self, lags: Integers) -> tuple[Integers, Singles, Integers, int, Floats, bool]:
        from chaoscast_emulators.kernels.network import ACTIVATIONS

        return lags, *self._packed, ACTIVATIONS.index(self.activation), self._packed_readout(), self.increments

    def stepper(self, lags: Integers) -> Stepper:
        from chaoscast_emulators.kernels.network import run_dense, run_ring

        model = self.for_kernel(lags)
        if not self.ring:
            return WindowStepper(lags, lambda tape, noise: run_dense(tape, noise, *model))
        taps, channels, _ = self.hidden[0].weights.shape
        return WindowStepper(lags, lambda tape, noise: run_ring(tape, noise, *model, taps, channels // len(lags) - 1))

    def activations(self, inputs: NDArray[np.floating]) -> list[Singles]:
        """Each hidden layer's (window, site, unit), exactly as the kernel computes them."""
        from chaoscast_emulators.kernels.network import ACTIVATIONS, apply_layer

        packed, table = self._packed
        found, values, kind = [], inputs.astype(np.float32), ACTIVATIONS.index(self.activation)
        for layer, (at, depth, width) in zip(self.hidden, table.tolist(), strict=True):
            rows = stencils(values, len(layer.weights))
            values = np.empty((*inputs.shape[:2], width), np.float32)
            apply_layer(
                values.reshape(-1), 0, rows.reshape(-1), depth, len(rows), packed, at, depth, width, kind, False
            )
            found.append(values[:, :, : len(layer.bias)])
        return found

    def frozen(self, levels: Sequence[Floats]) -> Self:
        """Each hidden unit whose level is not NaN is held at it. The level moves into the next layer's bias."""
        following = []
        for level, (weights, bias) in zip(levels, (*self.hidden[1:], self.readout), strict=True):
            units, cut = np.flatnonzero(~np.isnan(level)), weights.copy()
            cut[:, units] = 0
            shift = level[units] @ weights[:, units].sum(axis=0, dtype=np.float64)
            following.append(Layer(cut, (bias + shift).astype(bias.dtype)))
        return replace(self, hidden=(self.hidden[0], *following[:-1]), readout=following[-1])

    @cached_property
    def _packed(self) -> tuple[Singles, Integers]:
        from chaoscast_emulators.kernels.simd import LANES

        panels, table, at = [], [], 0
        for index, layer in enumerate(self.hidden):
            weights = _padded(layer.weights, 1, LANES) if index else layer.weights
            matrix = _padded(np.vstack([layer.bias, weights.reshape(-1, len(layer.bias))]), 1, LANES)
            panels.append(matrix.reshape(len(matrix), -1, LANES).transpose(1, 0, 2).ravel())
            table.append((at, len(matrix) - 1, matrix.shape[1]))
            at += matrix.size
        spare = np.empty(at + _CACHE_LINE, np.float32)
        aligned = spare[-spare.ctypes.data % _CACHE_LINE // spare.itemsize :][:at]
        return np.concatenate(panels, out=aligned), np.array(table)

    def _packed_readout(self) -> Floats:
        weights, bias = self.readout
        matrix = _padded(weights, 1, self._packed[1][-1, 2]).reshape(-1, len(bias))
        return np.ascontiguousarray(np.vstack([matrix, bias]).T, dtype=np.float64)


def neighbours(sites: int, taps: int) -> Integers:
    """(site, tap): the site that each tap reads."""
    return (np.arange(sites)[:, None] + np.arange(taps) - taps // 2) % sites


def stencils(values: Singles, taps: int) -> Singles:
    """From (window, site, channel) to (window × site, tap × channel)."""
    _, sites, channels = values.shape
    return np.take(values, neighbours(sites, taps), axis=1).reshape(-1, taps * channels)


def input_columns(delays: int, variables: int, forcings: int, ring: bool) -> Integers:
    """(site, channel): where each input of the network stands in a flat window."""
    flat = np.arange(delays * (variables + forcings)).reshape(delays, -1)
    if not ring:
        return flat.reshape(1, -1)
    return np.stack([flat[:, [site, *range(variables, variables + forcings)]].ravel() for site in range(variables)])


def _padded(array: NDArray[np.floating], axis: int, multiple: int) -> NDArray[np.floating]:
    return np.pad(array, [(0, -size % multiple if index == axis else 0) for index, size in enumerate(array.shape)])
