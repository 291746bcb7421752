"""Autoregression with forcing: the baseline, and often the winner on short records."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import WindowedSpec, expect
from chaoscast_emulators.kernels.stepper import Stepper, WindowStepper
from chaoscast_emulators.terms.equations import MOST_READABLE, Equation, Inputs, input_moments, write_equations
from chaoscast_emulators.terms.library import Terms
from chaoscast_emulators.terms.monomials import Monomials
from chaoscast_emulators.training.lagged import LEAST_RIDGE, solve_lagged
from chaoscast_emulators.training.least_squares import LeastSquares, check_terms
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows, batches
from chaoscast_emulators.transforms.scaling import Scaling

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
        if "standard_errors" in weights:
            expect(weights, "standard_errors", self.parameter_count(schema))

    def size(self, weights: NamedArrays) -> int:
        return int(np.count_nonzero(weights["readout"]))

    def fit(self, task: Task) -> NamedArrays:
        data, shape = task.data, self._readout_shape(task.data.schema)
        penalties = self._penalties(len(data.schema.columns) - self._modulators)
        if self._is_long:
            return {"readout": solve_lagged(data, self.delays, penalties).T.reshape(shape).copy()}
        windows, problem = Windows(data, self.lags), LeastSquares(len(penalties), data.width)
        for rows in batches(windows.rows, problem.batch_size):
            problem.add(self._design(windows.inputs(rows)), windows.increments(rows))
            task.progress(problem.count / len(windows))
        weights = {"readout": problem.solve(penalties).T.reshape(shape).copy()}
        if len(penalties) > MOST_READABLE or self.transforms:
            return weights
        (terms, order), (root, residuals) = self._terms(len(data.schema.columns)), problem.covariance_roots(penalties)
        means, stds = np.tile(input_moments(task.scaling, data.width, len(data.schema.columns)), self.delays)
        spreads = np.linalg.norm(terms.shifted(-means / stds).T @ root[order], axis=1)
        return weights | {"standard_errors": np.outer(residuals, spreads).ravel()}

    def equations(self, weights: NamedArrays, schema: Schema, scaling: Scaling) -> list[Equation] | None:
        readout = weights["readout"].reshape(len(weights["readout"]), -1)
        if readout.shape[1] > MOST_READABLE:
            return None
        inputs = Inputs.of(schema, scaling, sites=int(self.shared), season=self.season)
        terms, order = self._terms(len(inputs.symbols))
        return write_equations(
            terms, readout[:, order], weights.get("standard_errors"), inputs.at(self.lags.tolist()), None
        )

    def _terms(self, columns: int) -> tuple[Terms, list[int]]:
        """The design's columns as monomials of the window, and the column of each. The season ends each row."""
        plain = columns - self._modulators
        window = [(), *((row * columns + at,) for row in range(self.delays) for at in range(plain))]
        design = [
            tuple(sorted(own + each)) for own in [(), *((at,) for at in range(plain, columns))] for each in window
        ]
        monomials = Monomials.of(design)
        return Terms.of(monomials, self.delays * columns), list(map(design.index, monomials.terms))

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

    def propagator(self, weights: NamedArrays, schema: Schema) -> dict[int, Floats]:
        increments = self.by_lag(weights["readout"][:, 0, 1:])
        return increments | {0: increments[0] + np.eye(len(schema.variables))}

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        from chaoscast_emulators.kernels.linear import run_linear

        lags, readout, modulators = self.lags, weights["readout"], self._modulators
        return WindowStepper(lags, lambda tape, noise: run_linear(tape, noise, lags, readout, modulators))
