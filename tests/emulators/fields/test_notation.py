"""Formulas as users write them, and as they are written back."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators import InputError
from chaoscast_emulators.terms.expressions import call, number, symbol
from chaoscast_emulators.terms.functions import Functions, input_symbol
from chaoscast_emulators.terms.library import Terms
from chaoscast_emulators.terms.monomials import Monomials
from chaoscast_emulators.terms.notation import LATEX, PLAIN, SYMPY
from chaoscast_emulators.terms.parsing import parse

VALUES = {"x": 3.0, "S": -1.3, "lambda": 2.1, "wind's speed": 0.4}
LEAVES = st.sampled_from([*map(symbol, VALUES), *map(number, (1, -1, 2, -0.5, 3e-7))])


def value(expression):
    """By the kernels."""
    renamed = expression.substituted({name: input_symbol(at) for at, name in enumerate(VALUES)})
    functions = Functions((renamed,), np.empty(0), np.array([np.zeros(4), np.ones(4)]))
    return Terms.of(Monomials.of([()]), 4, functions).values(np.array([list(VALUES.values())]))[0, 1]


def grown(parts):
    binary = [lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: a / b]
    return st.one_of(
        *(st.builds(each, parts, parts) for each in binary),
        st.builds(lambda a, power: a**power, parts, st.sampled_from([2, -1, 3])),
        st.builds(call, st.sampled_from(["sin", "abs", "tanh"]), parts),
    )


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.recursive(LEAVES, grown, max_leaves=7))
def test_text_means_the_same_to_the_parser_and_to_sympy(expression):
    parts = list(map(value, expression.walk()))
    if np.all(np.abs(parts) < 1e6):
        assert value(parse(PLAIN.write(expression), "")) == pytest.approx(parts[0], abs=1e-8)
        theirs = sympy.sympify(SYMPY.write(expression)).subs({sympy.Symbol(name): x for name, x in VALUES.items()})
        assert float(theirs) == pytest.approx(parts[0], abs=1e-8)


@pytest.mark.parametrize(
    ("text", "expected"), [("-x^2", -9), ("2^-1*x", 1.5), ("2**x^2", 512), ("1-x-1", -3), ("6/x/2", 1)]
)
def test_operators_bind_as_in_mathematics(text, expected):
    assert value(parse(text, "")) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x.real", "no part of a formula"),
        ("open(x)", "no function 'open'"),
        ("2 x", "each product with"),
        ("x(1 - x)", "each product with"),
        ("sin()", "not a formula"),
        ("sin(*x)", "not a formula"),
        ("", "not a formula"),
        ("1e999*x", "too large"),
        ("sin(" * 20 + "x" + ")" * 20, "nested"),
        ("x+" * 300 + "x", "500 characters"),
    ],
)
def test_what_is_not_arithmetic_is_refused(text, cause):
    with pytest.raises(InputError, match=f"terms: .*{cause}"):
        parse(text, "terms")


def test_latex_has_errors_fractions_and_greek():
    expression = number(-10.0033, 0.0021) * symbol("theta1") / (symbol("x") ** 2 + number(2.5e-7, 3e-9))
    assert LATEX.write(expression) == (
        r"-\frac{(10.0033 \pm 0.0021)\,{\theta}_{1}}{{x}^{2} + (2.500 \pm 0.030) \cdot 10^{-7}}"
    )


def test_a_name_stays_text_in_latex():
    assert LATEX.write(symbol(r"\a{5%}")) == r"\text{\char92{}a\char123{}5\char37{}\char125{}}"
