"""Local models: they follow stiff, spiky and folded maps that no smooth global fit does."""

from typing import Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import InputError, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import WindowedSpec, expect
from chaoscast_emulators.kernels.stepper import Stepper, WindowStepper
from chaoscast_emulators.training.embedding import projection
from chaoscast_emulators.training.least_squares import check_terms
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows, batches

_GEOMETRY_ROWS = 3000
_FAR = 1e100  # fills the last leaf


class LocalSpec(WindowedSpec):
    """Each step is kriged from what followed the nearest windows of the training data."""

    family: Literal["local"] = "local"
    neighbours: int = Field(48, ge=1, le=256)
    width: float = Field(6.0, ge=0.1, le=100)
    """The kernel's length, in radii of the neighbourhood. Wider assumes a smoother map."""
    ridge: float = Field(1e-6, ge=1e-8, le=100)
    """The targets' noise, relative to how they vary over the neighbourhood. A large one averages the analogues."""
    target: Literal["increment", "state"] = "increment"
    """Averaged states stay among the data, which suits noisy ones."""
    axes: int = Field(12, ge=1, le=48)
    """How many principal components of the window count."""
    fading: float = Field(0.0, ge=0, le=20)
    """The oldest row of the window is weighted by exp(-fading)."""
    whitening: float = Field(0.0, ge=0, le=1)
    """From 0, the window as it is, to 1, all its principal components equal."""
    samples: int = Field(50_000, ge=10, le=10**6)
    """The most windows to remember."""

    @property
    def memorises(self) -> bool:
        return True

    def check(self, schema: Schema) -> None:
        super().check(schema)
        check_terms(self.window_size(schema), "delays")

    def parameter_count(self, schema: Schema) -> int:
        size = self.window_size(schema)
        return min(self.axes, size) * (size + self.samples) + self.samples * self.shape(schema)[0]

    def work(self, schema: Schema, rows: int) -> float:
        size, sampled = self.window_size(schema), min(rows, _GEOMETRY_ROWS)
        return 5 * sampled * size * min(sampled, size) + min(rows, self.samples) * (size * self.axes + 5000)

    def step_cost(self, weights: NamedArrays, schema: Schema) -> int:
        return 2 * self.samples + self.neighbours**2 * (self.neighbours + 4 * self.axes)

    def fit(self, task: Task) -> NamedArrays:
        from scipy.spatial import KDTree

        rng = np.random.default_rng(task.seed)
        windows = Windows(task.data, self.lags)
        sampled = windows.inputs(windows.sample(_GEOMETRY_ROWS, rng))
        onto = projection(sampled, self.delays, self.fading, self.whitening)[: self.axes].copy()
        rows = windows.sample(self.samples, rng)
        points = np.vstack([windows.inputs(batch) @ onto.T for batch in batches(rows, _GEOMETRY_ROWS)])
        order = KDTree(points, leafsize=4).indices  # runs of it are compact, so the kernel can skip most of them
        targets = windows.increments if self.target == "increment" else windows.next_states
        return {"projection": onto, "points": points[order], "targets": targets(rows[order])}

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        axes, _ = expect(weights, "projection", None, self.window_size(schema))
        count, _ = expect(weights, "points", None, axes)
        expect(weights, "targets", count, self.shape(schema)[0])
        if not (1 <= count <= self.samples and 1 <= axes <= self.axes):
            raise InputError("The model is damaged: it remembers no windows, or more than its Spec allows.")

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        from chaoscast_emulators.kernels.lanes import WIDTH
        from chaoscast_emulators.kernels.local import run_local
        from chaoscast_emulators.kernels.neighbours import LEAF

        points, lags = weights["points"], self.lags
        padding = (0, -len(points) % (LEAF * WIDTH)), (0, 0)
        leaves = np.pad(points, padding, constant_values=_FAR).reshape(-1, LEAF, points.shape[1]).transpose(0, 2, 1)
        firsts, boxes = np.arange(0, len(points), LEAF), np.full((2, points.shape[1], len(leaves)), np.nan)
        low, high = np.minimum.reduceat(points, firsts).T, np.maximum.reduceat(points, firsts).T
        boxes[..., : len(firsts)] = (low + high) / 2, (high - low) / 2  # an empty leaf is near to nothing
        fitted = weights["projection"], leaves.copy(), boxes, np.pad(weights["targets"], padding)
        settings = min(self.neighbours, len(points)), self.width, self.ridge**2, self.target == "increment"
        return WindowStepper(lags, lambda tape, noise: run_local(tape, noise, lags, *fitted, *settings))
