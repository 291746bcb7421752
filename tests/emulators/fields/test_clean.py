"""What is learnt from exact data, and how it is printed."""

import numpy as np
import pytest
import sympy
from scipy.signal import lfilter

from chaoscast_emulators import Trajectories
from chaoscast_emulators.data.season import harmonics, years
from tests.emulators.fields.flows import fit, forecast, integrate, lorenz63, lorenz96, miss, run

XYZ = ["x", "y", "z"]
LORENZ = ["dx/dt = -10*x + 10*y", "dy/dt = 28*x - y - x*z", "dz/dt = -2.66667*z + x*y"]


@pytest.mark.parametrize("degree", [2, 3])
def test_one_wing_gives_the_equations_and_the_other_wing(degree):
    states = run(lorenz63, 3, 4000, 0.02)
    whole = Trajectories.of(states, variables=XYZ, dt=0.02)
    emulator = fit(whole.keep(states[:, 0] < 0), degree=degree)
    assert emulator.equations() == LORENZ
    assert miss(emulator, whole, states, np.flatnonzero(states[:-1, 0] > 5), 1) < 1e-8


def test_a_narrow_ramp_holds_far_outside_it():
    narrow, far = np.linspace(7, 8, 800), np.full(200, 14.0)
    names = {"variables": XYZ, "forcings": ["sigma"], "dt": 0.02}
    emulator = fit(Trajectories.of(integrate(lorenz63, [-3, 5, 30], narrow, 0.02), narrow, **names), degree=2)
    assert emulator.equations() == ["dx/dt = -x*sigma + y*sigma", *LORENZ[1:]]
    truth = integrate(lorenz63, [8, 1, 20], far, 0.02)
    assert miss(emulator, Trajectories.of(truth, far, **names), truth, range(0, 150, 10), 20) < 1e-6


def test_a_ring_has_one_equation():
    forcing = np.linspace(8, 9, 100)
    states = integrate(lorenz96, run(lorenz96, 12, 1, 0.05)[0], forcing, 0.05)
    emulator = fit(Trajectories.of(states, forcing, forcings=["F"], dt=0.05, layout="ring"), degree=2)
    assert emulator.equations() == ["dx[i]/dt = -x[i] + F - x[i-2]*x[i-1] + x[i-1]*x[i+1]"]


def test_equations_follow_the_users_units_and_names():
    states = run(lorenz63, 3, 1000, 0.02) * [1000, 1, 1] + [0, 0, 300]
    emulator = fit(Trajectories.of(states, variables=["wind speed", "y", "T"], dt=2), degree=2)
    assert emulator.equations() == [
        "d`wind speed`/dt = -0.1*`wind speed` + 100*y",
        "dy/dt = 0.00328*`wind speed` - 0.01*y - 1e-05*`wind speed`*T",
        "dT/dt = 8 - 0.0266667*T + 1e-05*`wind speed`*y",
    ]


def test_a_map_with_delays_finds_henon():
    x = [0.1, 0.1]
    for _ in range(300):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    data = Trajectories.of(x, variables=["x"])
    emulator = fit(data, delays=2)
    assert emulator.equations() == ["x[t+1] = 1 + 0.3*x[t-1] - 1.4*x[t]^2"]
    assert miss(emulator, data, data.states, range(1, 200), 10) < 1e-9


@pytest.mark.parametrize("delays", [1, 2])
def test_a_forced_lattice_map_reads_the_right_sites_and_rows(delays):
    rng = np.random.default_rng(0)
    forcing, rows = rng.uniform(0, 0.05, 150), [rng.random(9)]
    for value in forcing[:-1]:
        rows.append(3.3 * rows[-1] * (1 - rows[-1]) + 0.1 * np.roll(rows[-1], 1) + value * rows[-1])
    data = Trajectories.of(rows, forcing, layout="ring")
    emulator = fit(data, form="map", degree=2, radius=1, delays=delays)
    assert miss(emulator, data, data.states, range(1, 100), 5) < 1e-7
    if delays == 1:
        assert emulator.equations() == ["x[i, t+1] = 0.1*x[i-1, t] + 3.3*x[i, t] - 3.3*x[i, t]^2 + x[i, t]*u0[t]"]


def test_a_map_of_high_degree_follows_a_flow():
    emulator, truth = (
        fit(Trajectories.of(run(lorenz63, 3, 4000, 0.02)), form="map", degree=8),
        run(lorenz63, 3, 500, 0.02, 1),
    )
    assert miss(emulator, Trajectories.of(truth), truth, range(400), 10) < 1e-6
    assert emulator.equations() is None


def test_coarser_samples_get_more_substeps():
    fine, coarse = (fit(Trajectories.of(run(lorenz63, 3, 1200, 0.005)[::every]), degree=2) for every in (1, 4))
    assert coarse.weights["substeps"] > 2 * fine.weights["substeps"]
    assert fit(Trajectories.of(run(lorenz63, 3, 1000, 0.02)), degree=2, substeps=3).weights["substeps"] == 3


def test_a_linear_model_prints_its_equation_with_the_textbook_standard_errors():
    kicks, forcing = np.random.default_rng(0).normal(size=(2, 400))
    x = 50 + lfilter([1], [1, -0.9, 0.3], kicks + 2 * np.roll(forcing, 1))
    emulator = fit(Trajectories.of(x, forcing + 7, variables=["x"], forcings=["u"]), family="linear", delays=2)
    design = np.column_stack([np.ones(398), x[1:-1], forcing[1:-1] + 7, x[:-2], forcing[:-2] + 7])
    values, (squares,), *_ = np.linalg.lstsq(design, x[2:])
    (formula,) = emulator.formulas()
    assert [each.name for each in formula.estimates] == ["1", "x[t]", "u[t]", "x[t-1]", "u[t-1]"]
    np.testing.assert_allclose([each.value for each in formula.estimates], values, rtol=1e-6)
    errors = np.sqrt(squares / 393 * np.linalg.inv(design.T @ design).diagonal())
    np.testing.assert_allclose([each.standard_error for each in formula.estimates], errors, rtol=1e-6)


def test_a_seasonal_linear_equation_gives_the_models_own_step():
    dates = {"time_unit": "months", "origin": "2000-01-01"}
    data = Trajectories.of(3 + np.random.default_rng(0).normal(size=(90, 2)), variables=["x", "y"], **dates)
    emulator = fit(data, family="linear", delays=2, season=True)
    season = harmonics(years(data.schema, data.times()[[40]]), 1)[0]
    known = dict(zip(["x[t-1]", "y[t-1]", "x[t]", "y[t]"], data.states[39:41].ravel(), strict=True))
    known |= dict(zip(["sin(season)[t]", "cos(season)[t]"], season, strict=True))
    steps = [
        sympy.sympify(each.sympy).rhs.subs({sympy.Symbol(n): x for n, x in known.items()})
        for each in emulator.formulas()
    ]
    np.testing.assert_allclose(np.array(steps, dtype=float), forecast(emulator, data, [40], 1)[0, 0], atol=1e-4)
