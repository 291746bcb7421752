"""Polynomial dynamics that a filter starts. Part of the state may be hidden."""

import math
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import InputError, Integers, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.dynamics import DynamicsSpec, stored
from chaoscast_emulators.terms.library import Terms
from chaoscast_emulators.terms.monomials import Monomials
from chaoscast_emulators.training.task import Task

if TYPE_CHECKING:
    from chaoscast_emulators.terms.dynamics import Dynamics

MOST_COUPLED = 2000
"""The most coefficients that are fitted together, as those of a field or of a noisy map are."""
_MOST_WITH_HIDDEN = 600  # such a model is fitted from many starts
_DRAWS = 6
_FILTER_WORK, _FULL_ROWS = 1e10, 2000


class PolynomialDynamics(DynamicsSpec):
    """The `polynomial` family, but for its windows and stencils. A field is affine in the forcing."""

    degree: int = Field(3, ge=1, le=20)
    hidden_states: int = Field(0, ge=0, le=4)
    """States that the data do not show. Forecasts estimate them from the history."""
    tanh_units: int = Field(0, ge=0, le=1000)
    """Random tanh terms beside the monomials, for a system that is not polynomial."""
    horizon: int | None = Field(None, ge=2, le=1000)
    """Fit for forecasts about so many steps long, not for the likeliest next row. It suits measured, forced records."""

    def parameter_count(self, schema: Schema) -> int:
        return self._draws * self._outputs(schema) * self._term_count(schema)

    def work(self, schema: Schema, rows: int) -> float:
        """The filter takes only as many rows as it can afford, so its work follows the coefficients."""
        coupled = self._outputs(schema) * self._term_count(schema)
        return min(1.0, rows / _FULL_ROWS) * (_FILTER_WORK * (1 + 2 * self.hidden_states) + 3e4 * coupled**2)

    def _check_coupled(self, schema: Schema) -> None:
        most = _MOST_WITH_HIDDEN if self.hidden_states else MOST_COUPLED
        if (coupled := self._outputs(schema) * self._term_count(schema)) > most:
            raise InputError(
                f"degree: the model would have {coupled:,} coefficients to fit together; the "
                f"limit is {most:,}. Use a lower degree, fewer variables, or a plain map."
            )

    def _layout(self, schema: Schema) -> tuple[Integers, int]:
        return np.arange(self.shape(schema)[0] + self.hidden_states)[None], self.hidden_states

    def _blank(self, task: Task) -> "Dynamics":
        from chaoscast_emulators.terms.dynamics import Dynamics

        neighbours, _ = self._layout(task.data.schema)
        local, inputs = neighbours.shape[1], neighbours.shape[1] + task.data.forcing.shape[1]
        free = local if self.form == "field" else inputs
        monomials = Monomials.up_to(self.degree, range(free)) * Monomials.up_to(1, range(free, inputs))
        coefficients = np.zeros((self._outputs(task.data.schema), len(monomials)))
        substeps = (self.substeps or 1) if self.form == "field" else 0
        return Dynamics(Terms.of(monomials, inputs), coefficients, neighbours, substeps)

    @property
    def _draws(self) -> int:
        """Fits for a horizon differ with their random units where the data are thin, so several are averaged."""
        return _DRAWS if self.horizon and self.tanh_units else 1

    def _outputs(self, schema: Schema) -> int:
        return (self.shape(schema)[0] + self.hidden_states) // len(self._layout(schema)[0])

    def _inputs(self, schema: Schema) -> int:
        return int(self._layout(schema)[0].shape[1]) + self.shape(schema)[1]

    def _term_count(self, schema: Schema) -> int:
        affine = self.shape(schema)[1] if self.form == "field" else 0
        return (1 + affine) * math.comb(self._inputs(schema) - affine + self.degree, self.degree) + self.tanh_units

    def _fit_filtered(self, task: Task) -> NamedArrays:
        from chaoscast_emulators.training.fitting import Fitting
        from chaoscast_emulators.training.hidden_states import fit_hidden, fit_units
        from chaoscast_emulators.training.multistep import fit_horizon
        from chaoscast_emulators.training.observed_states import fit_observed

        fitting, blank = Fitting(task, self.substeps), self._blank(task)
        found = fit_hidden(fitting, blank) if self.hidden_states else fit_observed(fitting, blank, 0, pruning=False)
        if self.horizon:
            return stored(fit_horizon(fitting, found, self.horizon, self.tanh_units, self._draws))
        return stored([fit_units(fitting, found, self.tanh_units) if self.tanh_units else found])
