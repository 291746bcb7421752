"""Laws that are not polynomials, found in runs from SciPy, and what a user can say of them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import sympy
from scipy.integrate import odeint

from chaoscast_emulators import Artifact, Emulator, InputError, Trajectories, train
from chaoscast_emulators.families.equations import EquationsSpec
from chaoscast_emulators.kernels.regression import explained, orthonormalise
from chaoscast_emulators.systems import Simulation, simulate
from chaoscast_emulators.training.weak_form import WeakForm
from tests.emulators.fields.flows import fit, forecast, integrate, noisy

DT = 0.04


def solve(field, start, rows=250):
    return odeint(lambda state, time: field(*state), start, np.arange(rows) * DT, rtol=1e-12, atol=1e-12)


def found(states, names="xyz", forcing=None, **settings):
    data = Trajectories.of(states, forcing, variables=list(names[: states.shape[1]]), dt=DT)
    return fit(data, family="equations", **settings)


def error_from(emulator, truth):
    """Of a forecast of the whole of another run, in its standard deviations."""
    states = forecast(emulator, Trajectories.of(truth), [0], len(truth) - 1)[0]
    return np.abs((states - truth[1:]) / truth.std(axis=0)).max()


def pendulum(angle, speed):
    return speed, -2.3 * np.sin(angle) - 0.2 * speed


def enzyme(x):
    return 0.3 - 1.7 * x / (x + 0.6)


@cache
def from_a_noisy_enzyme():
    return found(noisy(solve(enzyme, [5.0]), 0.002))


@pytest.mark.parametrize(
    ("field", "start", "equation"),
    [
        (lambda x: 0.4 - 0.9 * np.sqrt(x), 6, "0.4 - 0.9*sqrt(x)"),
        (lambda x: -0.3 * x**1.7, 4, "-0.3*x^1.7"),
        (lambda x: 2 * x - np.exp(0.45 * x), 1, "2*x - exp(0.45*x)"),
        (lambda x: 3 * x**3.5 / (1.2**3.5 + x**3.5) - 0.8 * x, 1, "-0.8*x + 3*x^3.5/(1.2^3.5 + x^3.5)"),
    ],
)
def test_a_function_and_its_inner_constants_are_found(field, start, equation):
    emulator = found(solve(field, [start]))
    assert emulator.equations() == [f"dx/dt = {equation}"]
    assert emulator.spec.law(emulator.weights) == "exact"


def test_a_pendulum_that_only_swung_is_forecast_over_the_top():
    emulator = found(solve(pendulum, [2, 0]))
    assert emulator.equations() == ["dx/dt = y", "dy/dt = -0.2*y - 2.3*sin(x)"]
    assert error_from(emulator, solve(pendulum, [0, 6])) < 1e-6


@pytest.mark.parametrize(("scale", "offset"), [(180 / np.pi, 40), (1e-6, 0), (3, 1e4)])
def test_the_law_is_found_in_any_units(scale, offset):
    emulator = found(solve(pendulum, [2, 0]) * [scale, 7] + [offset, -3])
    assert error_from(emulator, solve(pendulum, [0, 6]) * [scale, 7] + [offset, -3]) < 1e-4


def test_a_conserved_sum_does_not_lengthen_the_law_and_sympy_reads_any_name():
    def epidemic(s, i, r):
        return -0.002 * s * i, 0.002 * s * i - 0.5 * i, 0.5 * i

    emulator = found(solve(epidemic, [990, 10, 0]), "SIR")
    assert emulator.equations() == ["dS/dt = -0.002*S*I", "dI/dt = -0.5*I + 0.002*S*I", "dR/dt = 0.5*I"]
    at = dict(zip(sympy.symbols("S I R"), (7, 11, 13), strict=True))
    rates = [float(sympy.sympify(formula.sympy).rhs.subs(at)) for formula in emulator.formulas()]
    np.testing.assert_allclose(rates, epidemic(7, 11, 13), rtol=1e-7)


def test_noisy_data_give_the_law_within_its_standard_errors():
    emulator = from_a_noisy_enzyme()
    assert emulator.spec.law(emulator.weights) == "exact"
    assert error_from(emulator, solve(enzyme, [20.0])) < 0.05


def test_a_rough_forcing_may_enter_a_function():
    forcing = np.random.default_rng(0).uniform(-2, 2, 300)
    states = integrate(lambda x, time, u: np.tanh(u) - 0.7 * x, [0.0], forcing, DT)
    assert found(states, forcing=forcing).equations() == ["dx/dt = -0.7*x + tanh(u0)"]


def test_a_map_is_found():
    x = [0.3]
    for _ in range(200):
        x.append(18 * x[-1] * np.exp(-0.5 * x[-1]))
    assert found(np.array(x)[:, None], form="map").equations() == ["x[t+1] = 18*x[t]*exp(-0.5*x[t])"]


def test_given_equations_share_their_constants_and_the_rest_are_searched_for():
    def chain(x, y, z):
        flow = 1.7 * x / (x + 0.6)
        return -flow, flow - 0.4 * y, 0.4 * y

    given = {"x": "-V*x/(x + K)", "y": "V*x/(x + K) - lambda*y"}
    emulator = found(noisy(solve(chain, [8, 0, 0]), 0.01), given=given, constants={"V": None, "K": 2, "lambda": None})
    estimates = {each.name: each for formula in emulator.formulas() for each in formula.estimates}
    assert set(estimates) == {"V", "K", "lambda", "y"}
    for name, value in {"V": 1.7, "K": 0.6, "lambda": 0.4, "y": 0.4}.items():
        assert abs(estimates[name].value - value) < 4 * estimates[name].standard_error < 0.2 * value


def test_a_given_map_with_no_unknowns_is_run_as_it_stands():
    emulator = found(100 + np.random.default_rng(0).random((30, 1)), form="map", given={"x": "x/2 + 7"})
    np.testing.assert_allclose(forecast(emulator, Trajectories.of([90.0, 0, 0]), [0], 2).ravel(), [52, 33])


def test_named_terms_are_chosen_from_and_included_ones_stay():
    states = solve(lambda x: 1.1 - np.sin(np.log(2.5 + x**2)) * x, [9.0])
    terms = ["1", "x", "x^2", "x*sin(log(a + x^2))", "exp(-x)"]
    assert found(states, terms=terms, constants={"a": None}).equations() == ["dx/dt = 1.1 - x*sin(log(2.5 + x^2))"]
    assert "cos(x)" in found(noisy(solve(enzyme, [5.0]), 0.01), include={"x": ["cos(x)"]}).equations()[0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"terms": ["sin(w)"]}, "'w' is neither a column"),
        ({"given": {"w": "x"}}, "given: there is no 'w'"),
        ({"given": {"x": "x"}, "constants": {"a": 1}}, "no formula uses 'a'"),
        ({"given": {"x": "x"}, "constants": {"x": 1}}, "is a column"),
        ({"given": {"x": "x"}, "include": {"x": ["x"]}}, "given whole"),
        ({"given": {"x": "log(-x)"}}, "not finite on the data"),
        ({"include": {"x": ["x", "2*x"]}}, "adds nothing"),
        ({"terms": ["x"] * 40, "given": {"x": "x"}}, "40 formulas in all"),
        ({"terms": ["x.y"]}, "no part of a formula"),
    ],
)
def test_what_cannot_be_meant_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        found(solve(enzyme, [5.0], 40), **settings)


SERIES = np.sin(np.arange(60) / 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "states",
    [
        np.full((60, 1), 5.0),
        np.column_stack([SERIES, SERIES]),
        SERIES[:5],
        SERIES.reshape(30, 2, 1),
        np.random.default_rng(0).normal(size=60),
        np.eye(60)[30],
        1e9 + SERIES,
        1e-80 * SERIES,
    ],
)
def test_awkward_data_give_a_sound_model(states):
    emulator = fit(Trajectories.of(states), family="equations")
    emulator.check()
    assert all(np.isfinite(array).all() for array in emulator.weights.values())
    assert "nan" not in str(emulator.formulas())


def test_a_spec_can_be_a_key_as_those_of_other_families_can():
    assert len({EquationsSpec(given={"x": text}) for text in ("-x", "-x", "x")}) == 2


def test_white_noise_has_no_law():
    emulator = found(np.random.default_rng(0).normal(size=(200, 1)))
    assert emulator.spec.law(emulator.weights) == "none"


def test_a_stored_model_is_the_same_and_damage_is_refused():
    emulator = from_a_noisy_enzyme()
    content = emulator.to_artifact().to_bytes()
    assert found(noisy(solve(enzyme, [5.0]), 0.002)).to_artifact().to_bytes() == content
    assert Emulator.from_artifact(Artifact.from_bytes(content)).formulas() == emulator.formulas()
    damaged = [{key: array[1:]} for key, array in emulator.weights.items() if key != "functions"]
    damaged += [{"functions": np.frombuffer(text, np.uint8)} for text in (b"x9", b"c9", b"\xff", b"", b"x0 +")]
    for change in damaged:
        with pytest.raises(InputError, match="damaged"):
            replace(emulator, weights=emulator.weights | change).check()


def test_the_weak_form_integrates_exactly_to_the_ends_of_short_fragments():
    times = np.arange(60) * 0.1
    data = Trajectories.of(np.sin(times)).keep(np.arange(60) % 20 > 0)
    weak = WeakForm(data, np.zeros(1), 3, field=True)
    np.testing.assert_allclose(weak.integrals @ (0.1 * np.cos(data.times() * 0.1)), weak.sums[:, 0], atol=1e-10)
    assert weak.sums.sum() == pytest.approx(sum(np.sin(times[at + 19]) - np.sin(times[at + 1]) for at in (0, 20, 40)))


def test_the_screen_promises_what_least_squares_gives():
    rng = np.random.default_rng(0)
    basis, columns = np.linalg.qr(rng.normal(size=(30, 3)))[0], rng.normal(size=(4, 30))
    target = columns[1] + 0.1 * columns[2] + 0.01 * rng.normal(size=30)
    residual, bounds, gains = target - basis @ (target @ basis), np.array([0, 1, 4]), np.empty(2)
    left = [np.linalg.lstsq(np.hstack([basis, group.T]), target)[1][0] for group in (columns[:1], columns[1:])]
    orthonormalise(columns, bounds)
    explained(columns @ np.column_stack([basis, residual]), 0, 3, bounds, gains)
    np.testing.assert_allclose(residual @ residual - gains, left)


@pytest.mark.slow
def test_no_term_is_added_for_the_rounding_of_a_simulation():
    run = simulate(Simulation(system="yu_wang", samples=20_000, dt=0.01))
    emulator = train(run, exclude=[{"name": "right", "box": {"x": [0, None]}}], candidates=[EquationsSpec()]).emulator
    assert emulator.equations() == ["dx/dt = -10*x + 10*y", "dy/dt = 40*x - 2*x*z", "dz/dt = -2.5*z + exp(x*y)"]
