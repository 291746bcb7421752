"""Polynomial maps and vector fields. Where they hold the true equations they extrapolate, and they can be read."""

import math
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import InputError, Integers, NamedArrays
from chaoscast_emulators.data.scaling import Scaling
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.equations import write_equations
from chaoscast_emulators.families.spec import WindowedSpec, expect
from chaoscast_emulators.kernels.monomials import Monomials, stencil
from chaoscast_emulators.kernels.stepper import Stepper, WindowStepper
from chaoscast_emulators.training.least_squares import check_terms
from chaoscast_emulators.training.task import Task

if TYPE_CHECKING:
    from chaoscast_emulators.kernels.dynamics import Dynamics

MOST_COUPLED = 2000
"""The most coefficients that are fitted together, as those of a field or of a noisy map are."""
_MOST_SUBSTEPS = 64
_USUAL_SUBSTEPS = 8


class PolynomialSpec(WindowedSpec):
    """A polynomial vector field or map; on a ring, one stencil for every site."""

    family: Literal["polynomial"] = "polynomial"
    form: Literal["field", "map"] = "field"
    """A `field` is fitted and run through RK4, and is affine in the forcing. A `map` gives the next row at once; it
    is the default with `delays`."""
    degree: int = Field(3, ge=1, le=20)
    radius: int = Field(2, ge=1, le=8)
    """On a ring, how many neighbours a site reads on each side."""
    substeps: int | None = Field(None, ge=1, le=_MOST_SUBSTEPS)
    """A field's RK4 steps in one sample. By default, the fewest whose error is well below the fit's."""
    hidden_states: int = Field(0, ge=0, le=4)
    """States of a field that the data do not show. Forecasts estimate them from the history."""
    tanh_units: int = Field(0, ge=0, le=1000)
    """Random tanh terms beside the monomials, for noisy data from a system that is not polynomial."""

    @model_validator(mode="before")
    @classmethod
    def _delays_imply_a_map(cls, given: Any) -> Any:
        return {"form": "map", **given} if isinstance(given, dict) and given.get("delays", 1) != 1 else given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.form == "field" and self.delays > 1:
            raise InputError("delays: a field has none. Use the form map, or hidden_states.")
        if self.form == "map" and (self.hidden_states or self.substeps):
            raise InputError("hidden_states, substeps: only a field has them, not a map.")
        if self.tanh_units and (self.delays > 1 or self.hidden_states):
            raise InputError("tanh_units: they go with neither delays nor hidden_states.")
        return self

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if self._on_ring(schema) and (self.hidden_states or self.tanh_units):
            raise InputError("hidden_states, tanh_units: a stencil on a ring has neither.")
        check_terms(self._term_count(schema), "degree")
        if (self.form == "field" or self.tanh_units) and self.parameter_count(schema) > MOST_COUPLED:
            raise InputError(
                f"degree: the model would have {self.parameter_count(schema):,} coefficients to fit together; the "
                f"limit is {MOST_COUPLED:,}. Use a lower degree, fewer variables, or a map."
            )

    def parameter_count(self, schema: Schema) -> int:
        return self._outputs(schema) * self._term_count(schema)

    def step_cost(self, schema: Schema) -> int:
        sites = len(schema.variables) if self.shared or self._on_ring(schema) else 1
        stages = 4 * (self.substeps or _USUAL_SUBSTEPS) if self.form == "field" else 1
        return sites * stages * (self.parameter_count(schema) + self._term_count(schema))

    def fit(self, task: Task) -> NamedArrays:
        from chaoscast_emulators.training.hidden_states import fit_hidden
        from chaoscast_emulators.training.polynomial_maps import fit_window
        from chaoscast_emulators.training.state_models import fit_observed

        blank = self._blank(task)
        if self.delays > 1 or blank.coefficients.size > MOST_COUPLED:
            coefficients = fit_window(task, self.lags, blank.neighbours, blank.monomials)
            return {**self._structure(blank), "coefficients": coefficients}
        found = (fit_hidden if self.hidden_states else fit_observed)(task, blank, self.substeps)
        return self._structure(found.dynamics) | {
            "coefficients": found.dynamics.coefficients,
            "units": found.dynamics.units,
            "substeps": np.array([found.dynamics.substeps]),
            "noise": found.noise,
            "drift": found.drift,
            "reach": found.reach,
        }

    def stepper(self, weights: NamedArrays) -> Stepper:
        from chaoscast_emulators.kernels.dynamics import Dynamics, Filter
        from chaoscast_emulators.kernels.estimation import FilteringStepper

        if "noise" not in weights:
            return self._window_stepper(weights)
        monomials, substeps = Monomials(weights["parents"], weights["factors"]), int(weights["substeps"][0])
        dynamics = Dynamics(monomials, weights["units"], weights["coefficients"], weights["neighbours"], substeps)
        return FilteringStepper(Filter(dynamics, weights["noise"], weights["drift"], weights["reach"]))

    def _window_stepper(self, weights: NamedArrays) -> Stepper:
        from chaoscast_emulators.kernels.polynomial import run_window
        from chaoscast_emulators.training.polynomial_maps import with_forcings

        lags, neighbours, readout = self.lags, weights["neighbours"], weights["coefficients"]
        terms = weights["parents"].astype(np.uint32), weights["factors"].astype(np.uint32)
        return WindowStepper(
            lags,
            lambda tape, noise: run_window(
                tape, noise, lags, with_forcings(neighbours, tape.shape[2]), *terms, readout
            ),
        )

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        neighbours, inputs = self._neighbours(schema), self._inputs(schema)
        (count,) = expect(weights, "parents", None, dtype=np.int64)
        expect(weights, "factors", count, dtype=np.int64)
        expect(weights, "neighbours", *neighbours.shape, dtype=np.int64)
        expect(weights, "coefficients", self._outputs(schema), count + self.tanh_units)
        sound = np.array_equal(weights["neighbours"], neighbours) and count <= self._term_count(schema)
        if "noise" in weights or self.form == "field" or self.tanh_units:
            size = self.shape(schema)[0] + self.hidden_states
            for name, length in ("noise", size), ("drift", size), ("reach", self.hidden_states):
                expect(weights, name, length)
            expect(weights, "units", inputs + 1, self.tanh_units)
            expect(weights, "substeps", 1, dtype=np.int64)
            allowed = range(1, _MOST_SUBSTEPS + 1) if self.form == "field" else range(1)
            sound &= self.delays == 1 and int(weights["substeps"][0]) in allowed
            sound &= bool((weights["noise"][size - self.hidden_states :] > 0).all())
        if not (sound and Monomials(weights["parents"], weights["factors"]).is_sound(inputs)):
            raise InputError("The model is damaged: its terms do not fit its settings.")

    def equations(self, weights: NamedArrays, schema: Schema, scaling: Scaling) -> list[str] | None:
        return None if self.tanh_units else write_equations(self, weights, schema, scaling)

    @staticmethod
    def _structure(dynamics: "Dynamics") -> NamedArrays:
        monomials = dynamics.monomials
        return {"parents": monomials.parents, "factors": monomials.factors, "neighbours": dynamics.neighbours}

    def _blank(self, task: Task) -> "Dynamics":
        from chaoscast_emulators.kernels.dynamics import Dynamics
        from chaoscast_emulators.training.polynomial_maps import random_units

        data = task.data
        neighbours = self._neighbours(data.schema)
        local, forcings = neighbours.shape[1], data.forcing.shape[1]
        if self.form == "field":
            monomials, substeps = Monomials.up_to(self.degree, local, affine=forcings), self.substeps or 1
        else:
            monomials, substeps = Monomials.up_to(self.degree, self.delays * (local + forcings)), 0
        units = random_units(task, self.tanh_units) if self.tanh_units else np.empty((local + forcings + 1, 0))
        coefficients = np.zeros((self._outputs(data.schema), len(monomials) + self.tanh_units))
        return Dynamics(monomials, units, coefficients, neighbours, substeps)

    def _on_ring(self, schema: Schema) -> bool:
        return schema.layout == "ring" and self.shape(schema)[0] > 2

    def _neighbours(self, schema: Schema) -> Integers:
        width = self.shape(schema)[0]
        if self._on_ring(schema):
            return stencil(width, min(self.radius, (width - 1) // 2))
        return np.arange(width + self.hidden_states)[None]

    def _outputs(self, schema: Schema) -> int:
        return 1 if self._on_ring(schema) else self.shape(schema)[0] + self.hidden_states

    def _inputs(self, schema: Schema) -> int:
        return self.delays * (int(self._neighbours(schema).shape[1]) + self.shape(schema)[1])

    def _term_count(self, schema: Schema) -> int:
        affine = self.shape(schema)[1] if self.form == "field" else 0
        return (1 + affine) * math.comb(self._inputs(schema) - affine + self.degree, self.degree) + self.tanh_units
