import numpy as np
import pytest
import scipy.linalg

from chaoscast_emulators import InputError, Trajectories, modes
from tests.emulators.reduced.fields import LAT, LON, eofs, fitted, on_grid, red_noise

TIME = np.arange(80)[:, None, None]
FADING = 5 * np.exp(-TIME / 40) * np.cos(LON - 2 * np.pi * TIME / 12) + np.exp(-TIME / 7) * np.sin(LAT)
MEMBERS = [{"family": "linear"}, {"family": "inverse"}]


@pytest.mark.parametrize("spec", [*MEMBERS, {"family": "average", "members": MEMBERS}])
def test_normal_modes_have_the_periods_decay_times_and_direction_of_the_fields_waves(spec):
    found = modes(fitted(on_grid(FADING, dt=0.5), transforms=[eofs(5)], **spec))
    np.testing.assert_allclose(found.periods[:2], [6, np.nan], rtol=1e-5)
    np.testing.assert_allclose(found.decay_times[:2], [20, 3.5], rtol=1e-5)
    wave, standing = found.to_xarray().isel(mode=0), found.to_xarray().t[1]
    np.testing.assert_allclose(wave.t_quadrature, wave.t.roll(lon=3), atol=1e-5)
    np.testing.assert_allclose(abs(standing / standing.max()), abs(np.sin(LAT) / np.sin(LAT).max()), atol=1e-5)


def test_a_window_gives_the_period_of_one_variable():
    found = modes(fitted(Trajectories.of(np.sin(np.arange(100) * 0.3)), family="linear", delays=2))
    np.testing.assert_allclose(found.periods, [2 * np.pi / 0.3])


def test_any_other_family_shows_its_eofs_in_the_datas_units():
    data = on_grid(280 + 7 * red_noise(0.5, 60, *LAT.shape))
    found = modes(fitted(data, family="local", transforms=[eofs(4)]), count=3)
    roots = np.sqrt(data.schema.domain.weights)
    _, sizes, patterns = scipy.linalg.svd((data.states - data.states.mean(axis=0)) * roots, full_matrices=False)
    np.testing.assert_allclose(abs(found.patterns), abs(sizes[:, None] * patterns / roots)[:3] / np.sqrt(60), atol=1e-9)
    np.testing.assert_allclose(found.variance_shares, sizes[:3] ** 2 / np.sum(sizes**2))


@pytest.mark.parametrize(
    ("spec", "kind", "cause"),
    [
        ({"family": "local"}, None, "no such modes"),
        ({"family": "local", "transforms": [eofs(2)]}, "normal", "no such modes"),
        ({}, "eof", "no such modes"),
        ({"shared": True}, None, "shared model"),
        ({"delays": 2, "spacing": 700}, None, "2,103 values"),
    ],
)
def test_modes_that_a_model_lacks_are_refused(spec, kind, cause):
    with pytest.raises(InputError, match=cause):
        modes(fitted(Trajectories.of(red_noise(0.5, 800, 3)), **spec), kind=kind)
