"""Polynomial maps and vector fields. Where they hold the true equations they extrapolate, and they can be read."""

import math
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import InputError, Integers, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.equations import MOST_READABLE, write_equations
from chaoscast_emulators.families.spec import WindowedSpec, expect
from chaoscast_emulators.kernels.monomials import Monomials, stencil
from chaoscast_emulators.kernels.stepper import Stepper, WindowStepper
from chaoscast_emulators.training.least_squares import check_terms
from chaoscast_emulators.training.noise import MEMORY
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.transforms.scaling import Scaling

if TYPE_CHECKING:
    from chaoscast_emulators.kernels.dynamics import Dynamics, Filter

MOST_COUPLED = 2000
"""The most coefficients that are fitted together, as those of a field or of a noisy map are."""
_MOST_WITH_HIDDEN = 600  # such a model is fitted from many starts
_MOST_SUBSTEPS = 64
_DRAWS = 6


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
    """Random tanh terms beside the monomials, for a system that is not polynomial."""
    horizon: int | None = Field(None, ge=2, le=1000)
    """Fit for forecasts about so many steps long, not for the likeliest next row. It suits measured, forced records."""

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
        if self.delays > 1 and (self.tanh_units or self.horizon):
            raise InputError("tanh_units, horizon: neither goes with delays. Use hidden_states in place of delays.")
        if self.hidden_states and self.tanh_units and not self.horizon:
            raise InputError("horizon: a field with both hidden_states and tanh_units needs one; try 30.")
        return self

    @property
    def history_used(self) -> int:
        return self.history_needed if self.delays > 1 else MEMORY

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if self._on_ring(schema) and (self.hidden_states or self.tanh_units or self.horizon):
            raise InputError("hidden_states, tanh_units, horizon: a stencil on a ring has none of them.")
        check_terms(self._term_count(schema) + self._outputs(schema), "degree")
        most = _MOST_WITH_HIDDEN if self.hidden_states else MOST_COUPLED
        if self._needs_filter and (coupled := self.parameter_count(schema) // self._draws) > most:
            raise InputError(
                f"degree: the model would have {coupled:,} coefficients to fit together; the "
                f"limit is {most:,}. Use a lower degree, fewer variables, or a map."
            )

    def parameter_count(self, schema: Schema) -> int:
        return self._draws * self._outputs(schema) * self._term_count(schema)

    def step_cost(self, weights: NamedArrays, schema: Schema) -> int:
        sites = len(schema.variables) if self.shared or self._on_ring(schema) else 1
        stages = 4 * int(weights["substeps"][0]) if self.form == "field" else 1
        return sites * stages * (self.parameter_count(schema) + self._term_count(schema))

    def fit(self, task: Task) -> NamedArrays:
        from chaoscast_emulators.training.polynomial_maps import fit_window

        blank = self._blank(task)
        if self.delays > 1 or blank.coefficients.size > MOST_COUPLED:
            coefficients = fit_window(task, self.lags, blank.neighbours, blank.monomials)
            return {**self._structure(blank), "coefficients": coefficients[None]}
        filters = self._fit_filters(task, blank)
        return self._structure(filters[0].dynamics) | {
            "substeps": np.array([filters[0].dynamics.substeps]),
            "units": np.stack([each.dynamics.units for each in filters]),
            "coefficients": np.stack([each.dynamics.coefficients for each in filters]),
            "noise": np.stack([each.noise for each in filters]),
            "drift": np.stack([each.drift for each in filters]),
            "reach": np.stack([each.reach for each in filters]),
        }

    def _fit_filters(self, task: Task, blank: "Dynamics") -> list["Filter"]:
        from chaoscast_emulators.training.fitting import Fitting
        from chaoscast_emulators.training.hidden_states import fit_hidden
        from chaoscast_emulators.training.multistep import fit_horizon
        from chaoscast_emulators.training.observed_states import fit_observed

        fitting = Fitting(task, self.substeps)
        readable = self.form == "field" or len(blank.monomials) <= MOST_READABLE
        pruning = readable and not (self.tanh_units or self.horizon)
        if self.hidden_states:
            found = fit_hidden(fitting, blank)
        else:
            found = fit_observed(fitting, blank, 0 if self.horizon else self.tanh_units, pruning)
        return fit_horizon(fitting, found, self.horizon, self.tanh_units, self._draws) if self.horizon else [found]

    def stepper(self, weights: NamedArrays) -> Stepper:
        from chaoscast_emulators.kernels.dynamics import Dynamics, Filter
        from chaoscast_emulators.kernels.estimation import AveragingStepper, FilteringStepper

        if "noise" not in weights:
            return self._window_stepper(weights)
        monomials, substeps = Monomials(weights["parents"], weights["factors"]), int(weights["substeps"][0])
        draws = zip(*(weights[name] for name in ("units", "coefficients", "noise", "drift", "reach")), strict=True)
        steppers = [
            FilteringStepper(Filter(Dynamics(monomials, units, coefficients, weights["neighbours"], substeps), *rest))
            for units, coefficients, *rest in draws
        ]
        return AveragingStepper(steppers) if len(steppers) > 1 else steppers[0]

    def _window_stepper(self, weights: NamedArrays) -> Stepper:
        from chaoscast_emulators.kernels.polynomial import run_window
        from chaoscast_emulators.training.polynomial_maps import with_forcings

        lags, neighbours, readout = self.lags, weights["neighbours"], weights["coefficients"][0]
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
        expect(weights, "coefficients", self._draws, self._outputs(schema), count + self.tanh_units)
        sound = np.array_equal(weights["neighbours"], neighbours) and count <= self._term_count(schema)
        if "noise" in weights or self._needs_filter:
            size = self.shape(schema)[0] + self.hidden_states
            for name, length in ("noise", size), ("drift", size), ("reach", self.hidden_states):
                expect(weights, name, self._draws, length)
            expect(weights, "units", self._draws, inputs + 1, self.tanh_units)
            expect(weights, "substeps", 1, dtype=np.int64)
            allowed = range(1, _MOST_SUBSTEPS + 1) if self.form == "field" else range(1)
            sound &= self.delays == 1 and int(weights["substeps"][0]) in allowed
            sound &= bool((weights["noise"][:, size - self.hidden_states :] > 0).all())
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

        data = task.data
        neighbours = self._neighbours(data.schema)
        local, forcings = neighbours.shape[1], data.forcing.shape[1]
        if self.form == "field":
            monomials, substeps = Monomials.up_to(self.degree, local, affine=forcings), self.substeps or 1
        else:
            monomials, substeps = Monomials.up_to(self.degree, self.delays * (local + forcings)), 0
        units = np.empty((local + forcings + 1, 0))
        coefficients = np.zeros((self._outputs(data.schema), len(monomials)))
        return Dynamics(monomials, units, coefficients, neighbours, substeps)

    @property
    def _needs_filter(self) -> bool:
        """A plain map that is too large for a filter can do without one."""
        return bool(self.form == "field" or self.tanh_units or self.horizon)

    @property
    def _draws(self) -> int:
        """Fits for a horizon differ with their random units where the data are thin, so several are averaged."""
        return _DRAWS if self.horizon and self.tanh_units else 1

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
