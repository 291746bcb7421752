"""Warnings come where they should, and only there."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from chaoscast_emulators import Trajectories
from chaoscast_emulators.uncertainty.climate_watch import ClimateWatch, WatchState
from tests.emulators.forecasting.models import (
    ask,
    attractor,
    calibrated,
    chaotic,
    circle,
    forced,
    random_process,
    red_noise,
    roll,
    shared,
    steps_of,
    trained,
)


def strange(emulator, histories):
    """The share of the histories whose present is unfamiliar."""
    return np.mean([steps_of(ask(emulator, rows, 1).warnings).get("unfamiliar_state") == 0 for rows in histories])


def watched(emulator, states, forcing=None):
    """The warnings about the climate, had a model run through these states."""
    notes = WatchState.blank(emulator, states.shape[1])
    watch = ClimateWatch(emulator.scaling, emulator.trust.seen, emulator.schema.variables, notes)
    drive = np.empty((len(states), 0)) if forcing is None else np.full((len(states), 1), forcing)
    return steps_of([*watch.feed(emulator.scaling.states(states), drive, 0), *watch.at_end(len(states))][::-1])


def test_the_unseen_wing_is_flagged_at_about_the_step_that_enters_it():
    train, test = attractor()
    data = Trajectories.of(train)
    emulator = calibrated(data.keep(train[:, 0] < 0), "features", units=60)
    assert strange(emulator, test[test[:, 0] > 3][::60, None]) > 0.97
    assert strange(emulator, test[test[:, 0] < -3][::60, None]) < 0.03
    answer = ask(emulator, test[test[:, 0] < -10][:1], 1000)
    step = steps_of(answer.warnings)["unfamiliar_state"]
    assert 0 < answer.states[step - 1, 0] < 5
    assert step / 2 < answer.trusted_steps <= step


def test_long_forecasts_from_familiar_states_seldom_warn():
    assert np.mean([bool(ask(chaotic(), [row], 1000).warnings) for row in attractor()[1][::160]]) < 0.05


def test_a_hole_inside_the_data_is_unfamiliar():
    emulator = calibrated(Trajectories.of(circle(2000)))
    assert strange(emulator, [[[0, 0]], [[0.4, 0.4]]]) == 1
    assert strange(emulator, circle(50, speed=1)[:, None]) == 0


def test_a_window_of_familiar_values_can_be_unfamiliar():
    wave = circle(2000)[:, :1]
    emulator = calibrated(Trajectories.of(wave), delays=30)
    assert strange(emulator, [wave[start : start + 30] for start in range(0, 500, 25)]) == 0
    assert strange(emulator, [wave[start::4][:30] for start in range(0, 500, 25)]) > 0.9


def test_in_forty_dimensions_a_state_off_the_data_or_one_wild_value_is_unfamiliar():
    rng = np.random.default_rng(0)
    states = red_noise(3200, sites=30, persistence=0.5) @ np.linalg.qr(rng.normal(size=(40, 30)))[0].T
    emulator, fresh = calibrated(Trajectories.of(states[:3000])), states[3000:, None]
    assert strange(emulator, fresh) < 0.03
    assert strange(emulator, fresh[:40] + 9 * np.eye(40)[:, None]) > 0.95
    flat = red_noise(3200, sites=5, persistence=0.5) @ rng.normal(size=(5, 40))
    emulator = calibrated(Trajectories.of(flat[:3000]))
    assert strange(emulator, flat[3000:, None]) < 0.03
    assert strange(emulator, rng.permuted(flat[3000:3050], axis=1)[:, None]) > 0.95


def test_rings_are_judged_up_to_rotation():
    sites = 2 * np.pi * np.arange(40) / 40
    heights = 2 + 0.2 * red_noise(1000, persistence=0.5)
    emulator = calibrated(
        Trajectories.of(heights * np.sin(3 * sites) + 0.05 * red_noise(1000, 1, 40, 0), layout="ring")
    )
    noise = 0.05 * red_noise(20, 2, 40, 0)[:, None]
    assert strange(emulator, [np.roll(2 * np.sin(3 * sites) + noise[turn], turn) for turn in range(20)]) == 0
    assert strange(emulator, 2 * np.sin(7 * sites) + noise) == 1


def test_a_shared_model_names_the_unfamiliar_site():
    (alert,) = ask(shared(), [[0, 0, 30], [0, 0, 30]], 1, variables=["a", "b", "far"]).warnings
    assert (alert.code, alert.step) == ("unfamiliar_state", 0)
    assert "far" in alert.detail


@pytest.mark.parametrize(
    ("row", "step"), [(0, None), (1, 0), (2, 0), (5, 3), (7, None)], ids=["forgotten", "past", "now", "later", "unused"]
)
def test_a_forcing_out_of_range_is_reported_at_its_step(row, step):
    answer = ask(forced(), np.zeros((3, 1)), 5, forcing={"u": (5.0 * (np.arange(8) == row)).tolist()})
    assert steps_of(answer.warnings).get("forcing_out_of_range") == step
    assert step is None or any(alert.detail.startswith("u = 5; trained on -") for alert in answer.warnings)


def test_a_run_that_decays_has_collapsed():
    rollout, _ = roll(random_process(), history=[[3.0]], steps=5000)
    found = steps_of(rollout.summary().warnings)
    assert 20 < found["collapsed"] < 70
    assert "wrong_climate" in found
    perturbed, _ = roll(random_process(), history=[[3.0]], steps=20_000, members=1)
    assert not steps_of(perturbed.summary().warnings).keys() & {"collapsed", "wrong_climate"}


def test_cycles_rests_and_other_climates_are_told_from_the_true_system():
    test = attractor()[1]
    assert watched(chaotic(), test) == {}
    assert watched(chaotic(), np.vstack([test[:3000], np.tile(test[3000], (900, 1))]))["collapsed"] == 3001
    assert 4000 < watched(chaotic(), np.vstack([test[:5000], np.tile(test[:117], (90, 1))]))["collapsed"] < 7000
    assert set(watched(chaotic(), np.abs(test))) == set(watched(chaotic(), test * [1.5, 1, 1])) == {"wrong_climate"}


def test_a_cycle_that_the_run_leaves_again_is_no_collapse():
    test = attractor()[1]
    assert "collapsed" not in watched(chaotic(), np.vstack([np.tile(test[:117], (50, 1)), test]))


@pytest.mark.parametrize("noise", [0, 0.3])
def test_periodic_data_may_have_periodic_runs(noise):
    emulator = calibrated(Trajectories.of(circle(4000) + noise * red_noise(4000, 0, 2, 0)))
    assert watched(emulator, circle(30_000)) == {}


def test_data_that_come_to_rest_may_have_runs_that_do():
    decays = np.random.default_rng(0).normal(size=(30, 1, 1)) * 0.9 ** np.arange(100)[:, None]
    assert not roll(calibrated(Trajectories.of(decays)), history=[[1.0]], steps=5000)[0].summary().warnings


def test_data_from_one_wing_do_not_condemn_the_whole_attractor():
    states = np.vstack(attractor())
    emulator = calibrated(Trajectories.of(states).keep(states[:, 0] < 0))
    assert watched(emulator, states) == {}
    assert "wrong_climate" in watched(emulator, np.tile(np.abs(states) + 5, (3, 1)))


@pytest.mark.parametrize("level", [0, 0.5, 1, 3])
def test_a_forcing_may_move_the_climate(level):
    ramp = np.linspace(0, 1, 20_000)
    emulator = calibrated(Trajectories.of(red_noise(20_000, persistence=0.5)[:, 0] + 2 * ramp, ramp))
    run = red_noise(20_000, seed=1, persistence=0.5) + 2 * level
    assert watched(emulator, run, level) == {}
    assert ("wrong_climate" in watched(emulator, run + 4, level)) == (level <= 1)


def test_a_cycle_slower_than_a_window_is_no_wrong_climate():
    hours = np.arange(100_000)[:, None]
    states = np.sin(2 * np.pi * hours / 24) + np.sin(2 * np.pi * hours / 4000)
    assert watched(calibrated(Trajectories.of(states[:32_000]), delays=4), states) == {}


def test_the_climate_is_judged_for_a_long_delay_window():
    states = red_noise(20_000, persistence=0.5)
    emulator = calibrated(Trajectories.of(states), delays=2, spacing=400)
    assert (watched(emulator, states), set(watched(emulator, states + 3))) == ({}, {"wrong_climate"})


def test_a_lead_does_not_make_fresh_states_unfamiliar():
    states = gaussian_filter1d(red_noise(12_000, sites=10, persistence=0), 20, axis=0)
    emulator = trained(Trajectories.of(states[:3000]), lead=10)
    assert strange(emulator, states[3500::50, None]) < 0.03
    assert watched(emulator, states[::10]) == {}


def test_a_trend_leaves_the_data_but_neither_diverges_nor_has_a_wrong_climate():
    states = np.column_stack([np.arange(300.0), circle(300, speed=1 / 3)])
    rollout, run = roll(trained(Trajectories.of(states)), history=states[:1], steps=400_000, stride=1000)
    assert run[0, -1, 0] == pytest.approx(400_000, rel=1e-3)
    (alert,) = rollout.summary().warnings
    assert alert.code == "unfamiliar_state"
    assert 450 < alert.step < 550
