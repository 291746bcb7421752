import csv
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators.data.calendar import dates_of
from chaoscast_emulators.data.spreadsheet import csv_line, original_cell, safe_cell
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.data.writers import FORMATS, write, write_trajectories

VALUES = np.random.default_rng(0).standard_normal((2, 15, 4)) * [1e-300, 1, 1e6, 1e300]
NAMES = {"variables": ["=1+1", "wind, m/s", "T"], "forcings": ["σ"], "units": {"T": "°C", "σ": "W m-2"}}


def dataset(runs=1, **clock):
    return Trajectories.of(VALUES[:runs, :, :3], VALUES[:runs, :, 3], layout="ring", **NAMES, **clock)


DATASETS = {
    "plain": dataset(dt=0.01),
    "two runs": dataset(2, dt=1 / 3),
    "gaps": dataset(2, dt=7, time_unit="days", origin="1958-03-29").keep(~np.isin(np.arange(30), [4, 6, 20])),
    "month ends": dataset(time_unit="months", origin="2003-11-30"),
    "years": dataset(dt=2, time_unit="years", origin="1500-01-01"),
    "fast": dataset(dt=0.02, time_unit="seconds", origin="2004-01-01T23:59:59.9"),
    "beyond the calendar": dataset(dt=10**6, time_unit="months", origin="1979-01-01"),
    "business days": dataset(time_unit="days", origin="2021-01-06", calendar="business"),
    "360 days": dataset(dt=5, time_unit="days", origin="2000-01-01", calendar="360_day"),
    "no leap years": dataset(dt=21_600, time_unit="seconds", origin="1850-01-01", calendar="noleap"),
    "zoned hours": dataset(dt=3600, time_unit="seconds", origin="2023-10-28T20:00", time_zone="Europe/Berlin"),
    "zoned days": dataset(time_unit="days", origin="2023-03-20", time_zone="Europe/Berlin"),
    "zoned months": dataset(time_unit="months", origin="2023-01-01", time_zone="-03:30"),
    "timed in hours": Trajectories.of(VALUES[0], dt=6, units={"time": "hours"}),
    "wide": Trajectories.of(np.random.default_rng(1).standard_normal((2, 5, 300)), layout="sites"),
}


def saved(format, data):
    """In blocks that do not end where fragments do."""
    blocks = [(data.states[at : at + 4], data.forcing[at : at + 4]) for at in range(0, len(data), 4)]
    return b"".join(write(format, data.schema, data.bounds, data.start_times, blocks))


@pytest.mark.parametrize("name", DATASETS)
@pytest.mark.parametrize("format", FORMATS)
def test_a_download_uploads_as_the_same_dataset(load, format, name):
    data = DATASETS[name]
    unstated = (
        data.schema.model_dump(include={"forcings", "layout", "calendar", "time_zone"}) if format == "csv" else {}
    )
    again = load(saved(format, data), **unstated)
    assert np.array_equal(again.states, data.states)
    assert np.array_equal(again.bounds, data.bounds)
    if format != "npy":
        assert again.schema == data.schema
        assert np.array_equal(again.forcing, data.forcing)
        assert again.times() == pytest.approx(data.times())


def test_other_programs_read_the_downloads(tmp_path):
    data = DATASETS["month ends"]
    (tmp_path / "data.nc").write_bytes(saved("netcdf", data))
    dataset = xr.load_dataset(tmp_path / "data.nc")
    table = pd.read_parquet(io.BytesIO(saved("parquet", data)))
    text = pd.read_csv(io.BytesIO(saved("csv", data)), parse_dates=["time"])
    for times, values in [(dataset.time, dataset["T"]), (table.time, table["T"]), (text.time, text["T [°C]"])]:
        assert np.array_equal(times, pd.date_range("2003-11-30", periods=15, freq="ME"))
        assert np.array_equal(values, data.states[:, 2])
    assert dataset["T"].units == "°C"


@pytest.mark.parametrize(
    ("name", "first", "step"), [("zoned hours", "2023-10-28 22:00", "h"), ("zoned days", "2023-03-20", "D")]
)
def test_other_programs_see_the_zone(name, first, step):
    expected = pd.date_range(first, periods=15, freq=step, tz="Europe/Berlin")
    assert pd.Index(pd.read_parquet(io.BytesIO(saved("parquet", DATASETS[name]))).time).equals(expected)
    assert pd.read_csv(io.BytesIO(saved("csv", DATASETS[name]))).time.tolist() == [
        time.isoformat() for time in expected
    ]


def test_the_shapes_of_npy():
    assert np.array_equal(np.load(io.BytesIO(saved("npy", DATASETS["plain"]))), VALUES[0, :, :3])
    assert np.array_equal(np.load(io.BytesIO(saved("npy", DATASETS["two runs"]))), VALUES[:, :, :3])
    ragged = np.load(io.BytesIO(saved("npy", DATASETS["gaps"])))
    assert np.flatnonzero(np.isnan(ragged[:, 0])).tolist() == [4, 6, 15, 21]


def test_a_dataset_that_starts_late_keeps_its_dates(load):
    data = replace(DATASETS["month ends"], start_times=np.array([15.0]))
    again = load(saved("csv", data))
    assert np.array_equal(dates_of(again.schema, again.times()), dates_of(data.schema, data.times()))


@pytest.mark.parametrize("format", ["parquet", "netcdf"])
def test_columns_named_like_the_clock_stay_variables(load, format):
    data = Trajectories.of(VALUES, variables=["time", "trajectory", "row", "month"], dt=0.5)
    assert load(b"".join(write_trajectories(format, data))).schema == data.schema


@pytest.mark.parametrize("format", ["npy", "csv", "parquet"])
def test_bytes_flow_before_the_last_block_is_read(load, format):
    data = Trajectories.of(np.random.default_rng(2).standard_normal((10_000, 2)))
    blocks = zip(np.split(data.states, 5), np.split(data.forcing, 5), strict=True)
    pieces = write(format, data.schema, data.bounds, data.start_times, blocks)
    assert len(next(pieces) + next(pieces)) > 30_000
    assert len(list(blocks)) >= 3
    assert np.array_equal(load(saved(format, data.keep(np.arange(10_000) < 2500))).states, data.states[:2500])


@settings(max_examples=100, derandomize=True)
@given(st.text("=+-@\t\r\n ';,\"a1", max_size=5))
def test_no_text_becomes_a_formula(text):
    cell, number, empty = next(csv.reader(io.StringIO(csv_line([text, -1.5, None]), newline="")))
    assert (cell, number, empty) == (safe_cell(text), "-1.5", "")
    assert not cell.lstrip(" ").startswith(("=", "+", "-", "@"))
    assert original_cell(cell) == text
