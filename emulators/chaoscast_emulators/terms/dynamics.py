"""A model of how a state changes in one sample."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.runge_kutta import run_ring, run_straight, run_vector
from chaoscast_emulators.kernels.stepper import NO_NOISE
from chaoscast_emulators.kernels.straight_line import Code, Structure, code_for
from chaoscast_emulators.kernels.terms import Indices, Table
from chaoscast_emulators.terms.library import Terms

_MOST_STRAIGHT = 150  # products; with more, a single member would lose by taking the lanes of eight


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The rate of a vector field or the increment of a map, as a weighted sum of terms.

    Their inputs are the states that a site reads, and then the forcings. A vector is one site that reads every state.
    """

    terms: Terms
    coefficients: Floats
    """(output, term). A ring has one output."""
    neighbours: Integers
    """(site, input)"""
    substeps: int
    """RK4 steps in a sample; 0 for a map."""
    standard_errors: Floats | None = None
    """Of the parameters, with the monomials taken about the user's zero as in `Terms.shifted`."""
    directions: Floats | None = None
    """(parameter, direction): how a fit may move the parameters, if not freely."""

    @property
    def size(self) -> int:
        return len(self.neighbours) * len(self.coefficients)

    @property
    def is_ring(self) -> bool:
        return len(self.neighbours) > 1

    @property
    def parameters(self) -> Floats:
        """The coefficients, and then the constants inside the terms."""
        return np.append(self.coefficients, self.terms.functions.constants)

    def having(self, parameters: Floats) -> Self:
        flat, count = parameters.flatten(), self.coefficients.size
        coefficients = flat[:count].reshape(self.coefficients.shape)
        return replace(self, terms=self.terms.having(flat[count:]), coefficients=coefficients)

    def values(self, states: Floats, forcing: Floats) -> Floats:
        """(row · site, term)"""
        local = states[:, self.neighbours].reshape(-1, self.neighbours.shape[1])
        return self.terms.values(np.hstack([local, np.repeat(forcing, len(self.neighbours), axis=0)]))

    def advance(
        self, carry: Floats, forcing: Floats, noise: Floats | None = None, width: int | None = None
    ) -> tuple[Floats, Floats]:
        """As `Stepper.advance`. The first `width` states are the observed ones."""
        carry, states = carry.copy(), np.empty((*forcing.shape[:2], width or self.size))
        run = carry, np.ascontiguousarray(forcing), NO_NOISE if noise is None else np.ascontiguousarray(noise), states
        if self.is_ring:
            run_ring(*self.compiled, *run)
        elif code := self._code:
            run_straight(code.address, np.ascontiguousarray(self.coefficients), self.substeps, *run)
        else:
            run_vector(self.compiled[0], self.substeps, *run)
        return carry, states

    @cached_property
    def _code(self) -> Code | None:
        monomials, used = self.terms.monomials, tuple(tuple(np.flatnonzero(row).tolist()) for row in self.coefficients)
        if len(self.terms) > len(monomials) or len(monomials) + sum(map(len, used)) > _MOST_STRAIGHT:
            return None
        parents, factors = tuple(monomials.parents.tolist()), tuple(monomials.factors.tolist())
        return code_for(Structure(parents, factors, used, self.terms.inputs))

    @cached_property
    def compiled(self) -> tuple[Table, Indices, int]:
        table = self.terms.table(self.coefficients, self.neighbours.shape[1])
        return table, np.ascontiguousarray(self.neighbours, dtype=np.uint32), self.substeps
