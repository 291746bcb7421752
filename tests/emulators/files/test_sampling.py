"""Which column is the clock, and the steps, gaps and runs that it shows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators.base import InputError
from tests.emulators.files.support import DAYS, SIGNAL, stamped


def test_the_default_dt_gives_way_to_any_other(load):
    timeless = "x\n1.5\n0.5\n2.5\n"
    assert load(timeless, default_dt=0.25).times().tolist() == [0, 0.25, 0.5]
    assert load(timeless, default_dt=0.25, dt=2).schema.dt == 2
    assert load(stamped(range(5)), default_dt=0.25).schema.dt == 1


def test_a_first_column_that_falls_evenly_may_be_a_clock(load):
    content = stamped(range(2020, 2000, -1), "Jahr")
    with pytest.raises(InputError, match="newest row came first"):
        load(content)
    assert np.array_equal(load(content, time="Jahr").states.ravel(), SIGNAL[:20][::-1])
    assert np.array_equal(load(content, dt=1).states[:, 1], SIGNAL[:20])


@pytest.mark.parametrize(
    ("times", "dt"),
    [
        ([f"{i / 3:.2f}" for i in range(200)], 1 / 3),
        ([f"{i / 30:.2f}" for i in range(200)], 1 / 30),
        ([f"{i / 128:.3f}" for i in range(3000)], 1 / 128),
        ([f"{990 + i * 0.0625:g}" for i in range(3000)], 0.0625),
        ((5000 + np.arange(3000) * 0.01).astype(np.float32).tolist(), 0.01),
        (np.cumsum(np.full(3000, 0.1)), 0.1),
        (np.arange(3000) + 0.002 * SIGNAL, 1),
        (np.arange(50) * 1e-9, 1e-9),
        ([f"{1000 + i * 0.08:.2f}" for i in range(200)], 0.08),
        ([f"{1000 + i * 0.085:.3f}" for i in range(200)], 0.085),
    ],
)
def test_rounded_stamps_give_the_true_step(load, times, dt):
    data = load(stamped(times))
    assert (data.schema.dt, len(data.lengths)) == (dt, 1)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([0, 1, 2, 3.1, 4, 5], "uneven: line 5"),
        ([0, 1, 2, 3.5, 4.5, 5.5], "uneven: line 5"),
        ([0, 1, 2, 2.2, 3, 4, 5], "uneven: line"),
        ([0, 5, 10, 15, 21, 26, 31, 36], "uneven: line 6"),
        ([0, 1, 2, 4.5, 5.5, 6.5], "uneven: line 5"),
        (np.cumsum(np.abs(SIGNAL[:200])), "uneven"),
        ([*range(0, 2000, 10), *range(2000, 4200, 11)], "rate changes"),
        ([*range(20), *range(20, 100, 5)], "uneven"),
    ],
)
def test_uneven_times_are_noted_with_the_row(load, times, message):
    assert message in " ".join(load(stamped(times)).notes)


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([0, 1, 2, 1, 3], {}, "line 3 and line 5 have the same time"),
        ([0, 1, "", 3], {}, "line 4 has values, but no time"),
        ([0, 1, "later", 3], {}, "'later' on line 4"),
        (["2004-02-28", "2004-02-29", "2004-02-30"], {}, "'2004-02-30' on line 4"),
        (["2004-02-28T01:00Z", "2004-02-28T02:00"], {}, "line 3 has no time zone"),
        ([0, 2, 4, 6], {"dt": 0.5}, "dt: it is 0.5, but the file's times are 2 apart"),
        ([0, 2, 4, 6], {"dt": 2.1}, "dt: it is 2.1"),
        (DAYS.strftime("%d/%m/%Y"), {"date_format": "%Q"}, "date_format"),
    ],
)
def test_bad_times_are_refused_with_the_row(load, times, options, message):
    with pytest.raises(InputError, match=message):
        load(stamped(times), **options)


def test_a_temperature_named_t_is_no_clock(load):
    assert load("T,p\n20.5,3\n21.5,1\n21.75,2\n23.5,5\n").schema.variables == ("T", "p")


def test_an_index_counts_rows_of_the_given_dt_and_shows_gaps(load):
    data = load(pd.DataFrame({"x": SIGNAL[:10]}).drop([4, 5]).to_csv(), dt=0.01)
    assert (data.schema.variables, data.schema.dt, data.lengths.tolist()) == (("x",), 0.01, [4, 4])


def test_a_ramp_is_no_clock_when_dt_says_otherwise(load):
    frame = pd.DataFrame({"s": np.linspace(7, 8, 50), "x": SIGNAL[:50]})
    assert load(frame.to_csv(index=False), dt=0.01).schema.variables == ("s", "x")


@pytest.mark.parametrize(
    ("labels", "order", "lengths"),
    [
        ("1.1 1.1 1.10 1.10 1.10 2", [0, 1, 2, 3, 4, 5], [2, 3, 1]),
        ("b a b a b a", [0, 2, 4, 1, 3, 5], [3, 3]),
        ("a a b b a a", [0, 1, 2, 3, 4, 5], [2, 2, 2]),
    ],
)
def test_trajectories_without_times(load, labels, order, lengths):
    data = load(stamped(labels.split(), "Case"), trajectory="case", dt=0.5)
    assert (data.states.ravel().tolist(), data.lengths.tolist()) == (SIGNAL[order].tolist(), lengths)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([0.01, 1 / 3, 7.0]))
def test_shuffled_runs_with_gaps_come_back_in_order(load, seed, dt):
    rng = np.random.default_rng(seed)
    run, step = np.divmod(np.flatnonzero(rng.random(90) > 0.15), 30)
    frame = pd.DataFrame({"x": 100 * run + step, "t": step * dt, "run": run})
    data = load(frame.sample(frac=1, random_state=seed).to_csv(index=False))
    x = data.states[:, 0]
    assert (sorted(x), data.schema.dt) == (frame.x.tolist(), dt)
    assert data.times() == pytest.approx(x % 100 * dt)
    assert np.array_equal(np.diff(x) == 1, data.rows_before()[1:] > 0)
