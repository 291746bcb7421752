"""Searching for each of a system's equations in weak form, and joining the laws into one model."""

import itertools
import math
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from chaoscast_emulators.assimilation.kalman import Filter, Record
from chaoscast_emulators.base import Floats
from chaoscast_emulators.terms.dynamics import Dynamics
from chaoscast_emulators.terms.equations import input_moments
from chaoscast_emulators.terms.expressions import Expression, monomial
from chaoscast_emulators.terms.functions import Functions, constant_symbol, input_symbol
from chaoscast_emulators.terms.library import Terms
from chaoscast_emulators.terms.monomials import Monomials
from chaoscast_emulators.terms.shapes import elementary_shapes, origin
from chaoscast_emulators.training.fitting import Fitting
from chaoscast_emulators.training.knowledge import Knowledge
from chaoscast_emulators.training.laws import Atom, Regression, SparseLaw, Vocabulary
from chaoscast_emulators.training.pruning import sparse_directions
from chaoscast_emulators.training.sparse_search import Candidates, search
from chaoscast_emulators.training.weak_form import WeakForm

_HATS = 300
_WIDEST_HAT = 8  # steps; it also spans at most half a standard deviation of motion
_WIDTH, _FIRST_WIDTH = 4, 2
_MOST_MONOMIALS = 500
_STEEPEST = 1e4  # a slope, per sample, that only a pole among the states explains


class LawFinder:
    def __init__(self, fitting: Fitting, knowledge: Knowledge, degree: int, noise: Floats, field: bool) -> None:
        self.fitting, self.knowledge, data, inputs = fitting, knowledge, fitting.task.data, fitting.windows.size
        stride = min(int(0.5 / fitting.speed), _WIDEST_HAT * field) or 1
        stride = min(max(stride, 1 + field), math.ceil(2 * len(data) / _HATS))
        self.sample = sample = fitting.stretches(_HATS * stride, 25 * stride)
        self.weak = WeakForm(sample, noise, stride, field)
        self.moments = means, stds = input_moments(fitting.task.scaling, data.width, inputs)
        self.origins = list(map(origin, means.tolist(), stds.tolist()))
        while math.comb(inputs + degree, degree) > _MOST_MONOMIALS:
            degree -= 1
        if knowledge.choices is None:
            shapes = list(elementary_shapes(self.weak.points, self.moments))
        else:
            shapes = [written.shape(self.moments) for written in knowledge.choices]
        monomials, offsets = Monomials.up_to(degree, range(inputs)), (means - self.origins) / stds
        self.vocabulary = Vocabulary(self.weak.points, monomials, offsets, shapes, len(sample))
        # A given formula is in the user's units: these weights of 1 and of the formulas take it to standard ones.
        own = list(knowledge.outputs)
        scales = (data.schema.dt if field else 1.0) / stds[own]
        self.given = np.column_stack([-means[own] * scales * (not field), np.diag(scales)])
        self.constants = knowledge.constants(self.weak, self.moments, self.given)

    def rank_laws(self, filter: Filter | None = None) -> dict[int, list[SparseLaw]]:
        """For each equation that is not given.

        Noisy rows favour terms that fit their noise. So a first search is brief, and the next takes the terms at the
        states that its `filter` estimates, with the noise weighted as that model passes it on.
        """
        weak, vocabulary, noisy = self.weak, self.vocabulary, bool(self.weak.noise.any())
        if not (outputs := [output for output in range(weak.width) if output not in self.knowledge.outputs]):
            return {}
        if filter is None:
            weightings = [weak.weighting(output) for output in outputs]
        else:
            data, dynamics = self.sample, filter.dynamics
            states = filter.track(Record.of(data.states, data.forcing, data.rows_before() == 0)).states
            vocabulary = replace(vocabulary, points=np.hstack([states[weak.rows], weak.points[:, weak.width :]]))
            rates, slopes = dynamics.terms.linearised(dynamics.coefficients, vocabulary.points)
            if not weak.field:
                rates, slopes = rates + states[weak.rows].T, slopes + np.eye(*slopes.shape[:2])[:, :, None]
            if not (np.abs(slopes).max() < _STEEPEST and np.isfinite(rates).all()):
                return {}
            weightings = [weak.reweighting(output, states, rates[output], slopes[output]) for output in outputs]
        candidates, ranked = Candidates(vocabulary, weak, plain=self.knowledge.choices is None), {}
        for output, weighting in zip(outputs, weightings, strict=True):
            regression = Regression(vocabulary, weighting, noisy)
            width = 1 if self.fitting.task.overdue else _FIRST_WIDTH if noisy and not filter else _WIDTH
            ranked[output] = search(
                regression, candidates, self.knowledge.required(output, regression, self.moments), width
            )
        return ranked

    def dynamics(self, laws: dict[int, SparseLaw]) -> Dynamics:
        """The model of these laws and of the given equations, which may move only as their own numbers allow."""
        width, field, powers = self.weak.width, self.weak.field, self.vocabulary.monomials.terms
        used = [powers[at] for law in laws.values() for at, atom in law.terms if not atom]
        monomials = Monomials.dividing(used if field else [*used, *((at,) for at in range(width))])
        terms = Terms.of(monomials, len(self.origins), self._functions(laws))
        values, free = np.zeros((width, len(terms))), np.zeros((width, len(terms)), dtype=bool)
        count = len(monomials) + len(self.given)
        values[np.ix_(self.knowledge.outputs, [0, *range(len(monomials), count)])] = self.given
        for output, columns in self.columns(laws, monomials).items():
            law = laws[output]
            units = [self.moments[1, list(powers[at])].prod() if atom else 1.0 for at, atom in law.terms]
            values[output, columns], free[output, columns] = law.coefficients / units, True
        to_standard = terms.shifted(self.vocabulary.offsets)
        coefficients = values @ to_standard
        if not field:  # the laws of a map give the next state, and the model its change
            coefficients[:, 1 : 1 + width] -= np.eye(width)
        directions = block_diag(sparse_directions(to_standard, free), np.eye(len(terms.functions.constants)))
        substeps = (self.fitting.substeps or 1) * field
        return Dynamics(terms, coefficients, np.arange(width)[None], substeps, directions=directions)

    def columns(self, laws: dict[int, SparseLaw], monomials: Monomials) -> dict[int, list[int]]:
        """Where each term of each law stands among the terms of their model, which has these monomials."""
        powers, following = self.vocabulary.monomials.terms, itertools.count(len(monomials) + len(self.given))
        return {
            output: [next(following) if atom else monomials.terms.index(powers[at]) for at, atom in law.terms]
            for output, law in laws.items()
        }

    def _functions(self, laws: dict[int, SparseLaw]) -> Functions:
        """The given equations, and then each term that has an atom."""
        expressions, constants = list(self.knowledge.given.expressions), self.constants.tolist()
        factors = [input_symbol(at) - zero for at, zero in enumerate(self.origins)]
        for law in laws.values():
            written: dict[Atom, Expression] = {}
            for atom in law.atoms:
                own = range(atom.shape.constants)
                renamed = {constant_symbol(at).name: constant_symbol(len(constants) + at) for at in own}
                written[atom] = atom.shape.expression.substituted(renamed)
                constants += atom.constants.tolist()
            powers = self.vocabulary.monomials.terms
            expressions += [
                monomial([factors[i] for i in powers[at]]) * written[atom] for at, atom in law.terms if atom
            ]
        return Functions(tuple(expressions), np.array(constants), self.moments)
