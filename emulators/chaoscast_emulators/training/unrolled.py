"""A convolutional network on a grid, in torch. It learns one step first, and then several fed by its own output."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.domains.mesh import Mesh
from chaoscast_emulators.training.adam import ACTIVATIONS, as_tensor
from chaoscast_emulators.training.examples import Recipe
from chaoscast_emulators.training.network import Activation, Layer, Network
from chaoscast_emulators.training.windows import Windows, batches

_CONVOLUTIONS: dict[int, Callable[..., torch.Tensor]] = {
    1: functional.conv1d,
    2: functional.conv2d,
    3: functional.conv3d,
}
_SAMPLED_VALUES, _SITES_AT_ONCE = 1_000_000, 16_384


@dataclass(frozen=True)
class Course:
    recipe: Recipe
    steps: int
    """How many the network is unrolled over, once it has had `single_updates` on one."""
    single_updates: int
    tile: tuple[int, ...]
    """The part of the mesh that one batch covers."""


class GridTrainee:
    def __init__(
        self,
        windows: Windows,
        mesh: Mesh,
        fixed: Floats,
        hidden: Sequence[int],
        size: int,
        spacings: Sequence[int],
        activation: Activation,
        course: Course,
        rng: np.random.Generator,
        device: str,
    ) -> None:
        """`fixed` has the inputs that never change, as (channel, *axes).

        Stencils have `size` taps along each axis, which in each layer are one of `spacings` apart.
        """
        self.windows, self.mesh, self.fixed, self.rng = windows, mesh, fixed * mesh.active, rng
        self._size, self._activation, self._course, self._updates = size, activation, course, 0
        self._tensor = partial(as_tensor, device=torch.device(device))
        self._spacings, self._reach = spacings, sum(spacings) * (size // 2)
        self._areas = mesh.placed(np.broadcast_to(mesh.domain.weights, mesh.domain.width))
        rows = windows.sample(1 + _SAMPLED_VALUES // windows.data.width, rng)
        targets = windows.increments(rows) if course.recipe.increments else windows.next_states(rows)
        squares, by_channel = mesh.placed((targets**2).mean(axis=0)) * self._areas, (mesh.outputs, -1)
        totals = np.maximum(self._areas.reshape(by_channel).sum(axis=1), 1e-12)
        self._scale = np.maximum(np.sqrt(squares.reshape(by_channel).sum(axis=1) / totals), 1e-6)
        moving, drawn = len(windows.lags) * mesh.channels, []
        for inputs, units in itertools.pairwise([moving + len(fixed), *hidden, mesh.outputs]):
            bound = math.sqrt(3 / (inputs * size ** len(mesh.shape)))
            drawn += [rng.uniform(-bound, bound, (units, inputs, *[size] * len(mesh.shape))), np.zeros(units)]
        # Random weights on a forcing or a position leave a response that the data never asked for.
        is_state = np.pad(np.arange(moving) % mesh.channels < mesh.outputs, (0, len(fixed)))
        drawn[0] = drawn[0] * math.sqrt(len(is_state) / is_state.sum())
        drawn[0][:, ~is_state] = 0
        self.parameters = [self._tensor(array).requires_grad_() for array in drawn]

    def loss(self, rows: Integers) -> torch.Tensor:
        self._updates += 1
        steps = 1 if self._updates <= self._course.single_updates else self._course.steps
        return self._error(rows, steps, self.rng)

    @torch.no_grad()
    def error(self, rows: Integers) -> float:
        """Each look has the same tiles and the same noise."""
        is_whole, rng = self._course.tile == self.mesh.shape, np.random.default_rng(0)
        parts = batches(rows, max(1, _SITES_AT_ONCE // math.prod(self._course.tile)) if is_whole else 1)
        return sum(self._error(part, self._course.steps, rng).item() * len(part) for part in parts) / len(rows)

    def network(self) -> Network:
        arrays = [parameter.detach().cpu().numpy() for parameter in self.parameters]
        *hidden, last = (
            Layer(weights.reshape(*weights.shape[:2], -1).T.copy(), bias.copy())
            for weights, bias in zip(arrays[::2], arrays[1::2], strict=True)
        )
        readout = Layer(np.ascontiguousarray(last.weights * self._scale), last.bias * self._scale)
        return Network(tuple(hidden), readout, self._activation, self._course.recipe.increments, ring=False)

    def _error(self, rows: Integers, steps: int, rng: np.random.Generator) -> torch.Tensor:
        """The mean squared error, weighted by area. Near a tile's cut edges the data stand in for the forecast."""
        mesh, lags, recipe = self.mesh, self.windows.lags.tolist(), self._course.recipe
        tile, inner = self._tile(rng)
        columns, areas = mesh.columns[:, *tile], self._areas[:, *tile] * inner
        offsets = sorted({step - lag for step in range(steps) for lag in lags} | {*range(steps + 1)})
        picked = self.windows.table[(rows[:, None] + offsets)[:, :, None], columns.ravel()]
        values = picked.reshape(len(rows), len(offsets), *columns.shape) * ((columns >= 0) & mesh.active[tile])
        truth = dict(zip(offsets, self._tensor(values).unbind(1), strict=True))
        if recipe.noise:
            noise = rng.normal(0, recipe.noise, values[:, :, : mesh.outputs].shape)
            values[:, :, : mesh.outputs] += noise * (columns[: mesh.outputs] >= 0)
        frames = dict(zip(offsets, self._tensor(values).unbind(1), strict=True))
        fixed = self._tensor(self.fixed[:, *tile]).expand(len(rows), -1, *columns.shape[1:])
        scale = self._tensor(self._scale.reshape(-1, *[1] * len(mesh.shape)))
        weights, free = self._tensor(areas / max(areas.sum(), 1e-12)) / scale**2, self._tensor(areas > 0) > 0
        active, total = self._tensor(mesh.active[tile]), scale.new_zeros(())
        for step in range(steps):
            inputs = torch.cat([*(frames[step - lag] for lag in lags), fixed], dim=1)
            made = self._forward(inputs, active) * scale
            made = made + frames[step][:, : mesh.outputs] if recipe.increments else made
            observed, forcing = truth[step + 1][:, : mesh.outputs], truth[step + 1][:, mesh.outputs :]
            # Errors grow with the lead, and the last must not drown the first.
            total = total + ((made - observed) ** 2 * weights).sum() / (step + 1)
            frames[step + 1] = torch.cat([torch.where(free, made, observed), forcing], dim=1)
        return total / (steps * len(rows))

    def _tile(self, rng: np.random.Generator) -> tuple[tuple[Any, ...], Floats]:
        """Round a random site; and 1 where the network's stencils do not reach a cut."""
        mesh, along, inner = self.mesh, [], np.ones(self._course.tile)
        centre = np.unravel_index(rng.choice(np.flatnonzero(mesh.active)), mesh.shape)
        for axis, (length, size) in enumerate(zip(self._course.tile, mesh.shape, strict=True)):
            first, wraps = int(centre[axis]) - length // 2, mesh.periodic[axis]
            first = first if wraps and length < size else min(max(first, 0), size - length)
            along.append((first + np.arange(length)) % size)
            if length < size:
                sides = np.moveaxis(inner, axis, 0)
                sides[: self._reach * (wraps or first > 0)] = 0
                sides[length - self._reach * (wraps or first + length < size) :] = 0
        return np.ix_(*along), inner

    def _forward(self, values: torch.Tensor, active: torch.Tensor) -> torch.Tensor:
        convolve, is_masked = _CONVOLUTIONS[len(self.mesh.shape)], not self.mesh.active.all()
        for layer, spacing in enumerate(self._spacings):
            if layer:
                values = ACTIVATIONS[self._activation](values)
                values = values * active if is_masked else values
            values = convolve(
                self._padded(values, spacing), *self.parameters[2 * layer : 2 * layer + 2], dilation=spacing
            )
        return values

    def _padded(self, values: torch.Tensor, spacing: int) -> torch.Tensor:
        before, after, zeros = spacing * (self._size // 2), spacing * ((self._size - 1) // 2), list[int]()
        for axis, (size, wraps) in enumerate(zip(self.mesh.shape, self.mesh.periodic, strict=True), 2):
            if wraps := wraps and values.shape[axis] == size:
                turns = -(-before // size)
                ends = torch.cat([values] * turns, axis) if turns > 1 else values
                values = torch.cat(
                    [ends.narrow(axis, ends.shape[axis] - before, before), values, ends.narrow(axis, 0, after)], axis
                )
            zeros[:0] = (0, 0) if wraps else (before, after)
        return functional.pad(values, zeros) if any(zeros) else values
