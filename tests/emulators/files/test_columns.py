"""Long tables, and marks for missing values."""

import numpy as np
import pandas as pd
import pytest

from chaoscast_emulators.base import InputError

VALUES = np.random.default_rng(0).standard_normal((3, 40))
TIMES = {"numbers": np.arange(1, 41), "fractions": np.arange(40) / 4, "dates": pd.date_range("2020-01-01", periods=40)}


def long_table(label, ids, times, time="ds"):
    parts = [pd.DataFrame({label: id, time: times, "y": y}) for id, y in zip(ids, VALUES, strict=True)]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize(("label", "ids"), [("unique_id", [1, 2, 3]), ("Zelle", [30, 7, 12]), ("where", "abc")])
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2], [2, 1, 0]])
def test_times_that_restart_under_a_label_are_runs(load, times, label, ids, order):
    data = load(long_table(label, ids, TIMES[times]).iloc[:, order].to_csv(index=False))
    assert (data.schema.variables, data.lengths.tolist()) == (("y",), [40] * 3)
    assert data.schema.dt == (0.25 if times == "fractions" else 1)
    assert np.array_equal(data.states.ravel(), VALUES.ravel())


@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize(("label", "ids"), [("unique_id", [1, 2, 3]), ("where", "abc"), ("id", [1, 2, 3])])
def test_series_may_take_turns(load, times, label, ids):
    table = long_table(label, ids, TIMES[times]).sort_values("ds", kind="stable")[["ds", label, "y"]]
    assert np.array_equal(load(table.to_csv(index=False)).states.ravel(), VALUES.ravel())


@pytest.mark.parametrize("time", ["ds", "step", "time"])
def test_series_of_different_spans_with_a_frames_index(load, time):
    table = long_table("cell", [5, 6, 7], TIMES["numbers"], time).drop([*range(30, 45)]).reset_index(drop=True)
    data = load(table.to_csv())
    assert (data.schema.variables, data.lengths.tolist()) == (("y",), [30, 35, 40])


@pytest.mark.parametrize("times", TIMES)
def test_numbers_that_take_turns_could_be_part_of_the_time(load, times):
    table = long_table("shift", [1, 2, 3], TIMES[times]).sort_values("ds", kind="stable")[["ds", "shift", "y"]]
    with pytest.raises(InputError, match=r"'shift' tells them apart"):
        load(table.to_csv(index=False))
    data = load(table.to_csv(index=False), trajectory="shift")
    assert np.array_equal(data.states.ravel(), VALUES.ravel())


def test_different_quantities_are_not_runs(load):
    with pytest.raises(InputError, match="own column"):
        load(long_table("variable", ["T", "p", "q"], TIMES["dates"]).to_csv(index=False))


def test_a_switch_is_no_label(load):
    table = pd.DataFrame({"t": np.arange(40), "pump": np.arange(40) // 20, "y": VALUES[0]})
    assert load(table.to_csv(index=False)).schema.variables == ("pump", "y")
    with pytest.raises(InputError, match=r"same time. Remove the duplicate"):
        load(table.assign(t=table.t - table.pump).to_csv(index=False))


def test_a_stations_one_number_is_no_variable(load):
    assert load(pd.DataFrame({"site_no": 3335500, "y": VALUES[0]}).to_csv(index=False)).schema.variables == ("y",)


def marked(**marks):
    table = pd.DataFrame(np.abs(VALUES.T), columns=["a", "b", "c"])
    for name, (rows, mark) in marks.items():
        table.loc[rows, name] = mark
    return table.to_csv(index=False)


@pytest.mark.parametrize("second", [-9999, 9999, 99, -1e34])
def test_one_mark_does_not_hide_another(load, second):
    content = marked(a=([5], -999), b=([20], second))
    with pytest.raises(InputError, match=r"If it is, set missing to -999,\S+, which leaves holes in 1 row of 40"):
        load(content, missing=-999)
    assert load(content, missing=[-999, second]).complete().lengths.tolist() == [5, 14, 19]
    assert second in load(content, missing=-999, not_missing=second).states


def test_the_marks_of_several_columns_are_named_at_once(load):
    with pytest.raises(InputError, match=r"If it is, set missing to -9.99,-1, which leaves holes in 12 rows"):
        load(marked(b=(range(12), -9.99), c=(range(12), -1)))


@pytest.mark.parametrize("options", [{}, {"missing": 999}])
def test_a_column_of_marks_alone_costs_no_rows(load, options):
    data = load(marked(b=(range(40), 999)), **options)
    assert (data.schema.variables, len(data)) == (("a", "c"), 40)


def test_a_switch_between_minus_one_and_one_is_data(load):
    assert load(pd.DataFrame({"u": np.sign(VALUES[0]).clip(max=0) + (VALUES[0] > 1)}).to_csv()).states.min() == -1


@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("options", [{}, {"trajectory": "store,item"}])
def test_two_labels_may_tell_the_series_apart(load, times, options):
    table = long_table("item", [1, 2, 1], TIMES[times]).assign(store=np.repeat([7, 7, 8], 40))
    data = load(table.to_csv(index=False), **options)
    assert (data.schema.variables, data.lengths.tolist()) == (("y",), [40] * 3)


def test_a_long_tables_counter_gives_way_to_dt(load):
    data = load(long_table("cell", [4, 5, 6], TIMES["numbers"]).to_csv(index=False), dt=0.1)
    assert (data.schema.variables, data.schema.dt, data.lengths.tolist()) == (("y",), 0.1, [40] * 3)


def test_numbered_series_may_follow_one_another_in_time(load):
    table = long_table("unique_id", [1, 2, 3], 0).assign(ds=pd.date_range("2020-01-01", periods=120))
    assert load(table.to_csv(index=False)).lengths.tolist() == [40] * 3


def test_quarters_are_not_runs(load):
    with pytest.raises(InputError, match="part of the time"):
        load("year,quarter,x\n" + "".join(f"{1990 + k // 4},Q{k % 4 + 1},{x}\n" for k, x in enumerate(VALUES[0])))
