"""Fixed features and a least-squares read-out: near machine precision in a second, for any smooth system."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from chaoscast_emulators.base import Floats, Integers, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import WindowedSpec, expect
from chaoscast_emulators.kernels.stepper import Stepper, WindowStepper
from chaoscast_emulators.training.embedding import farthest_points, projection
from chaoscast_emulators.training.least_squares import MOST_TERMS, check_terms
from chaoscast_emulators.training.readout import fit_readout, readout_work
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows, batches

_GEOMETRY_VALUES = 500_000  # how many numbers of sampled windows fix the projection and the units
_ACTIVATION_COST = 16
_BATCH = 2000


class FeaturesSpec(WindowedSpec):
    """Random tanh units or a radial kernel on the window, beside linear terms, predicting the increment."""

    family: Literal["features"] = "features"
    basis: Literal["tanh", "radial"] = "tanh"
    units: int = Field(1000, ge=1, le=MOST_TERMS)
    """How many features. Short data get at most one for every two windows."""
    scale: float = Field(1.0, gt=0, le=100)
    """The spread of the inputs as the features see them. Larger is sharper."""
    power: float = Field(1.5, json_schema_extra={"enum": [-0.5, 0.5, 1.5]})
    """A radial feature is (1 + r²)^power."""
    fading: float = Field(0.0, ge=0, le=20)
    """The oldest row of the window is weighted by exp(-fading)."""
    whitening: float = Field(0.0, ge=0, le=1)
    """From 0, the window as it is, to 1, all its principal components equal."""
    ridge: float | None = Field(None, ge=0, le=1e3)
    """The penalty on the read-out. By default it is chosen on closed-loop skill."""
    samples: int = Field(20_000, ge=10, le=10**8)
    """The most windows to fit, drawn at random from longer data."""

    @field_validator("power")
    @classmethod
    def _has_a_kernel(cls, power: float) -> float:
        if power not in (-0.5, 0.5, 1.5):
            raise ValueError("must be -0.5, 0.5 or 1.5")
        return power

    @property
    def _power(self) -> float:
        return self.power if self.basis == "radial" else 0.0

    @property
    def memorises(self) -> bool:
        return self.basis == "radial"  # whose centres are training windows

    def check(self, schema: Schema) -> None:
        super().check(schema)
        check_terms(1 + self.window_size(schema) + self.units + self.shape(schema)[0], "units and delays")

    def parameter_count(self, schema: Schema) -> int:
        size = self.window_size(schema)
        return (size + 1) * (size + self.units) + self.shape(schema)[0] * (1 + size + self.units)

    def work(self, schema: Schema, rows: int) -> float:
        return readout_work(min(rows, self.samples), 1 + self.window_size(schema) + self.units + self.shape(schema)[0])

    def step_cost(self, weights: NamedArrays, schema: Schema) -> int:
        return super().step_cost(weights, schema) + _ACTIVATION_COST * self.units

    def fit(self, task: Task) -> NamedArrays:
        from chaoscast_emulators.kernels.features import design_matrix

        rng = np.random.default_rng(task.seed)
        windows = Windows(task.data, self.lags)
        fixed = self._draw(windows, rng)

        def design_of(rows: Integers) -> Iterator[tuple[Integers, Floats]]:
            for batch in batches(rows, _BATCH):
                yield batch, design_matrix(windows.inputs(batch), fixed["projection"], fixed["units"], self._power)

        readout = fit_readout(
            task,
            windows.sample(self.samples, rng),
            design_of,
            lambda readout: self.stepper(fixed | {"readout": readout}, task.data.schema),
            terms=1 + windows.size + fixed["units"].shape[1],
            context=self.span,
            ridge=self.ridge,
        )
        return fixed | {"readout": readout}

    def _draw(self, windows: Windows, rng: np.random.Generator) -> NamedArrays:
        rows = windows.sample(int(np.clip(_GEOMETRY_VALUES // windows.size, 2 * self.units, 20_000)), rng)
        inputs = windows.inputs(rows)
        onto = self.scale * projection(inputs, self.delays, self.fading, self.whitening)
        points, count = inputs @ onto.T, min(self.units, len(rows) // 2)
        if self.basis == "radial":
            return {"projection": onto, "units": points[farthest_points(points, count)].T.copy()}
        # Each unit bends at a data point. Half are drawn by speed: fast stretches have few samples, and need detail.
        speed = np.linalg.norm(windows.increments(rows), axis=1) + 1e-300
        centres = points[rng.choice(len(rows), count, p=0.5 / len(rows) + 0.5 * speed / speed.sum())]
        slopes = rng.standard_normal((len(onto), count))
        return {"projection": onto, "units": np.vstack([slopes, -np.einsum("au,ua->u", slopes, centres)])}

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        size = self.window_size(schema)
        axes, _ = expect(weights, "projection", None, size)
        _, units = expect(weights, "units", axes + (self.basis == "tanh"), None)
        expect(weights, "readout", self.shape(schema)[0], 1 + size + units)

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        from chaoscast_emulators.kernels.features import run_features

        lags = self.lags
        fitted = weights["projection"], weights["units"], self._power, weights["readout"]
        return WindowStepper(lags, lambda tape, noise: run_features(tape, noise, lags, *fitted))
