"""A family inside its transforms."""

from dataclasses import dataclass, replace
from functools import cached_property

from chaoscast_emulators.artifact import prefixed, section
from chaoscast_emulators.base import InputError, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import Spec, expect
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.kernels.threads import ThreadedStepper
from chaoscast_emulators.terms.equations import Equation
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.transforms.angles import Angles
from chaoscast_emulators.transforms.inputs import Inputs
from chaoscast_emulators.transforms.logarithm import Logarithm
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.sharing import Sharing
from chaoscast_emulators.transforms.transform import Transform

_TRANSFORMS = "transforms"


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Answers for the whole model what a Spec answers for its family alone. It works in standard units."""

    spec: Spec
    schema: Schema

    @cached_property
    def _stages(self) -> list[tuple[Transform, Schema]]:
        """Each transform with the schema of its input, from the outermost in."""
        spec, schema = self.spec, self.schema
        stages: list[tuple[Transform, Schema]] = []
        listed: list[Transform] = [*spec.transforms]
        if schema.has_angles:  # logarithms need the user's own columns, and leave angles alone
            listed.insert(sum(isinstance(each, Logarithm) for each in listed[:1]), Angles())
        for transform in (*[Sharing()] * spec.shared, *listed, spec.inputs):
            stages.append((transform, schema))
            schema = transform.inner(schema)
        return stages

    @property
    def inner(self) -> Schema:
        """Of the data that the family sees."""
        inputs, schema = self._stages[-1]
        return inputs.inner(schema)

    def check(self) -> None:
        if self.spec.needs_time and not self.schema.has_dates:
            raise InputError(f"{'season' if self.spec.season else 'transforms'}: the dataset has no dates.")
        if any(isinstance(each, Logarithm) for each in self.spec.transforms[1:]):
            raise InputError("transforms: a logarithm must come first, while the values are still the data's own.")
        for transform, schema in self._stages:
            transform.check(schema)
        self.spec.check(self.inner)

    def parameter_count(self) -> int:
        return self.spec.parameter_count(self.inner) + sum(each.parameter_count(at) for each, at in self._stages)

    def work(self, rows: int) -> float:
        """About how many multiplications a fit to so many rows takes."""
        work = 0.0
        for transform, schema in self._stages:
            work += transform.work(schema, rows)
            rows *= len(schema.variables) if isinstance(transform, Sharing) else 1
        return work + self.spec.work(self.inner, rows)

    def step_cost(self, weights: NamedArrays) -> int:
        cost = self.spec.step_cost(self.family_weights(weights), self.inner)
        for transform, schema in reversed(self._stages):
            cost = transform.step_cost(schema, cost)
        return cost

    def fit(self, task: Task) -> NamedArrays:
        weights: NamedArrays = {}
        data = task.data
        for index, (transform, _) in enumerate(self._stages):
            arrays, data = transform.fit(data, task.scaling)
            weights |= prefixed(f"{_TRANSFORMS}/{index}", arrays)
        # What listed transforms pass on is no longer in the user's units, however it is scaled.
        scaling = task.scaling.without_state_units(data.width) if self.spec.transforms else task.scaling
        scaling = scaling.widened(data.width) if self.schema.has_angles else scaling
        return weights | self.spec.fit(replace(task, data=data, scaling=scaling))

    def stepper(self, weights: NamedArrays, takes_drive: bool) -> Stepper:
        """Without `takes_drive` it is given the plain forcing, which suits only a family that has no transforms."""
        spec = self.spec
        stepper = spec.stepper(self.family_weights(weights), self.inner)
        for index, (transform, schema) in reversed(list(enumerate(self._stages))[spec.shared :]):
            if not isinstance(transform, Inputs) or (takes_drive and not spec.reads_drive):
                stepper = transform.stepper(section(weights, f"{_TRANSFORMS}/{index}"), schema, stepper)
        cost = self.step_cost(weights) // (len(self.schema.variables) if spec.shared else 1)
        stepper = ThreadedStepper(stepper, cost, spec.lookback - spec.history_needed)
        return Sharing().stepper({}, self.schema, stepper) if spec.shared else stepper

    def check_weights(self, weights: NamedArrays) -> None:
        shapes = {
            f"{_TRANSFORMS}/{index}/{name}": shape
            for index, (transform, schema) in enumerate(self._stages)
            for name, shape in transform.shapes(schema).items()
        }
        for name, shape in shapes.items():
            expect(weights, name, *shape)
        if len(section(weights, _TRANSFORMS)) > len(shapes):
            raise InputError("The model is damaged: it has more arrays than its transforms need.")
        self.spec.check_weights(self.family_weights(weights), self.inner)

    def fitted_stages(self, weights: NamedArrays) -> list[tuple[Transform, NamedArrays]]:
        """Each transform with its arrays, from the outermost in."""
        return [(each, section(weights, f"{_TRANSFORMS}/{index}")) for index, (each, _) in enumerate(self._stages)]

    def equations(self, weights: NamedArrays, scaling: Scaling) -> list[Equation] | None:
        hidden = self.spec.transforms or self.schema.has_angles or self.spec.inputs.shifts
        return None if hidden else self.spec.equations(weights, self.schema, scaling)

    @staticmethod
    def family_weights(weights: NamedArrays) -> NamedArrays:
        return {name: array for name, array in weights.items() if not name.startswith(f"{_TRANSFORMS}/")}
