"""One equation as a few terms, each a monomial times at most one shape, and its least-squares fit in weak form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import lapack

from chaoscast_emulators.base import Floats
from chaoscast_emulators.terms.monomials import Monomials
from chaoscast_emulators.terms.shapes import Shape
from chaoscast_emulators.training.weak_form import Weighting

_STEPS = 12
_DEPENDENT = 1e-11  # the share of a column that the others must leave
_EXACT = 1e-11  # a relative residual that is rounding
_NOTHING, _FEW = 1e-8, 0.05  # a spike passes this share of its peak on fewer than this share of the rows
CLEAN_EVIDENCE = 12.0
"""What is left of clean data is smooth, so it counts as so many independent values, whatever its length."""
Rung: TypeAlias = tuple[int, int]
"""A law's number of parameters, and its kind: of monomials alone, with functions, or with constants in those."""


@dataclass(frozen=True, eq=False)
class Atom:
    """A shape with values for its constants. Terms may share one, as fractions share a denominator."""

    shape: Shape
    constants: Floats
    values: Floats
    """(1 + constant, point), as from `Shape.evaluate`."""


class Term(NamedTuple):
    monomial: int
    atom: Atom | None = None


@dataclass(frozen=True, eq=False)
class SparseLaw:
    terms: tuple[Term, ...]
    coefficients: Floats
    residual: Floats
    basis: Floats
    """(row, parameter): orthonormal, for all that small changes of the coefficients and constants can explain."""
    price: float
    score: float
    """About minus twice the log posterior."""

    @cached_property
    def atoms(self) -> list[Atom]:
        return atoms_of(self.terms)

    @property
    def parameters(self) -> int:
        return int(self.basis.shape[1])


def atoms_of(terms: Sequence[Term]) -> list[Atom]:
    return list(dict.fromkeys(term.atom for term in terms if term.atom))


def rung(terms: Sequence[Term]) -> Rung:
    atoms = atoms_of(terms)
    constants = sum(atom.shape.constants for atom in atoms)
    return len(terms) + constants, bool(atoms) + bool(constants)


def form_of(terms: Sequence[Term]) -> frozenset[tuple[int, Shape | None, int]]:
    """Equal for laws that differ only in their numbers."""
    pairs = [(term.monomial, term.atom.shape if term.atom else None) for term in terms]
    return frozenset((*pair, pairs.count(pair)) for pair in pairs)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """What the equations of one fit are made of, at the points of its weak form."""

    points: Floats
    monomials: Monomials
    offsets: Floats
    """The monomials are those of the standard inputs plus these."""
    shapes: list[Shape]
    rows: int
    """Of the data."""

    @cached_property
    def values(self) -> Floats:
        """(monomial, point)"""
        return np.ascontiguousarray(self.monomials.values(self.points + self.offsets).T)

    @cached_property
    def monomial_prices(self) -> Floats:
        """Each degree is less likely than the one before, and its monomials share its chance."""
        degrees = self.monomials.degrees
        return np.asarray(1.5 * degrees + np.log(np.bincount(degrees))[degrees])

    @property
    def parameter_price(self) -> float:
        return math.log(self.rows)

    def shape_price(self, shape: Shape) -> float:
        return 5 + math.log(len(self.offsets)) + shape.price + self.parameter_price * shape.constants

    def price(self, terms: Sequence[Term]) -> float:
        own = sum(self.parameter_price + self.monomial_prices[term.monomial] for term in terms)
        return float(own + sum(self.shape_price(atom.shape) for atom in atoms_of(terms)))

    def atom(self, shape: Shape, constants: Floats) -> Atom | None:
        """`None` also for a spike, which could only mend the rounding of a few rows, and would explode beyond them."""
        if (values := shape.evaluate(constants, self.points)) is None:
            return None
        sizes = np.abs(values[0])
        is_spike = np.count_nonzero(sizes >= _NOTHING * sizes.max()) < _FEW * len(sizes)
        return None if is_spike else Atom(shape, constants, values)


class Regression:
    """Fits laws to one equation, by variable projection: the coefficients are solved for at each set of constants."""

    def __init__(self, vocabulary: Vocabulary, weighting: Weighting, noisy: bool) -> None:
        self.vocabulary, self.weighting, self.target = vocabulary, weighting, weighting.target
        self.evidence = len(self.target) if noisy else min(CLEAN_EVIDENCE, len(self.target))
        self.floor = _EXACT**2 * float(self.target @ self.target) + 1e-300

    def misfit(self, squares: Floats | float) -> Floats:
        return np.asarray(self.evidence * np.log(squares + self.floor))

    def fit(self, terms: tuple[Term, ...]) -> SparseLaw | None:
        """`None` if the terms are not independent."""
        if (found := self._solve(terms)) is None:
            return None
        (law, move), length = found, 1.0
        for _ in range(_STEPS if len(move) else 0):
            promised = self.misfit(law.residual @ law.residual - np.sum((law.residual @ law.basis) ** 2) * (1 - 1e-9))
            if law.score - law.price - promised < 0.1 or length < 0.01:
                break
            moved = self._moved(law, move, length)
            if moved and (found := self._solve(moved)) and found[0].score < law.score:
                (law, move), length = found, min(1.0, 3 * length)
            else:
                length /= 4
        return law

    def _moved(self, law: SparseLaw, move: Floats, length: float) -> tuple[Term, ...] | None:
        atoms: dict[Atom | None, Atom | None] = {}
        for atom in law.atoms:
            if count := atom.shape.constants:
                own, move = move[:count], move[count:]
                # The linearisation says nothing of a change that is larger than the atom itself.
                excess = float(np.linalg.norm(own @ atom.values[1:]) / np.linalg.norm(atom.values[0]))
                atoms[atom] = self.vocabulary.atom(atom.shape, atom.constants + length * own / max(excess, 1.0))
        return None if None in atoms.values() else tuple(Term(at, atoms.get(atom, atom)) for at, atom in law.terms)

    def _solve(self, terms: tuple[Term, ...]) -> tuple[SparseLaw, Floats] | None:
        """The law at its present constants, and the Gauss-Newton move of those."""
        price, count, monomials = self.vocabulary.price(terms), len(terms), self.vocabulary.values
        if not terms:
            score = price + float(self.misfit(float(self.target @ self.target)))
            return SparseLaw(terms, np.empty(0), self.target, np.empty((len(self.target), 0)), price, score), np.empty(
                0
            )
        values = [monomials[at] * atom.values if atom else monomials[at : at + 1] for at, atom in terms]
        design = self.weighting.columns(np.concatenate([each[:1] for each in values]))
        if (solved := _least_squares(design, self.target)) is None:
            return None
        coefficients, basis = solved
        residual, move = self.target - design @ coefficients, np.empty(0)
        slopes = [
            sum(
                weight * own[1:]
                for weight, own, term in zip(coefficients, values, terms, strict=True)
                if term.atom is atom
            )
            for atom in atoms_of(terms)
            if atom.shape.constants
        ]
        if slopes:
            design = np.hstack([design, self.weighting.columns(np.concatenate(slopes))])
            if (solved := _least_squares(design, residual)) is None:
                return None
            move, basis = solved[0][count:], solved[1]
        score = price + float(self.misfit(float(residual @ residual)))
        return SparseLaw(terms, coefficients, residual, basis, price, score), move


def _least_squares(design: Floats, target: Floats) -> tuple[Floats, Floats] | None:
    """The solution and an orthonormal basis of the columns, straight from LAPACK: a search makes thousands."""
    if len(design) <= (count := design.shape[1]):
        return None
    factors, reflectors, *_ = lapack.dgeqrf(design)
    if not (np.abs(factors.diagonal()) > _DEPENDENT * np.sqrt(np.einsum("ij,ij->j", design, design))).all():
        return None
    basis = lapack.dorgqr(factors, reflectors)[0]
    return lapack.dtrtrs(factors[:count], target @ basis)[0], basis
