import numpy as np
import pytest

from chaoscast_emulators.metrics.density import density_rmse, has_repeated_points
from tests.emulators.reports.cases import lorenz


def histogram_rmse(states, reference):
    edges = [np.linspace(-3, 3, 21)] * states.shape[1]
    ours, theirs = (
        np.histogramdd((run - reference.mean(0)) / reference.std(0), edges)[0] / len(run) / 0.3 ** len(edges)
        for run in (states, reference)
    )
    return np.sqrt(np.mean((ours - theirs) ** 2))


@pytest.mark.parametrize("width", [1, 2, 3])
def test_it_is_the_rmse_of_numpys_histograms(width):
    rng = np.random.default_rng(width)
    states, reference = rng.normal(5, 4, (3000, width)), rng.normal(4, 2, (2000, width))
    assert density_rmse(states, reference) == pytest.approx(histogram_rmse(states, reference))


def test_more_variables_are_taken_in_threes():
    rng = np.random.default_rng(0)
    states, reference = rng.normal(0, 2, (3000, 5)), rng.normal(0, 1, (2000, 5))
    parts = [histogram_rmse(states[:, three], reference[:, three]) for three in ([0, 1, 2], [3, 4, 0])]
    assert density_rmse(states, reference) == pytest.approx(np.sqrt(np.mean(np.square(parts))))


def test_a_ring_may_be_turned():
    ring = np.random.default_rng(0).normal(np.arange(8), 1, (2000, 8))
    turned = np.roll(ring, 3, axis=1)
    assert density_rmse(turned, ring, ring=True) == pytest.approx(0, abs=1e-12)
    assert density_rmse(turned, ring) > 0.01


def test_it_ranks_a_true_run_before_a_wing_a_point_and_a_divergence():
    truth, other = lorenz(20_000).states, lorenz(5000, seed=1).states
    runs = other, other[other[:, 0] < 0], np.tile(other[0], (100, 1)), np.vstack([other, [[np.nan] * 3]])
    distances = [density_rmse(run, truth) for run in runs]
    assert distances == sorted(set(distances))
    assert distances[-1] == np.inf


def test_repeated_points():
    chaos = lorenz(20_000).states
    assert not has_repeated_points(chaos)
    assert not has_repeated_points(chaos + 1e8)
    assert not has_repeated_points(chaos * 1e-60)
    assert not has_repeated_points(np.random.default_rng(0).random((100_000, 1)))
    assert has_repeated_points(np.vstack([chaos, chaos[77]]))
    assert has_repeated_points(5 + 0.99 ** np.arange(2500)[:, None] * [1, 2, 3])
