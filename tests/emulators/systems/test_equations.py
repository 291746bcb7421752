"""Each system against SciPy, on equations written out again here, or against a known figure."""

import numpy as np
import pytest
from scipy.integrate import odeint, solve_ivp

from chaoscast_emulators.systems import SYSTEMS, Simulation, simulate


def run(system, samples, dt, **options):
    return simulate(Simulation(system=system, samples=samples, dt=dt, **options)).states


def exact(field, state, dt):
    return odeint(lambda s, t: field(s), state, [0, dt], rtol=1e-12, atol=1e-12, mxstep=10**6)[1]


def lorenz63(sigma=10, rho=28, beta=8 / 3):
    return lambda s: (sigma * (s[1] - s[0]), s[0] * (rho - s[2]) - s[1], s[0] * s[1] - beta * s[2])


def lorenz96(force):
    return lambda x: (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + force


def yu_wang(force):
    return lambda s: (10 * (s[1] - s[0]) + force, 40 * s[0] - 2 * s[0] * s[2], np.exp(s[0] * s[1]) - 2.5 * s[2])


def kuramoto_sivashinsky(length, nu, size):
    k = 2 * np.pi / length * np.arange(size // 2 + 1)
    return lambda u: np.fft.irfft((k**2 - nu * k**4) * np.fft.rfft(u) - 0.5j * k * np.fft.rfft(u * u), size)


@pytest.mark.parametrize(
    ("system", "dt", "parameters", "field", "error"),
    [
        ("lorenz63", 0.01, {}, lorenz63(), 3e-7),
        ("lorenz63", 0.0007, {}, lorenz63(), 1e-9),
        ("lorenz63", 0.31, {}, lorenz63(), 1e-4),
        ("lorenz63", 0.01, {"rho": 350, "sigma": 16, "beta": 4}, lorenz63(16, 350, 4), 2e-5),
        ("lorenz96", 0.1, {}, lorenz96(8), 1e-5),
        ("lorenz96", 0.05, {"F": 40, "size": 4}, lorenz96(40), 1e-5),
        ("yu_wang", 0.01, {"F": 3}, yu_wang(3), 5e-6),
        ("kuramoto_sivashinsky", 0.25, {"size": 48}, kuramoto_sivashinsky(22, 1, 48), 1e-6),
        ("kuramoto_sivashinsky", 0.25, {"L": 16, "nu": 0.6, "size": 45}, kuramoto_sivashinsky(16, 0.6, 45), 1e-6),
    ],
)
def test_one_sample_agrees_with_scipy(system, dt, parameters, field, error):
    states = run(system, 400, dt, parameters=parameters)
    for row in range(0, 399, 130 if system == "kuramoto_sivashinsky" else 20):
        assert np.abs(exact(field, states[row], dt) - states[row + 1]).max() < error


def whole_states(system, dt, substeps):
    """Two rows with their hidden parts, well after the start."""
    tape = np.empty((60, len(start := system.start(np.random.default_rng(1)))))
    tape[0] = start
    parameters = np.array([[getattr(system, name) for name in system.real_parameters()]])
    system.integrator()(tape, parameters, dt / substeps, substeps)
    return tape[-2:]


def test_two_level_lorenz96_agrees_with_scipy():
    def field(state):
        x, y = state[:5], state[5:]
        coupling = 0.7 * 6 / 9
        slow = lorenz96(12)(x) - coupling * y.reshape(5, 3).sum(axis=1)
        fast = -6 * 9 * np.roll(y, -1) * (np.roll(y, -2) - np.roll(y, 1)) - 6 * y + coupling * np.repeat(x, 3)
        return np.append(slow, fast)

    system = SYSTEMS["lorenz96_two_level"](F=12, h=0.7, b=9, c=6, size=5, fast_per_site=3)
    before, after = whole_states(system, 0.05, 100)
    assert np.abs(exact(field, before, 0.05) - after).max() < 1e-6
    assert np.array_equal(system.observe(after[None])[0], after[:5])


def test_kuramoto_agrees_with_scipy():
    omega = np.array([0.1, 0.45, 0.5, 0.9])
    system = SYSTEMS["kuramoto"](K=0.4, frequencies=omega.tolist())
    before, after = whole_states(system, 1, 40)
    phases = exact(lambda t: omega + 0.4 * np.sin(t - t[:, None]).mean(axis=1), np.arctan2(before[4:], before[:4]), 1)
    assert np.abs(system.observe(after[None])[0] - np.sin(phases) - np.cos(phases)).max() < 1e-7


def test_uncoupled_oscillators_keep_their_frequency_and_amplitude():
    x = run("kuramoto", 5000, 1, parameters={"K": 0, "frequencies": [0.3, 7.0]})
    assert np.abs(x[2:] + x[:-2] - 2 * np.cos([0.3, 7.0]) * x[1:-1]).max() < 1e-6
    assert np.abs(x[-1000:]).max(axis=0) == pytest.approx(np.sqrt(2), abs=1e-3)


def test_the_seed_moves_the_phases_and_leaves_the_frequencies():
    def frequencies(**options):
        x = run("kuramoto", 50, 1, **options)
        return np.arccos(((x[2:] + x[:-2]) * x[1:-1]).sum(axis=0) / (2 * x[1:-1] ** 2).sum(axis=0))

    first = frequencies(parameters={"K": 0, "size": 5})
    assert frequencies(parameters={"K": 0, "size": 5}, seed=1) == pytest.approx(first, abs=1e-6)
    assert frequencies(parameters={"K": 0, "size": 5, "frequency_seed": 1}) != pytest.approx(first, abs=0.01)


def bvam(c):
    def field(state):
        u, v = np.split(state, 2)
        curve_u, curve_v = (np.diff(np.pad(w, 1, "edge"), 2) / 0.2**2 for w in (u, v))
        reaction = c * u * v + u * v**2
        return np.append(0.08 * curve_u + u - v - reaction, curve_v - 1.5 * v + 3 * u + reaction)

    return field


def test_bvam_takes_the_papers_euler_steps():
    state, after = whole_states(SYSTEMS["bvam"](), 0.1, 10)
    for _ in range(10):
        state = state + 0.01 * bvam(-1.54)(state)
    assert np.abs(state - after).max() < 1e-13


def test_bvam_under_rk4_agrees_with_scipy():
    before, after = whole_states(SYSTEMS["bvam"](scheme="rk4"), 0.1, 10)
    solved = solve_ivp(lambda t, s: bvam(-1.58)(s), (0, 0.1), before, "DOP853", rtol=1e-11, atol=1e-12)
    assert np.abs(solved.y[:, -1] - after).max() < 1e-7


@pytest.mark.parametrize(("force", "mean", "std"), [(6, 2.01, 2.83), (8, 2.34, 3.64), (14, 2.95, 5.71)])
def test_lorenz96_has_its_known_climate(force, mean, std):
    states = run("lorenz96", 10_000, 0.1, parameters={"F": force})
    assert (states.mean(), states.std()) == pytest.approx((mean, std), rel=0.02)


@pytest.mark.parametrize(
    ("name", "parameters", "span", "low", "high"),
    [
        ("lorenz63", {}, 5, 0.87, 0.94),  # published: 0.906
        ("lorenz96", {}, 2, 1.55, 1.8),  # published: 1.67
        ("kuramoto_sivashinsky", {"size": 32}, 20, 0.03, 0.065),  # published: 0.043 to 0.048
        ("yu_wang", {}, 2, 1, 2),
        ("yu_wang", {"F": 5}, 2, 0.5, 2),
        ("bvam", {}, 10, 0.01, 1),
        ("bvam", {"scheme": "rk4"}, 10, 0.01, 1),
    ],
)
def test_the_largest_lyapunov_exponent(name, parameters, span, low, high):
    system, rng = SYSTEMS[name](**parameters), np.random.default_rng(0)
    advance, held = system.integrator(), np.array([[getattr(system, p) for p in system.real_parameters()]])
    pair = np.repeat(system.start(rng)[None, None], 2, axis=0).repeat(2, axis=1)
    apart, growth = rng.standard_normal(pair.shape[2]), []
    for _ in range(250):
        pair[1, 0] = pair[0, 0] + 1e-8 * apart / np.linalg.norm(apart)
        for tape in pair:
            advance(tape, held, system.step, round(span / system.step))
        pair[0, 0], apart = pair[0, 1], pair[1, 1] - pair[0, 1]
        growth.append(np.log(np.linalg.norm(apart) / 1e-8) / span)
    assert low < np.mean(growth[50:]) < high
