"""Inverse models: a ridge regression for many noisy variables, such as the coefficients of EOFs."""

from typing import Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import WindowedSpec, expect
from chaoscast_emulators.kernels.stepper import Stepper, WindowStepper
from chaoscast_emulators.training.least_squares import check_terms
from chaoscast_emulators.training.shrinkage import shrunk_solution
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows, batches

_CLIP = 3.0  # standard deviations; bounded products cannot make a run explode
# What a term is expected to contribute, beside the present value of the largest variable. It grows with a power of
# the term's own size, and falls with a power of its age.
_SIZE_POWER, _AGE_POWER, _SEASONAL = 0.75, 0.75, 0.5
_FACTOR_POWER, _PRODUCT = 0.45, 0.15
_BATCH_VALUES = 2_000_000


class InverseSpec(WindowedSpec):
    """A regression on the window that shrinks towards each variable's own autoregression, and not towards zero.

    With `season`, the constant and the present row's coefficients are affine in the season's sine and cosine.
    """

    family: Literal["inverse"] = "inverse"
    quadratic: int = Field(0, ge=0, le=100)
    """Adds the products of the first so many variables and, with `delays`, of the latest changes of half as many."""
    ridge: float | None = Field(None, ge=0, le=1e3)
    """The penalty, in standard units. By default cross-validation chooses it."""

    def _factors(self, schema: Schema) -> tuple[int, int]:
        """How many values, and how many changes, are multiplied."""
        width = len(schema.variables)
        return min(self.quadratic, width), min(self.quadratic // 2, width) * (self.delays > 1)

    def _term_count(self, schema: Schema) -> int:
        seasons, factors = 2 * self.season, sum(self._factors(schema))
        return 1 + seasons + (self.delays + seasons) * (len(schema.columns) - seasons) + factors * (factors + 1) // 2

    def parameter_count(self, schema: Schema) -> int:
        return len(schema.variables) * self._term_count(schema)

    def work(self, schema: Schema, rows: int) -> float:
        terms = self._term_count(schema)
        return rows * terms * (terms / 8 + 100) + 1.5 * terms**3

    def check(self, schema: Schema) -> None:
        super().check(schema)
        check_terms(self._term_count(schema), "delays, quadratic" if self.quadratic else "delays")

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        expect(weights, "readout", len(schema.variables), self._term_count(schema))
        expect(weights, "bounds", sum(self._factors(schema)))

    def fit(self, task: Task) -> NamedArrays:
        from chaoscast_emulators.kernels.inverse import fill_terms

        data, windows = task.data, Windows(task.data, self.lags)
        table, (values, changes) = np.ascontiguousarray(windows.table), self._factors(data.schema)
        steps = table[windows.rows, :changes] - table[windows.rows - self.spacing, :changes]
        spreads = np.concatenate([table[:, :values].std(axis=0), steps.std(axis=0)])
        own, terms = self._own_autoregression(windows), self._term_count(data.schema)
        places = 1 + np.arange(self.delays)[:, None] * (table.shape[1] - 2 * self.season) + np.arange(data.width)
        gram, cross, total = np.zeros((terms, terms)), np.zeros((terms, data.width)), 0.0
        for rows in batches(windows.rows, max(512, _BATCH_VALUES // terms)):
            design = np.empty((len(rows), terms))
            fill_terms(design, table, rows, self.lags, 2 * self.season, _CLIP * spreads, values)
            targets = data.states[rows + 1] - np.einsum("rlv,lv->rv", design[:, places], own)
            gram += design.T @ design
            cross += design.T @ targets
            total += float(np.sum(targets**2))
            task.progress(float(rows[-1] / len(data)))
        # The constant is not penalised, so the regression is about the means.
        count, means, target_means = len(windows), gram[0] / len(windows), cross[0] / len(windows)
        scales = self._prior_scales(table, data.width, spreads)
        readout = scales[:, None] * shrunk_solution(
            (gram - count * np.outer(means, means)) * np.outer(scales, scales),
            (cross - count * np.outer(means, target_means)) * scales[:, None],
            total - count * float(target_means @ target_means),
            count,
            self.ridge,
        )
        readout[0] = target_means - means @ readout
        readout[places, np.arange(data.width)] += own
        return {"readout": readout.T.copy(), "bounds": _CLIP * spreads}

    def _own_autoregression(self, windows: Windows) -> Floats:
        """(lag, variable): each variable's regression on its own past alone.

        Two rows let it oscillate, and the window's mean lets it follow a slow drift.
        """
        states, rows = windows.data.states, windows.rows
        basis = np.vstack([np.eye(2, self.delays), np.full(self.delays, 1 / self.delays)])
        past = np.zeros((len(basis), len(rows), states.shape[1]))
        for shares, lag in zip(basis.T, self.lags, strict=True):
            past[shares > 0] += shares[shares > 0, None, None] * states[rows - lag]
        inverses = np.linalg.pinv(np.einsum("irv,jrv->vij", past, past), 1e-10, hermitian=True)
        return np.asarray(basis.T @ np.einsum("vij,jv->iv", inverses, np.einsum("jrv,rv->jv", past, states[rows + 1])))

    def _prior_scales(self, table: Floats, width: int, factor_spreads: Floats) -> Floats:
        """The size that each term's coefficient is expected to have."""
        spreads = table[:, : table.shape[1] - 2 * self.season].std(axis=0)
        top = spreads[:width].max() or 1.0

        def per_unit(sizes: Floats, power: float) -> Floats:
            return np.asarray(np.divide((sizes / top) ** power, sizes, np.zeros_like(sizes), where=sizes > 1e-9 * top))

        present = per_unit(spreads, _SIZE_POWER)
        window = np.outer(np.arange(1, self.delays + 1) ** -_AGE_POWER, present).ravel()
        seasonal = np.tile(np.append(1, _SEASONAL * present), 2 * self.season)
        factors = per_unit(factor_spreads, _FACTOR_POWER)
        products = _PRODUCT * np.outer(factors, factors)[np.tril_indices(len(factors))]
        return np.concatenate([[0], window, seasonal, products])

    def propagator(self, weights: NamedArrays, schema: Schema) -> dict[int, Floats]:
        return self.by_lag(weights["readout"][:, 1 : 1 + self.delays * (len(schema.columns) - 2 * self.season)])

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        from chaoscast_emulators.kernels.inverse import run_inverse

        model = weights["readout"], self.lags, 2 * self.season, weights["bounds"], self._factors(schema)[0]
        return WindowStepper(self.lags, lambda tape, noise: run_inverse(tape, noise, *model))
