"""A beam search for the shortest law of one equation, among thousands of candidate terms.

Laws are grown a term at a time. They compete only with those of as many parameters and of their own kind (monomials,
plain functions, or functions with constants), since a flexible term always fits better than a part of the true law.
"""

import heapq
from collections import defaultdict
from itertools import combinations
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers
from chaoscast_emulators.kernels.regression import explained, orthonormalise
from chaoscast_emulators.training.laws import (
    Atom,
    Regression,
    Rung,
    SparseLaw,
    Term,
    Vocabulary,
    atoms_of,
    form_of,
    rung,
)
from chaoscast_emulators.training.weak_form import WeakForm, Weighting

_MOST_COLUMNS = 12_000
_MOST_FACTOR_DEGREE = 3  # of the monomial that multiplies a shape
_MOST_PARAMETERS = 12
_MOST_DENSE = 35  # terms of a full polynomial, from which laws are also cut down
_SEEDS, _SEED_MONOMIALS = 8, 10  # for each unit of the width, and what they are made of
_SCEPTICAL_EVIDENCE = 1.5
_PATIENCE = 2  # parameters beyond the best law's
_TRIED = (2, 2, 4)  # for each kind, the laws that are fitted for each one that is grown further


class _Proposal(NamedTuple):
    score: float
    sceptical: float
    """The score with far less weight on the promised fit, which is only a guess."""
    terms: tuple[Term, ...]


class Candidates:
    """The cheapest terms of a vocabulary, summed in weak form.

    Each comes with its derivatives by its constants, so that it is judged about as if those were fitted.
    """

    def __init__(self, vocabulary: Vocabulary, weak: WeakForm, plain: bool) -> None:
        """With `plain`, monomials are candidates, and factors of the shapes."""
        prices, degrees = vocabulary.monomial_prices, vocabulary.monomials.degrees
        self.plain, self.factors = plain, np.flatnonzero(degrees <= _MOST_FACTOR_DEGREE * plain).tolist()
        self.terms = [Term(at) for at in range(len(prices) * plain)]
        paid = prices[: len(self.terms)].tolist()
        sums, atoms, room = [weak.integrals @ vocabulary.values[: len(self.terms)].T], {}, _MOST_COLUMNS
        queue = [(vocabulary.shape_price(shape), number, 0) for number, shape in enumerate(vocabulary.shapes)]
        heapq.heapify(queue)
        while queue and room > 0:
            price, number, at = heapq.heappop(queue)
            if number not in atoms:
                shape = vocabulary.shapes[number]
                atoms[number] = [atom for start in shape.starts() if (atom := vocabulary.atom(shape, np.array(start)))]
            if atoms[number]:
                self.terms += [Term(at, atom) for atom in atoms[number]]
                values = np.concatenate([atom.values for atom in atoms[number]]) * vocabulary.values[at]
                sums.append(weak.integrals @ values.T)
                paid += [price] * len(atoms[number])
                room -= len(values)
                if at + 1 < len(self.factors):
                    heapq.heappush(queue, (price + prices[at + 1] - prices[at], number, at + 1))
        self.sums = np.asfortranarray(np.hstack(sums))
        self.sizes = np.array([len(term.atom.values) if term.atom else 1 for term in self.terms], dtype=np.int64)
        self.bounds = np.append(0, self.sizes.cumsum())
        self.rungs = self.sizes - [term.atom is None for term in self.terms]
        """0 for a monomial; else 1, and 1 more for each constant."""
        self.prices = vocabulary.parameter_price + np.array(paid)

    def columns(self, weighting: Weighting) -> Floats:
        """(column, row): whitened, and orthonormal within each term's group."""
        columns = np.ascontiguousarray(weighting.whitened(self.sums).T) if self.terms else self.sums.T
        orthonormalise(columns, self.bounds)
        return columns


def search(regression: Regression, candidates: Candidates, required: tuple[Term, ...], width: int) -> list[SparseLaw]:
    """Every law that was fitted, best first. Each begins with the `required` terms."""
    beam = _Beam(regression, candidates, required, width)
    for _ in range(2):  # dropping terms gives new short laws to grow
        level = 0
        while level <= min(beam.best.parameters + _PATIENCE, _MOST_PARAMETERS + beam.root.parameters):
            beam.climb(level)
            level += 1
    return sorted(beam.laws.values(), key=lambda law: law.score)


class _Beam:
    def __init__(self, regression: Regression, candidates: Candidates, required: tuple[Term, ...], width: int) -> None:
        self.regression, self.candidates, self.width = regression, candidates, width
        self.columns = candidates.columns(regression.weighting)
        self.laws: dict[object, SparseLaw] = {}
        self.rungs: dict[Rung, dict[object, SparseLaw]] = defaultdict(dict)
        self.proposed: dict[Rung, list[_Proposal]] = defaultdict(list)
        self.grown: set[SparseLaw] = set()
        self.tried: set[object] = set()
        self.cut: set[SparseLaw] = set()
        root = regression.fit(required)
        if root is None:
            raise InputError("include: these terms cannot be told apart on the data.")
        self.root = self.best = root
        self._keep(root)
        if candidates.plain:
            self._seed()

    def _seed(self) -> None:
        """Parts of the true law need not fit well alone. So grow all the plainest, and cut full polynomials."""
        vocabulary, required = self.regression.vocabulary, self.root.terms
        for count in np.bincount(vocabulary.monomials.degrees).cumsum()[1:4]:
            law = self._fit((*required, *map(Term, range(count)))) if count <= _MOST_DENSE else None
            while law and len(law.terms) > len(required):
                law = self._without(law, self._weakest(law)[0])
        simplest = list(map(Term, range(min(len(vocabulary.monomials), _SEED_MONOMIALS))))
        subsets = sorted((each for size in (1, 2, 3) for each in combinations(simplest, size)), key=vocabulary.price)
        seeds = [law for each in subsets[: _SEEDS * self.width] if (law := self._fit(required + each))]
        self._grow(seeds)

    def climb(self, level: int) -> None:
        parents = []
        for kind, tried in enumerate(_TRIED):
            proposals = self.proposed.pop((level, kind), [])
            for order in 0, 1:
                self._try(sorted(proposals, key=itemgetter(order)), tried * self.width)
            leaders = sorted(self.rungs[level, kind].values(), key=lambda law: law.score)[: self.width]
            parents += [law for law in leaders if law not in self.grown]
            if leaders and leaders[0] not in self.cut:
                self.cut.add(leaders[0])
                for position in self._weakest(leaders[0])[:3]:
                    self._without(leaders[0], position)
        self._grow(parents)

    def _try(self, proposals: list[_Proposal], count: int) -> None:
        """Fits the first so many that are new, each from its most promising start."""
        for _, _, terms in proposals:
            if count and (form := form_of(terms)) not in self.laws and form not in self.tried:
                self.tried.add(form)
                self._fit(terms)
                count -= 1

    def _grow(self, parents: list[SparseLaw]) -> None:
        candidates, first = self.candidates, 0
        self.grown.update(parents)
        if not (parents and candidates.terms):
            return
        residuals = [law.residual - law.basis @ (law.residual @ law.basis) for law in parents]
        vectors = [np.column_stack([law.basis, rest]) for law, rest in zip(parents, residuals, strict=True)]
        products, gains = self.columns @ np.hstack(vectors), np.empty(len(candidates.terms))
        members = (np.flatnonzero(candidates.rungs == each) for each in np.unique(candidates.rungs))
        groups = [(each, self.width * _TRIED[min(candidates.rungs[each[0]], 2)]) for each in members]
        for law, rest in zip(parents, residuals, strict=True):
            explained(products, first, first + law.parameters, candidates.bounds, gains)
            first += law.parameters + 1
            self._propose(law, rest, gains, candidates.prices, candidates.terms, groups)
            for atom in law.atoms if len(candidates.factors) > 1 else ():
                self._share(law, rest, atom)

    def _share(self, law: SparseLaw, rest: Floats, atom: Atom) -> None:
        """Proposes further terms on an atom that the law has, whose price is paid already."""
        vocabulary, factors = self.regression.vocabulary, self.candidates.factors
        columns = self.regression.weighting.columns(vocabulary.values[factors] * atom.values[0])
        new = columns - law.basis @ (law.basis.T @ columns)
        gains = (rest @ new) ** 2 / ((new**2).sum(axis=0) + 1e-20 * (columns**2).sum(axis=0) + 1e-300)
        prices = vocabulary.parameter_price + vocabulary.monomial_prices[factors]
        self._propose(law, rest, gains, prices, [Term(at, atom) for at in factors], [(np.array(factors), 1)])

    def _propose(
        self,
        law: SparseLaw,
        rest: Floats,
        gains: Floats,
        prices: Floats,
        terms: list[Term],
        groups: list[tuple[Integers, int]],
    ) -> None:
        """So many of each group of `terms`, by either score. Rounding blurs gains near the whole of the residual."""
        squares = float(rest @ rest)
        misfits = self.regression.misfit(np.maximum(squares - gains, 1e-6 * squares))
        scores = law.price + prices + np.outer([1, _SCEPTICAL_EVIDENCE / self.regression.evidence], misfits)
        for group, count in groups:
            best = np.unique(group[np.argpartition(scores[:, group], min(count, len(group)) - 1)[:, :count]])
            proposals = self.proposed[rung((*law.terms, terms[best[0]]))]
            proposals += (
                _Proposal(own[0], own[1], (*law.terms, terms[at]))
                for at, own in zip(best.tolist(), scores[:, best].T.tolist(), strict=True)
            )

    def _weakest(self, law: SparseLaw) -> list[int]:
        """The positions of the terms that may go, by what their loss would cost less what it would save."""
        vocabulary, first = self.regression.vocabulary, len(self.root.terms)
        if len(law.terms) <= first:
            return []
        values = [vocabulary.values[at] * (atom.values[0] if atom else 1) for at, atom in law.terms]
        inverse = np.linalg.inv(law.basis[:, : len(values)].T @ self.regression.weighting.columns(np.array(values)))
        costs = self.regression.misfit(law.residual @ law.residual + law.coefficients**2 / (inverse**2).sum(axis=1))
        costs -= [vocabulary.price([term]) for term in law.terms]
        return [at for at in np.argsort(costs).tolist() if at >= first]

    def _without(self, law: SparseLaw, position: int) -> SparseLaw | None:
        terms = law.terms[:position] + law.terms[position + 1 :]
        known = None if atoms_of(terms) else self.laws.get(form_of(terms))
        return known if known and known.terms[: len(self.root.terms)] == self.root.terms else self._fit(terms)

    def _fit(self, terms: tuple[Term, ...]) -> SparseLaw | None:
        if law := self.regression.fit(terms):
            self._keep(law)
        return law

    def _keep(self, law: SparseLaw) -> None:
        form = form_of(law.terms)
        if form not in self.laws or law.score < self.laws[form].score - 1:
            self.laws[form] = self.rungs[rung(law.terms)][form] = law
            self.best = min(self.best, law, key=lambda each: each.score)
