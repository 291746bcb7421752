"""Driven plants: a few hidden states, a small nonlinear part, and a fit to the error of free runs."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.assimilation.noise import MEMORY
from chaoscast_emulators.base import InputError, NamedArrays, stage
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import Spec, expect
from chaoscast_emulators.kernels.stepper import AveragingStepper, Stepper
from chaoscast_emulators.training.task import Task

_MOST_COUPLED, _MOST_COLUMNS = 2000, 40
_MOST_DERIVATIVES = 20_000_000  # held at once
_LINEAR_ITERATIONS = 36  # over all first guesses


class StateSpaceSpec(Spec):
    """The next state and outputs are linear in the state and the forcing, and in tanh units of both."""

    family: Literal["state_space"] = "state_space"
    order: int = Field(4, ge=1, le=40)
    """How many states it has. Forecasts estimate them from the history."""
    tanh_units: int = Field(6, ge=0, le=100)
    """With none, and no friction, the model is linear."""
    integrating: bool = False
    """Model the outputs' increments: for a position or a level, which stays where it is left."""
    friction: bool = False
    """Add for each output a sharp unit, which starts as the sign of its rate of change."""
    draws: int = Field(1, ge=1, le=20)
    """How many fits are made, from different random units. The forecast is their median."""
    iterations: int = Field(100, ge=2, le=10_000)
    """The most Levenberg-Marquardt steps in each."""
    samples: int = Field(10_000, ge=100, le=1_000_000)
    """The most rows to fit, in stretches drawn at random."""

    @property
    def span(self) -> int:
        """The first row only says where the forcing starts."""
        return 2

    @property
    def history_used(self) -> int:
        return MEMORY

    def _shapes(self, schema: Schema) -> dict[str, tuple[int, ...]]:
        width, forcings = self.shape(schema)
        units, inputs, results = self.tanh_units + width * self.friction, self.order + forcings + 1, self.order + width
        shapes = {"readout": (results, inputs + units), "units": (units, inputs), "process_noise": (results,)}
        return shapes | dict.fromkeys(("pace", "fading", "observation_noise"), (width,))

    def _coupled(self, schema: Schema) -> int:
        return sum(math.prod(self._shapes(schema)[name]) for name in ("readout", "units"))

    def _rows(self, schema: Schema) -> int:
        return min(self.samples, _MOST_DERIVATIVES // (self._coupled(schema) * len(schema.variables)))

    def parameter_count(self, schema: Schema) -> int:
        return self.draws * self._coupled(schema)

    def work(self, schema: Schema, rows: int) -> float:
        def iteration(count: int) -> float:
            size = self.order + len(schema.variables)
            row = 5000 + count * (60 + self.order * size / 2 + count * len(schema.variables) / 8)
            return min(rows, self._rows(schema)) * row + count**3 / 2 + 1e7

        linear = self.model_copy(update={"tanh_units": 0, "friction": False})._coupled(schema)
        return _LINEAR_ITERATIONS * iteration(linear) + self.draws * self.iterations * iteration(self._coupled(schema))

    def check(self, schema: Schema) -> None:
        if not schema.forcings:
            raise InputError("family: state_space needs a forcing. Without one, try polynomial with hidden_states.")
        if len(schema.columns) > _MOST_COLUMNS:
            raise InputError(f"family: state_space takes at most {_MOST_COLUMNS} variables and forcings together.")
        if (count := self._coupled(schema)) > _MOST_COUPLED:
            raise InputError(
                f"order, tanh_units: the model would have {count:,} weights to fit together; "
                f"the limit is {_MOST_COUPLED:,}."
            )

    def fit(self, task: Task) -> NamedArrays:
        from chaoscast_emulators.training.disturbances import with_filter
        from chaoscast_emulators.training.plants import PlantFitting

        fitting = PlantFitting(task, self.order, self._rows(task.data.schema), self.integrating)
        linear, draws = fitting.linear(), []
        for draw in range(self.draws):
            part = replace(task, progress=stage(task.progress, draw / self.draws, (draw + 1) / self.draws))
            plant = fitting.refined(linear, self.tanh_units, self.friction, self.iterations, part)
            draws.append(vars(with_filter(fitting, plant)))
        return {name: np.stack([draw[name] for draw in draws]) for name in draws[0]}

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        from chaoscast_emulators.assimilation.plant import PlantStepper

        names = self._shapes(schema)
        steppers = [PlantStepper(**{name: weights[name][draw] for name in names}) for draw in range(self.draws)]
        return AveragingStepper(steppers, median=True) if self.draws > 1 else steppers[0]

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        for name, shape in self._shapes(schema).items():
            expect(weights, name, self.draws, *shape)
