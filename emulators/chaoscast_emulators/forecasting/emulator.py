"""A fitted model, with all that a forecast needs."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from chaoscast_emulators.artifact import Artifact, digest, prefixed
from chaoscast_emulators.base import Floats, InputError, Integers, NamedArrays, Progress, ignore_progress
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import with_season
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.families.spec import Spec, expect
from chaoscast_emulators.kernels.stepper import SharedStepper, Stepper
from chaoscast_emulators.kernels.threads import ThreadedStepper
from chaoscast_emulators.terms.equations import Equation, Formula
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.uncertainty.trust import Trust

CHECKED_ROWS = 8
"""How many rows of a longer history a forecast first tries the model on."""


@dataclass(frozen=True, eq=False)
class Emulator:
    spec: Spec
    schema: Schema
    scaling: Scaling
    weights: NamedArrays
    trust: Trust | None = None
    """What `calibrate` adds. Without it forecasts have no bands, and warn of nothing but divergence."""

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
        spec.check(data.schema)
        scaling = Scaling.of(scaled_like or data, pooled=spec.shared or data.schema.layout == "ring")
        standard = _standardise(data, spec, scaling)
        weights = spec.fit(Task(standard.per_site() if spec.shared else standard, scaling, seed, deadline, progress))
        return cls(spec, data.schema, scaling, weights)

    @property
    def context(self) -> int:
        """The most rows of history that are of use."""
        return max(self.spec.history_used, self.spec.history_needed + CHECKED_ROWS)

    def step_cost(self, width: int) -> int:
        """About how many multiplications one step of `width` columns takes."""
        return max(1, self.spec.step_cost(self.weights, self.schema) * width // len(self.schema.variables))

    def standardise(self, data: Trajectories) -> Trajectories:
        """The data as the stepper takes them: in standard units, and with the season if the model uses it."""
        return _standardise(data, self.spec, self.scaling)

    def stepper(self, width: int) -> Stepper:
        """The stepper for states of `width` columns, which only a shared model lets differ from its schema's."""
        return SharedStepper(self._own_stepper, width) if self.spec.shared else self._own_stepper

    @cached_property
    def _own_stepper(self) -> Stepper:
        spec = self.spec
        cost = self.step_cost(1 if spec.shared else len(self.schema.variables))
        return ThreadedStepper(spec.stepper(self.weights), cost, spec.history_used - spec.history_needed)

    def history_rows(self, data: Trajectories, starts: Integers, context: int) -> Integers:
        """How many rows of its fragment a forecast from each of `starts` is given."""
        return np.minimum(data.rows_before(starts) + 1, max(context, self.spec.history_needed))

    def start(self, standard: Trajectories, starts: Integers, context: int) -> Floats:
        """The carry at each of the rows `starts`, from up to `context` rows of its fragment."""
        stepper = self.stepper(standard.width)
        lengths = self.history_rows(standard, starts, context)
        carries = []
        for length in np.unique(lengths):
            rows = starts[lengths == length, None] + np.arange(1 - length, 1)
            carries.append(stepper.start(standard.states[rows], standard.forcing[rows]))
        carry = np.empty((len(starts), carries[0].shape[1]))
        carry[np.argsort(lengths, kind="stable")] = np.concatenate(carries)
        return carry

    def hindcast(self, standard: Trajectories, starts: Integers, steps: int, context: int) -> tuple[Floats, Floats]:
        """Closed-loop forecasts from rows of standardised data, and the data that followed.

        Both are (start, step, variable), in standard units. The second is NaN past the end of a start's fragment.
        """
        last = (starts + standard.rows_after(starts))[:, None]
        ahead = starts[:, None] + np.arange(steps + 1)
        rows = np.minimum(ahead, last)
        carry = self.start(standard, starts, context)
        _, states = self.stepper(standard.width).advance(carry, standard.forcing[rows[:, :-1]])
        return states, np.where((ahead <= last)[:, 1:, None], standard.states[rows[:, 1:]], np.nan)

    def equations(self) -> list[str] | None:
        """The model as text in the user's names and units, if it can be read."""
        return None if self._equations is None else [equation.text() for equation in self._equations]

    def formulas(self) -> list[Formula] | None:
        """The same equations for SymPy and LaTeX, with the standard errors of their numbers."""
        return None if self._equations is None else [equation.formula() for equation in self._equations]

    @cached_property
    def _equations(self) -> list[Equation] | None:
        return self.spec.equations(self.weights, self.schema, self.scaling)

    def to_artifact(self) -> Artifact:
        manifest = {"spec": self.spec.model_dump(mode="json"), "schema": self.schema.model_dump(mode="json")}
        arrays = prefixed("scaling", vars(self.scaling)) | prefixed("weights", self.weights)
        return Artifact(manifest, arrays | prefixed("trust", self.trust.arrays() if self.trust else {}))

    @classmethod
    def from_artifact(cls, artifact: Artifact) -> Self:
        """An artifact from outside must then pass `check`."""
        trust = artifact.section("trust")
        try:
            return cls(
                SPECS.validate_python(artifact.manifest["spec"]),
                Schema.model_validate(artifact.manifest["schema"]),
                Scaling(**artifact.section("scaling")),
                artifact.section("weights"),
                Trust.of(trust) if trust else None,
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError("The model is damaged: its description or some of its arrays cannot be read.") from error

    @cached_property
    def digest(self) -> str:
        return digest(self.to_artifact().to_bytes())

    def check(self) -> None:
        """Refuse an emulator whose arrays do not fit its description. No kernel sees them until this has passed."""
        self.spec.check(self.schema)
        self.spec.check_weights(self.weights, self.schema)
        columns = 1 if self.spec.shared or self.schema.layout == "ring" else len(self.schema.variables)
        scaling = vars(self.scaling)
        for name, array in scaling.items():
            expect(scaling, name, columns if name.startswith("state") else len(self.schema.forcings))
            if not np.isfinite(array).all() or (name.endswith("std") and (array <= 0).any()):
                raise InputError(f"The model is damaged: its array {name!r} holds impossible values.")
        if self.trust:
            self.trust.check(self.spec, self.schema)


def _standardise(data: Trajectories, spec: Spec, scaling: Scaling) -> Trajectories:
    standard = scaling.apply(data)
    return with_season(standard) if spec.season else standard
