"""Autoregression with forcing: the baseline, and often the winner on short records."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import WindowedSpec, expect
from chaoscast_emulators.kernels.stepper import Stepper, WindowStepper
from chaoscast_emulators.training.lagged import LEAST_RIDGE, solve_lagged
from chaoscast_emulators.training.least_squares import LeastSquares, check_terms
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows, batches

_LONG = 16  # delays


class LinearSpec(WindowedSpec):
    """Autoregression. With `season`, every coefficient is affine in the sine and cosine of the time of year."""

    family: Literal["linear"] = "linear"
    ridge: float = Field(1e-7, ge=0, le=1e3)
    """The penalty on the coefficients, in standard units. It grows with a row's age, and doubles for seasonal terms."""

    @property
    def _modulators(self) -> int:
        return 2 * self.season

    @property
    def _is_long(self) -> bool:
        """Whether the fit can use that each window is the last one, moved by a row."""
        return self.delays >= _LONG and self.spacing == 1 and not self.season and self.ridge >= LEAST_RIDGE

    def _readout_shape(self, schema: Schema) -> tuple[int, int, int]:
        variables, forcings = self.shape(schema)
        return variables, 1 + self._modulators, 1 + self.delays * (variables + forcings - self._modulators)

    def parameter_count(self, schema: Schema) -> int:
        return math.prod(self._readout_shape(schema))

    def work(self, schema: Schema, rows: int) -> float:
        variables, *terms = self._readout_shape(schema)
        size = variables + math.prod(terms)
        if self._is_long:
            return size * (rows * (4 + len(schema.columns)) + size * (200 + size / 10))
        return size**2 * (rows + size)

    def check(self, schema: Schema) -> None:
        super().check(schema)
        variables, *terms = self._readout_shape(schema)
        check_terms(variables + math.prod(terms), "delays")

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        expect(weights, "readout", *self._readout_shape(schema))

    def fit(self, task: Task) -> NamedArrays:
        penalties = self._penalties(len(task.data.schema.columns) - self._modulators)
        readout = solve_lagged(task.data, self.delays, penalties) if self._is_long else self._solve(task, penalties)
        return {"readout": readout.T.reshape(task.data.width, 1 + self._modulators, -1).copy()}

    def _solve(self, task: Task, penalties: Floats) -> Floats:
        windows = Windows(task.data, self.lags)
        problem = LeastSquares(self._design(windows.inputs(windows.rows[:1])).shape[1], task.data.width)
        for rows in batches(windows.rows, problem.batch_size):
            problem.add(self._design(windows.inputs(rows)), windows.increments(rows))
            task.progress(problem.count / len(windows))
        return problem.solve(penalties)

    def _penalties(self, columns: int) -> Floats:
        """Older rows and seasonal changes are expected to matter less, so they need more evidence."""
        by_age = np.append(0, np.repeat(np.sqrt(np.arange(1, self.delays + 1)), columns))
        return self.ridge * np.outer([1.0] + [2.0] * self._modulators, by_age).ravel()

    def _design(self, inputs: Floats) -> Floats:
        rows = inputs.reshape(len(inputs), self.delays, -1)
        plain = rows.shape[2] - self._modulators
        ones = np.ones((len(rows), 1))
        window = np.hstack([ones, rows[:, :, :plain].reshape(len(rows), -1)])
        design: Floats = np.hstack([ones, rows[:, 0, plain:]])[:, :, None] * window[:, None]
        return design.reshape(len(rows), -1)

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        from chaoscast_emulators.kernels.linear import run_linear

        lags, readout, modulators = self.lags, weights["readout"], self._modulators
        return WindowStepper(lags, lambda tape, noise: run_linear(tape, noise, lags, readout, modulators))
