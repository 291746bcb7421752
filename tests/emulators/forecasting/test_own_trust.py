"""Each forecast's band and trusted steps are its own, and ensembles have the statistics of the process."""

from dataclasses import replace
from datetime import datetime
from functools import cache

import numpy as np
import pytest
from scipy.stats import norm, spearmanr

from chaoscast_emulators import Trajectories, train
from chaoscast_emulators.uncertainty.twins import error_axes
from tests.emulators.forecasting.models import (
    ask,
    attractor,
    calibrated,
    chaotic,
    circle,
    random_process,
    red_noise,
    roll,
    steps_of,
    tried,
)


def monthly(states):
    return Trajectories.of(states, dt=1, time_unit="months", origin=datetime(1900, 1, 1))


def random_map(samples, drift, size, seed=0):
    states = [1.0]
    for shock in np.random.default_rng(seed).standard_normal(samples - 1).tolist():
        states.append(drift(states[-1]) + size(states[-1]) * shock)
    return np.array(states)[:, None]


@cache
def restless():
    """Its noise is twice as large at 2 as at 0."""
    return calibrated(Trajectories.of(random_map(8000, lambda x: 0.7 * x, lambda x: np.sqrt(0.25 + 0.1875 * x * x))))


@pytest.mark.parametrize("level", [0.2, 0.5, 0.85, 0.99])
def test_a_band_at_any_level_has_the_gaussian_width(level):
    answer = ask(random_process(), [[0.0]], 1, level=level)
    assert (answer.upper - answer.lower).item() == pytest.approx(2 * norm.ppf((1 + level) / 2), rel=0.15)


def test_without_trust_the_states_are_the_same_and_nothing_else_is_said():
    history = attractor()[1][:10] + np.array([0, 0, 30])
    plain, full = (ask(chaotic(), history, 20, trust=trust) for trust in (False, True))
    np.testing.assert_array_equal(plain.states, full.states)
    assert full.warnings
    assert (plain.lower, plain.upper, plain.trusted_steps, plain.warnings) == (None, None, None, ())


def test_in_chaos_the_width_follows_the_error():
    test = attractor()[1]
    answers, future, _ = tried(chaotic(), test, test, 200)
    errors = np.abs(np.array([answer.states for answer in answers]) - future)[:, -1].mean(axis=1)
    assert spearmanr([(answer.upper - answer.lower)[-1].mean() for answer in answers], errors).statistic > 0.5


@cache
def filtered():
    """A model of noisy Lorenz 63, and fresh rows without noise and with it."""
    states = np.vstack(attractor())
    seen = states + 0.02 * states.std(axis=0) * np.random.default_rng(0).standard_normal(states.shape)
    return calibrated(Trajectories.of(seen[:6000]), "polynomial", degree=2), states[6000:], seen[6000:]


def test_error_axes_have_the_direction_and_the_size_of_the_error_in_each_start():
    emulator, *runs = filtered()
    truth, seen = (emulator.scaling.states(run).reshape(-1, 100, 3) for run in runs)
    unforced = np.empty((*seen.shape[:2], 0))
    errors = emulator.stepper(3).start(seen, unforced) - truth[:, -1]
    axes = error_axes(emulator, seen, unforced)
    lengths = np.linalg.norm(axes[0], axis=1)
    along = np.einsum("ri,ri->r", errors, axes[0]) / lengths
    assert (along**2).sum() > 0.7 * (errors**2).sum()
    for half in np.array_split(np.argsort(lengths), 2):
        assert np.std(along[half] / lengths[half]) == pytest.approx(1, abs=0.25)


def test_twins_along_the_error_axes_tell_better_how_long_a_forecast_lasts():
    emulator, truth, seen = filtered()
    alike = tuple(replace(bands, start_error=0.0) for bands in emulator.trust.bands)
    correlations = []
    for each in emulator, replace(emulator, trust=replace(emulator.trust, bands=alike)):
        answers, future, _ = tried(each, seen, truth, 500, rows=200, count=400)
        errors = (np.array([answer.states for answer in answers]) - future) / truth.std(axis=0)
        valid = np.logical_and.accumulate((errors**2).mean(axis=2) < 0.4**2, axis=1).sum(axis=1)
        correlations.append(spearmanr([answer.trusted_steps for answer in answers], valid).statistic)
    assert correlations[0] > max(correlations[1] + 0.03, 0.4)


def test_floods_are_covered_as_often_as_the_rest():
    flow = np.exp(0.3 * red_noise(12_000))
    answers, future, _ = tried(calibrated(Trajectories.of(flow[:4000])), flow[4000:], flow[4000:], 1, count=1500)
    states, lower, upper = np.array([(a.states, a.lower, a.upper) for a in answers]).swapaxes(0, 1)
    held = (lower <= future) & (future <= upper)
    high, low = states > np.quantile(states, 0.9), states < np.quantile(states, 0.1)
    assert held[high].mean() > 0.8
    assert (upper - lower)[high].mean() > 4 * (upper - lower)[low].mean()


def test_a_band_is_wider_in_the_restless_season():
    sizes = np.exp(0.7 * np.cos(2 * np.pi * np.arange(1200) / 12))
    emulator = calibrated(monthly(sizes * red_noise(1200, persistence=0)[:, 0]))
    answer = ask(emulator, [[0.0]], 12, time="2000-12-01", members=1000)
    for widths in (answer.upper - answer.lower)[:, 0], answer.members.std(axis=0)[:, 0]:
        assert widths[0] / widths[6] == pytest.approx(sizes[0] / sizes[6], rel=0.3)


def test_a_mere_seasonal_cycle_is_not_trusted_but_lasting_anomalies_are():
    cycle, candidates = 10 * circle(600, 2 * np.pi / 12)[:, :1], [{"family": "linear", "season": True}]
    trusted = []
    for persistence in 0, 0.97:
        states = cycle + red_noise(600, persistence=persistence) * np.sqrt(1 - persistence**2)
        emulator = train(monthly(states), candidates=candidates).emulator
        trusted.append(ask(emulator, states, 60, time="1949-12-01").trusted_steps)
    assert trusted[0] == 0
    assert 1 < trusted[1] < 15


def test_the_band_of_a_stable_driven_system_does_not_grow():
    drive = np.sin(0.3 * np.arange(22_000))
    states = np.roll(drive, 1)[:2000] + 0.01 * red_noise(2000, persistence=0)[:, 0]
    emulator = calibrated(Trajectories.of(states, drive[:2000]))
    answer = ask(emulator, [[0.0]], 21_999, forcing={"u0": drive.tolist()})
    assert np.median((answer.upper - answer.lower)[-100:]) < 0.06


def test_a_start_inside_a_single_noisy_orbit_is_not_trusted():
    emulator = calibrated(Trajectories.of(circle(500, speed=0.02) + 0.007 * red_noise(500, 0, 2, 0)))
    inside, on = (ask(emulator, [[start, 0.0]], 100) for start in (0.6, 1.0))
    assert (inside.trusted_steps, steps_of(inside.warnings)) == (0, {"unfamiliar_state": 0})
    assert (on.trusted_steps, on.warnings) == (100, ())
    assert (inside.upper - inside.lower)[-1].sum() > 1.5 * (on.upper - on.lower)[-1].sum()


def test_a_trend_that_goes_on_is_familiar_despite_gaps():
    states = 0.02 * np.arange(1300)[:, None] + circle(1300, speed=0.5)[:, :1] + 0.05 * red_noise(1300, persistence=0)
    data = Trajectories.of(states[:1000]).keep(np.arange(1000) % 200 != 199)
    assert not ask(calibrated(data, delays=20), states[:1200], 50).warnings


def test_noise_grows_with_the_state_as_the_process_has_it():
    calm, wild = (ask(restless(), [[start]], 1, members=4000).members.std() for start in (0.0, 2.0))
    assert (calm, wild) == pytest.approx((0.5, 1.0), rel=0.15)


def test_members_with_such_noise_do_not_depend_on_how_a_run_is_cut():
    fields = {"history": [[1.0]], "members": 3}
    first, early = roll(restless(), steps=9, block_steps=4, **fields)
    _, late = roll(restless(), after=first.checkpoint(), steps=11)
    np.testing.assert_array_equal(np.hstack([early, late]), ask(restless(), steps=20, **fields).members)


def test_members_of_a_field_keep_its_spread_and_covariance():
    places = np.linspace(0, np.pi, 300)
    patterns = np.sin(np.arange(1, 5)[:, None] * places)
    field = red_noise(1500, sites=4, persistence=0.7) @ patterns + 0.3 * red_noise(1500, 1, 300, 0)
    emulator = calibrated(Trajectories.of(field, layout="sites"), transforms=[{"kind": "eofs", "count": 6}])
    (run,) = ask(emulator, field[-1:], 3000, members=1, trust=False).members
    assert run[-1500:].std(axis=0) == pytest.approx(field.std(axis=0), rel=0.2)
    assert np.abs(np.corrcoef(run.T) - np.corrcoef(field.T)).mean() < 0.05
    assert tried(emulator, field, field, 5, count=40)[2] == pytest.approx(0.9, abs=0.05)


def test_a_random_double_well_is_chosen_by_its_ensembles_which_hop_at_its_rate():
    def hops(series):
        return np.mean(np.diff(np.sign(series[np.abs(series) > 0.7])) != 0)

    states = random_map(30_000, lambda x: x + 0.1 * (x - x**3), lambda x: 0.2)
    candidates = [{"family": "linear", "delays": 5}, {"family": "polynomial", "form": "map", "degree": 3}]
    outcome = train(Trajectories.of(states), candidates=candidates)
    linear, cubic = (card.skill.crps_score for card in outcome.summary.candidates)
    assert cubic > linear > 0
    assert [note for note in outcome.summary.notes if "climate" in note or "members" in note] == [
        "Chance drives these data, so a run without noise is too calm: for statistics, ask for members."
    ]
    members = ask(outcome.emulator, states, 10_000, members=5).members
    assert np.mean([hops(member) for member in members]) == pytest.approx(hops(states), rel=0.25)


def test_only_a_model_that_needs_training_states_holds_them():
    emulator, data = chaotic(), Trajectories.of(attractor()[0])
    known = emulator.trust.seen.states
    states = (known.anchors.T / known.scales) @ known.axes + known.centre
    nearest = np.linalg.norm(states[:200, None] - emulator.scaling.states(data.states), axis=2).min(axis=1)
    assert nearest.min() > 1e-4
    assert not emulator.holds_training_states
    radial = type(emulator.spec).model_validate({"basis": "radial"})
    assert replace(emulator, spec=radial).holds_training_states
