"""The smoothers, against the closed form of a Gaussian process and against known chaotic runs."""

from functools import cache

import numpy as np
import pytest
from scipy.integrate import odeint
from scipy.signal import lfilter

from chaoscast_emulators import ForecastRequest, InputError, Observations, Trajectories, forecast, reconstruct, train
from chaoscast_emulators.assimilation.autoregression import Autoregressions
from chaoscast_emulators.assimilation.ensemble import EnsembleSmoother
from chaoscast_emulators.assimilation.kalman import Filter
from chaoscast_emulators.assimilation.smoother import smooth
from chaoscast_emulators.assimilation.steppers import FilteringStepper
from chaoscast_emulators.forecasting.request import RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_emulators.terms.dynamics import Dynamics
from chaoscast_emulators.terms.library import Terms
from chaoscast_emulators.terms.monomials import Monomials
from tests.emulators.truth import driven, lorenz

MEMORY, KICK, NOISE, ROWS = 0.9, 0.19, 0.1, 400
OPENS, UNFORCED = np.arange(ROWS) == 0, np.empty((ROWS, 0))


def sieved(values, share, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < share, np.nan, values)


def noisy(values, share, seed=0):
    return values + share * values.std(axis=0) * np.random.default_rng(seed).standard_normal(values.shape)


def red_noise(noise):
    """Measurements of an AR(1) process, with the exact mean and variance of its states given them."""
    rng, covariance = np.random.default_rng(3), MEMORY ** np.abs(np.subtract.outer(*[np.arange(ROWS)] * 2))
    run = np.linalg.cholesky(covariance) @ rng.standard_normal(ROWS)
    seen = sieved(run + np.sqrt(noise) * rng.standard_normal(ROWS), 0.4)
    seen[[0, -1]] = np.nan
    known = np.isfinite(seen)
    gain = np.linalg.solve(covariance[known][:, known] + noise * np.eye(known.sum()), covariance[known]).T
    return seen[:, None], gain @ seen[known], np.diag(covariance - gain @ covariance[known])


def red_filter():
    terms = Terms.of(Monomials.up_to(1, range(1)), 1)
    dynamics = Dynamics(terms, np.array([[0, MEMORY - 1]]), np.zeros((1, 1), dtype=np.int64), 0)
    return Filter(dynamics, np.array([NOISE]), np.array([KICK]), np.empty(0))


def test_the_kalman_smoother_gives_the_posterior_of_a_linear_process():
    seen, mean, variance = red_noise(NOISE)
    found = smooth(red_filter(), seen, UNFORCED, OPENS)
    assert found.states[:, 0] == pytest.approx(mean, abs=1e-8)
    assert found.doubt**2 == pytest.approx(variance[-1])
    draws = np.hstack([smooth(red_filter(), seen, UNFORCED, OPENS, np.random.default_rng(k)).states for k in range(20)])
    assert np.mean((draws.T - mean) ** 2 / (variance + NOISE)) == pytest.approx(1, abs=0.06)


def test_the_ensemble_smoother_comes_near_it():
    seen, mean, variance = red_noise(NOISE)
    stepper = FilteringStepper(red_filter().scaled(0, 1))
    smoother = EnsembleSmoother(stepper, 1, 1, lambda rng, n: KICK**0.5 * rng.normal(size=(n, 1)), np.array([NOISE]))
    found = smoother.smooth(seen, UNFORCED)
    assert np.mean((found.states[:, 0] - mean) ** 2 / variance) < 0.2
    assert found.doubt**2 == pytest.approx(variance[-1], rel=0.4)


def test_autoregressions_learn_a_process_through_its_holes():
    rng, bounds = np.random.default_rng(0), np.array([0, 4000])
    run = lfilter([KICK**0.5], [1, -MEMORY], rng.standard_normal((4000, 2)), axis=0)
    seen = np.column_stack([sieved(run[:, 0], 0.3), np.where(np.arange(4000) % 7, np.nan, run[:, 1])])
    drawn = Autoregressions.fit(seen, bounds, rng).filled(seen, bounds, rng)[0]
    assert np.array_equal(drawn[np.isfinite(seen)], seen[np.isfinite(seen)])
    assert np.var(drawn[1:] - MEMORY * drawn[:-1], axis=0) == pytest.approx([KICK, KICK], rel=0.15)


@cache
def lorenz_model(family):
    spec = {"polynomial": {"degree": 2}, "features": {"units": 150}, "esn": {"units": 100}}[family]
    data = Trajectories.of(noisy(lorenz(2500), 0.02 * (family == "polynomial")), dt=0.02)
    return train(data, candidates=[{"family": family} | spec]).emulator


@pytest.mark.parametrize(
    ("family", "noise", "most"), [("polynomial", 0.02, 0.02), ("features", 0, 0.002), ("esn", 0, 0.01)]
)
def test_any_family_starts_from_holes_and_from_uneven_times(family, noise, most):
    fine, rng = lorenz(3000, seed=1, dt=0.002), np.random.default_rng(1)
    seen, future = noisy(fine, noise), fine[2010:2051:10]
    rows = np.append(np.sort(rng.choice(2000, 200, replace=False)), 2000)
    holed = sieved(seen[:2001:10], 0.4)
    holed[-1, 0] = seen[2000, 0] = np.nan
    for start in {"history": holed, "time": 4.0}, {"history": seen[rows], "times": (rows * 0.002).tolist()}:
        found = forecast(lorenz_model(family), ForecastRequest(**start, steps=5))
        assert np.sqrt(np.mean(((found.states - future) / fine.std(axis=0)) ** 2)) < most
        assert found.times == pytest.approx(4 + 0.02 * np.arange(1, 6))
        assert "estimated" in found.notes[0]


def test_a_rollout_starts_as_a_forecast_does():
    model, request = lorenz_model("polynomial"), {"history": sieved(lorenz(100, seed=2), 0.3), "steps": 5}
    for each in (own := RolloutRequest(**request)), own.aligned(model, None):
        rollout = Rollout(model, each)
        assert next(iter(rollout)).states[0] == pytest.approx(forecast(model, ForecastRequest(**request)).states)
        assert "missing values" in rollout.notes[0]


def test_a_stored_rollout_request_keeps_the_doubt_of_its_start():
    model, history = lorenz_model("features"), lorenz(100, seed=2).copy()
    history[-15:] = np.nan
    own = RolloutRequest(history=history, steps=5, members=8)
    stored = RolloutRequest.model_validate_json(own.aligned(model, None).model_dump_json())
    sure = stored.model_copy(update={"doubt": None})
    own, stored, sure = (next(iter(Rollout(model, each))).states for each in (own, stored, sure))
    np.testing.assert_allclose(stored, own, rtol=1e-6)
    assert stored.std(axis=0).mean() > 1.1 * sure.std(axis=0).mean()


def test_a_hole_inside_the_window_of_a_driven_model():
    level, pump = driven(600)
    model = train(Trajectories.of(level, pump), candidates=[{"family": "linear", "delays": 2, "ridge": 1e-12}]).emulator
    history = level[:50, None].copy()
    history[[-1, -3]] = np.nan
    found = forecast(model, ForecastRequest(history=history, steps=5, forcing={"u0": pump[:55].tolist()}))
    assert found.states[:, 0] == pytest.approx(level[50:55], abs=1e-3)


@pytest.mark.parametrize(
    ("history", "reason"),
    [([[np.nan] * 3] * 4, "no value"), ([[1, np.nan, 20]], "column 2"), ([[1, 1, 20], [1, np.inf, 20]], "infinity")],
)
def test_a_history_that_tells_too_little_is_refused(history, reason):
    with pytest.raises(InputError, match=reason):
        forecast(lorenz_model("polynomial"), ForecastRequest(history=history, steps=1))


def test_a_reconstruction_is_nearer_the_truth_than_the_measurements():
    fine = lorenz(10_000, seed=3, dt=0.002)
    rows = np.sort(np.random.default_rng(0).choice(len(fine), 1500, replace=False))
    data = Observations.of(sieved(noisy(fine[rows], 0.02), 0.3), times=rows * 0.002)
    found = reconstruct(lorenz_model("polynomial"), data)
    assert np.array_equal(found.times(), data.times())
    assert np.sqrt(np.mean(((found.states - fine[rows]) / fine.std(axis=0)) ** 2)) < 0.4 * 0.02
    even = reconstruct(lorenz_model("polynomial"), data, even=True)
    assert isinstance(even, Trajectories)
    assert np.diff(even.times()) == pytest.approx(0.02)


def test_an_even_reconstruction_says_that_it_left_a_long_gap():
    data = Trajectories.of(lorenz(400), dt=0.02).keep(np.arange(400) // 100 != 2)
    found = reconstruct(lorenz_model("polynomial"), data, even=True)
    assert (len(found), "1 in all, were not filled" in found.notes[-1]) == (300, True)


def test_a_clean_model_smooths_a_noisy_record():
    model = train(Trajectories.of(lorenz(600), dt=0.02), candidates=[{"family": "polynomial", "degree": 2}]).emulator
    run = lorenz(500, seed=4)
    found = reconstruct(model, Observations.of(sieved(noisy(run, 0.05), 0.3), dt=0.02))
    assert np.sqrt(np.mean(((found.states - run) / run.std(axis=0)) ** 2)) < 0.5 * 0.05


@pytest.mark.slow
@pytest.mark.parametrize("own_filter", [True, False])
def test_half_of_a_ring_tells_the_rest(own_filter, monkeypatch):
    def field(x, time):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8

    run = odeint(field, np.random.default_rng(0).normal(size=40), np.arange(900) * 0.05)[100:]
    seen = noisy(run, 0.05)
    data = Trajectories.of(seen[:500], dt=0.05, layout="ring")
    model = train(data, candidates=[{"family": "polynomial", "degree": 2}]).emulator
    if not own_filter:
        monkeypatch.setitem(vars(model), "filter", None)
    seen[:, 1::2] = np.nan
    found = forecast(model, ForecastRequest(history=seen[590:790], steps=1))
    assert np.sqrt(np.mean((found.states[0] - run[790])[1::2] ** 2)) < 0.06 * run.std()
