"""Partial differential equations on rings and even grids, found by sparse regression."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.assimilation.nudging import MEMORY, Nudging
from chaoscast_emulators.base import Floats, InputError, Law, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import SEASON
from chaoscast_emulators.domains.lattice import Lattice, unused
from chaoscast_emulators.families.dynamics import DAMAGED, read_law, stored_law
from chaoscast_emulators.families.spec import Spec, expect
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.terms.derivatives import Derivatives
from chaoscast_emulators.terms.equations import Equation, weighted
from chaoscast_emulators.terms.expressions import Expression, call, joined, monomial, symbol
from chaoscast_emulators.terms.pde import Pde, PdeTerm, candidate_terms, field_of
from chaoscast_emulators.terms.shapes import origin
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.transforms.scaling import Scaling

_MOST_CANDIDATES = 600
_MOST_VARIABLES, _MOST_FORCINGS = 6, 8
_MOST_SUBSTEPS = 64
_FEWEST_CELLS = 5


class PdeSpec(Spec):
    """A few spatial derivatives of the variables and of their products, run by an exponential integrator."""

    fits_any_ring: ClassVar[bool] = True
    seeks_law: ClassVar[bool] = True

    family: Literal["pde"] = "pde"
    degree: int = Field(3, ge=1, le=7)
    """The most variables in a product."""
    order: int = Field(4, ge=1, le=6)
    """The highest derivative."""
    substeps: int | None = Field(None, ge=1, le=_MOST_SUBSTEPS)
    """The integrator's steps in one sample. By default, the fewest whose error is well below the fit's."""

    @property
    def history_used(self) -> int:
        return MEMORY

    def check(self, schema: Schema) -> None:
        lattice = self._lattice(schema)
        if min(lattice.shape) < _FEWEST_CELLS:
            raise InputError(f"family: a pde needs at least {_FEWEST_CELLS} cells along each axis.")
        if len(lattice.variables) > _MOST_VARIABLES or len(schema.forcings) > _MOST_FORCINGS:
            raise InputError(f"family: a pde has at most {_MOST_VARIABLES} variables and {_MOST_FORCINGS} forcings.")
        self._candidates(schema)

    def parameter_count(self, schema: Schema) -> int:
        return len(self._lattice(schema).variables) * len(self._candidates(schema))

    def size(self, weights: NamedArrays) -> int:
        return len(weights["coefficients"])

    def law(self, weights: NamedArrays) -> Law:
        return read_law(weights)

    def work(self, schema: Schema, rows: int) -> float:
        """It takes only as many rows as it can afford, but never fewer than some tens."""
        return 1e10 + 2e4 * len(schema.variables) * len(self._candidates(schema))

    def step_cost(self, weights: NamedArrays, schema: Schema) -> int:
        return self._pde(weights, schema).step_cost

    def fit(self, task: Task) -> NamedArrays:
        from chaoscast_emulators.training.pde_fit import fit_pde

        data, lattice, terms = task.data, self._lattice(task.data.schema), self._candidates(task.data.schema)
        zeros, scales = _units(task.scaling, lattice, len(data.schema.forcings))
        means = np.reshape(task.scaling.state_mean, (len(lattice.variables), -1))
        count, known = len(means), len(task.scaling.forcing_mean)
        offsets = ((means - zeros[:count, None]) / scales[:count, None]).ravel()
        forcing_offsets = (np.pad(task.scaling.forcing_mean, (0, len(zeros) - count - known)) - zeros[count:]) / scales[
            count:
        ]
        measured = replace(data, states=data.states + offsets, forcing=data.forcing + forcing_offsets)
        pde, gain, errors, law = fit_pde(replace(task, data=measured), lattice, terms, self.substeps)
        rows = [
            (output, *orders, *factors, *[-1] * (self.degree + 1 - len(factors)))
            for output, (factors, orders) in zip(pde.outputs, pde.terms, strict=True)
        ]
        return stored_law(law) | {
            "terms": np.array(rows, dtype=np.int64).reshape(-1, len(lattice.axes) + self.degree + 2),
            "coefficients": pde.coefficients,
            "standard_errors": errors,
            "scheme": np.array([pde.substeps, pde.derivatives.finite, pde.derivatives.through_cells]),
            "gain": np.array([gain]),
            "offsets": offsets,
            "forcing_offsets": forcing_offsets,
        }

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        return _PdeStepper(
            self._pde(weights, schema), float(weights["gain"][0]), weights["offsets"], weights["forcing_offsets"]
        )

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        lattice = self._lattice(schema)
        count, _ = expect(weights, "terms", None, len(lattice.axes) + self.degree + 2, dtype=np.int64)
        offsets = 1 if schema.domain.pooled else len(schema.variables)
        lengths = {
            "coefficients": count,
            "standard_errors": count,
            "gain": 1,
            "offsets": offsets,
            "forcing_offsets": len(schema.forcings),
        }
        for name, length in lengths.items():
            expect(weights, name, length)
        read_law(weights)
        expect(weights, "scheme", 3, dtype=np.int64)
        if count > self.parameter_count(schema) or not 0 < weights["gain"][0] <= 1:
            raise InputError(DAMAGED)
        pde = self._pde(weights, schema)
        known = set(pde.outputs) <= set(range(len(lattice.variables))) and set(pde.terms) <= set(
            self._candidates(schema)
        )
        if not (known and 1 <= pde.substeps <= _MOST_SUBSTEPS):
            raise InputError(DAMAGED)

    def equations(self, weights: NamedArrays, schema: Schema, scaling: Scaling) -> list[Equation] | None:
        schema = schema.model_copy(update={"forcings": schema.forcings + SEASON[: 2 * self.season]})
        pde, lattice = self._pde(weights, schema), self._lattice(schema)
        count, names = len(lattice.variables), [*lattice.variables, *schema.forcings]
        zeros, scales = _units(scaling, lattice, len(schema.forcings))
        axes = [symbol(unused(axis, names)) for axis in lattice.axes]

        def derivative(what: Expression, size: float, orders: tuple[int, ...]) -> tuple[Expression, float]:
            """In the user's units, and the factor from that to the model's."""
            along = [axis for axis, order in zip(axes, orders, strict=True) for _ in range(order)]
            return call("d", what, *along) if along else what, size * float(np.prod(np.power(lattice.spacings, orders)))

        plain = [(symbol(name) - zero, 1 / scale) for name, zero, scale in zip(names, zeros, scales, strict=True)]
        slopes = (field_of(at, lattice) for at in range(count, count * (1 + len(axes))))
        inputs = [
            *plain[:count],
            *(derivative(*plain[variable], orders) for variable, orders in slopes),
            *plain[count:],
        ]
        parts: list[list[Expression]] = [[] for _ in range(count)]
        for (factors, orders), output, *numbers in zip(
            pde.terms, pde.outputs, pde.coefficients, weights["standard_errors"], strict=True
        ):
            product = monomial([inputs[at][0] for at in factors])
            term, size = derivative(product, float(np.prod([inputs[at][1] for at in factors])), orders)
            value, error = np.array(numbers) * size * scales[output] / schema.dt
            parts[output].append(weighted(term, value, abs(error)))
        time = symbol(unused("t", [*names, *lattice.axes]))
        return [
            Equation(call("d", symbol(name), time), joined("+", own)) for name, own in zip(names, parts, strict=False)
        ]

    def _lattice(self, schema: Schema) -> Lattice:
        if (lattice := schema.domain.lattice(schema.variables, schema.forcings)) is None:
            raise InputError(
                "family: a pde needs a ring, or a grid whose variables all lie on the same evenly spaced axes, with "
                "no mask. It cannot be shared."
            )
        return lattice

    def _candidates(self, schema: Schema) -> list[PdeTerm]:
        """Products give up their highest derivatives where there would be too many terms."""
        for product_order in range(self.order, -1, -1):
            terms = candidate_terms(self._lattice(schema), len(schema.forcings), self.degree, self.order, product_order)
            if len(listed := list(islice(terms, _MOST_CANDIDATES + 1))) <= _MOST_CANDIDATES:
                return listed
        raise InputError(f"degree, order: the pde would have over {_MOST_CANDIDATES} terms to choose from. Lower them.")

    def _pde(self, weights: NamedArrays, schema: Schema) -> Pde:
        lattice, (substeps, finite, through_cells) = self._lattice(schema), weights["scheme"].tolist()
        split = 1 + len(lattice.axes)
        terms = [(tuple(at for at in row[split:] if at >= 0), tuple(row[1:split])) for row in weights["terms"].tolist()]
        derivatives = Derivatives(lattice, bool(finite), bool(through_cells))
        return Pde(derivatives, len(schema.forcings), terms, weights["terms"][:, 0], weights["coefficients"], substeps)


def _units(scaling: Scaling, lattice: Lattice, forcings: int) -> tuple[Floats, Floats]:
    """The zero and the scale of each variable, and then of each forcing. The season, which comes last, has neither."""
    by_cell = np.reshape([scaling.state_mean, scaling.state_std], (2, len(lattice.variables), -1))
    moments = np.hstack([by_cell.mean(axis=2), [scaling.forcing_mean, scaling.forcing_std]])
    means, stds = np.hstack([moments, np.repeat([[0.0], [1.0]], forcings - len(scaling.forcing_mean), axis=1)])
    return np.array(list(map(origin, means.tolist(), stds.tolist()))), stds


@dataclass(frozen=True, eq=False)
class _PdeStepper:
    """The carry is the state, measured from the zero of the monomials."""

    pde: Pde
    gain: float
    offsets: Floats
    forcing_offsets: Floats

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        rows = MEMORY if self.gain < 1 else 1
        with np.errstate(all="ignore"):
            observed, forcing = histories[:, -rows:] + self.offsets, forcing[:, -rows:] + self.forcing_offsets
            return Nudging(self.pde.advance, self.gain).present(observed, forcing)

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        carry, states = self.pde.advance(carry, forcing + self.forcing_offsets, noise)
        states -= self.offsets
        return carry, states
