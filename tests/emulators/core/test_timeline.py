"""Records by their times, against pandas."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from chaoscast_emulators import InputError
from chaoscast_emulators.data import timeline
from chaoscast_emulators.data.alignment.truth import TruthRequest
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.timeline import Timeline
from chaoscast_emulators.data.trajectories import Trajectories

ORIGIN = datetime(2001, 1, 1)
DAILY = Schema(variables=("b",), dt=1, time_unit="days", origin=datetime(1990, 1, 1))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(timeline, "_BLOCK_VALUES", 74)


def hourly(seed):
    """With random gaps, as a record and as a frame."""
    rng = np.random.default_rng(seed)
    values, kept = rng.normal(size=(2000, 2)), np.repeat(rng.random(200) > 0.2, 10)
    data = Trajectories.of(values, variables=["a", "b"], dt=3600, time_unit="seconds", origin=ORIGIN)
    return data.keep(kept), pd.DataFrame(values, pd.date_range(ORIGIN, periods=2000, freq="h"), ["a", "b"])[kept]


@pytest.mark.parametrize("seed", range(5))
def test_the_truth_is_the_record_at_each_step_of_the_model(seed):
    data, frame = hourly(seed)
    row = int(np.random.default_rng(seed).integers(len(frame)))
    truth = TruthRequest(steps=60, row=row, before=30).truth(DAILY, False, Timeline(data))
    days = frame.index[row] + pd.to_timedelta(np.arange(-30, 61), "D")
    expected = frame.reindex(days[days >= frame.index[0]])
    assert (truth.first_step, list(pd.to_datetime(truth.times))) == (61 - len(expected), list(expected.index))
    np.testing.assert_array_equal(truth.states, expected[["b"]])


def test_the_truth_stays_within_its_run():
    runs, model = Trajectories.of(np.arange(12.0).reshape(2, 6, 1)), Schema(variables=("x0",))
    truth = TruthRequest(steps=3, row=4, before=1).truth(model, False, Timeline(runs))
    np.testing.assert_array_equal(truth.states[:, 0], [3, 4, 5, np.nan, np.nan])
    assert TruthRequest(steps=1, row=7, before=5).truth(model, False, Timeline(runs)).first_step == -1
    # Nothing says how long the pause at an empty line was.
    paused = Timeline(replace(runs, start_times=np.array([0.0, 6.0])), counted=True)
    assert np.isnan(TruthRequest(steps=1, row=5).truth(model, False, paused).states[-1, 0])
    with pytest.raises(InputError, match="no row 12"):
        TruthRequest(steps=1, row=12).truth(model, False, paused)


@pytest.mark.parametrize("bins", [2, 30, 200, 5000])
def test_an_outline_has_the_range_of_each_bin_and_the_longest_gaps(bins):
    data, frame = hourly(bins)
    outline, frame = Timeline(data).outline(range(5, len(data)), ["b", "a"], bins), frame[["b", "a"]]
    grouped = frame[5:].groupby(np.searchsorted(outline.rows, np.arange(5, len(frame)), side="right"))
    np.testing.assert_array_equal(outline.low, grouped.min())
    np.testing.assert_array_equal(outline.high, grouped.max())
    assert outline.rows[-1] == len(frame) - 1
    hours = (frame.index.diff() / pd.Timedelta("1h")).to_numpy()
    assert sorted(hours[outline.rows[outline.gaps]]) == sorted(hours[6:][hours[6:] > 1])[-(bins // 2) :]


def test_a_row_is_found_by_its_date_and_a_date_in_a_gap_is_refused():
    data, frame = hourly(0)
    record = Timeline(data)
    assert [record.row_at(str(frame.index[row]), record.run(0)) for row in (0, 777)] == [0, 777]
    before_gap = frame.index[data.bounds[1] - 1]
    with pytest.raises(InputError, match=f"nearest row is at {before_gap.isoformat()}"):
        record.row_at(str(before_gap + pd.Timedelta("2h")), record.run(0))
