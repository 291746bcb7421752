"""Angles, counts, logarithms and wild readings."""

import numpy as np
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import Artifact, Emulator, ForecastRequest, InputError, Trajectories, forecast, train
from chaoscast_emulators.data.ranges import Range
from chaoscast_emulators.forecasting.request import RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.split import Split
from tests.emulators.truth import lorenz

LINEAR = [{"family": "linear"}]
RED = lfilter([0.3], [1, -0.95], np.random.default_rng(0).standard_normal(800))
COUNTS = np.random.default_rng(1).poisson(np.exp(RED)).astype(float)


def short_way(angles):
    return (angles + 180) % 360 - 180


def rolled_out(emulator, history, **fields):
    blocks = Rollout(emulator, RolloutRequest(history=history, steps=40, **fields), block_steps=7)
    return np.concatenate([block.states for block in blocks], axis=1)


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (30 * RED % 360, Range(low=0, high=360, wraps=True)),
        (np.angle(np.exp(0.3j * np.arange(800))), Range(low=-np.pi, high=np.pi, wraps=True)),
        (COUNTS, Range(low=0)),
        (np.exp(RED), Range(low=0)),
        (RED, None),
        (20 + RED, None),
        (np.exp(-np.arange(800) / 50), None),
        (np.random.default_rng(0).uniform(0, 360, 800), None),
        (6.0 * (np.arange(800) // 20 % 2) + RED / 100 + 0.1, None),
    ],
    ids=["degrees", "radians", "counts", "flow", "signed", "far from zero", "decay", "uniform", "square wave"],
)
def test_a_range_is_found_only_where_the_data_show_one(series, expected):
    assert Split.of(Trajectories.of(series), Plan()).data.schema.ranges.get("x0") == expected


def test_half_of_an_attractor_has_no_floor_where_it_was_cut():
    data = Trajectories.of(lorenz(6000))
    assert "x0" not in Split.of(data.keep(data.states[:, 0] > 0), Plan()).data.schema.ranges


def test_a_wheel_is_followed_through_many_turns_by_a_stored_model():
    angles = (17 * np.arange(400.0) % 360)[:, None]
    outcome = train(Trajectories.of(angles[:300]), candidates=LINEAR)
    emulator = Emulator.from_artifact(Artifact.from_bytes(outcome.emulator.to_artifact().to_bytes()))
    answer = forecast(emulator, ForecastRequest(history=angles[:300], steps=100))
    assert np.abs(short_way(answer.states - angles[300:])).max() < 1e-6
    assert 0 <= answer.states.min() <= answer.states.max() <= 360
    assert outcome.summary.candidates[0].skill.early_rmse < 1e-6
    assert "angle" in " ".join(outcome.summary.notes)
    np.testing.assert_array_equal(rolled_out(emulator, angles[:300])[0], answer.states[:40])


def test_the_band_and_members_of_a_northerly_wind_lie_on_both_sides_of_north():
    winds = np.column_stack([20 * RED % 360, np.exp(RED[::-1])])
    members = [{"family": "linear"}, {"family": "linear", "transforms": [{"kind": "logarithm", "variables": ["x1"]}]}]
    emulator = train(Trajectories.of(winds), candidates=[{"family": "average", "members": members}]).emulator
    answer = forecast(emulator, ForecastRequest(history=[[359, 1], [1, 1]], steps=3, members=60))
    assert np.abs(short_way(answer.members[..., 0])).max() < 60
    assert 0 <= answer.members.min() < 350 < answer.members.max() <= 360
    assert (answer.lower < answer.states).all()
    assert 10 < (answer.upper - answer.lower)[0, 0] < 40


def test_counts_stay_above_zero_unless_the_user_or_the_history_says_otherwise():
    def lowest(history, **fields):
        emulator = train(Trajectories.of(COUNTS), candidates=LINEAR, **fields).emulator
        answer = forecast(emulator, ForecastRequest(history=history, steps=20, members=30))
        return answer.lower.min(), answer.members.min(), rolled_out(emulator, history, members=30).min()

    assert min(lowest([[0.0]])) == 0
    assert max(lowest([[0.0]], ranges={"x0": {}})) < 0
    assert max(lowest([[-9.0]])) < 0


def test_growth_by_a_factor_is_linear_in_logarithms():
    series = 1e6 * np.exp(np.sin(np.arange(300) / 3) * 4)[:, None]
    errors = []
    for transforms in [], [{"kind": "logarithm"}]:
        emulator = train(
            Trajectories.of(series), candidates=[LINEAR[0] | {"delays": 6, "transforms": transforms}]
        ).emulator
        errors.append(
            np.std(forecast(emulator, ForecastRequest(history=series[:200], steps=50)).states - series[200:250])
        )
    assert errors[1] < errors[0] / 5


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"ranges": {"y": {"low": 0}}}, "ranges: there is no 'y'"),
        ({"ranges": {"x0": {"low": 0}}}, "ranges: 'x0' runs from -"),
        ({"logarithms": ["x0"]}, "negative values"),
        ({"candidates": [LINEAR[0] | {"transforms": [{"kind": "level"}, {"kind": "logarithm"}]}]}, "must come first"),
    ],
)
def test_what_cannot_hold_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        train(Trajectories.of(RED), **fields)


@pytest.mark.parametrize("row", [0, 700, 1499])
def test_a_wild_reading_is_named_and_left_out_unless_it_is_to_be_kept(row):
    states = lorenz(1500).copy()
    states[row, 1] = 850
    data = Trajectories.of(states)
    split = Split.of(data, Plan())
    np.testing.assert_array_equal(split.data.states, np.delete(states, row, axis=0))
    assert f"x1 = 850 at time {row}" in " ".join(split.notes)
    assert len(Split.of(data, Plan(outliers="keep")).data) == 1500


@pytest.mark.parametrize(
    "series",
    [COUNTS, np.random.default_rng(0).standard_t(3, 800), RED + 500 * (np.arange(800) > 300), np.eye(800)[9]],
    ids=["counts", "heavy tails", "a step", "a pulse"],
)
def test_true_extremes_are_kept(series):
    assert len(Split.of(Trajectories.of(series), Plan()).data) == 800


def test_the_median_of_a_rollouts_angles_stays_among_its_members():
    angles = ((18 * np.arange(400.0) + np.random.default_rng(0).standard_normal(400)) % 360)[:, None]
    emulator = train(Trajectories.of(angles), candidates=LINEAR).emulator
    request = RolloutRequest(history=angles, steps=40, members=20, quantiles=[0.05, 0.5, 0.95])
    low, median, high = np.concatenate([block.states for block in Rollout(emulator, request)], axis=1)
    assert ((median - low) % 360).max() < 45
    assert ((high - median) % 360).max() < 45
