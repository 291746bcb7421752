"""The compiled steps and the filter, against SciPy, finite differences and the textbook Kalman filter."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import odeint

from chaoscast_emulators.assimilation.kalman import Filter, Record
from chaoscast_emulators.terms.dynamics import Dynamics
from chaoscast_emulators.terms.functions import Functions
from chaoscast_emulators.terms.library import Terms, stencil
from chaoscast_emulators.terms.monomials import Monomials
from chaoscast_emulators.terms.parsing import parse

# Each operation, as a formula of two states, a forcing and two constants, and again in NumPy.
FORMULAS = {
    "sin(c0*x0 + x1)*cos(x2)": lambda x, y, u, a, b: np.sin(a * x + y) * np.cos(u),
    "exp(x0*x1/9)/(c1 + x0^2)": lambda x, y, u, a, b: np.exp(x * y / 9) / (b + x**2),
    "abs(x1)^c0 - sqrt(2 + tanh(x0))": lambda x, y, u, a, b: abs(y) ** a - np.sqrt(2 + np.tanh(x)),
    "log(c1 + x1^4)*sign(x2) + tan(x0/9)": lambda x, y, u, a, b: np.log(b + y**4) * np.sign(u) + np.tan(x / 9),
}
MOMENTS = np.array([[0.3, 4.0, -0.1], [1.5, 0.7, 2.0]])
SHAPES = {
    "field": (np.arange(3)[None], 3, 0, 3),
    "field with units": (np.arange(2)[None], 2, 5, 2),
    "field with units and functions": (np.arange(2)[None], 2, 3, 2),
    "map with units": (np.arange(3)[None], 3, 5, 0),
    "ring field": (stencil(7, 1), 1, 0, 2),
    "ring field with units": (stencil(7, 1), 1, 4, 2),
    "ring map": (stencil(7, 2), 1, 0, 0),
}


def random_model(name, rng):
    neighbours, outputs, units, substeps = SHAPES[name]
    local = neighbours.shape[1]
    monomials = Monomials.up_to(2, range(local)) * Monomials.up_to(1, range(local, local + 1))
    terms = Terms(monomials, rng.normal(size=(local + 2, units)))
    if "functions" in name:
        functions = Functions(tuple(parse(text, "") for text in FORMULAS), np.array([0.8, 1.7]), MOMENTS)
        terms = Terms.of(monomials, local + 1, functions) + terms
    return Dynamics(terms, 0.05 * rng.normal(size=(outputs, len(terms))), neighbours, substeps)


def rate(state, time, model, forcing):
    inputs, terms = np.column_stack([state[model.neighbours], np.full(len(model.neighbours), forcing)]), model.terms
    products = np.array([inputs[:, list(term)].prod(axis=1) for term in terms.monomials.terms]).T
    values = np.hstack([products, np.tanh(inputs @ terms.units[:-1] + terms.units[-1])])
    if terms.functions:
        arguments = *(inputs[0] * MOMENTS[1] + MOMENTS[0]), *terms.functions.constants
        values = np.append(values, [formula(*arguments) for formula in FORMULAS.values()])[None]
    np.testing.assert_allclose(terms.values(inputs), values, rtol=1e-12)
    return (values @ model.coefficients.T).ravel()


@pytest.mark.parametrize("name", SHAPES)
def test_a_step_equals_its_equations(name):
    rng = np.random.default_rng(0)
    model = random_model(name, rng)
    state = rng.normal(size=model.size)
    if model.substeps:
        model = replace(model, substeps=30)
        expected = odeint(rate, state, [0, 1], (model, 0.7), rtol=1e-12, atol=1e-12)[1]
    else:
        expected = state + rate(state, 0, model, 0.7)
    np.testing.assert_allclose(model.advance(state[None], np.full((1, 1, 1), 0.7))[1][0, 0], expected, atol=1e-8)


@pytest.mark.parametrize("name", SHAPES)
def test_derivatives_equal_finite_differences(name):
    rng = np.random.default_rng(1)
    model = random_model(name, rng)
    rows, forcing = rng.normal(size=(2, model.size)), rng.normal(size=(2, 1))
    exact = Filter(model, np.zeros(model.size), np.ones(model.size), np.empty(0))
    (track,) = exact.differentiate(Record.of(rows, forcing, np.array([True, False])))

    def step(change):
        return model.having(model.parameters + change).advance(rows[:1], forcing[None, :1])[0][0]

    expected = [(step(change) - step(-change)) / 2e-6 for change in 1e-6 * np.eye(len(model.parameters))]
    np.testing.assert_allclose(track.design[1].T, expected, atol=1e-7)
    np.testing.assert_allclose(track.innovations[1], rows[1] - step(0), atol=1e-13)


def test_on_a_linear_map_with_a_hidden_state_it_is_the_kalman_filter():
    rng = np.random.default_rng(2)
    matrix, push = np.eye(3) + 0.2 * rng.normal(size=(3, 3)), rng.normal(size=3)
    coefficients = np.column_stack([np.zeros(3), matrix - np.eye(3), push])
    model = Dynamics(Terms.of(Monomials.up_to(1, range(4)), 4), coefficients, np.arange(3)[None], 0)
    noise, drift = np.array([0.3, 0.1, 2.0]), np.array([0.02, 0.05, 0.01])
    rows, forcing = rng.normal(size=(40, 2)), rng.normal(size=(40, 1))
    track = Filter(model, noise, drift, np.array([1e3])).track(Record.of(rows, forcing, np.arange(40) == 0))

    state, covariance = np.append(rows[0], 0), np.diag(noise)
    for row in range(1, 40):
        state, covariance = matrix @ state + push * forcing[row - 1], matrix @ covariance @ matrix.T + np.diag(drift)
        gain = covariance[:, :2] @ np.linalg.inv(covariance[:2, :2] + np.diag(noise[:2]))
        state, covariance = state + gain @ (rows[row] - state[:2]), covariance - gain @ covariance[:2]
        np.testing.assert_allclose(track.states[row], state, atol=1e-10)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 4), st.integers(1, 3), st.integers(0, 2), st.integers(0, 99))
def test_shifting_the_terms_equals_shifting_the_inputs(degree, inputs, affine, seed):
    rng = np.random.default_rng(seed)
    monomials = Monomials.up_to(degree, range(inputs)) * Monomials.up_to(1, range(inputs, inputs + affine))
    points, offsets = rng.normal(size=(5, inputs + affine)), rng.normal(size=inputs + affine)
    shifted = monomials.values(points) @ monomials.shifted(offsets).T
    np.testing.assert_allclose(shifted, monomials.values(points + offsets), atol=1e-10)
    assert monomials.subset(monomials.with_divisors(rng.random(len(monomials)) < 0.2)).is_sound(inputs + affine)
