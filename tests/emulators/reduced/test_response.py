from dataclasses import replace

import numpy as np
import pytest

from chaoscast_emulators import InputError, Trajectories, train
from tests.emulators.reduced.fields import LAT, eofs, fitted, lagging, on_grid, red_noise, run, warming

RESPONSE = [{"kind": "response", "slowest": 64}]
YEARS = np.arange(200)
VOLCANOES = -2.0 * (np.random.default_rng(0).random(200) < 0.05) * (YEARS > 0)
HIGH, LOW = 8 * (YEARS / 200) ** 3 + VOLCANOES, 3 * np.exp(-(((YEARS - 140) / 40) ** 2)) + VOLCANOES


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def test_a_rich_forcing_gives_both_time_scales_and_acts_on_its_own_row():
    forcing = red_noise(0.3, 600)
    data = on_grid(warming(forcing), forcing)
    model = fitted(data.window(0, 400), transforms=[*RESPONSE, eofs(2)])
    np.testing.assert_allclose(run(model, data, 399, 200, history=400), data.states[400:], atol=1e-6)


def test_the_slow_response_crosses_a_gap_and_restarts_with_each_member():
    forcings = np.array([red_noise(0.3, 300, seed=seed) + 3 * seed for seed in (0, 1)])
    forcings[:, 99:161] = np.linspace(forcings[:, 99], forcings[:, 160] + 2, 62).T
    data = on_grid(np.array([warming(each) for each in forcings]), forcings[..., None])
    model = fitted(data.keep((data.rows_before() < 100) | (data.rows_before() >= 160)), transforms=[*RESPONSE, eofs(2)])
    np.testing.assert_allclose(run(model, data, 0, 299), data.states[1:300], atol=1e-6)


def test_scenarios_branch_off_the_past_that_they_share():
    past, futures = red_noise(0.3, 100) + YEARS[:100] / 10, [red_noise(0.3, 80, seed=seed) for seed in (1, 2)]
    runs = [np.append(past, future) for future in futures]
    states = [lagging(forcing, 2) + lagging(forcing, 32) for forcing in runs]
    whole = Trajectories.of(np.append(states[0], states[1][100:]), np.concatenate([past, *futures]))
    data = replace(whole, bounds=np.array([0, 100, 180, 260]), start_times=np.array([0.0, 100, 100]))
    second = Trajectories.of(states[1], runs[1])
    np.testing.assert_allclose(run(fitted(data, transforms=RESPONSE), second, 0, 179)[:, 0], states[1][1:], atol=1e-6)


def test_a_short_history_shows_how_far_the_slow_response_lags():
    forcing = red_noise(0.3, 600) + 4 * np.sin(np.arange(600) / 40)
    data = on_grid(warming(forcing) + red_noise(0, 600, *LAT.shape) / 20, forcing)
    errors = run(fitted(data, transforms=[*RESPONSE, eofs(2)]), data, 250, 30, history=10) - data.states[251:281]
    assert rms(errors) < 0.15 < rms(lagging(forcing, 32)[251:281] - lagging(forcing[241:], 32)[10:40]) / 5


def test_a_forcing_that_never_changed_is_given_no_effect():
    states = red_noise(0.5, 80, 3)
    model = fitted(Trajectories.of(states, np.ones(80)), transforms=[RESPONSE[0] | {"patterns": 5}, eofs(2)])
    same, other = (run(model, Trajectories.of(states, np.full(80, level)), 40, 9, 20) for level in (1.0, 7.0))
    assert np.isfinite(same).all()
    np.testing.assert_array_equal(same, other)


def test_a_response_needs_a_forcing():
    with pytest.raises(InputError, match="needs 1 to 50 forcings"):
        fitted(Trajectories.of(red_noise(0.5, 50)), transforms=RESPONSE)


def test_the_forced_score_is_of_runs_that_know_only_the_forcing():
    forcing, slow = red_noise(0, 1000), red_noise(0.6, 1000, seed=1) / 4
    states = lagging(forcing, 2) + slow
    skill = train(Trajectories.of(states, forcing), candidates=[{"family": "inverse", "transforms": RESPONSE}])
    expected = np.log(rms(states[-160:] - states.mean()) / rms(slow[-160:] - slow[:-160].mean()))
    assert skill.summary.candidates[0].skill.forced_score == pytest.approx(expected, abs=0.05)
    assert not any("cannot tell" in note for note in skill.summary.notes)


@pytest.mark.slow
def test_a_model_of_a_rising_scenario_follows_one_that_falls_and_says_what_the_data_cannot_show():
    outcome = train(on_grid(warming(HIGH) + red_noise(0.4, 200, *LAT.shape) / 3, HIGH, forcings=["co2"]))
    low = on_grid(warming(LOW), LOW, forcings=["co2"])
    assert rms(run(outcome.emulator, low, 99, 100, history=100) - low.states[100:]) < 0.25
    assert any("slow forcing co2" in note and "to the forcing" in note for note in outcome.summary.notes)
