"""Polynomial maps and vector fields. Where they hold the true equations they extrapolate, and they can be read."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import InputError, Integers, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.dynamics import stored
from chaoscast_emulators.families.polynomial_dynamics import MOST_COUPLED, PolynomialDynamics
from chaoscast_emulators.families.spec import WindowedSpec, expect
from chaoscast_emulators.kernels.stepper import Stepper, WindowStepper
from chaoscast_emulators.terms.equations import MOST_READABLE
from chaoscast_emulators.terms.library import Terms, stencil
from chaoscast_emulators.terms.monomials import Monomials
from chaoscast_emulators.training.least_squares import check_terms
from chaoscast_emulators.training.polynomial_maps import fit_window, with_forcings
from chaoscast_emulators.training.task import Task


class PolynomialSpec(PolynomialDynamics, WindowedSpec):
    """A polynomial vector field or map; on a ring, one stencil for every site. With `delays` it is a map."""

    family: Literal["polynomial"] = "polynomial"
    radius: int = Field(2, ge=1, le=8)
    """On a ring, how many neighbours a site reads on each side."""

    @model_validator(mode="before")
    @classmethod
    def _delays_imply_a_map(cls, given: Any) -> Any:
        return {"form": "map", **given} if isinstance(given, dict) and given.get("delays", 1) != 1 else given

    @model_validator(mode="after")
    def _delays_need_no_filter(self) -> Self:
        if self.delays > 1 and self._needs_filter:
            raise InputError("delays: only a map with no hidden_states or horizon has them.")
        return self

    @property
    def history_used(self) -> int:
        return self.span if self.delays > 1 else super().history_used

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if self._on_ring(schema) and (self.hidden_states or self.horizon):
            raise InputError("hidden_states, horizon: a stencil on a ring has neither.")
        check_terms(self._term_count(schema) + self._outputs(schema), "degree")
        if self._needs_filter:
            self._check_coupled(schema)

    def work(self, schema: Schema, rows: int) -> float:
        regression = rows * len(self._layout(schema)[0]) * self._term_count(schema) ** 2
        return regression if self.delays > 1 or not self._is_coupled(schema) else super().work(schema, rows)

    def _is_coupled(self, schema: Schema) -> bool:
        return self._needs_filter or self._outputs(schema) * self._term_count(schema) <= MOST_COUPLED

    def fit(self, task: Task) -> NamedArrays:
        from chaoscast_emulators.training.fitting import Fitting
        from chaoscast_emulators.training.observed_states import fit_observed

        if self.hidden_states or self.horizon:
            return self._fit_filtered(task)
        blank = self._blank(task)
        if self.delays == 1 and len(blank.coefficients) * (len(blank.terms) + self.tanh_units) <= MOST_COUPLED:
            pruning = not self.tanh_units and (self.form == "field" or len(blank.terms) <= MOST_READABLE)
            return stored([fit_observed(Fitting(task, self.substeps), blank, self.tanh_units, pruning)])
        inputs = self.delays * blank.terms.inputs
        plain = Terms.of(Monomials.up_to(self.degree, range(inputs)), inputs)
        terms, coefficients = fit_window(task, self.lags, blank.neighbours, plain, self.tanh_units)
        structure = {"parents": terms.monomials.parents, "factors": terms.monomials.factors, "units": terms.units[None]}
        return structure | {"neighbours": blank.neighbours, "coefficients": coefficients[None]}

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        from chaoscast_emulators.kernels.runge_kutta import run_window

        if "noise" in weights:
            return super().stepper(weights, schema)
        lags, neighbours = self.lags, weights["neighbours"]
        table = self._terms(weights).table(weights["coefficients"][0], 0)
        return WindowStepper(
            lags, lambda tape, noise: run_window(table, tape, noise, lags, with_forcings(neighbours, tape.shape[2]))
        )

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        if self.delays == 1 and ("noise" in weights or self._needs_filter):
            return super().check_weights(weights, schema)
        units = weights.get("units", np.empty((1, self._inputs(schema) + 1, 0)))
        expect({"units": units}, "units", 1, self._inputs(schema) + 1, self.tanh_units)
        if "noise" in weights:
            raise InputError("The model is damaged: a map with delays has no filter.")
        return self._check_terms(weights | {"units": units}, schema, 1)

    @property
    def _needs_filter(self) -> bool:
        """A plain map that is too large for a filter can do without one."""
        return bool(self.form == "field" or self.hidden_states or self.horizon)

    @property
    def _lags(self) -> list[int]:
        return list(map(int, self.lags))

    def _terms(self, weights: NamedArrays, draw: int = 0) -> Terms:
        if "units" in weights:
            return super()._terms(weights, draw)
        # Maps of release 0.1.0 that have no filter have no such array. They use every input.
        return Terms.of(Monomials(weights["parents"], weights["factors"]), 1 + int(weights["factors"].max()))

    def _on_ring(self, schema: Schema) -> bool:
        return schema.domain.periodic and self.shape(schema)[0] > 2

    def _layout(self, schema: Schema) -> tuple[Integers, int]:
        if not self._on_ring(schema):
            return super()._layout(schema)
        return stencil(width := self.shape(schema)[0], min(self.radius, (width - 1) // 2)), 0

    def _inputs(self, schema: Schema) -> int:
        return self.delays * super()._inputs(schema)
