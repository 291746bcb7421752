"""The terms of a polynomial, in the form in which the kernels multiply them out."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from typing import Self, TypeAlias

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers

Term: TypeAlias = tuple[int, ...]
"""The inputs that a monomial multiplies, in order and with repeats: (0, 0, 2) is x₀² x₂."""


@dataclass(frozen=True, eq=False)
class Monomials:
    """Each is an earlier one times an input. The first is 1, and every divisor of a term is a term too."""

    parents: Integers
    factors: Integers

    @classmethod
    def of(cls, terms: Iterable[Term]) -> Self:
        index = {term: at for at, term in enumerate(sorted(terms, key=lambda term: (len(term), term)))}
        return cls(np.array([index[term[:-1]] for term in index]), np.array([(0, *term)[-1] for term in index]))

    @classmethod
    def up_to(cls, degree: int, inputs: range) -> Self:
        return cls.of(term for power in range(degree + 1) for term in combinations_with_replacement(inputs, power))

    @classmethod
    def dividing(cls, terms: Iterable[Term]) -> Self:
        """These, and all that divide one."""
        return cls.of(
            {()} | {part for term in terms for size in range(len(term)) for part in combinations(term, size + 1)}
        )

    def __mul__(self, other: Self) -> Self:
        return self.of({tuple(sorted(left + right)) for left in self.terms for right in other.terms})

    def __len__(self) -> int:
        return len(self.parents)

    def is_sound(self, inputs: int) -> bool:
        """Whether tables from outside keep the promises above, with no factor beyond the last of `inputs`."""
        earlier = (self.parents >= 0) & (self.parents < np.maximum(np.arange(len(self)), 1))
        if not (len(self) and earlier.all() and ((self.factors >= 0) & (self.factors < inputs)).all()):
            return False
        known = set(self.terms)
        return all(term[:at] + term[at + 1 :] in known for term in known for at in _first_places(term))

    @cached_property
    def terms(self) -> list[Term]:
        terms: list[Term] = [()]
        for parent, factor in zip(self.parents[1:].tolist(), self.factors[1:].tolist(), strict=True):
            terms.append((*terms[parent], factor))
        return terms

    @cached_property
    def degrees(self) -> Integers:
        return np.array([len(term) for term in self.terms])

    @cached_property
    def divisions(self) -> Integers:
        """Four rows, with a column for each input of each term: the term, the input, its power and the quotient."""
        index = {term: at for at, term in enumerate(self.terms)}
        found = [
            (at, term[place], term.count(term[place]), index[term[:place] + term[place + 1 :]])
            for term, at in index.items()
            for place in _first_places(term)
        ]
        return np.array(found, dtype=np.int64).reshape(-1, 4).T

    def values(self, inputs: Floats) -> Floats:
        """(row, term) from (row, input)."""
        columns = np.ascontiguousarray(inputs.T)
        values = np.ones((len(self), len(inputs)))
        for term in range(1, len(self)):
            np.multiply(values[self.parents[term]], columns[self.factors[term]], out=values[term])
        return values.T

    def shifted(self, offsets: Floats) -> Floats:
        """Row `t` holds the coefficients, in the inputs, of term `t` of (inputs + offsets)."""
        term, factor, _, quotient = self.divisions
        rows = np.eye(len(self))
        for at in range(1, len(self)):
            parent, raised = rows[self.parents[at]], factor == self.factors[at]
            rows[at] = offsets[self.factors[at]] * parent
            rows[at, term[raised]] += parent[quotient[raised]]
        return rows

    def with_divisors(self, flagged: Flags) -> Flags:
        """The flagged terms, and all that divide one."""
        needed: Flags = flagged | (self.degrees == 0)
        for term, _, _, quotient in self.divisions.T[::-1]:
            needed[quotient] |= needed[term]
        return needed

    def subset(self, kept: Flags) -> Self:
        return self.of(term for term, keep in zip(self.terms, kept, strict=True) if keep)


def _first_places(term: Term) -> list[int]:
    return sorted(map(term.index, set(term)))
