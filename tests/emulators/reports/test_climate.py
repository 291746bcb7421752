import numpy as np
import pytest
from scipy import signal

from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.kernels.stepper import WindowStepper
from chaoscast_emulators.metrics.lyapunov import data_exponent, kaplan_yorke, model_exponents
from chaoscast_emulators.metrics.spectra import second_order
from tests.emulators.reports.cases import autoregression, exact_linear, lorenz, report_on

FIRST = np.array([0])


def standardised(states):
    states = np.asarray(states)
    return Trajectories.of((states - states.mean(0)) / states.std(0))


def logistic(samples):
    states = [0.3]
    while len(states) < samples:
        states.append(4 * states[-1] * (1 - states[-1]))
    return states


@pytest.mark.parametrize("length", [256, 100])
def test_the_spectrum_is_scipys_welch(length):
    values = autoregression(0.8, 5000) + 7
    _, expected = signal.welch(values[:, 0] - values.mean(), fs=4, nperseg=length, detrend=False)
    assert second_order(Trajectories.of(values, dt=0.25), FIRST, length)[1] == pytest.approx(expected)


def test_autocorrelation_does_not_reach_across_gaps():
    pieces = Trajectories.of(np.random.default_rng(0).permutation(autoregression(0.9, 200_000).reshape(-1, 20, 1)))
    assert second_order(pieces, FIRST, 20)[0] == pytest.approx(0.9 ** np.arange(8), abs=0.02)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_henon_maps_exponent_is_found_through_its_delay_window(dtype):
    def henon(tape, noise):
        for now in range(1, tape.shape[1] - 1):
            tape[:, now + 1] = (1 - 1.4 * tape[:, now] ** 2 + 0.3 * tape[:, now - 1]).astype(dtype)
            if noise.size:
                tape[:, now + 1] += noise[:, now - 1]

    found = model_exponents(WindowStepper(np.arange(2), henon), np.array([[0.1, 0.1]]), np.empty((8000, 0)), 1, 0, 2)
    assert found[0] == pytest.approx(0.419, abs=0.02)
    assert found.sum() == pytest.approx(np.log(0.3), abs=0.002)


def test_exponents_from_data():
    assert data_exponent(standardised(logistic(10_000))) == pytest.approx(np.log(2), rel=0.15)
    assert data_exponent(standardised(lorenz(20_000).states)) / 0.02 == pytest.approx(0.906, rel=0.25)


@pytest.mark.parametrize(
    "states", [np.sin(0.1 * np.arange(10_000)), autoregression(0, 10_000), autoregression(0.9, 10_000)]
)
def test_cycles_and_noise_give_no_exponent(states):
    assert data_exponent(standardised(states)) is None


def test_a_rotation_keeps_its_climate():
    angles = 0.3 * np.arange(20_000)
    data = Trajectories.of(2 * np.stack([np.cos(angles), np.sin(angles)], axis=1), dt=0.5)
    model = exact_linear(data.schema, [[np.cos(0.3), -np.sin(0.3)], [np.sin(0.3), np.cos(0.3)]])
    regions = [{"name": "third", "box": {"x0": [1, None]}}]
    climate = report_on(model, data, leads=[1], regions=regions, climate_steps=10_000).findings.climate
    assert climate.density_rmse < 0.002
    assert climate.model.lyapunov == pytest.approx(0, abs=1e-6)
    for side in (climate.data, climate.model):
        assert side.mean == pytest.approx([0, 0], abs=0.01)
        assert side.std == pytest.approx([np.sqrt(2)] * 2, abs=0.01)
        assert side.time_in_region["third"] == pytest.approx(1 / 3, abs=0.01)
        assert side.autocorrelation[0][:50] == pytest.approx(np.cos(angles[:50]), abs=0.01)
        assert climate.frequencies[np.argmax(side.spectrum[0])] == pytest.approx(0.3 / 0.5 / (2 * np.pi), rel=0.02)
        assert np.dot(side.density[0], np.diff(climate.density_edges[0])) == pytest.approx(1, abs=1e-4)


def test_a_collapse_and_a_divergence_are_told():
    data = Trajectories.of(np.r_[1, autoregression(0.5, 999)[:, 0]], dt=2)
    collapsed, diverged, at_once = (
        report_on(exact_linear(data.schema, [[factor]]), data, leads=[1], climate_steps=2000).findings.climate
        for factor in (0.5, 2, 1e9)
    )
    assert collapsed.repeated_points
    assert collapsed.model.lyapunov == pytest.approx(np.log(0.5) / 2)
    assert (diverged.diverged_at, diverged.density_rmse, diverged.model.samples) == (10, None, 9)
    assert (at_once.diverged_at, at_once.model) == (1, None)


def forced(drive):
    return Trajectories.of(signal.lfilter([0, 1], [1, -0.75], drive)[..., None], drive, forcings=["F"])


def test_a_forced_run_retraces_the_data():
    data = forced(np.random.default_rng(0).normal([[0], [5], [9]], 1, (3, 400)))
    climate = report_on(exact_linear(data.schema, [[0.75, 1]]), data, leads=[1], climate_steps=600).findings.climate
    assert climate.steps == climate.data.samples == climate.model.samples == 600
    assert climate.model.mean == pytest.approx(climate.data.mean)
    assert climate.density_rmse == pytest.approx(0, abs=1e-9)


def test_the_climate_follows_a_constant_forcing():
    data = forced(np.repeat([[1.0], [2.0]], 2000, axis=1))
    sweep = {"forcing": "F", "values": [2, -1, 1e9]}
    found = report_on(
        exact_linear(data.schema, [[0.75, 1]]), data, data, climate_steps=1000, sweep=sweep
    ).findings.sweep
    low, seen, absurd = found.rows
    assert low.mean + seen.mean == pytest.approx([-4, 8])
    assert seen.lyapunov == pytest.approx(np.log(0.75), rel=1e-3)
    assert (low.data_mean, seen.data_samples) == (None, 2000)
    assert seen.data_mean == pytest.approx([8], abs=0.02)
    assert (absurd.diverged_at, absurd.mean) == (1, None)
    assert found.trained_range == (1, 2)


@pytest.mark.parametrize("family", ["polynomial", "features"])
def test_fitted_models_have_the_lorenz_exponent(family):
    model = Emulator.fit(SPECS.validate_python({"family": family}), lorenz(3000))
    climate = report_on(model, lorenz(20_000), leads=[1], starts=10, climate_steps=20_000).findings.climate
    assert climate.model.lyapunov == pytest.approx(0.906, abs=0.06)
    assert climate.density_rmse < 0.015
    if family == "polynomial":
        assert climate.lyapunov_spectrum == pytest.approx([0.906, 0, -14.57], abs=0.06)
        assert climate.dimension == pytest.approx(2.062, abs=0.005)
        points, wing = sorted(climate.fixed_points, key=lambda point: point.state[0]), np.sqrt(72)
        np.testing.assert_allclose(
            [each.state for each in points], [[-wing, -wing, 27], [0, 0, 0], [wing, wing, 27]], atol=1e-3
        )
        assert [each.growth_rate for each in points] == pytest.approx([0.094, 11.828, 0.094], abs=0.002)
        assert [each.frequency for each in points] == pytest.approx([1.6225, 0, 1.6225], abs=0.001)
        assert {each.stability for each in points} == {"unstable"}


def test_a_sweep_draws_the_period_doubling_of_the_logistic_map():
    rates, x = np.random.default_rng(0).uniform(2.5, 2.9, 200), [0.3]
    for rate in rates[:-1]:
        x.append(rate * x[-1] * (1 - x[-1]))
    data = Trajectories.of(x, rates, forcings=["r"])
    model = Emulator.fit(SPECS.validate_python({"family": "polynomial", "form": "map"}), data)
    sweep = {"forcing": "r", "values": [2.7, 3.2, 3.5]}
    rest, two, four = report_on(model, data, leads=[1], climate_steps=2000, sweep=sweep).findings.sweep.rows
    assert (rest.fixed_points[0].stability, two.fixed_points[0].stability) == ("stable", "unstable")
    assert two.fixed_points[0].state == pytest.approx([1 - 1 / 3.2])
    assert two.fixed_points[0].growth_rate == pytest.approx(np.log(1.2), rel=1e-4)
    assert set(np.round(rest.peaks, 4)) == {0.6296}
    assert set(np.round(two.peaks, 4)) == {0.7995}
    assert set(np.round(four.peaks, 4)) == {0.8269, 0.875}


@pytest.mark.parametrize(
    ("exponents", "complete", "dimension"),
    [([-1, -2], True, 0), ([-1e-4, -2], True, 1), ([1, 0, -4], False, 2.25), ([0.7], True, 1), ([0.7], False, None)],
)
def test_the_kaplan_yorke_dimension(exponents, complete, dimension):
    assert kaplan_yorke(np.array(exponents), complete) == dimension
