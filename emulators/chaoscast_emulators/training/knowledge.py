"""What the user knows of the equations: terms to choose from, terms that belong, and whole equations."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.terms.expressions import Expression
from chaoscast_emulators.terms.functions import Functions
from chaoscast_emulators.terms.library import Terms
from chaoscast_emulators.terms.monomials import Monomials
from chaoscast_emulators.terms.shapes import Shape
from chaoscast_emulators.training.laws import Regression, Term
from chaoscast_emulators.training.weak_form import WeakForm

_STARTS = 24
_EVALUATIONS = 40


@dataclass(frozen=True)
class Written:
    """Formulas of `input_symbol`s, and of `constant_symbol`s that are unknown."""

    expressions: tuple[Expression, ...]
    guesses: tuple[float | None, ...]
    text: str

    def starts(self) -> list[list[float]]:
        """The guesses, with 1 where there is none; then with draws of any size, and mostly positive, for those."""
        rng, shape = np.random.default_rng(0), (_STARTS * (None in self.guesses), len(self.guesses))
        draws = 10 ** rng.normal(size=shape) * rng.choice([1, 1, 1, -1], shape)
        rows = [[1.0] * len(self.guesses), *draws.tolist()]
        return [
            [drawn if guess is None else guess for guess, drawn in zip(self.guesses, row, strict=True)] for row in rows
        ]

    def shape(self, moments: Floats) -> Shape:
        return Shape(self.expressions[0], len(self.guesses), 0.0, moments, self.starts)


@dataclass(frozen=True)
class Knowledge:
    choices: list[Written] | None
    """The only terms that the search may use, if any are named."""
    included: Mapping[int, list[Written]]
    """By variable."""
    given: Written
    """Whole right-hand sides, which share their constants."""
    outputs: tuple[int, ...]
    """The variables whose equations those are."""

    def required(self, output: int, regression: Regression, moments: Floats) -> tuple[Term, ...]:
        """The included terms, each from the start at which it fits best beside those before it."""
        terms: tuple[Term, ...] = ()
        for written in self.included.get(output, ()):
            shape = written.shape(moments)
            atoms = [atom for start in shape.starts() if (atom := regression.vocabulary.atom(shape, np.array(start)))]
            laws = [law for atom in atoms if (law := regression.fit((*terms, Term(0, atom))))]
            if not laws:
                raise InputError(
                    f"include: {written.text!r} is not finite on the data, or adds nothing to the terms before it. "
                    "A term needs no constant for its coefficient."
                )
            terms = min(laws, key=lambda law: law.score).terms
        return terms

    def constants(self, weak: WeakForm, moments: Floats, weights: Floats) -> Floats:
        """Those of the given equations, by least squares in weak form. `weights` are those of 1 and the formulas."""
        if not self.outputs:
            return np.empty(0)
        inputs, weightings = weak.points.shape[1], [weak.weighting(output) for output in self.outputs]
        functions = Functions(self.given.expressions, np.zeros(len(self.given.guesses)), moments)
        terms = Terms.of(Monomials.of([()]), inputs, functions)
        targets = [each.target for each in weightings]
        sizes = [float(np.linalg.norm(target)) or 1.0 for target in targets]

        def linearised(constants: Floats) -> Floats:
            rates, slopes = terms.having(constants).linearised(weights, weak.points)
            blocks = [each.columns(np.vstack([rates[at], slopes[at, inputs:]])) for at, each in enumerate(weightings)]
            for block, target, size in zip(blocks, targets, sizes, strict=True):
                block[:, 0] -= target
                block /= size
            table = np.vstack(blocks)
            return table if np.abs(table).max() < 1e100 else np.full_like(table, np.nan)

        def residuals(constants: Floats) -> Floats:
            return linearised(constants)[:, 0]

        def jacobian(constants: Floats) -> Floats:
            return linearised(constants)[:, 1:]

        starts = [start for start in map(np.array, self.given.starts()) if np.isfinite(linearised(start)).all()]
        if starts and not self.given.guesses:
            return starts[0]
        with np.errstate(all="ignore"):
            found = [least_squares(residuals, each, jacobian, x_scale="jac", max_nfev=_EVALUATIONS) for each in starts]
        if not found:
            raise InputError(
                "given: the equations are not finite on the data. Check them, or give guesses in constants."
            )
        # Of fits that are equally good, as a sign or a period can make them, the first is nearest the plain start.
        return np.asarray(
            next(each.x for each in found if each.cost <= 1.001 * min(each.cost for each in found) + 1e-20)
        )
