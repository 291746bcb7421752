"""What the families share whose models are sums of terms, run by RK4 and started by a Kalman filter."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.assimilation.noise import MEMORY
from chaoscast_emulators.base import LAWS, InputError, Integers, Law, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import Spec, expect
from chaoscast_emulators.kernels.stepper import AveragingStepper, Stepper
from chaoscast_emulators.terms.equations import MOST_READABLE, Equation, Inputs, write_equations
from chaoscast_emulators.terms.library import Terms
from chaoscast_emulators.terms.monomials import Monomials
from chaoscast_emulators.transforms.scaling import Scaling

if TYPE_CHECKING:
    from chaoscast_emulators.assimilation.kalman import Filter

DAMAGED = "The model is damaged: its terms do not fit its settings."
_MOST_SUBSTEPS = 64
_STORED_AS = {"observation_noise": "noise", "process_noise": "drift", "hidden_bounds": "reach"}


class DynamicsSpec(Spec):
    """The weights hold one or more draws of the model and its filter, whose forecasts are averaged."""

    form: Literal["field", "map"] = "field"
    """A `field` is fitted and run through RK4. A `map` gives the next row at once."""
    substeps: int | None = Field(None, ge=1, le=_MOST_SUBSTEPS)
    """A field's RK4 steps in one sample. By default, the fewest whose error is well below the fit's."""

    @model_validator(mode="after")
    def _maps_have_no_substeps(self) -> Self:
        if self.form == "map" and self.substeps:
            raise InputError("substeps: only a field has them, not a map.")
        return self

    @property
    def history_used(self) -> int:
        return MEMORY

    @abstractmethod
    def _layout(self, schema: Schema) -> tuple[Integers, int]:
        """The (site, state) that each site reads, and how many of the states are hidden."""

    @property
    def _lags(self) -> list[int]:
        return [0]

    @property
    def _constant_names(self) -> list[str]:
        return []

    def _most_coefficients(self, schema: Schema) -> int:
        return self.parameter_count(schema)

    def _terms(self, weights: NamedArrays, draw: int = 0) -> Terms:
        return Terms(Monomials(weights["parents"], weights["factors"]), weights["units"][draw])

    def size(self, weights: NamedArrays) -> int:
        """A pruned model counts its terms in the user's units."""
        return (
            int(np.count_nonzero(weights["standard_errors"])) if "standard_errors" in weights else super().size(weights)
        )

    def step_cost(self, weights: NamedArrays, schema: Schema) -> int:
        draws, outputs, terms = weights["coefficients"].shape
        stages = 4 * int(weights["substeps"][0]) if self.form == "field" else 1
        return int(len(weights["neighbours"]) * stages * (draws * outputs + 1) * terms)

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        from chaoscast_emulators.assimilation.steppers import FilteringStepper

        steppers = [FilteringStepper(each) for each in self._filters(weights)]
        return AveragingStepper(steppers) if len(steppers) > 1 else steppers[0]

    def filter(self, weights: NamedArrays, schema: Schema) -> "Filter | None":
        return self._filters(weights)[0] if "noise" in weights else None

    def _filters(self, weights: NamedArrays) -> list["Filter"]:
        from chaoscast_emulators.assimilation.kalman import Filter
        from chaoscast_emulators.terms.dynamics import Dynamics

        filters = []
        for draw, coefficients in enumerate(weights["coefficients"]):
            terms, substeps = self._terms(weights, draw), int(weights["substeps"][0])
            settings = {name: weights[stored][draw] for name, stored in _STORED_AS.items()}
            dynamics = Dynamics(terms, coefficients, weights["neighbours"], substeps)
            filters.append(Filter(dynamics, **settings))
        return filters

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        (neighbours, hidden), (width, forcings) = self._layout(schema), self.shape(schema)
        draws, _, _ = expect(weights, "units", None, neighbours.shape[1] + forcings + 1, None)
        self._check_terms(weights, schema, draws)
        for stored, length in zip(_STORED_AS.values(), (width + hidden, width + hidden, hidden), strict=True):
            expect(weights, stored, draws, length)
        expect(weights, "substeps", 1, dtype=np.int64)
        allowed = range(1, _MOST_SUBSTEPS + 1) if self.form == "field" else range(1)
        if int(weights["substeps"][0]) not in allowed or not (weights["noise"][:, width:] > 0).all():
            raise InputError(DAMAGED)

    def _check_terms(self, weights: NamedArrays, schema: Schema, draws: int) -> None:
        neighbours, hidden = self._layout(schema)
        expect(weights, "factors", *expect(weights, "parents", None, dtype=np.int64), dtype=np.int64)
        expect(weights, "neighbours", *neighbours.shape, dtype=np.int64)
        outputs = (self.shape(schema)[0] + hidden) // len(neighbours)
        _, _, count = expect(weights, "coefficients", draws, outputs, None)
        if not (
            0 < weights["coefficients"].size <= self._most_coefficients(schema)
            and len(terms := self._terms(weights)) == count
        ):
            raise InputError(DAMAGED)
        if not (np.array_equal(weights["neighbours"], neighbours) and terms.monomials.is_sound(terms.inputs)):
            raise InputError(DAMAGED)
        if "standard_errors" in weights:
            expect(weights, "standard_errors", outputs * count + len(terms.functions.constants))

    def equations(self, weights: NamedArrays, schema: Schema, scaling: Scaling) -> list[Equation] | None:
        terms, (neighbours, hidden) = self._terms(weights), self._layout(schema)
        if terms.bounded.any() or (self.form == "map" and len(terms) > MOST_READABLE):
            return None
        sites = neighbours.shape[1] - hidden if self.shared or len(neighbours) > 1 else 0
        inputs = Inputs.of(schema, scaling, sites, hidden, self.season)
        inputs, dt = (inputs, schema.dt) if self.form == "field" else (inputs.at(self._lags), None)
        return write_equations(
            terms, weights["coefficients"][0], weights.get("standard_errors"), inputs, dt, self._constant_names
        )


def stored(filters: list["Filter"]) -> NamedArrays:
    """The weights of these draws, which differ only in their numbers."""
    first = filters[0].dynamics
    weights = {name: np.stack([getattr(each, own) for each in filters]) for own, name in _STORED_AS.items()}
    weights |= {} if first.standard_errors is None else {"standard_errors": first.standard_errors}
    return weights | {
        "parents": first.terms.monomials.parents,
        "factors": first.terms.monomials.factors,
        "neighbours": first.neighbours,
        "substeps": np.array([first.substeps]),
        "units": np.stack([each.dynamics.terms.units for each in filters]),
        "coefficients": np.stack([each.dynamics.coefficients for each in filters]),
    }


def stored_law(law: Law) -> NamedArrays:
    return {"law": np.array([LAWS.index(law)])}


def read_law(weights: NamedArrays) -> Law:
    expect(weights, "law", 1, dtype=np.int64)
    if not 0 <= (position := int(weights["law"][0])) < len(LAWS):
        raise InputError(DAMAGED)
    return LAWS[position]
