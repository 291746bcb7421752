"""Local linear models: for stiff and spiky systems, which no smooth global fit follows."""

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


class LocalSpec(WindowedSpec):
    """Each step comes from a linear fit to what followed the nearest windows of the training data."""

    family: Literal["local"] = "local"
    neighbours: int = Field(16, ge=1, le=500)
    ridge: float = Field(1e-3, ge=1e-6, le=1e3)
    """The penalty on the slopes, relative to the neighbourhood's size. A large one averages the analogues."""
    axes: int = Field(8, ge=1, le=48)
    """How many principal components of the window count."""
    fading: float = Field(0.0, ge=0, le=20)
    """The oldest row of the window is weighted by exp(-fading)."""
    whitening: float = Field(0.0, ge=0, le=1)
    """From 0, the window as it is, to 1, all its principal components equal."""
    samples: int = Field(10_000, ge=10, le=10**6)
    """The most windows to remember. A step searches them all."""

    def check(self, schema: Schema) -> None:
        super().check(schema)
        check_terms(self.window_size(schema), "delays")

    def parameter_count(self, schema: Schema) -> int:
        size = self.window_size(schema)
        return min(self.axes, size) * (size + self.samples) + self.samples * self.shape(schema)[0]

    def step_cost(self, schema: Schema) -> int:
        return 4 * super().step_cost(schema)  # the search streams from memory, far below the speed of arithmetic

    def fit(self, task: Task) -> NamedArrays:
        rng = np.random.default_rng(task.seed)
        windows = Windows(task.data, self.lags)
        sampled = windows.inputs(windows.sample(_GEOMETRY_ROWS, rng))
        onto = projection(sampled, self.delays, self.fading, self.whitening)[: self.axes].copy()
        rows = windows.sample(self.samples, rng)
        points = np.hstack([onto @ windows.inputs(batch).T for batch in batches(rows, _GEOMETRY_ROWS)])
        return {"projection": onto, "points": np.ascontiguousarray(points), "successors": windows.next_states(rows)}

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        axes, _ = expect(weights, "projection", None, self.window_size(schema))
        _, count = expect(weights, "points", axes, None)
        expect(weights, "successors", count, self.shape(schema)[0])
        if not (1 <= count <= self.samples and axes <= self.axes):
            raise InputError("The model is damaged: it remembers no windows, or more than its Spec allows.")

    def stepper(self, weights: NamedArrays) -> Stepper:
        from chaoscast_emulators.kernels.local import run_local

        lags, neighbours = self.lags, min(self.neighbours, len(weights["successors"]))
        fitted = weights["projection"], weights["points"], weights["successors"], neighbours, self.ridge
        return WindowStepper(lags, lambda tape, noise: run_local(tape, noise, lags, *fitted))
