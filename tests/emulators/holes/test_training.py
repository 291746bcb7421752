"""Learning from records with holes and uneven times, and staying current."""

import numpy as np
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import (
    ForecastRequest,
    InputError,
    Observations,
    Trajectories,
    backtest,
    forecast,
    reconstruct,
    train,
)
from chaoscast_emulators.kernels.stepper import WindowStepper
from chaoscast_emulators.metrics.skill import Validation
from chaoscast_emulators.selection.filling import filled, from_bytes, to_bytes, training_rows
from chaoscast_emulators.selection.plan import Plan
from tests.emulators.truth import driven, lorenz

LINEAR = [{"family": "linear", "delays": 2, "ridge": 1e-9}]


def sieved(values, share):
    return np.where(np.random.default_rng(0).random(values.shape) < share, np.nan, values)


@pytest.mark.slow
@pytest.mark.parametrize("uneven", [False, True])
def test_lorenz_is_learnt_with_no_complete_stretch(uneven):
    rng, fine = np.random.default_rng(0), lorenz(20_000, dt=0.002)
    seen = fine + 0.02 * fine.std(axis=0) * rng.standard_normal(fine.shape)
    rows = np.sort(rng.choice(len(fine), 2000, replace=False)) if uneven else np.arange(0, len(fine), 10)
    data = Observations.of(seen[rows] if uneven else sieved(seen[rows], 0.5), times=rows * 0.002, dt=0.02)
    outcome = train(data, candidates=[{"family": "polynomial", "degree": 2}])
    assert "polynomial field" in " ".join(outcome.summary.notes)
    other = lorenz(100, seed=1)
    found = forecast(outcome.emulator, ForecastRequest(history=other[:50], steps=50))
    assert np.abs((found.states - other[50:]) / fine.std(axis=0)).max() < 0.03


def test_weekly_readings_beside_daily_weather():
    rng = np.random.default_rng(0)
    rain = rng.exponential(size=2100)
    level = lfilter([0, 1], [1, -0.9], rain + 0.1 * rng.standard_normal(2100))
    weekly = np.where(np.arange(2100) % 7, np.nan, level)
    outcome = train(Observations.of(weekly[:2000], rain[:2000]), candidates=[{"family": "linear"}])
    request = ForecastRequest(history=weekly[1900:2000, None], steps=100, forcing={"u0": rain[1900:].tolist()})
    assert np.sqrt(np.mean((forecast(outcome.emulator, request).states[:, 0] - level[2000:]) ** 2)) < 0.15 * level.std()
    assert outcome.summary.beats_baselines


def test_filled_values_make_forecasts_no_easier():
    """A smooth fill would tell each forecast of the next measurement, and the bands would be too narrow."""
    run = lfilter([1], [1, -0.8], np.random.default_rng(1).standard_normal(4000))
    outcome = train(Observations.of(sieved(run, 0.5)), candidates=LINEAR)
    found = forecast(outcome.emulator, ForecastRequest(history=run[-20:, None], steps=1))
    assert (found.upper - found.lower).item() == pytest.approx(2 * 1.645, rel=0.15)


def test_counts_stay_counts_and_a_wild_reading_spoils_no_draw():
    counts = np.random.default_rng(0).poisson(np.exp(1.5 * np.sin(np.arange(900) / 9))).astype(float)
    seen = sieved(counts, 0.3)
    seen[400] = 5000
    rows = filled(Observations.of(seen), 0)
    drawn = rows.states[~rows.measured]
    assert np.array_equal(drawn, np.clip(drawn.round(), 0, 15))
    assert rows.states.max() == 5000


def test_an_angle_is_estimated_the_short_way_round():
    angle = lfilter([6], [1, -0.97], np.random.default_rng(0).standard_normal(600))
    data = Observations.of(sieved(angle % 360, 0.3))
    model = train(data, candidates=LINEAR).emulator
    found = reconstruct(model, data).states[:, 0]
    assert model.schema.has_angles
    assert np.abs((found - angle + 180) % 360 - 180).max() < 30
    assert 0 <= found.min() < found.max() <= 360


def test_only_measured_values_are_scored():
    measured = np.arange(400)[:, None] % 4 == [0, 2]
    data = Trajectories.of(np.where(measured, 0.1, 5.0))
    data = Trajectories(**vars(data) | {"measured": measured})
    zero = WindowStepper(np.zeros(1, dtype=np.int64), lambda tape, noise: tape.fill(0))
    errors = Validation.spread(data, data.starts(1), 1, 20, 40).errors(zero)
    assert np.unique(errors.values[np.isfinite(errors.values)].round(9)).tolist() == [0.1]


def test_long_complete_stretches_are_not_filled():
    states = lorenz(1000).copy()
    states[500, 1] = np.nan
    rows = training_rows(Observations.of(states), Plan(), None).data
    assert (rows.lengths.tolist(), rows.measured) == ([500, 499], None)
    assert "Nothing was filled in" in rows.notes[0]
    assert not training_rows(Observations.of(states), Plan(variables=("x0", "x2")), None).data.notes


def test_short_runs_that_merely_follow_each_other_are_not_joined():
    runs = np.stack([lorenz(3000)[first : first + 11] for first in np.random.default_rng(0).choice(2900, 60)])
    runs[:, -1] = np.nan
    data = Observations.of(runs.reshape(-1, 3)).complete()
    assert training_rows(data, Plan(), None).data.lengths.tolist() == [10] * 60


def test_long_gaps_and_excluded_rows_are_left_out():
    run = sieved(np.sin(np.arange(900) / 30) + np.sin(np.arange(900) / 200), 0.2)
    run[100:200] = np.nan
    plan = Plan(exclude=[{"name": "high", "box": {"x0": [1.5, None]}}])
    rows = training_rows(Observations.of(run), plan, filled).data
    assert rows.states[rows.measured].max() < 1.5
    assert not np.isin(np.arange(100, 200), rows.times()).any()
    again = from_bytes(to_bytes(rows), rows.schema)
    assert (again.notes, again.measured.tolist()) == (rows.notes, rows.measured.tolist())


def test_columns_that_are_never_measured_together_are_refused():
    states = lorenz(400)[:, :2].copy()
    states[:200, 0] = states[200:, 1] = np.nan
    with pytest.raises(InputError, match="no row is complete"):
        train(Observations.of(states))


def test_the_next_version_keeps_the_spec_and_learns_from_every_row():
    level, pump = driven(600)
    first = train(Trajectories.of(level[:300], pump[:300]), candidates=LINEAR, lead=2).emulator
    outcome = train(Trajectories.of(level, pump), like=first)
    assert (outcome.emulator.spec, outcome.emulator.schema.dt, outcome.summary.refitted) == (first.spec, 2, True)


def test_a_backtest_scores_each_refit_on_what_followed():
    rng = np.random.default_rng(0)
    pump = rng.standard_normal(1600)
    level = lfilter([0, 1], [1, -0.8], pump + np.where(np.arange(1600) < 1200, 0.5, 1.5) * rng.standard_normal(1600))
    data = Trajectories.of(level, pump)
    found = backtest(train(data.window(0, 400), candidates=LINEAR).emulator, data, origins=2, leads=[1], starts=150)
    assert [(row.origin, row.time, row.count) for row in found.rows] == [(800, 799, 150), (1200, 1199, 150)]
    assert [row.rmse * level.std() for row in found.rows] == pytest.approx([0.5, 1.5], rel=0.15)
    assert found.rows[0].coverage == pytest.approx(0.9, abs=0.07)
    assert found.variable_rows[0].rmse == pytest.approx(np.hypot(0.5, 1.5) / 2**0.5, rel=0.15)


def test_a_backtest_goes_through_holes_and_uneven_times():
    times = np.sort(np.random.default_rng(0).uniform(0, 100, 600))
    data = Observations.of(sieved(np.column_stack([np.sin(times), np.cos(times)]), 0.2), times=times)
    model = train(data.window(0, 200), candidates=[{"family": "polynomial", "degree": 1}]).emulator
    (row,) = backtest(model, data, origins=1, leads=[5], starts=15).rows
    assert row.count > 5
    assert row.rmse < 0.01 < 0.3 < row.persistence_rmse
