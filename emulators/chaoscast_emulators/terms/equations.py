"""A fitted model as equations, in the user's names and units."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from chaoscast_emulators.base import Floats, Strict
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import SEASON
from chaoscast_emulators.domains.lattice import common_stem, unused
from chaoscast_emulators.terms.expressions import Expression, call, joined, monomial, number, symbol
from chaoscast_emulators.terms.library import Terms
from chaoscast_emulators.terms.notation import LATEX, PLAIN, SYMPY
from chaoscast_emulators.transforms.scaling import Scaling

MOST_READABLE = 150
_DIGITS = 6
_NEGLIGIBLE = 1e-5  # as a share of the equation's usual size


class Estimate(Strict):
    name: str
    """The term that a coefficient multiplies, the name of a given constant, or `in` and the term that holds it."""
    value: float
    standard_error: float


class Formula(Strict):
    sympy: str
    """An `Eq` for `sympy.sympify`, with every digit."""
    latex: str
    estimates: list[Estimate]
    """The fitted numbers, where the family knows their errors."""


class Equation(NamedTuple):
    left: Expression
    right: Expression

    def text(self) -> str:
        return f"{PLAIN.write(self.left)} = {PLAIN.write(self.right)}"

    def formula(self) -> Formula:
        return Formula(
            sympy=f"Eq({SYMPY.write(self.left)}, {SYMPY.write(self.right)})",
            latex=f"{LATEX.write(self.left)} = {LATEX.write(self.right)}",
            estimates=list(self._estimates()),
        )

    def _estimates(self) -> Iterator[Estimate]:
        for term in self.right.operands if self.right.operation == "+" else [self.right]:
            first, *others = term.operands if term.operation == "*" else [term]
            rest = PLAIN.write(joined("*", others) if first.operation == "number" else term)
            for node in dict.fromkeys(term.walk()):
                if node.error is not None:
                    name = node.name or (rest if node is first else f"in {rest}")
                    yield Estimate(name=name, value=node.value, standard_error=node.error)


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a model's terms read of one row: states, then forcings, then the season."""

    symbols: list[Expression]
    moments: Floats
    """(2, input): the means and the standard deviations."""
    own: int
    """The position of the state that the first output changes."""

    @classmethod
    def of(cls, schema: Schema, scaling: Scaling, sites: int = 0, hidden: int = 0, season: bool = False) -> Self:
        """With `sites`, the states are so many neighbouring values of one quantity."""
        states = [symbol(name) for name in schema.variables]
        if sites:
            name = unused(common_stem(schema.variables), schema.forcings)
            states = [symbol(name, _index("i", shift - sites // 2)) for shift in range(sites)]
        taken = [*(state.name for state in states), *schema.forcings]
        latent = [symbol(unused(f"h{at + 1}", taken)) for at in range(hidden)]
        symbols = states + latent + [symbol(name) for name in (*schema.forcings, *SEASON[: 2 * season])]
        return cls(symbols, input_moments(scaling, len(states), len(symbols), hidden), sites // 2)

    def at(self, lags: Sequence[int]) -> Self:
        """Those of a map, for each row of its window."""
        symbols = [_at_time(each, -lag) for lag in lags for each in self.symbols]
        return replace(self, symbols=symbols, moments=np.tile(self.moments, len(lags)))


def input_moments(scaling: Scaling, states: int, inputs: int, hidden: int = 0) -> Floats:
    """(2, input): the means and the standard deviations. Hidden states and the season are not scaled."""
    moments, first = np.repeat([[0.0], [1.0]], inputs, axis=1), states + hidden
    moments[:, :states] = scaling.state_mean, scaling.state_std
    moments[:, first : first + len(scaling.forcing_mean)] = scaling.forcing_mean, scaling.forcing_std
    return moments


def write_equations(
    terms: Terms,
    coefficients: Floats,
    errors: Floats | None,
    inputs: Inputs,
    dt: float | None,
    names: Sequence[str] = (),
) -> list[Equation]:
    """One for each output of a field or, with no `dt`, of a map. The arrays are as in `Dynamics`.

    `names` are those of the first constants.
    """
    (means, stds), symbols, monomials = inputs.moments, inputs.symbols, terms.monomials
    known = np.zeros(coefficients.size + len(terms.functions.constants)) if errors is None else errors
    inner = zip(terms.functions.constants, known[coefficients.size :], [*names, *[""] * len(known)], strict=False)
    constants = [replace(number(value, error or None), name=name) for value, error, name in inner]
    factors = [monomial([symbols[at] for at in term]) for term in monomials.terms]
    factors += terms.functions.written(symbols, constants)
    units = np.append(monomials.values(stds[None])[0], np.ones(len(terms.functions)))
    sizes = monomials.values(1 + np.abs(means / stds)[None])[0]
    users, equations = coefficients @ terms.shifted(-means / stds), []
    for output, (values, spreads) in enumerate(zip(users, known[: users.size].reshape(users.shape), strict=True)):
        own, usual = inputs.own + output, float(np.linalg.norm(coefficients[output, : len(monomials)])) or 1.0
        if dt is None and (own,) in monomials.terms:  # the coefficients are those of the increment
            values[monomials.terms.index((own,))] += 1
        shares = np.append(np.abs(values[: len(sizes)]) * sizes / usual, values[len(sizes) :] != 0)
        scales = stds[own] / (dt or 1.0) / units
        parts = [
            weighted(factors[at], values[at] * scales[at], spreads[at] * scales[at], shares[at])
            for at in np.flatnonzero(shares > _NEGLIGIBLE)
        ]
        if dt is None:
            parts += [] if (own,) in monomials.terms else [symbols[own]]
            left = replace(symbols[own], index=f"{symbols[own].index}+1")
        else:
            left = call("d", symbols[own], symbol(unused("t", [each.name for each in symbols])))
        equations.append(Equation(left, joined("+", parts)))
    return equations


def weighted(factor: Expression, value: float, error: float, share: float = 1.0) -> Expression:
    """Terms far larger than their sum, as on data far from zero, get more digits."""
    if not error and math.isclose(value, 1, rel_tol=1e-15):
        return factor
    return number(value, error or None, min(_DIGITS + max(int(math.log10(share)) - 1, 0), 17)) * factor


def _at_time(state: Expression, shift: int) -> Expression:
    return replace(state, index=", ".join(part for part in (state.index, _index("t", shift)) if part))


def _index(letter: str, shift: int) -> str:
    return f"{letter}{shift:+d}" if shift else letter
