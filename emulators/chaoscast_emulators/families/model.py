"""A fitted model: a Spec with its standard units and its weights."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from chaoscast_emulators.base import Flags, Floats, InputError, Integers, Law, NamedArrays, Progress, ignore_progress
from chaoscast_emulators.data.ranges import ColumnRanges
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import years
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.pipeline import Pipeline
from chaoscast_emulators.families.spec import Spec, expect
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.metrics.hindcast import Hindcast
from chaoscast_emulators.terms.equations import Equation, Formula
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.sharing import SharedStepper

if TYPE_CHECKING:
    from chaoscast_emulators.assimilation.kalman import Filter


@dataclass(frozen=True, eq=False)
class Model:
    spec: Spec
    schema: Schema
    scaling: Scaling
    weights: NamedArrays

    @classmethod
    def fit(
        cls,
        spec: Spec,
        data: Trajectories,
        seed: int = 0,
        deadline: float = math.inf,
        progress: Progress = ignore_progress,
        scaled_like: Trajectories | None = None,
    ) -> Self:
        pipeline = Pipeline(spec, data.schema)
        pipeline.check()
        scaling = Scaling.of(scaled_like or data, shared=spec.shared)
        weights = pipeline.fit(Task(scaling.apply(data), scaling, seed, deadline, progress))
        return cls(spec, data.schema, scaling, weights)

    def __getstate__(self) -> dict[str, object]:
        """A copy, as for another process, leaves out what is cached. That may point to this one's machine code."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.spec, self.schema)

    @property
    def pooled(self) -> bool:
        """Whether all columns share one scale, and one set of statistics."""
        return self.spec.shared or self.schema.domain.pooled

    @cached_property
    def is_immediate(self) -> Flags:
        """Whether each forcing acts on its own row."""
        immediate = self.spec.immediate(self.schema.forcings)
        return np.array([name in immediate for name in self.schema.forcings], dtype=bool)

    @property
    def size(self) -> int:
        """How many numbers the fit made use of."""
        own = self.pipeline.family_weights(self.weights)
        return self.spec.size(own) + sum(
            int(np.count_nonzero(array)) for name, array in self.weights.items() if name not in own
        )

    @property
    def law(self) -> Law | None:
        return self.spec.law(self.weights)

    def step_cost(self, width: int) -> int:
        """About how many multiplications one step of `width` columns takes."""
        return max(1, self._step_cost * width // len(self.schema.variables))

    @cached_property
    def _step_cost(self) -> int:
        return self.pipeline.step_cost(self.weights)

    def stepper(self, width: int) -> Stepper:
        """The stepper for states of `width` columns, which only a shared model lets differ from its schema's."""
        own = self._stepper
        return replace(own, sites=width) if isinstance(own, SharedStepper) else own

    @cached_property
    def _stepper(self) -> Stepper:
        return self.pipeline.stepper(self.weights, self.spec.takes_drive)

    @cached_property
    def filter(self) -> "Filter | None":
        """The family's own Kalman filter, if it has one and no transform stands between it and the data."""
        return None if self.spec.shared or self.spec.takes_drive else self.spec.filter(self.weights, self.schema)

    def drive(self, forcing: Floats, schema: Schema, times: Floats) -> Floats:
        """What the stepper takes on all but the last of consecutive rows, from their forcing in the user's units."""
        rows = self._clocked(forcing, schema, times)
        return np.hstack([rows[:-1], rows[1:]]) if self.spec.takes_drive else rows[:-1]

    def standardise(self, data: Trajectories) -> Trajectories:
        """The data as the stepper takes them. The forcings in standard units are the first columns of `forcing`."""
        standard = self.scaling.apply(replace(data, schema=data.schema.with_ranges_of(self.schema)))
        if not self.spec.takes_drive:
            return standard
        times, following = data.times(), np.arange(len(data)) + (data.rows_after() > 0)
        now = self._clocked(data.forcing, data.schema, times)
        after = self._clocked(data.forcing[following], data.schema, times + data.schema.dt)
        return replace(standard, forcing=np.hstack([now, after]))

    def _clocked(self, forcing: Floats, schema: Schema, times: Floats) -> Floats:
        with np.errstate(over="ignore"):
            standard = self.scaling.forcing(forcing)
        return np.column_stack([standard, years(schema, times)]) if self.spec.needs_time else standard

    def differences(self, states: Floats, others: Floats) -> Floats:
        """In standard units. Those of angles go the short way round."""
        if not self.schema.has_angles:
            return states - others
        turns = self.schema.column_ranges.turn[: len(self.scaling.state_std)] / self.scaling.state_std
        return ColumnRanges(-turns / 2, turns / 2, turns).nearest(states - others, 0)

    def hindcast(self, standard: Trajectories, starts: Integers, context: int) -> Hindcast:
        return Hindcast(self.stepper(standard.width), standard, starts, max(context, self.spec.history_needed))

    def equations(self) -> list[str] | None:
        """The model as text in the user's names and units, if it can be read."""
        return None if self._equations is None else [equation.text() for equation in self._equations]

    def formulas(self) -> list[Formula] | None:
        """The same equations for SymPy and LaTeX, with the standard errors of their numbers."""
        return None if self._equations is None else [equation.formula() for equation in self._equations]

    @cached_property
    def _equations(self) -> list[Equation] | None:
        return self.pipeline.equations(self.weights, self.scaling)

    def check(self) -> None:
        """Refuse a model whose arrays do not fit its description. No kernel may see them until this has passed."""
        self.pipeline.check()
        self.pipeline.check_weights(self.weights)
        scaling, columns = vars(self.scaling), 1 if self.pooled else len(self.schema.variables)
        for name, array in scaling.items():
            expect(scaling, name, columns if name.startswith("state") else len(self.schema.forcings))
            if not np.isfinite(array).all() or (name.endswith("std") and (array <= 0).any()):
                raise InputError(f"The model is damaged: its array {name!r} holds impossible values.")
