import numpy as np
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import Trajectories, train
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.selection import proposals
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.profile import Profile
from chaoscast_emulators.selection.split import Split
from tests.emulators.reduced.fields import eofs, fitted, on_grid, red_noise, run, waves
from tests.emulators.truth import lorenz


@pytest.mark.slow
def test_a_vector_too_wide_for_any_joint_model_is_learnt_exactly():
    states = np.sin(np.arange(130)[:, None] * 0.4 + np.random.default_rng(0).uniform(0, 7, 3500))
    outcome = train(Trajectories.of(states[:80]))
    assert [card.failure for card in outcome.summary.candidates] == [None]
    np.testing.assert_allclose(run(outcome.emulator, Trajectories.of(states), 79, 50), states[80:], atol=1e-6)


@pytest.mark.slow
def test_chaos_in_a_few_patterns_gets_its_equations():
    data = Trajectories.of(lorenz(1500) @ np.random.default_rng(0).standard_normal((3, 120)))
    emulator = train(data.window(0, 1200)).emulator
    np.testing.assert_allclose(run(emulator, data, 1199, 50, 50), data.states[1200:1250], atol=1e-2)


@pytest.mark.slow
def test_a_field_that_another_field_drives_is_learnt():
    wind = red_noise(0.5, 300, 3) @ red_noise(0, 3, 400)
    data = Trajectories.of(lfilter([0, 1], [1, -0.8], wind, axis=0), wind)
    np.testing.assert_allclose(run(train(data.window(0, 250)).emulator, data, 249, 50), data.states[250:], atol=1e-5)


def test_an_average_fits_its_members_common_transforms_once_and_forecasts_the_same():
    data = on_grid(waves(100) + red_noise(0.5, 100, 9, 12))
    members = [{"family": "inverse", "delays": delays, "transforms": [eofs(6)]} for delays in (1, 3)]
    profile = Profile.of(Split.of(data, Plan()), Plan(), 10)
    (average,) = proposals.averages([SPECS.validate_python(member) for member in members], profile)
    model = fitted(data, **average)
    assert sum(name.endswith("patterns") for name in model.weights) == 1
    expected = np.mean([run(fitted(data, **member), data, 50, 9) for member in members], axis=0)
    np.testing.assert_allclose(run(model, data, 50, 9), expected, atol=1e-10)
