"""What goes up comes back the same, from every kind of data."""

import calendar

import numpy as np
import pandas as pd
import pytest
import xarray

from chaoscast import Conflict, JobFailed, NotFound, Refused, transport


def test_a_frame_keeps_its_names_dates_and_every_digit(client, tank):
    dataset = client.upload(tank, "Tank", forcings=["rain"])
    assert (dataset.variables, dataset.forcings, dataset.dt, dataset.time_unit) == (["level"], ["rain"], 1, "months")
    pd.testing.assert_frame_equal(dataset.to_pandas(), tank.rename_axis("time"), check_exact=True, check_freq=False)
    np.testing.assert_array_equal(dataset.to_numpy(-5), tank[["level"]].iloc[-5:])
    np.testing.assert_array_equal(dataset.to_xarray()["rain"].sel(time="2000-06-01"), tank["rain"]["2000-06-01"])


def test_awkward_names_and_narrow_types_survive(client):
    values = np.random.default_rng(1).normal(size=(30, 2)).astype(np.float32)
    frame = pd.DataFrame(values, columns=["=a,b", 'Höhe "x"']).assign(open=np.arange(30) % 3 == 0)
    back = client.upload(frame).to_pandas()
    assert list(back.columns) == list(frame.columns)
    np.testing.assert_array_equal(back, frame.astype(float))


@pytest.mark.parametrize("columns", [[3], [1, 2], [0.5, 1.5], ["# cases", "b"]])
def test_names_that_look_like_data_or_a_comment_stay_names(client, columns):
    frame = pd.DataFrame(np.random.default_rng(5).normal(size=(30, len(columns))), columns=columns)
    dataset = client.upload(frame)
    assert dataset.variables == list(map(str, columns))
    np.testing.assert_array_equal(dataset.to_numpy(), frame)


def test_more_variables_can_be_named_than_a_form_has_fields(client):
    names = [f"x{at}" for at in range(1, 1100)]
    assert client.upload(np.random.default_rng(6).normal(size=(4, 1100)), variables=names).variables == names


def test_trajectories_come_from_an_array_or_a_two_level_index(client):
    runs = np.random.default_rng(2).normal(size=(3, 20, 2))
    dataset = client.upload(runs, dt=0.5)
    np.testing.assert_array_equal(dataset.to_numpy(), runs)
    frame = dataset.to_pandas()
    assert frame.loc[(2, 1.5), "x1"] == runs[2, 3, 1]
    pd.testing.assert_frame_equal(client.upload(frame).to_pandas(), frame)


def test_dropped_and_masked_rows_are_gaps(client):
    values = np.random.default_rng(3).normal(size=40)
    hidden = np.isin(np.arange(40), [10, 11, 30])
    rising = pd.DataFrame({"a": values, "total": np.cumsum(values**2)})
    for data in (pd.Series(values)[~hidden], rising[~hidden], np.ma.masked_array(values, hidden)):
        dataset = client.upload(data)
        assert (dataset.samples, dataset.fragments) == (37, 3)


def test_most_rows_may_be_followed_by_a_gap(client):
    kept = np.flatnonzero(np.isin(np.arange(60) % 6, [0, 1, 3]))
    dataset = client.upload(pd.DataFrame({"a": np.sin(kept)}, kept))
    assert (dataset.samples, dataset.fragments) == (30, 20)


def test_a_time_column_outweighs_the_row_numbers(client):
    frame = pd.DataFrame({"time": np.arange(6) / 2, "a": np.sin(np.arange(6))}, [0, 1, 2, 5, 6, 7])
    dataset = client.upload(frame)
    assert (dataset.variables, dataset.fragments, dataset.dt) == (["a"], 1, 0.5)


def test_a_table_of_months_may_lack_a_year(client):
    table = pd.DataFrame(np.random.default_rng(7).normal(size=(6, 12)), columns=calendar.month_abbr[1:])
    table.insert(0, "year", range(2000, 2006))
    dataset = client.upload(table.drop(3))
    assert (dataset.samples, dataset.fragments, dataset.time_unit) == (60, 2, "months")


def test_an_xarray_grid_stays_a_grid_with_units(client):
    values = np.random.default_rng(4).normal(size=(24, 2, 3))
    coordinates = {"time": pd.date_range("2001-01-01", periods=24), "lat": [0.0, 1], "lon": [5.0, 6, 7]}
    dataset = client.upload(xarray.DataArray(values, coordinates, name="sst", attrs={"units": "K"}))
    assert (dataset.info["layout"], dataset.time_unit) == ("grid", "days")
    np.testing.assert_array_equal(dataset.to_numpy(), values.reshape(24, 6))
    assert dataset.to_xarray()["sst"].attrs["units"] == "K"


def test_saving_plotting_and_deleting(client, tmp_path):
    dataset = client.simulate("lorenz63", np.int64(5050), seed=3)
    assert dataset.dt == client.systems()["lorenz63"]["dt"]
    np.testing.assert_array_equal(np.load(dataset.save(tmp_path / "a.npy")), dataset.to_numpy())
    assert list(pd.read_parquet(dataset.save(tmp_path / "a.parquet")).columns) == ["time", "x", "y", "z"]
    np.testing.assert_array_equal(dataset.plot(["z"]).axes[0].lines[0].get_ydata(), dataset.to_numpy()[:5000, 2])
    np.testing.assert_array_equal(dataset.plot(["z"], -5).axes[0].lines[0].get_ydata(), dataset.to_numpy(-5)[:, 2])
    with pytest.raises(Refused, match=r"\.csv"):
        dataset.save(tmp_path / "a.docx")

    dataset.delete()
    before = (tmp_path / "a.npy").read_bytes()
    with pytest.raises(NotFound):
        dataset.save(tmp_path / "a.npy")
    assert (tmp_path / "a.npy").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npy", "a.parquet"]


def test_listings_go_through_every_page(client, circle_model, tank_model, monkeypatch):
    whole = [dataset.id for dataset in client.datasets()]
    monkeypatch.setattr(transport, "_PAGE", 1)
    assert [dataset.id for dataset in client.datasets(limit=2)] == whole[:2]
    assert {circle_model.name, tank_model.name} <= {model["model"] for model in client.models()}


def test_refusals_name_their_cause(client, circle_model, tmp_path):
    with pytest.raises(Refused, match="no file"):
        client.upload(tmp_path / "absent.csv")
    with pytest.raises(Refused, match="real numbers"):
        client.upload(np.array([1j, 2j]))
    with pytest.raises(JobFailed, match="oops"):
        client.upload(pd.DataFrame({"a": [*map(str, np.sin(np.arange(30))), "oops"]}), variables=["a"])
    with pytest.raises(Refused, match="lorenz63"):
        client.simulate("lorentz", 100)
    with pytest.raises(Conflict, match=circle_model.name):
        client.dataset(circle_model.info["dataset"]).delete()
