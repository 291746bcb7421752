import numpy as np
import pytest
import scipy.linalg

from chaoscast_emulators import InputError, Trajectories
from chaoscast_emulators.kernels.product import product
from chaoscast_emulators.transforms.eofs import Eofs
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.svd import leading_series
from tests.emulators.reduced.fields import LAT, eofs, fitted, on_grid, red_noise, run, warming, waves


@pytest.mark.parametrize("shape", [(0, 3, 2), (3, 0, 2), (1, 1, 1), (7, 300, 33), (5, 20, 531)])
def test_a_product_gives_a_row_the_same_digits_wherever_it_stands(shape):
    rng = np.random.default_rng(0)
    rows, matrix = rng.standard_normal(shape[:2]), rng.standard_normal(shape[1:])
    found = product(rows, matrix)
    np.testing.assert_allclose(found, rows @ matrix, rtol=0, atol=1e-12)
    for row, own in zip(rows, found, strict=True):
        np.testing.assert_array_equal(product(row[None], matrix)[0], own)


@pytest.mark.parametrize("shape", [(40, 30_000), (30_000, 40), (400, 500)], ids=["wide", "tall", "randomized"])
def test_the_leading_series_are_the_singular_vectors(shape):
    rng = np.random.default_rng(0)
    table = rng.standard_normal((shape[0], 30)) * 0.6 ** np.arange(30) @ rng.standard_normal((30, shape[1]))
    mean, weights = rng.random((2, shape[1]))
    expected, sizes, _ = scipy.linalg.svd(table * np.sqrt(weights), full_matrices=False)
    series, total = leading_series(table + mean, 4, mean, weights)
    np.testing.assert_allclose(abs(expected[:, :4].T @ series), np.eye(4), atol=1e-6)
    assert total == pytest.approx(np.sum(sizes**2))


def test_eofs_are_weighted_by_area_and_their_coefficients_keep_their_proportions():
    data = on_grid(red_noise(0.5, 60, *LAT.shape))
    arrays, inner = Eofs(count=5).fit(data, Scaling.of(data))
    weighted = (data.states - data.states.mean(axis=0)) * np.sqrt(data.schema.domain.weights)
    series, sizes, _ = scipy.linalg.svd(weighted, full_matrices=False)
    np.testing.assert_allclose(abs(inner.states), abs(series * sizes)[:, :5] * np.sqrt(60) / sizes[0], atol=1e-9)
    np.testing.assert_allclose(arrays["shares"], sizes[:5] ** 2 / np.sum(sizes**2))


@pytest.mark.parametrize("family", ["inverse", "linear"])
def test_waves_are_forecast_exactly_with_more_eofs_than_they_have(family):
    model, whole = fitted(on_grid(waves(60)), family=family, transforms=[eofs(9)]), on_grid(waves(120))
    np.testing.assert_allclose(run(model, whole, 59, 60), whole.states[60:], atol=1e-6)


def test_what_the_eofs_leave_out_decays_at_each_columns_own_rate():
    common = 30 * red_noise(0, 5000, 1)
    data = Trajectories.of(common + np.hstack([red_noise(0.9, 5000, 30, seed=1), red_noise(0.2, 5000, 30, seed=2) * 2]))
    decay = fitted(data, transforms=[eofs(1)]).weights["transforms/0/decay"]
    np.testing.assert_allclose(decay, np.repeat([0.9, 0.2], 30), atol=0.06)


def test_more_eofs_than_columns_are_refused():
    with pytest.raises(InputError, match="3 columns cannot have 4 EOFs"):
        fitted(Trajectories.of(red_noise(0.5, 50, 3)), transforms=[eofs(4)])


@pytest.fixture(scope="module")
def started():
    forcing = red_noise(0.9, 150)
    data = on_grid(warming(forcing) + waves(150) + red_noise(0.5, 150, *LAT.shape) / 5, forcing)
    model = fitted(data, delays=2, quadratic=4, transforms=[{"kind": "response", "slowest": 32}, eofs(7)])
    return lambda *starts: model.hindcast(model.standardise(data), np.array(starts), 20)


def test_a_members_numbers_depend_neither_on_the_others_nor_on_how_the_run_is_cut(started):
    together, alone = started(30, 41, 52, 63, 74), started(63)
    noise = np.random.default_rng(0).standard_normal((5, 11, LAT.size))
    _, expected = together.stepper.advance(together.carry, together.forcing(0, 11), noise)
    carry, first = alone.stepper.advance(alone.carry, alone.forcing(0, 3), noise[3:4, :3])
    _, second = alone.stepper.advance(carry, alone.forcing(3, 11), noise[3:4, 3:])
    np.testing.assert_array_equal(np.hstack([first, second])[0], expected[3])


def test_noise_is_added_whole_to_the_state(started):
    hindcast, noise = started(30), np.random.default_rng(0).standard_normal((1, 1, LAT.size))
    plain, kicked = (
        hindcast.stepper.advance(hindcast.carry, hindcast.forcing(0, 1), each)[1] for each in (None, noise)
    )
    np.testing.assert_allclose(kicked - plain, noise, atol=1e-12)
