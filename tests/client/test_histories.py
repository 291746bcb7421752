"""Which rows of a history are sent, for any step, offset and gap."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast import Refused
from chaoscast.clock import Clock
from chaoscast.histories import Needs, from_frame

seeded = settings(derandomize=True, deadline=None, max_examples=40)
steps = st.floats(1e-6, 1e6)


def needs(dt, unit=None, shared=False):
    return Needs(["x"], [], Clock(dt, unit), shared, fewest_rows=1, useful_rows=40)


def series(times):
    return pd.DataFrame({"x": np.sin(np.arange(len(times)))}, pd.Index(times, name="when"))


@seeded
@given(dt=steps, offset=st.integers(-(10**6), 10**6), gap=st.integers(2, 90), width=st.integers(1, 5))
def test_only_the_rows_after_the_last_gap_are_sent(dt, offset, gap, width):
    frame = series((offset + np.arange(100)) * dt)
    history = from_frame(frame.drop(frame.index[gap : gap + width]), needs(dt))
    np.testing.assert_array_equal(history.states, frame.iloc[gap + width :].iloc[-40:])


@seeded
@given(dt=steps, ratio=st.floats(1.01, 100), finer=st.booleans(), rows=st.integers(2, 100))
def test_any_other_step_is_refused(dt, ratio, finer, rows):
    with pytest.raises(Refused, match="apart"):
        from_frame(series(np.arange(rows) * dt * (1 / ratio if finer else ratio)), needs(dt))


def test_a_variable_is_not_taken_for_a_forcing_in_another_letter_case():
    driven = Needs(["x"], ["X"], Clock(1, None), False, fewest_rows=1, useful_rows=40)
    assert from_frame(series(np.arange(9.0)), driven).forcing == {}


def test_rounded_stamps_are_the_same_step():
    assert len(from_frame(series(np.round(1990 + np.arange(30) / 12, 2)), needs(1 / 12)).states) == 30


@pytest.mark.parametrize(
    ("times", "dt", "unit"),
    [
        (pd.date_range("2000-01-31", periods=30, freq="ME"), 1, "months"),
        (pd.period_range("2000-01", periods=30, freq="Q"), 3, "months"),
        (pd.date_range("1900-01-01", periods=30, freq="YS"), 1, "years"),
        (pd.date_range("2021-03-15", periods=30, freq="D", tz="Europe/Paris"), 1, "days"),
        (pd.date_range("2021-03-28", periods=30, freq="30min", tz="Europe/Paris"), 1800, "seconds"),
    ],
)
def test_dates_are_counted_in_the_models_unit(times, dt, unit):
    assert len(from_frame(series(times), needs(dt, unit)).states) == 30
    with pytest.raises(Refused, match="apart"):
        from_frame(series(times[::2]), needs(dt, unit))


@pytest.mark.parametrize(
    ("step", "end", "unit"), [("D", "2020-03-01", "months"), ("SMS", "2020-03-01", "months"), ("MS", "2020", "years")]
)
def test_finer_dates_are_refused_even_where_they_end_on_a_new_month_or_year(step, end, unit):
    with pytest.raises(Refused, match="days apart"):
        from_frame(series(pd.date_range(end=end, periods=40, freq=step)), needs(1, unit))


def test_plain_times_must_be_in_the_models_unit():
    hourly = Needs(["x"], [], Clock(1, None, plain_unit="h"), False, fewest_rows=1, useful_rows=40)
    frame = series(np.arange(9.0))
    for label in ("time", "time (h)", "Time [hours]"):
        assert len(from_frame(frame.reset_index(names=label), hourly).states) == 9
    with pytest.raises(Refused, match="in min, but the model's are in h"):
        from_frame(frame.reset_index(names="time (min)"), hourly)


def test_dropped_rows_are_a_gap_in_a_variable_that_only_rises():
    frame = pd.DataFrame({"x": np.arange(20.0) ** 2}).drop([14, 15])
    np.testing.assert_array_equal(from_frame(frame, needs(1)).states, frame.loc[16:])


def test_a_temperature_called_t_is_not_the_time():
    frame = pd.DataFrame({"T": [3.0, 1, 2], "U": [1.0, 5, 2]})
    assert from_frame(frame, needs(1, shared=True)).sites == ["T", "U"]
