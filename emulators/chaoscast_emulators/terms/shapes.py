"""The elementary functions that a search for equations may use, and where their inner constants start.

A shape's price is about minus twice the logarithm of its prior probability, beside the commonest. Shapes that take
the user's zero and unit as they are, such as sin(x), are cheap. Each has a dearer form with a fitted scale or offset,
so that the law is found in any units.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import combinations, permutations, product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.terms.expressions import Expression
from chaoscast_emulators.terms.functions import Functions, constant_symbol, input_symbol
from chaoscast_emulators.terms.library import Terms
from chaoscast_emulators.terms.monomials import Monomials
from chaoscast_emulators.terms.parsing import parse

if TYPE_CHECKING:
    from chaoscast_emulators.kernels.terms import Table

_FAR = 20.0  # standard deviations from zero, beyond which a quantity is measured from a round number near its mean


@dataclass(frozen=True, eq=False)
class Shape:
    expression: Expression
    """Of `input_symbol`s, and of the first `constant_symbol`s."""
    constants: int
    price: float
    moments: Floats
    starts: Callable[[], Sequence[Sequence[float]]] = lambda: [()]
    positive: bool = False
    """Whether the constants must stay above zero."""

    def evaluate(self, constants: Floats, inputs: Floats) -> Floats | None:
        """(1 + constant, row): the values and their derivatives; `None` if a pole or an overflow is among them."""
        from chaoscast_emulators.kernels.regression import tabulate

        table, count = self._table, inputs.shape[1]
        table[4][count : count + self.constants] = constants
        values = np.empty((table[5].shape[1], len(inputs)))
        derivatives = np.empty((min(self.constants, 1), count + self.constants, len(inputs)))
        tabulate(table, inputs, values, derivatives)
        found = np.concatenate([values[1:2], *derivatives[:, count:]])
        crosses = len(values) > 2 and (np.sign(values[2:].min(axis=1)) != np.sign(values[2:].max(axis=1))).any()
        sound = np.abs(found).max() < 1e100 and not crosses and not (self.positive and constants.min() <= 0)
        return found if sound else None

    @cached_property
    def _table(self) -> "Table":
        """Its terms are 1, the shape and each denominator in it."""
        denominators = (node.operands[1] for node in self.expression.walk() if node.operation == "/")
        functions = Functions((self.expression, *denominators), np.zeros(self.constants), self.moments)
        terms = Terms.of(Monomials.of([()]), self.moments.shape[1], functions)
        return terms.table(np.eye(1, len(terms), 1), terms.inputs)


class _Spread:
    """Where the values of a function's argument lie."""

    def __init__(self, values: Floats) -> None:
        self.low, *self.middles, self.high = np.quantile(values, [0, 0.15, 0.5, 0.85, 1]).tolist()
        self.std, self.size = float(values.std()), max(-self.low, self.high)
        self.near = abs(self.middles[1]) < _FAR * self.std
        self.unsigned = self.low > -0.1 * self.std  # noise may take a quantity a little below zero
        self.signed = not self.unsigned and self.high > 0.1 * self.std

    def rates(self, *multiples: float) -> list[float]:
        return [multiple / self.std for multiple in multiples]

    def sizes(self, *multiples: float) -> list[float]:
        return [multiple * self.size for multiple in multiples if self.near]

    def beyond(self, side: int) -> list[float]:
        """Points below the values, or above them."""
        return [(self.low if side < 0 else self.high) + side * gap * self.std for gap in (0.05, 0.4, 3)]


class _Form(NamedTuple):
    text: str
    """Of the argument `u`, and of the constants `a` and `b`."""
    price: float
    starts: Callable[[_Spread], Sequence[Sequence[float]]] = lambda u: []
    """The first values of each constant. Every combination is tried."""
    positive: bool = False


_WAVES = (0.5, 1, 1.7, 2.6, 3.8)
_FORMS = [
    *(_Form(text, 0) for text in ("sin(u)", "cos(u)", "log(u)", "1/u")),
    *(_Form(text, 1) for text in ("exp(u)", "exp(-u)", "sqrt(u)", "1/(1 + u)", "1/(1 + u^2)")),
    *(_Form(text, 3) for text in ("tanh(u)", "1/u^2", "sin(2*u)", "cos(2*u)")),
    *(_Form(text, 4) for text in ("sin(u)/cos(u)", "cos(u)/sin(u)", "1/(1 + exp(-u))")),
    # Of a quantity that keeps its sign, these would be a monomial that fits the noise.
    *(_Form(text, price, lambda u: [[]] * (not u.signed)) for text, price in (("abs(u)", 1), ("sign(u)", 3))),
    _Form("1/(u + a)", 0, lambda u: [u.sizes(0.02, 0.1, 0.5, 3) * u.unsigned], positive=True),
    _Form("1/(u^2 + a)", 1, lambda u: [[size**2 for size in u.sizes(0.03, 0.1, 0.3, 1)]], positive=True),
    _Form("exp(a*v)", 1, lambda u: [u.rates(-2.5, -1, -0.3, 0.3, 1, 2.5)]),
    _Form("u^a", 1, lambda u: [[-1.5, -0.5, 0.5, 1.5, 2.5] * u.unsigned]),
    _Form("abs(u)^a", 3, lambda u: [[0.5, 1.5] * (not u.unsigned)]),
    _Form("sin(a*u)", 2, lambda u: [u.rates(*_WAVES) * u.near]),
    _Form("cos(a*u)", 2, lambda u: [u.rates(*_WAVES) * u.near]),
    _Form("sin(u + a)", 2, lambda u: [[0.8]]),
    _Form("tanh(a*u)", 2, lambda u: [[1 / size for size in u.sizes(0.04, 0.2, 0.7)]]),
    _Form("exp(a/u)", 4, lambda u: [[-rate * u.size**2 for rate in u.rates(0.1, 0.4, 1.5)] * (u.low > 0)]),
    _Form("abs(u + a) - abs(u - a)", 2, lambda u: [u.sizes(0.15, 0.4, 0.7) * u.signed], positive=True),  # saturation
    _Form("abs(u - a) - abs(u - b)", 4, lambda u: [u.middles[:1], u.middles[2:]]),
    _Form("abs(u - a)", 3, lambda u: [u.middles]),
    _Form("1/(u - a)", 5, lambda u: [u.beyond(-1) + u.beyond(1)]),
    *(_Form(f"{name}(u - a)", 4, lambda u: [u.beyond(-1)]) for name in ("log", "sqrt")),
    *(_Form(f"{name}(a - u)", 5, lambda u: [u.beyond(1)]) for name in ("log", "sqrt")),
    _Form("sin(a*(u - b))", 2, lambda u: [u.rates(*_WAVES), u.middles[:2]]),
    _Form("tanh(a*(u - b))", 2, lambda u: [u.rates(0.2, 0.8, 2.5), u.middles]),
    _Form("1/(1 + exp(a*(u - b)))", 1, lambda u: [u.rates(-4, -1.3, -0.4, 0.4, 1.3, 4), u.middles[::2]]),
    _Form("u^a/(b^a + u^a)", 1, lambda u: [[2, 5] * u.unsigned, u.sizes(0.1, 0.35, 0.9)], positive=True),
    _Form("1/(1 + (u/b)^a)", 1, lambda u: [[2, 5] * u.unsigned, u.sizes(0.1, 0.35, 0.9)], positive=True),
    _Form("exp(-a*(u - b)^2)", 4, lambda u: [[rate**2 for rate in u.rates(0.6, 2)], u.middles]),
    _Form("1/(a + (u - b)^2)", 5, lambda u: [[rate**-2 for rate in u.rates(0.6, 3)], [u.low, *u.middles[1:]]]),
]
_FACTORS = ("sin(u)", "cos(u)", "sin(2*u)", "cos(2*u)", "sin(u)/cos(u)", "cos(u)/sin(u)", "1/u", "sqrt(u)", "exp(-u)")
"""The forms of which two, of different inputs, may be multiplied."""
_PAIR = 4.0


def origin(mean: float, std: float) -> float:
    return 0.0 if abs(mean) < _FAR * std else round(mean, -math.floor(math.log10(std)))


def elementary_shapes(inputs: Floats, moments: Floats) -> Iterator[Shape]:
    """Of each input that varies, and of sums and products of two. `inputs` (row, input) are in standard units."""
    varying = np.flatnonzero(np.ptp(inputs, axis=0) > 0).tolist()
    for argument in _arguments(varying, moments):
        found = ((start, argument.evaluate(np.array(start), inputs)) for start in argument.starts())
        spreads = [(start, _Spread(values[0])) for start, values in found if values is not None and values[0].std() > 0]
        yield from (_applied(form, argument, spreads) for form in _FORMS if spreads)
    factors = [form for form in _FORMS if form.text in _FACTORS]
    for (first, second), (left, right) in product(combinations(varying, 2), product(factors, repeat=2)):
        parts = [
            _parsed(form.text).substituted({"u": input_symbol(at)}) for form, at in ((left, first), (right, second))
        ]
        yield Shape(parts[0] * parts[1], 0, _PAIR + left.price + right.price, moments)


def _arguments(varying: list[int], moments: Floats) -> Iterator[Shape]:
    (means, stds), a, b = moments.tolist(), constant_symbol(0), constant_symbol(1)
    yield from (Shape(input_symbol(at), 0, 0, moments) for at in varying)
    for i, j in permutations(varying, 2):
        x, y = input_symbol(i), input_symbol(j)
        if i > j:
            yield Shape(x - y, 0, _PAIR + 2, moments)  # for the functions that are neither odd nor even
            continue
        for expression, price in (x - y, 0), (x * y, 1), (x + y, 2), (x**2 + y**2, 3):
            yield Shape(expression, 0, _PAIR + price, moments)
        ratios, centres = [[-stds[i] / stds[j]], [stds[i] / stds[j]]], [[means[i], means[j]]]
        yield Shape(x + a * y, 1, _PAIR + 2, moments, partial(list, ratios))
        yield Shape((x - a) * (y - b), 2, _PAIR + 2, moments, partial(list, centres))


def _applied(form: _Form, argument: Shape, spreads: list[tuple[Sequence[float], _Spread]]) -> Shape:
    template = _parsed(form.text)
    own = {name: constant_symbol(argument.constants + at) for at, name in enumerate("ab") if name in template.names}
    zero = origin(spreads[0][1].middles[1], spreads[0][1].std)
    expression = template.substituted(own | {"u": argument.expression, "v": argument.expression - zero})

    def starts() -> list[Sequence[float]]:
        return [(*start, *more) for start, spread in spreads for more in product(*form.starts(spread))]

    constants, price = argument.constants + len(own), argument.price + form.price
    return Shape(expression, constants, price, argument.moments, starts, form.positive)


@cache
def _parsed(text: str) -> Expression:
    return parse(text, "")
