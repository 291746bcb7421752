"""Several models served as one. On short or noisy records the mean of the best few beats the best."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.artifact import prefixed, section
from chaoscast_emulators.base import Floats, InputError, NamedArrays, stage
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.pipeline import Pipeline
from chaoscast_emulators.families.single import SingleSpec
from chaoscast_emulators.families.spec import Spec
from chaoscast_emulators.kernels.stepper import AveragingStepper, Stepper
from chaoscast_emulators.training.task import Task


class AverageSpec(Spec):
    """The mean forecast of members that each run on their own."""

    reads_drive: ClassVar[bool] = True

    family: Literal["average"] = "average"
    members: tuple[SingleSpec, ...] = Field(min_length=2, max_length=20)

    @model_validator(mode="after")
    def _has_no_inputs_of_its_own(self) -> Self:
        if self.season or self.inputs.shifts:
            raise InputError("season, dead_time: an average has neither of its own. Set them in the members.")
        return self

    @property
    def uses_torch(self) -> bool:
        return any(member.uses_torch for member in self.members)

    @property
    def memorises(self) -> bool:
        return any(member.memorises for member in self.members)

    @property
    def needs_time(self) -> bool:
        return super().needs_time or any(member.needs_time for member in self.members)

    @property
    def takes_drive(self) -> bool:
        return super().takes_drive or any(member.takes_drive for member in self.members)

    @property
    def span(self) -> int:
        return max(member.history_needed for member in self.members)

    @property
    def history_used(self) -> int:
        return max(member.lookback for member in self.members)

    def immediate(self, forcings: Sequence[str]) -> set[str]:
        return super().immediate(forcings).union(*(member.immediate(forcings) for member in self.members))

    def check(self, schema: Schema) -> None:
        for member in self.members:
            Pipeline(member, schema).check()

    def parameter_count(self, schema: Schema) -> int:
        return sum(Pipeline(member, schema).parameter_count() for member in self.members)

    def work(self, schema: Schema, rows: int) -> float:
        return sum(Pipeline(member, schema).work(rows) for member in self.members)

    def step_cost(self, weights: NamedArrays, schema: Schema) -> int:
        return sum(pipeline.step_cost(own) for pipeline, own in self._fitted(weights, schema))

    def fit(self, task: Task) -> NamedArrays:
        weights: NamedArrays = {}
        count = len(self.members)
        for index, member in enumerate(self.members):
            part = replace(task, progress=stage(task.progress, index / count, (index + 1) / count))
            weights |= prefixed(str(index), Pipeline(member, task.data.schema).fit(part))
        return weights

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        steppers = [pipeline.stepper(own, self.takes_drive) for pipeline, own in self._fitted(weights, schema)]
        forcings = 2 * (len(schema.forcings) + self.needs_time) if self.takes_drive else len(schema.forcings)
        blank = [np.zeros((1, self.history_needed, columns)) for columns in (len(schema.variables), forcings)]
        return AveragingStepper(steppers, [stepper.start(*blank).size for stepper in steppers])

    def propagator(self, weights: NamedArrays, schema: Schema) -> dict[int, Floats] | None:
        """The mean of the members', if all are linear in the same variables."""
        mean: dict[int, Floats] = {}
        for pipeline, own in self._fitted(weights, schema):
            is_plain = all(transform.is_additive for transform, _ in pipeline.fitted_stages(own))
            if not (found := is_plain and pipeline.spec.propagator(pipeline.family_weights(own), pipeline.inner)):
                return None
            mean |= {lag: mean.get(lag, 0) + matrix / len(self.members) for lag, matrix in found.items()}
        return mean

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        fitted = self._fitted(weights, schema)
        for pipeline, own in fitted:
            pipeline.check_weights(own)
        if len(weights) > sum(len(own) for _, own in fitted):
            raise InputError("The model is damaged: it has more arrays than its members need.")

    def _fitted(self, weights: NamedArrays, schema: Schema) -> list[tuple[Pipeline, NamedArrays]]:
        return [(Pipeline(member, schema), section(weights, str(index))) for index, member in enumerate(self.members)]
