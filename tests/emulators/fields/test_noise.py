"""Noisy and partly observed data."""

from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import Trajectories
from chaoscast_emulators.assimilation.noise import noise_level
from chaoscast_emulators.transforms.scaling import Scaling
from tests.emulators.fields.flows import fit, forecast, integrate, lorenz63, lorenz96, miss, noisy, run

STARTS = np.arange(200, 900, 20)


def unseen():
    return run(lorenz63, 3, 1000, 0.02, seed=1)


@cache
def from_a_noisy_wing():
    states = noisy(run(lorenz63, 3, 4000, 0.02), 0.02)
    return fit(Trajectories.of(states, dt=0.02).keep(states[:, 0] < 0), degree=2)


@pytest.mark.parametrize("level", [0, 1e-4, 0.02, 0.2])
def test_the_noise_level_is_found(level):
    data = Trajectories.of(noisy(run(lorenz63, 3, 4000, 0.02), level))
    np.testing.assert_allclose(noise_level(Scaling.of(data).apply(data)), level, rtol=0.15)


def test_a_noisy_wing_gives_the_true_terms_and_the_other_wing():
    emulator, truth = from_a_noisy_wing(), unseen()
    assert [equation.count("x") for equation in emulator.equations()] == [3, 5, 4]
    assert miss(emulator, Trajectories.of(truth), truth, STARTS[truth[STARTS, 0] > 0], 1) < 1e-3


def test_a_longer_history_gives_a_better_present_state():
    emulator, seen = from_a_noisy_wing(), Trajectories.of(noisy(unseen(), 0.02, seed=1))
    one, few, many = (miss(emulator, seen, unseen(), STARTS, 1, context) for context in (1, 5, 200))
    assert many < few < one < 0.025
    assert many < 0.006


def test_the_filter_recovers_from_a_wild_row():
    seen = noisy(unseen(), 0.02, seed=1)
    seen[450] = 1e6
    assert miss(from_a_noisy_wing(), Trajectories.of(seen), unseen(), [500, 550], 1) < 0.015


def test_random_kicks_are_not_taken_for_noise():
    series = lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal(3000))
    data = Trajectories.of(series)
    predicted = forecast(fit(data, form="map", degree=1), data, STARTS, 1)
    np.testing.assert_allclose(predicted.ravel(), 0.8 * series[STARTS], atol=0.2)


@pytest.mark.parametrize(("form", "units"), [("map", 120), ("field", 40)])
def test_tanh_units_learn_a_noisy_system_that_is_not_polynomial(form, units):
    def thomas(state, time):
        return np.sin(np.roll(state, -1)) - 0.18 * state

    truth = run(thomas, 3, 4000, 0.3)
    seen = Trajectories.of(noisy(truth, 0.02))
    training = seen.keep(np.arange(4000) >= 1000)
    with_units, without = fit(training, form=form, degree=1, tanh_units=units), fit(training, degree=2)
    assert miss(with_units, seen, truth, STARTS, 10) < 0.05 < miss(without, seen, truth, STARTS, 10)


@pytest.mark.parametrize("sites", [10, 70])
def test_a_noisy_ring_is_learnt_and_filtered_whole_or_in_patches(sites):
    truth = run(lorenz96, sites, 1000 // sites + 50, 0.05)
    seen = Trajectories.of(noisy(truth, 0.03), dt=0.05, layout="ring")
    emulator = fit(seen, degree=2)
    assert emulator.equations()[0].count("x[") == 6
    assert miss(emulator, seen, truth, [45, 60], 1) < 0.015


def test_hidden_states_recover_lorenz_63_from_one_noisy_variable():
    emulator = fit(Trajectories.of(noisy(run(lorenz63, 3, 4000, 0.02)[:3000, :1], 0.01)), degree=2, hidden_states=2)
    truth = unseen()[:, :1]
    assert miss(emulator, Trajectories.of(noisy(truth, 0.01, seed=1)), truth, STARTS, 25) < 0.1
    assert [equation.split("/")[0] for equation in emulator.equations()] == ["dx0", "dh1", "dh2"]


def test_a_horizon_fits_a_forced_oscillator_that_then_runs_free():
    def duffing(state, time, push):
        return state[1], push - 0.4 * state[1] - state[0] - 0.3 * state[0] ** 3

    forcing = lfilter([0.3], [1, -1.4, 0.49], np.random.default_rng(0).standard_normal(1200))
    truth = integrate(duffing, [0, 0], forcing, 0.3)[:, :1]
    seen = Trajectories.of(noisy(truth, 0.03), forcing)
    emulator = fit(seen.keep(np.arange(1200) < 800), degree=1, hidden_states=1, tanh_units=20, horizon=30)
    assert np.std(forecast(emulator, seen, [850], 349)[0] - truth[851:]) < 0.1 * truth.std()


def test_a_hidden_map_recovers_an_oscillation_from_one_variable():
    series = lfilter([1], [1, -1.8, 0.95], np.random.default_rng(0).standard_normal(2000))
    data = Trajectories.of(series)
    emulator = fit(data, form="map", degree=1, hidden_states=1)
    best = 1.8 * series[STARTS] - 0.95 * series[STARTS - 1]
    assert np.std(forecast(emulator, data, STARTS, 1).ravel() - best) < 0.25


def test_standard_errors_cover_the_true_coefficients():
    found = [each for formula in from_a_noisy_wing().formulas() for each in formula.estimates]
    assert [each.name for each in found] == ["x0", "x1", "x0", "x1", "x0*x2", "x2", "x0*x1"]
    true = [-10, 10, 28, -1, -1, -8 / 3, 1]
    scores = [(each.value - value) / each.standard_error for each, value in zip(found, true, strict=True)]
    assert 0.3 < np.sqrt(np.mean(np.square(scores))) < 2.5
