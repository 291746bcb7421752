from datetime import datetime

import numpy as np
import pytest

from chaoscast_emulators import Trajectories
from chaoscast_emulators.training.shrinkage import shrunk_solution
from tests.emulators.reduced.fields import fitted, red_noise, run


def test_a_given_ridge_is_that_of_the_augmented_least_squares():
    design, targets = np.hsplit(red_noise(0, 50, 8), [6])
    expected = np.linalg.lstsq(np.vstack([design, 0.3 * np.sqrt(50) * np.eye(6)]), np.pad(targets, [(0, 6), (0, 0)]))[0]
    found = shrunk_solution(design.T @ design, design.T @ targets, np.sum(targets**2), 50, 0.3)
    np.testing.assert_allclose(found, expected)


def test_unrelated_series_shrink_to_their_own_autoregressions_even_with_fewer_rows_than_terms():
    readout = fitted(Trajectories.of(red_noise(0.7, 150, 60)), delays=3).weights["readout"][:, 1:61]
    assert np.diag(readout).mean() == pytest.approx(0.7, abs=0.05)
    assert abs(readout - np.diag(np.diag(readout))).max() < 0.02


def test_products_learn_the_henon_map():
    x = [0.1, 0.1]
    for _ in range(500):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    data = Trajectories.of(x[50:])
    np.testing.assert_allclose(run(fitted(data, delays=2, quadratic=2), data, 9, 10), data.states[10:20], atol=1e-6)


def test_a_state_far_outside_the_data_does_not_explode_through_the_products():
    data = Trajectories.of(red_noise(0.5, 300, 3) ** 2)
    far = Trajectories.of(np.full((200, 3), 1e3))
    assert abs(run(fitted(data, quadratic=3, ridge=0), far, 0, 199)[-1]).max() < 100


def test_coefficients_follow_the_season_and_the_forcing():
    push, x = red_noise(0, 240), [0.0]
    for month in range(239):
        x.append((0.5 + 0.4 * np.sin(month * np.pi / 6)) * x[-1] + push[month])
    data = Trajectories.of(x, push, time_unit="months", origin=datetime(2000, 1, 1))
    np.testing.assert_allclose(run(fitted(data, season=True), data, 100, 24), data.states[101:125], atol=1e-6)
