"""Cycles of the calendar and of the data's own, drifts, and experiments that repeat."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import Emulator, ForecastRequest, Trajectories, forecast, train
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.selection.dead_times import dead_times
from chaoscast_emulators.selection.periods import repeat_length, strong_period
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.profile import Profile
from chaoscast_emulators.selection.split import Split
from chaoscast_emulators.transforms.scaling import Scaling

HOURS = np.arange(24 * 7 * 12)
HOURLY = {"time_unit": "seconds", "dt": 3600, "origin": datetime(2021, 3, 1)}
DAY, WEEKEND = np.sin(HOURS * np.pi / 12) ** 3, (HOURS // 24 % 7 >= 5) * 1.0


def red(seed, rows=HOURS.size):
    return lfilter([0.1], [1, -0.9], np.random.default_rng(seed).standard_normal(rows))


def run(states, history, steps, *transforms, time=None, **schema):
    spec = SPECS.validate_python({"family": "climatology", "transforms": transforms})
    emulator = Emulator.fit(spec, Trajectories.of(states, **schema))
    return forecast(emulator, ForecastRequest(history=history, steps=steps, time=time)).states[:, 0]


@pytest.mark.parametrize(("cycle", "periods"), [(0, []), (DAY, ["day"]), (DAY + WEEKEND, ["day", "week"])])
@pytest.mark.parametrize("seed", range(3))
def test_the_cycles_of_the_calendar_are_found_only_where_they_are(cycle, periods, seed):
    split = Split.of(Trajectories.of(cycle + red(seed), **HOURLY), Plan())
    assert [each.period for each in split.cycles] == periods


def test_a_daily_cycle_follows_the_hour_of_the_request_and_no_trend_leaks_into_it():
    states = DAY + HOURS / 100
    got = run(states, [[0.0]], 48, {"kind": "anomalies", "period": "day"}, time="2024-07-09T05:00", **HOURLY)
    np.testing.assert_allclose(got, DAY[6:54] + states.mean(), atol=1e-6)


def test_a_tide_is_found_and_keeps_its_phase():
    tide = np.sin(2 * np.pi * HOURS / 12.42)
    found = Profile.of(Split.of(Trajectories.of(tide + red(0), **HOURLY), Plan()), Plan(), 200).tide
    assert found.period == pytest.approx(12.42, abs=0.004)


@pytest.mark.parametrize("period", [7, 12, 31])
def test_a_period_is_found_under_a_trend_and_noise_has_none(period):
    shape = np.resize(np.random.default_rng(period).standard_normal(period), 600)
    assert strong_period(Trajectories.of(shape + red(1, 600) + np.arange(600) / 20), 200) == period
    assert strong_period(Trajectories.of(red(period, 600).cumsum()), 200) is None


def test_a_level_is_the_exponentially_weighted_mean():
    series = 5 + red(0, 400)
    expected = pd.Series(series).ewm(alpha=0.1, adjust=False).mean().iloc[-1]
    np.testing.assert_allclose(run(series, series[:, None], 3, {"kind": "level", "memory": 10}), expected, atol=0.01)


def test_a_level_with_no_memory_repeats_the_last_period():
    series = red(0, 100)
    got = run(series, series[:53, None], 15, {"kind": "level", "period": 7, "memory": 1})
    np.testing.assert_allclose(got, np.resize(series[46:53], 15))


@pytest.mark.slow
def test_the_search_does_not_lose_to_repeating_the_last_period():
    states = np.random.default_rng(0).standard_normal((60, 12)).cumsum(axis=0).ravel()
    summary = train(Trajectories.of(states)).summary
    assert summary.candidates[summary.chosen].skill.score > summary.baselines["seasonal_naive"].score - 0.03


def test_dead_times_are_found_for_each_forcing_and_never_overstated():
    inputs = np.random.default_rng(0).standard_normal((2000, 3))
    responses = [lfilter([0] * rows + [1], [1, -0.8], inputs[:, at]) for at, rows in enumerate((0, 1, 20))]
    data = Trajectories.of(sum(responses) + red(1, 2000), inputs)
    scaling = Scaling.of(data)
    at_once, soon, late = dead_times(scaling.apply(data), scaling, 200)
    assert (at_once, soon <= 1, 15 <= late <= 20) == (0, True, True)


@pytest.mark.parametrize("shape", [(2400, 1), (4, 600, 1)], ids=["one run", "four runs"])
def test_no_held_out_row_of_a_repeated_experiment_has_a_twin_in_training(shape):
    forcing = np.tile(red(0, 600), 4)
    data = Trajectories.of(lfilter([1], [1, -0.5], forcing).reshape(shape), forcing)
    split = Split.of(data, Plan())
    for fold in split.folds(5, 50, rotate=True):
        assert len(np.intersect1d(fold.train.forcing, fold.held.forcing[fold.starts + 1])) <= 2  # the edges
    assert "repeats every 600 rows" in split.notes[0]
    assert split.is_by_phase


def test_a_periodic_forcing_that_the_states_do_not_follow_is_no_repeat():
    assert repeat_length(Trajectories.of(red(1, 2400), np.tile(red(0, 600), 4))) is None


@pytest.mark.slow
def test_the_search_finds_a_response_that_changes_with_the_season():
    """Each month echoes the same month of the year before, with a sign that depends on the time of year."""
    months, noise = np.arange(600), np.random.default_rng(0).standard_normal(600)
    gains, series = 0.9 * np.cos(months * np.pi / 6), noise.copy()
    for month in months[12:]:
        series[month] += gains[month] * series[month - 12]
    data = Trajectories.of(series + 5 * np.sin(months * np.pi / 6), time_unit="months", origin=datetime(1950, 1, 1))
    outcome = train(data)
    assert outcome.emulator.spec.needs_time
    assert outcome.summary.candidates[outcome.summary.chosen].skill.one_step_rmse * data.states.std() < 1.2
