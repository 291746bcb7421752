from datetime import datetime

import numpy as np
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import Trajectories, train
from chaoscast_emulators.forecasting.request import RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_emulators.metrics.autocorrelation import decorrelation_time
from chaoscast_emulators.metrics.hindcast import Hindcast
from chaoscast_emulators.metrics.skill import Validation, summary
from chaoscast_emulators.selection.baselines import Repeating
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.split import Split
from tests.emulators.truth import lorenz


@pytest.mark.parametrize("level", [0.9, 0.99, 0.999])
def test_the_score_is_the_log_of_how_many_times_smaller_the_error_is_than_climatologys(level):
    data = Trajectories.of(np.full(500, 2.0))
    holding = Repeating(share=level)
    assert Validation.spread(data, data.starts(1), 1, 20).errors(holding).score == pytest.approx(-np.log(1 - level))


@pytest.mark.parametrize(("level", "censored"), [(0.5, False), (0.9, True)])
def test_valid_steps_say_when_they_are_only_the_length_of_the_test(level, censored):
    data = Trajectories.of(np.full(500, 2.0))
    errors = Validation.spread(data, data.starts(1), 1, 20).errors(Repeating(share=level))
    skill = summary([errors], 12, driven=False)
    assert (skill.censored, skill.valid_steps > 100) == (censored, censored)


def monthly(*amplitudes):
    cycle = sum(size * np.cos(number * np.arange(600) * np.pi / 6) for number, size in enumerate(amplitudes, 1))
    noise = np.random.default_rng(0).standard_normal((8, 600))
    return Trajectories.of((noise + cycle).T, time_unit="months", origin=datetime(1950, 1, 1))


def test_knowing_the_seasons_is_no_skill():
    knowing = {"family": "linear", "transforms": [{"kind": "anomalies", "harmonics": 2}]}
    summary = train(monthly(5, 2), candidates=[knowing]).summary
    assert summary.candidates[0].skill.score == pytest.approx(0, abs=0.02)
    assert summary.baselines["climatology"].early_rmse == pytest.approx(1 / np.sqrt(1 + 29 / 2), rel=0.15)
    assert not summary.beats_baselines


@pytest.mark.parametrize(("amplitudes", "count"), [((), None), ((5,), 1), ((5, 0, 0.5), 3)])
def test_the_cycle_has_the_harmonics_that_repeat(amplitudes, count):
    cycle = next(iter(Split.of(monthly(*amplitudes), Plan()).cycles), None)
    assert (cycle and cycle.harmonics) == count


def test_a_candidates_scores_are_the_same_beside_any_rivals():
    data, linear = Trajectories.of(lorenz(1000)), {"family": "linear", "delays": 3}
    rivals = [{"family": "features", "units": 50}, {"family": "local", "delays": 5}]
    alone, beside = (train(data, candidates=[linear, *more]).summary.candidates[0] for more in ([], rivals))
    assert (alone.skill, alone.long_run) == (beside.skill, beside.long_run)


def test_a_hindcast_gives_the_rows_that_followed_and_none_from_another_fragment():
    data = Trajectories.of(np.arange(20.0).reshape(2, 10, 1))
    states, truth = Hindcast(Repeating(), data, np.array([12, 0, 7]), context=3).until(4)
    np.testing.assert_array_equal(states[..., 0], np.repeat([[12], [0], [7]], 4, axis=1))
    np.testing.assert_array_equal(truth[..., 0], [[13, 14, 15, 16], [1, 2, 3, 4], [8, 9, np.nan, np.nan]])


def test_the_decorrelation_time_of_an_autoregression():
    series = lfilter([1], [1, -np.exp(-1 / 20)], np.random.default_rng(0).standard_normal(100_000))
    assert decorrelation_time(Trajectories.of(series / series.std())) == pytest.approx(20, rel=0.2)


@pytest.mark.parametrize(
    ("spec", "verdict", "codes"),
    [({"family": "polynomial", "degree": 2}, "sound", set()), ({"family": "linear"}, "wrong_climate", {"collapsed"})],
)
def test_selection_and_a_rollout_say_the_same_of_a_climate(spec, verdict, codes):
    run = lorenz(2000)
    outcome = train(Trajectories.of(run), candidates=[spec])
    rollout = Rollout(outcome.emulator, RolloutRequest(history=run[:200], steps=100_000))
    list(rollout)
    warned = {alert.code for alert in rollout.summary().warnings}
    assert (outcome.summary.candidates[0].long_run.verdict, warned & {"collapsed"}) == (verdict, codes)
    assert ("wrong_climate" in warned) <= (verdict == "wrong_climate")
