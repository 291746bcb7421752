"""Bands, horizons and ensembles, against closed forms and fresh data."""

import numpy as np
import pytest
from scipy.stats import norm

from chaoscast_emulators import Trajectories, train
from chaoscast_emulators.forecasting.verification import banded, crps, ensemble
from chaoscast_emulators.metrics.quantiles import quantiles_of
from tests.emulators.forecasting.models import (
    ask,
    attractor,
    calibrated,
    calibrated_on_other_sites,
    chaotic,
    circle,
    forced,
    random_process,
    red_noise,
    shared,
    trained,
    tried,
)
from tests.emulators.truth import driven


def true_spread(steps):
    return np.sqrt(np.cumsum(0.81 ** np.arange(steps)))


def test_bands_of_an_autoregression_have_the_known_width():
    answer = ask(random_process(), [[1.0]], 3000)
    np.testing.assert_allclose((answer.upper - answer.lower)[:, 0], 2 * norm.ppf(0.95) * true_spread(3000), rtol=0.2)


def test_an_ensemble_of_an_autoregression_has_the_known_spread():
    answer = ask(random_process(), [[4.0]], 60, members=2000)
    np.testing.assert_allclose(answer.members.std(axis=0)[:, 0], true_spread(60), rtol=0.2)
    np.testing.assert_allclose(answer.members.mean(axis=0), answer.states, atol=0.2)


def test_ensembles_follow_their_seed_and_quantiles_are_those_of_the_members():
    first, again, other = (ask(random_process(), [[0]], 5, members=9, seed=seed).members for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    answer = ask(random_process(), [[0]], 5, members=9, seed=1, quantiles=[0, 0.3, 1])
    np.testing.assert_allclose(answer.quantiles, np.quantile(first, [0, 0.3, 1], axis=0))
    first[:4, 3:] = np.nan
    np.testing.assert_allclose(quantiles_of(first, (0.3, 1)), np.nanquantile(first, [0.3, 1], axis=0))


def test_chaos_is_covered_at_every_lead_and_trusted_for_as_long_as_it_is_valid():
    train, test = attractor()
    answers, future, coverage = tried(chaotic(), test, test, 1000)
    assert coverage[[0, 30, 100, 300, 999]] == pytest.approx(0.91, abs=0.07)
    errors = np.sqrt((((np.array([a.states for a in answers]) - future) / train.std(0)) ** 2).mean(axis=2))
    valid = np.median(np.logical_and.accumulate(errors <= 0.4, axis=1).sum(axis=1))
    assert 0.7 < np.median([answer.trusted_steps for answer in answers]) / valid < 1.2
    last = np.median([(answer.lower[-1], answer.upper[-1]) for answer in answers], axis=0)
    np.testing.assert_allclose(last, np.quantile(test, [0.05, 0.95], axis=0), atol=0.2 * train.std())
    assert all(((a.lower <= a.states) & (a.states <= a.upper)).all() for a in answers)


def test_growth_is_carried_on_past_the_end_of_the_data():
    train, test = attractor()
    emulator = calibrated(Trajectories.of(train.reshape(40, 150, 3)), "features", units=150)
    answers, _, coverage = tried(emulator, test, test, 1200, count=100)
    assert coverage[[200, 400, 700, 1199]].min() > 0.8
    assert np.median([answer.trusted_steps for answer in answers]) > 200


def test_a_model_that_memorises_is_judged_by_the_held_out_data():
    test = red_noise(5000, seed=1)
    emulator = calibrated(Trajectories.of(red_noise(300)), "features", units=300, delays=12, ridge=1e-9)
    assert tried(emulator, test, test, 1, rows=12)[2] > 0.8


def test_a_noisy_history_widens_the_bands_of_a_clean_model():
    test = attractor()[1]
    noisy = test + 0.05 * np.random.default_rng(0).standard_normal(test.shape)
    *_, coverage = tried(chaotic(), noisy, noisy, 100, rows=10, count=100)
    assert coverage[[0, 30, 99]].min() > 0.8
    assert ask(chaotic(), noisy[:10], 1000).trusted_steps < 0.7 * ask(chaotic(), test[:10], 1000).trusted_steps


def test_only_the_harder_site_gets_a_wider_band():
    history = red_noise(20, seed=3, sites=2)
    history[:, 1] = 2.5 * (-1) ** np.arange(20)
    answer = ask(shared(), history, 1)
    easy, hard = (answer.upper - answer.lower)[0]
    assert hard > 1.8 * easy


def test_a_longer_history_tells_easy_sites_from_hard_ones():
    waves = [circle(1500, speed)[:, 0] for speed in (0.3, 0.8, *[0.3] * 30)]
    emulator = calibrated_on_other_sites(np.column_stack(waves) + 0.003 * red_noise(1500, 0, 32, 0))
    fresh = np.column_stack([circle(600, speed)[:, 1] for speed in (0.3, 0.8)]) + 0.003 * red_noise(600, 1, 2, 0)
    blind, informed = (tried(emulator, fresh, fresh, 1, rows=rows) for rows in (2, 10))
    assert min(blind[2], informed[2]) > 0.85
    easy_blind, easy_informed = (
        np.median([a.upper[0, 0] - a.lower[0, 0] for a in run[0]]) for run in (blind, informed)
    )
    assert easy_informed < easy_blind / 4


def test_an_unfamiliar_site_leaves_the_bands_of_the_others_alone():
    beside, alone = ask(shared(), [[0, 30], [0, 30]], 5), ask(shared(), [[0], [0]], 5)
    np.testing.assert_array_equal(beside.upper[:, :1], alone.upper)


def test_bands_widen_from_the_step_where_the_forcing_leaves_its_range():
    answer = ask(forced(), [[0], [0]], 20, forcing={"u": [0] * 11 + [9] * 11})
    widths = (answer.upper - answer.lower)[:, 0]
    assert answer.trusted_steps == 10
    assert widths[:10].max() < 1e-4
    assert widths[10:].min() > 1


def test_short_records_err_on_the_wide_side():
    test = red_noise(5000, seed=99, persistence=0.5)
    models = (calibrated(Trajectories.of(red_noise(25, seed, persistence=0.5))) for seed in range(12))
    assert np.mean([tried(emulator, test, test, 5, count=60)[2] for emulator in models]) > 0.9


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e6)])
def test_units_do_not_matter(scale, offset):
    plain = ask(random_process(), [[1.0]], 30)
    moved = ask(calibrated(Trajectories.of(red_noise(10_000) * scale + offset)), [[scale + offset]], 30)
    np.testing.assert_allclose((moved.upper - offset) / scale, plain.upper, rtol=0.01)
    assert (moved.trusted_steps, moved.warnings) == (plain.trusted_steps, plain.warnings)


def test_reports_see_the_bands_that_are_served():
    states, forcing = driven(80, seed=1)
    forcing[50] = 9
    emulator, starts = forced(), np.array([1, 5, 30, 45, 51, 55])
    data = emulator.standardise(Trajectories.of(states, forcing))
    *_, upper = banded(emulator, data, starts, 10, context=20)
    for start, bounds in zip(starts, emulator.scaling.restore(upper), strict=True):
        rows = slice(max(start - 19, 0), start + 1)
        served = ask(emulator, states[rows, None], 10, forcing={"u": forcing[rows.start : start + 11].tolist()})
        np.testing.assert_allclose(bounds, served.upper, rtol=1e-12)


def test_a_chaotic_ensemble_holds_the_truth_about_as_often_as_a_member():
    data = chaotic().standardise(Trajectories.of(attractor()[1]))
    starts, leads = np.arange(100, 23_000, 230), np.array([30, 100, 300])
    members = ensemble(chaotic(), data, starts, 300, context=1, members=9, seed=0)[:, :, leads - 1]
    truth = data.states[starts[:, None] + leads]
    within = (members.min(axis=1) <= truth) & (truth <= members.max(axis=1))
    assert within.mean(axis=(0, 2)) == pytest.approx(8 / 10, abs=0.15)


def test_crps_of_a_small_gaussian_ensemble_has_the_known_mean():
    members, truth = np.random.default_rng(0).standard_normal((40_000, 3)), 0.7
    exact = truth * (2 * norm.cdf(truth) - 1) + 2 * norm.pdf(truth) - 1 / np.sqrt(np.pi)
    assert crps(members, np.full(len(members), truth)).mean() == pytest.approx(exact, rel=0.02)


def test_pairs_of_rows_do_not_promise_that_errors_stay_small():
    train, test = attractor()
    emulator = calibrated(Trajectories.of(train.reshape(-1, 2, 3)), "features", units=100)
    assert tried(emulator, test, test, 800, count=60)[2][[0, 49, 199, 799]].min() > 0.8


@pytest.mark.parametrize("kind", ["trend", "walk"])
def test_bands_hold_beyond_a_record_that_wanders(kind):
    coverages = []
    for seed in range(20):
        noise = red_noise(300, seed, persistence=0.5 if kind == "trend" else 1)
        states = noise + 0.05 * np.arange(300)[:, None] * (kind == "trend")
        later = states[130:285]
        coverages.append(tried(calibrated(Trajectories.of(states[:150]), delays=3), later, later, 75, 20, count=5)[2])
    assert np.mean(coverages, axis=0)[[0, 9, 30, 74]].min() > 0.75


def test_a_lead_does_not_make_a_short_record_count_for_more():
    data = Trajectories.of(red_noise(300))
    plain, thinned = (trained(data, lead).trust.norms.half for lead in (1, 10))
    assert thinned == pytest.approx(plain, rel=0.08)


def test_a_band_allows_that_a_state_far_outside_the_data_stays_there():
    assert (ask(random_process(), [[30.0]], 4).upper > 31).all()


def test_a_driven_model_s_bands_follow_its_errors_far_beyond_the_held_out_rows():
    """A level sums its input, and a slow hidden tide. Its errors grow like a trend at first, but stay bounded."""
    rows = np.arange(20_000)
    drive = np.diff(np.random.default_rng(0).standard_normal(len(rows)), prepend=0) + np.cos(rows / 20)
    level = np.append(0, np.cumsum(drive)[:-1]) + 0.1 * np.sin(rows / 500)
    emulator = train(Trajectories.of(level[:5000], drive[:5000]), candidates=[{"family": "linear"}]).emulator
    found = ask(emulator, level[5000:5001, None], 14_999, forcing={"u0": drive[5000:].tolist()})
    assert np.mean((found.lower[:, 0] <= level[5001:]) & (level[5001:] <= found.upper[:, 0])) > 0.8
    assert (found.upper - found.lower)[-1] < 3
    last = emulator.trust.bands[-1].leads[-3]  # of those that were measured
    assert np.divide(*(found.upper - found.lower)[[2 * last, last], 0]) > 1.6
