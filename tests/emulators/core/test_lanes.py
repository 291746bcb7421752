"""The kernels that work in vector lanes, at sizes that do not fill them."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial import KDTree

from chaoscast_emulators import Trajectories
from chaoscast_emulators.families.local import LocalSpec
from chaoscast_emulators.kernels.draws import normal_draws
from chaoscast_emulators.kernels.features import design_matrix
from chaoscast_emulators.terms.dynamics import Dynamics
from chaoscast_emulators.terms.library import Terms, stencil
from chaoscast_emulators.terms.monomials import Monomials


def test_tanh_is_right_to_the_last_digits():
    values = np.concatenate([np.linspace(-25, 25, 20_001), [1e300, -np.inf, np.nan]])
    found = design_matrix(values[:, None], np.ones((1, 1)), np.array([[1.0], [0.0]]), 0.0)[:, 2]
    np.testing.assert_allclose(found, np.tanh(values), rtol=0, atol=1e-15)


@pytest.mark.parametrize(("count", "neighbours"), [(1, 1), (5, 5), (33, 2), (300, 8), (300, 9), (2000, 100)])
def test_a_local_model_averages_exactly_the_nearest_points(count, neighbours):
    rng = np.random.default_rng(count)
    points, targets, asked = rng.normal(size=(count, 3)), rng.normal(size=(count, 3)), rng.normal(size=(20, 3))
    spec = LocalSpec(neighbours=neighbours, ridge=100, target="state")  # so much noise that all weigh alike
    weights = {"projection": np.eye(3), "points": points, "targets": targets}
    _, found = spec.stepper(weights, Trajectories.of(asked).schema).advance(asked, np.empty((20, 1, 0)))
    nearest = KDTree(points).query(asked, [*range(1, neighbours + 1)])[1]
    np.testing.assert_allclose(found[:, 0], targets[nearest].mean(axis=1), atol=1e-3)


def test_points_that_coincide_each_count_once():
    points, targets = np.repeat([[0.0], [1.0]], [6, 100], axis=0), np.append(np.arange(6.0), np.full(100, 50))[:, None]
    weights = {"projection": np.eye(1), "points": points, "targets": targets}
    stepper = LocalSpec(neighbours=6, ridge=1, target="state").stepper(weights, Trajectories.of(points).schema)
    assert stepper.advance(np.array([[0.1]]), np.empty((1, 1, 0)))[1].item() == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("size", "degree", "sites"), [(1, 3, 0), (3, 2, 0), (9, 1, 0), (5, 3, 0), (3, 2, 5), (5, 2, 17)]
)
def test_a_forced_polynomial_field_follows_scipy(size, degree, sites):
    """Small ones run as straight-line code, large ones from their table, and rings along their sites."""
    rng, monomials = np.random.default_rng(size), Monomials.up_to(degree, range(size + 1))
    coefficients = 0.05 * rng.normal(size=(1 if sites else size, len(monomials)))
    coefficients *= rng.random(coefficients.shape) < 0.7
    neighbours = stencil(sites, size // 2) if sites else np.arange(size)[None]
    dynamics = Dynamics(Terms.of(monomials, size + 1), coefficients, neighbours, substeps=32)
    starts, forcing = 0.5 * rng.normal(size=(11, dynamics.size)), rng.normal(size=(11, 1, 1))

    def rates(time, state, drive):
        inputs = np.column_stack([state[neighbours], np.full(len(neighbours), drive)])
        return (np.column_stack([inputs[:, term].prod(axis=1) for term in monomials.terms]) @ coefficients.T).ravel()

    for start, drive, found in zip(starts, forcing.ravel(), dynamics.advance(starts, forcing)[0], strict=True):
        expected = solve_ivp(rates, (0, 1), start, args=(drive,), rtol=1e-11, atol=1e-12).y[:, -1]
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(("count", "width"), [(0, 3), (2, 0), (2, 5)])
def test_normal_draws_are_numpys_own_and_leave_the_generator_where_it_would(count, width):
    ours, numpys, scales = np.random.default_rng(1), np.random.default_rng(1), np.arange(1.0, width + 1)
    expected = numpys.standard_normal((4000, count + width)) * np.append(np.ones(count), scales)
    np.testing.assert_array_equal(np.hstack(normal_draws(ours, 4000, count, scales)), expected)
    assert ours.bit_generator.state == numpys.bit_generator.state
