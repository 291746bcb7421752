"""What every family promises, and the least-squares families against independent arithmetic."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from chaoscast_emulators import Artifact, Emulator, InputError, Trajectories
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.kernels.features import design_matrix
from chaoscast_emulators.training.least_squares import LeastSquares
from tests.emulators.truth import driven, lorenz

FAMILIES = {
    "linear": {"family": "linear", "delays": 2},
    "tanh": {"family": "features", "units": 40, "delays": 2, "spacing": 2},
    "radial": {"family": "features", "basis": "radial", "units": 40},
    "esn": {"family": "esn", "units": 40, "warmup": 8},
    "local": {"family": "local", "delays": 2, "neighbours": 12},
    "dead time": {"family": "linear", "delays": 2, "dead_time": [4]},
    "state space": {"family": "state_space", "order": 2, "tanh_units": 2, "iterations": 4, "draws": 2},
    "integrating": {"family": "state_space", "order": 2, "iterations": 4, "integrating": True, "dead_time": [0]},
    "shared": {"family": "features", "units": 20, "delays": 3, "shared": True},
}
each_family = pytest.mark.parametrize("name", FAMILIES)
STARTS = np.array([40, 300, 500])


def fit(spec, data):
    return Emulator.fit(SPECS.validate_python(spec), data)


@cache
def fitted(name):
    data = Trajectories.of(lorenz(800), np.random.default_rng(0).random(800))
    emulator = fit(FAMILIES[name], data)
    return emulator, emulator.standardise(data)


@each_family
def test_numbers_depend_on_neither_the_batch_nor_the_cuts(name):
    emulator, data = fitted(name)
    rng, stepper = np.random.default_rng(1), emulator.stepper(3)
    forcing, noise = rng.normal(size=(3, 20, data.forcing.shape[1])), 1e-3 * rng.normal(size=(3, 20, 3))
    _, whole = stepper.advance(emulator.hindcast(data, STARTS, 30).carry, forcing, noise)
    carry, pieces = emulator.hindcast(data, STARTS[1:2], 30).carry, []
    for steps in np.s_[0:1, 1:8, 8:20]:
        carry, states = stepper.advance(carry, forcing[1:2, steps], noise[1:2, steps])
        pieces.append(states[0])
    np.testing.assert_array_equal(np.vstack(pieces), whole[1])
    _, calm = stepper.advance(emulator.hindcast(data, STARTS, 30).carry, forcing)
    np.testing.assert_allclose(whole[:, 0] - calm[:, 0], noise[:, 0], atol=1e-12)


@each_family
def test_a_stored_model_forecasts_the_same_and_damage_is_refused(name):
    emulator, data = fitted(name)
    loaded = Emulator.from_artifact(Artifact.from_bytes(emulator.to_artifact().to_bytes()))
    loaded.check()
    np.testing.assert_array_equal(
        loaded.hindcast(data, STARTS, 30).until(9), emulator.hindcast(data, STARTS, 30).until(9)
    )
    for key, array in emulator.weights.items():
        with pytest.raises(InputError, match="damaged"):
            replace(emulator, weights=emulator.weights | {key: array[..., :-1]}).check()


@each_family
def test_a_state_that_is_not_finite_stays_so(name):
    emulator, data = fitted(name)
    carry = np.full_like(emulator.hindcast(data, STARTS, 30).carry, np.nan)
    assert not np.isfinite(emulator.stepper(3).advance(carry, np.zeros((3, 4, data.forcing.shape[1])))[1]).any()


@pytest.mark.parametrize(
    ("spec", "columns", "most"),
    [
        ({"family": "features", "units": 300}, 3, 1e-5),
        ({"family": "features", "units": 300, "basis": "radial", "power": -0.5, "scale": 0.5}, 3, 1e-4),
        ({"family": "esn", "units": 200}, 3, 1e-2),
        ({"family": "local"}, 3, 1e-4),
        ({"family": "local", "delays": 12, "whitening": 0.3}, 1, 1e-3),
    ],
)
def test_another_run_of_lorenz_63_is_forecast(spec, columns, most):
    emulator = fit(spec, Trajectories.of(lorenz(4000)[:, :columns]))
    test = emulator.standardise(Trajectories.of(lorenz(1000, seed=1)[:, :columns]))
    states, truth = emulator.hindcast(test, np.arange(200, 900, 20), 200).until(10)
    assert np.median(np.abs(states - truth)[:, -1]) < most


def test_linear_recovers_a_forced_autoregression():
    emulator = fit({"family": "linear", "delays": 2}, Trajectories.of(*driven(300)))
    states, truth = emulator.hindcast(
        emulator.standardise(Trajectories.of(*driven(200, seed=1))), np.array([5]), 2
    ).until(150)
    np.testing.assert_allclose(states, truth, atol=1e-9)


def test_linear_recovers_coefficients_that_follow_the_season():
    forcing, states = np.random.default_rng(0).standard_normal(240), np.zeros(240)
    for month in range(239):
        states[month + 1] = (0.4 + 0.5 * np.sin(2 * np.pi * (month + 2) / 12)) * states[month] + forcing[month]
    data = Trajectories.of(states, forcing, time_unit="months", origin="1990-03-01")
    emulator = fit({"family": "linear", "season": True}, data.keep(np.arange(240) < 150))
    np.testing.assert_allclose(*emulator.hindcast(emulator.standardise(data), np.array([161]), 1).until(70), atol=1e-9)


@pytest.mark.parametrize("power", [0, -0.5, 0.5, 1.5])
def test_features_equal_their_formulas(power):
    rng = np.random.default_rng(0)
    windows, onto, units = rng.normal(0, 4, (500, 3)), rng.normal(size=(2, 3)), rng.normal(size=(2 + (power == 0), 37))
    points = windows @ onto.T
    radial = (1 + ((points[:, :, None] - units[:2]) ** 2).sum(axis=1)) ** power
    expected = radial if power else np.tanh(points @ units[:2] + units[2])
    np.testing.assert_allclose(design_matrix(windows, onto, units, power)[:, 4:], expected, rtol=1e-13, atol=1e-14)


def test_local_equals_ordinary_kriging_on_the_nearest_points():
    emulator = fit({"family": "local", "neighbours": 40, "width": 2, "ridge": 0.01}, Trajectories.of(lorenz(3000)))
    test = emulator.standardise(Trajectories.of(lorenz(200, seed=1)))
    onto, points, targets = (emulator.weights[name] for name in ("projection", "points", "targets"))
    for row in range(0, 199, 10):
        offsets = points - onto @ test.states[row]
        nearest = np.argsort(np.linalg.norm(offsets, axis=1))[:40]
        places = np.vstack([offsets[nearest], np.zeros(3)]) / np.linalg.norm(offsets[nearest[-1]])
        covariance = 4 / np.sqrt(1 + ((places[:, None] - places) ** 2).sum(axis=2) / 4) + 1e-4 * np.eye(41)
        system = np.block([[covariance[:40, :40], np.ones((40, 1))], [np.ones(40), 0]])
        shares = np.linalg.solve(system, np.append(covariance[:40, 40], 1))[:40]
        states, _ = emulator.hindcast(test, np.array([row]), 1).until(1)
        np.testing.assert_allclose(states[0, 0], test.states[row] + shares @ targets[nearest], atol=1e-9)


def test_least_squares_in_batches_equals_one_solve_when_ill_conditioned():
    x = np.linspace(0, 1, 300)
    design, targets = np.vander(x, 12), np.sin(3 * x)[:, None]
    problem = LeastSquares(12, 1)
    for rows in np.array_split(np.arange(300), 7):
        problem.add(design[rows], targets[rows])
    stacked = np.vstack([design, 1e-9 * np.sqrt(300) * np.eye(12)]), np.vstack([targets, np.zeros((12, 1))])
    np.testing.assert_allclose(problem.solve(1e-9), np.linalg.lstsq(*stacked)[0], atol=1e-7)
