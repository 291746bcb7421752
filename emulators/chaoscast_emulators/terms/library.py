"""A library of terms: their values, their names, and the table by which kernels run them."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.terms.functions import NO_FUNCTIONS, Functions
from chaoscast_emulators.terms.monomials import Monomials

if TYPE_CHECKING:
    from chaoscast_emulators.kernels.terms import Table


def stencil(sites: int, radius: int) -> Integers:
    """(site, neighbour) on a ring, from `radius` sites behind to as many ahead."""
    return (np.arange(sites)[:, None] + np.arange(-radius, radius + 1)) % sites


def random_slopes(count: int, inputs: int, rng: np.random.Generator) -> Floats:
    """(unit, input), for tanh units that each read every input."""
    return rng.normal(size=(count, inputs)) * rng.uniform(0.5, 2, (count, 1)) / math.sqrt(inputs)


@dataclass(frozen=True, eq=False)
class Terms:
    """Monomials, then tanh units, then functions, all of the same inputs in standard units."""

    monomials: Monomials
    units: Floats
    """(input + 1, unit). The last row holds the biases."""
    functions: Functions = NO_FUNCTIONS

    @classmethod
    def of(cls, monomials: Monomials, inputs: int, functions: Functions = NO_FUNCTIONS) -> Self:
        return cls(monomials, np.empty((inputs + 1, 0)), functions)

    @classmethod
    def tanh(cls, slopes: Floats, centres: Floats) -> Self:
        """Units that each cross zero at their row of `centres`."""
        return cls(Monomials.of([()]), np.ascontiguousarray(np.vstack([slopes.T, -(slopes * centres).sum(axis=1)])))

    def __add__(self, other: Self) -> Self:
        """The terms of both. At most one may have functions."""
        monomials = Monomials.of({*self.monomials.terms, *other.monomials.terms})
        return type(self)(monomials, np.hstack([self.units, other.units]), self.functions or other.functions)

    def __len__(self) -> int:
        return len(self.monomials) + int(self.units.shape[1]) + len(self.functions)

    @property
    def inputs(self) -> int:
        return len(self.units) - 1

    @property
    def degrees(self) -> Integers:
        """1 for a term that is no monomial."""
        return np.append(self.monomials.degrees, np.ones(len(self) - len(self.monomials), dtype=np.int64))

    @property
    def bounded(self) -> Flags:
        """The terms that level off beyond the data."""
        return np.repeat([False, True, False], [len(self.monomials), self.units.shape[1], len(self.functions)])

    def having(self, constants: Floats) -> Self:
        return replace(self, functions=self.functions.having(constants)) if len(constants) else self

    def values(self, inputs: Floats) -> Floats:
        """(row, term) from (row, input)."""
        if self.functions:
            return self._tabulated(np.empty((0, len(self))), inputs)[0].T
        return np.hstack([self.monomials.values(inputs), np.tanh(inputs @ self.units[:-1] + self.units[-1])])

    def linearised(self, coefficients: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        """The weighted sums (output, row), and their derivatives (output, input + constant, row)."""
        values, derivatives = self._tabulated(coefficients, inputs)
        with np.errstate(all="ignore"):
            return coefficients @ values, derivatives

    def _tabulated(self, coefficients: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        from chaoscast_emulators.kernels.regression import tabulate

        values = np.empty((len(self), len(inputs)))
        derivatives = np.empty((len(coefficients), self.inputs + len(self.functions.constants), len(inputs)))
        tabulate(self.table(coefficients, self.inputs), np.ascontiguousarray(inputs), values, derivatives)
        return values, derivatives

    def shifted(self, offsets: Floats) -> Floats:
        """Row `t` holds term `t`, with its monomials taken of (inputs + offsets), as weights on the terms."""
        matrix, count = np.eye(len(self)), len(self.monomials)
        matrix[:count, :count] = self.monomials.shifted(offsets)
        return matrix

    def with_divisors(self, flagged: Flags) -> Flags:
        """The flagged monomials and all that divide one, and every other term."""
        count = len(self.monomials)
        return np.append(self.monomials.with_divisors(flagged[:count]), np.ones(len(self) - count, dtype=bool))

    def subset(self, kept: Flags) -> Self:
        """`kept` comes from `with_divisors`."""
        return replace(self, monomials=self.monomials.subset(kept[: len(self.monomials)]))

    def table(self, coefficients: Floats, states: int) -> "Table":
        """With `coefficients` (output, term), and derivatives by the first `states` inputs.

        Those are (output · state, slope): weights on the lower monomials, and then on the units' slopes.
        """
        monomials, outputs = self.monomials, len(coefficients)
        term, factor, power, quotient = monomials.divisions[:, monomials.divisions[1] < states]
        of_monomials = np.zeros((outputs, states, quotient.max(initial=0) + 1))
        of_monomials[:, factor, quotient] = coefficients[:, term] * power
        of_units = coefficients[:, None, len(monomials) : len(self) - len(self.functions)] * self.units[:states]
        gradients = np.concatenate([of_monomials, of_units], axis=2)
        gradients = gradients.reshape(outputs * states, gradients.shape[2])
        indices = monomials.parents.astype(np.uint32), monomials.factors.astype(np.uint32)
        return *indices, self.units, *self.functions.compiled(self.inputs), coefficients, gradients
