"""A fitted polynomial as equations, in the user's names and units."""

import math
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from chaoscast_emulators.base import Floats, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import SEASON
from chaoscast_emulators.kernels.monomials import Monomials, Term
from chaoscast_emulators.transforms.scaling import Scaling

if TYPE_CHECKING:
    from chaoscast_emulators.families.polynomial import PolynomialSpec

_DIGITS = 6
_NEGLIGIBLE = 1e-5  # as a share of the equation's usual size
MOST_READABLE = 150


class _Symbol(NamedTuple):
    name: str
    mean: float = 0.0
    std: float = 1.0
    place: str = ""
    """On a ring, the site."""

    def at(self, time: str) -> str:
        name = self.name if self.name.isidentifier() or self.name in SEASON else f"`{self.name}`"
        index = ", ".join(part for part in (self.place, time) if part)
        return f"{name}[{index}]" if index else name


def write_equations(spec: "PolynomialSpec", weights: NamedArrays, schema: Schema, scaling: Scaling) -> list[str] | None:
    """One for each state, or one for all the sites of a ring. A map too long to read gives `None`."""
    monomials, (sites, local) = Monomials(weights["parents"], weights["factors"]), weights["neighbours"].shape
    if spec.form == "map" and len(monomials) > MOST_READABLE:
        return None
    states = _states(spec, schema, scaling, local if sites > 1 else 0)
    forcings = list(map(_Symbol, schema.forcings, scaling.forcing_mean, scaling.forcing_std))
    symbols = states + forcings + [_Symbol(name) for name in SEASON if spec.season]
    times = [""] if spec.form == "field" else [_index("t", -lag) for lag in spec.lags]
    names = [symbol.at(time) for time in times for symbol in symbols]
    means, stds = np.array([(symbol.mean, symbol.std) for symbol in symbols] * len(times)).T
    to_users = monomials.shifted(-means / stds)
    sizes = monomials.values(1 + np.abs(means / stds)[None])[0]
    equations = []
    for own, standard in enumerate(weights["coefficients"][0], local // 2 if sites > 1 else 0):
        state, usual = states[own], float(np.linalg.norm(standard))
        values = standard @ to_users
        if spec.form == "field":
            left, scale = f"d{state.at('')}/dt", state.std / schema.dt
        else:
            left, scale = state.at("t+1"), state.std
        shares = np.abs(values) * sizes / (usual or 1.0)
        terms = {term: value * scale for term, value in zip(monomials.terms, values, strict=True)}
        terms = {term: terms[term] / stds[list(term)].prod() for term in terms}
        weight = dict(zip(monomials.terms, shares, strict=True))
        if spec.form == "map":  # the coefficients are those of the increment
            terms[own,] = terms.get((own,), 0.0) + 1
            weight[own,] = abs(terms[own,]) * (1 + abs(state.mean / state.std)) / (usual or 1.0)
        equations.append(f"{left} = {_sum(terms, weight, names)}")
    return equations


def _states(spec: "PolynomialSpec", schema: Schema, scaling: Scaling, stencil: int) -> list[_Symbol]:
    if stencil or spec.shared:
        stems = {name.rstrip("0123456789_-. ") for name in schema.variables}
        stem = stems.pop() if len(stems) == 1 and all(stems) else "x"
        name, mean, std = _unused(stem, schema.forcings), scaling.state_mean[0], scaling.state_std[0]
        places = [_index("i", shift) for shift in range(-(stencil // 2), stencil // 2 + 1)]
        observed = [_Symbol(name, mean, std, place) for place in places]
    else:
        moments = np.broadcast_to([scaling.state_mean, scaling.state_std], (2, len(schema.variables)))
        observed = list(map(_Symbol, schema.variables, *moments))
    taken = (*(symbol.name for symbol in observed), *schema.forcings)
    return observed + [_Symbol(_unused(f"h{number + 1}", taken)) for number in range(spec.hidden_states)]


def _unused(name: str, taken: tuple[str, ...]) -> str:
    while name in taken:
        name += "_"
    return name


def _index(letter: str, shift: int) -> str:
    return f"{letter}{shift:+d}" if shift else letter


def _sum(terms: dict[Term, float], shares: dict[Term, Floats], names: list[str]) -> str:
    text = ""
    for term, value in terms.items():
        if shares[term] > _NEGLIGIBLE:
            # Terms far larger than their sum, as on data far from zero, need more digits.
            number = f"{abs(value):.{min(_DIGITS + max(int(math.log10(shares[term])) - 1, 0), 17)}g}"
            powers = [names[at] + f"^{power}" * (power > 1) for at, power in Counter(term).items()]
            text += f" {'-' if value < 0 else '+'} " + "*".join(
                powers if number == "1" and powers else [number, *powers]
            )
    return "-" + text[3:] if text.startswith(" -") else text[3:] or "0"
