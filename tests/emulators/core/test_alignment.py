"""Which rows, columns, times and forcings a model is given, for any step, offset, gap and spelling."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators import InputError, Trajectories
from chaoscast_emulators.data.alignment.history import Aligner, Start
from chaoscast_emulators.data.alignment.times import samples_per_step
from chaoscast_emulators.data.schema import Schema

seeded = settings(derandomize=True, deadline=None, max_examples=40)
steps = st.floats(1e-6, 1e6)


def model(dt=1, unit=None, **fields):
    dates = {"time_unit": unit, "origin": "2000-01-03"} if unit else {}
    return Schema(**{"variables": ["x"], "dt": dt} | dates | fields)


def align(schema, history, shared=False, **fields):
    return Aligner(schema, shared, fewest_rows=1, lookback=1, useful_rows=40, steps=3).align(
        Start(history=history, **fields)
    )


def series(times, name="x", **fields):
    times = [time.isoformat() for time in times] if isinstance(times, pd.DatetimeIndex) else list(times)
    return {"columns": [name], "values": np.arange(len(times))[:, None], "times": times} | fields


@seeded
@given(dt=steps, offset=st.integers(-(10**6), 10**6), gap=st.integers(2, 90), width=st.integers(1, 5))
def test_rows_before_a_gap_are_left_out_if_those_after_it_are_enough(dt, offset, gap, width):
    times, values = (offset + np.arange(100)) * dt, np.arange(100.0)[:, None]
    kept = np.r_[:gap, gap + width : 100]
    holed = np.where(np.isin(values, kept), values, np.nan)
    for found in align(model(dt), values[kept], times=times[kept].tolist()), align(model(dt), holed):
        np.testing.assert_array_equal(found.history, values[gap + width :])


@seeded
@given(dt=steps, ratio=st.floats(1.01, 100), finer=st.booleans(), rows=st.integers(2, 100))
def test_any_other_step_is_refused(dt, ratio, finer, rows):
    with pytest.raises(InputError, match="apart"):
        align(model(dt), series(np.arange(rows) * dt * (1 / ratio if finer else ratio)))


@seeded
@given(every=st.integers(1, 5), row=st.integers(0, 30))
def test_every_source_is_thinned_as_a_training_is(every, row):
    values = np.random.default_rng(row).normal(size=(50, 2))
    data = Trajectories.of(values[:, 0], values[:, 1:], variables=["x"], forcings=["u"])
    text = "x,u\n" + "".join(f"{x!r},{u!r}\n" for x, u in values.tolist())
    first = row % every
    means = [values[at : at + every, 1].mean() for at in range(first, row + 3 * every, every)]
    for history in data, {"columns": ["u", "x"], "values": values[:, ::-1]}, {"text": text}:
        found = align(model(every, forcings=["u"]), history, row=row, every=every)
        np.testing.assert_array_equal(found.history[:, 0], values[first : row + 1 : every, 0])
        np.testing.assert_allclose(found.forcing["u"][:-1], means)


def test_rounded_stamps_are_the_same_step():
    assert len(align(model(1 / 12), series(np.round(1990 + np.arange(30) / 12, 2))).history) == 30


@pytest.mark.parametrize(
    ("times", "schema"),
    [
        (pd.date_range("2000-01-31", periods=30, freq="ME"), model(1, "months")),
        (pd.date_range("2000-01", periods=30, freq="QS"), model(3, "months")),
        (pd.date_range("1900-01-01", periods=30, freq="YS"), model(1, "years")),
        (np.arange(1900, 1930), model(1, "years")),
        (pd.date_range("2021-03-15", periods=30, freq="D", tz="Europe/Paris"), model(1, "days")),
        (pd.date_range("2021-03-28", periods=30, freq="30min", tz="Europe/Paris"), model(1800, "seconds")),
        (pd.bdate_range("2021-03-01", periods=30), model(1, "days", calendar="business")),
        ([f"2001-02-{day:02}" for day in range(1, 31)], model(1, "days", calendar="360_day")),
    ],
)
def test_dates_are_counted_on_the_models_clock(times, schema):
    found = align(schema, series(times))
    assert len(found.history) == 30
    assert found.time.startswith(str(times[-1])[:10])
    with pytest.raises(InputError, match="apart"):
        align(schema, series(times[::2]))


@pytest.mark.parametrize(
    ("step", "end", "unit"), [("D", "2020-03-01", "months"), ("SMS", "2020-03-01", "months"), ("MS", "2020", "years")]
)
def test_finer_dates_are_refused_even_where_they_end_on_a_new_month_or_year(step, end, unit):
    with pytest.raises(InputError, match="closer together"):
        align(model(1, unit), series(pd.date_range(end=end, periods=40, freq=step)))


@pytest.mark.parametrize(("unit", "per_second"), [("s", 1), ("Seconds", 1), ("ms", 1e3), ("µs", 1e6), ("min", 1 / 60)])
def test_plain_times_are_converted_to_the_models_unit(unit, per_second):
    schema, times = model(0.01, units={"time": "s"}), np.arange(501) * 0.01 * per_second
    data = Trajectories.of(times, variables=["x"], dt=0.01 * per_second, units={"time": unit})
    assert samples_per_step(schema, data.schema) == 1
    for history in series(times, units={"time": unit}), data:
        assert align(schema, history).time == pytest.approx(5)


@pytest.mark.parametrize(("own", "other"), [("ms", "m"), ("min", "m"), ("Myr", "kyr"), ("s", "shakes"), ("d", "mo")])
def test_a_unit_of_time_that_cannot_be_converted_is_refused(own, other):
    schema = model(units={"time": own})
    assert align(schema, series(range(9), units={"time": own})).time == 8
    with pytest.raises(InputError, match=f"in {other}, but the model's are in {own}"):
        align(schema, series(range(9), units={"time": other}))
    with pytest.raises(InputError, match=f"in {other}, but the model's are in {own}"):
        samples_per_step(schema, model(units={"time": other}))


@pytest.mark.parametrize("zones", [("Asia/Tokyo", None), (None, "Asia/Tokyo"), ("UTC", None), ("Asia/Tokyo", "UTC")])
def test_a_forcing_is_never_shifted_by_a_time_zone(zones):
    hours = pd.date_range("2024-01-01", periods=60, freq="h", tz="UTC")
    past, scenario = (hours.tz_convert(zone) for zone in zones)
    schema, fields = model(3600, "seconds", forcings=["u"]), {"forcing_from": series(scenario, "u")}
    if all(zones):
        assert align(schema, series(past[20:22]), **fields).forcing["u"].tolist() == [20, 21, 22, 23, 24]
    else:
        with pytest.raises(InputError, match="only one has a time zone"):
            align(schema, series(past[20:22]), **fields)


@pytest.mark.parametrize("times", [[*range(9), *range(9)], np.repeat(range(9), 2), [*range(20), 5, 6]])
def test_several_series_are_refused(times):
    with pytest.raises(InputError, match="forecast_many"):
        align(model(), series(times))


def test_several_runs_need_a_row():
    runs = Trajectories.of(np.arange(20.0).reshape(2, 10, 1), variables=["x"])
    with pytest.raises(InputError, match="forecast_many"):
        align(model(), runs)
    assert align(model(), runs, row=11).history.tolist() == [[10], [11]]


@pytest.mark.parametrize("columns", [["x1", "x0"], ["1", "0"], ["X1 (m)", "X0 [s]"]])
def test_numbered_columns_keep_their_numbers(columns):
    found = align(model(variables=["x0", "x1"]), {"columns": columns, "values": [[1, 0]]})
    assert found.history.tolist() == [[0, 1]]


def test_a_column_is_not_guessed():
    driven = model(forcings=["X"])
    assert align(driven, series(range(9))).forcing == {}
    for columns, cause in ((["X", "x (m)", "x (s)"], "could be the column 'x'"), (["X", "x", "x"], "same name")):
        with pytest.raises(InputError, match=cause):
            align(driven, {"columns": columns, "values": [[1, 2, 3]]})


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_grid_is_matched_in_any_order_and_direction(order):
    axes = {"level": [850, 500], "lat": [-2.5, 2.5, 7.5], "lon": [-170, -10, 0, 175]}
    cells = np.arange(24.0).reshape(2, 3, 4)
    cells[0, 1, 2] = np.nan
    places = np.argwhere(~np.isnan(cells))
    names = [
        "_".join(["t", *(f"{axis[at]:g}" for axis, at in zip(axes.values(), place, strict=True))]) for place in places
    ]
    turned = list((axes | {"lat": axes["lat"][::-1], "lon": [190, 350, 0, 175]}).items())
    grid = {"axes": dict(turned[at] for at in order), "values": cells[:, ::-1].transpose(order).reshape(1, -1)}
    for shared in False, True:
        found = align(model(variables=names), {"grids": {"t": grid}}, shared)
        assert dict(zip(found.variables, found.history[0], strict=True)) == dict(
            zip(names, cells[*places.T], strict=True)
        )
    with pytest.raises(InputError, match="needs t_850_0_0,"):
        align(model(variables=[*names, "t_850_0_0"]), {"grids": {"t": grid}})


@pytest.mark.parametrize(
    "history",
    [
        {},
        {"columns": ["x"]},
        {"columns": ["x"], "values": [[1, 2]]},
        {"columns": ["x"], "values": [[1]], "times": [0, 1]},
        {"columns": ["x", "y"], "values": "AAAAAAAAAAA="},
        {"columns": 10**15, "values": [[1]]},
        {"grids": {"x": {"axes": {"lat": []}, "values": [[1]]}}},
    ],
)
def test_values_must_fill_their_labels(history):
    with pytest.raises(InputError, match="values: give a row"):
        align(model(), history)
