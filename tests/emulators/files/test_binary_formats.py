import io
import zipfile
from datetime import datetime
from decimal import Decimal

import h5py
import netCDF4
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

from chaoscast_emulators.base import InputError

CUBE = np.random.default_rng(0).standard_normal((24, 2, 3))
MONTHS = pd.date_range("1979-01-01", periods=24, freq="MS", name="time")
FRAME = pd.DataFrame(CUBE[:, 0], MONTHS, ["x", "y", "z"])
GRID = xr.Dataset({"sst": (("time", "lat", "lon"), CUBE)}, {"time": MONTHS, "lat": [-5.0, 5], "lon": [0, 120, 240]})


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


@pytest.mark.parametrize(
    ("array", "width", "lengths"),
    [
        (CUBE[:, 0, 0], 1, [24]),
        (np.asfortranarray(CUBE[:, 0]).astype(">f4"), 3, [24]),
        (np.arange(60).reshape(30, 2), 2, [30]),
        (CUBE, 3, [2] * 24),
    ],
)
def test_arrays_of_each_shape(load, array, width, lengths):
    data = load(npy(array), dt=0.5)
    assert (data.schema.variables, data.lengths.tolist()) == (("x0", "x1", "x2")[:width], lengths)
    assert np.array_equal(data.states, array.reshape(-1, width))


def test_an_arrays_columns_can_take_roles(load):
    data = load(npy(np.column_stack([np.arange(24) * 0.5, CUBE[:, 1]])), time="x0", forcings="x3")
    assert (data.schema.variables, data.schema.dt) == (("x1", "x2"), 0.5)
    assert np.array_equal(data.forcing[:, 0], CUBE[:, 1, 2])


def npy_header(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(np.array([{}, {}])), "object values"),
        (npy(CUBE * 1j), "complex128"),
        (npy(CUBE[None]), "shape"),
        (npy(np.empty((0, 3))), "shape"),
        (npy(CUBE)[:-8], "cut short"),
        (npy_header((10**12, 3)), "past the limit"),
        (npy_header((3, 10**6)), "Time must run down the rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arrays_are_refused(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


SAVERS = {
    "csv": (FRAME.to_csv, ""),
    "records": (npy(FRAME.to_records()), ""),
    "parquet": (FRAME.to_parquet, ""),
    "parquet, unnamed index": (FRAME.rename_axis(None).to_parquet, ""),
    "parquet, periods": (FRAME.to_period().rename_axis("period").to_parquet, ""),
    "parquet, zoned": (FRAME.tz_localize("Europe/Paris").to_parquet, ""),
    "parquet, all text": (FRAME.reset_index().astype(str).to_parquet, ""),
    "parquet, other columns": (FRAME.assign(tag="a", nested=[[1]] * 24).astype({"tag": "category"}).to_parquet, ""),
    "netcdf": (FRAME.to_xarray().to_netcdf, ""),
    "netcdf, classic": (lambda path: FRAME.to_xarray().to_netcdf(path, format="NETCDF3_CLASSIC"), ""),
    "netcdf, month numbers": (FRAME.to_xarray().assign_coords(phase=("time", MONTHS.month)).to_netcdf, ""),
    "netcdf, no leap years": (FRAME.to_xarray().convert_calendar("noleap").to_netcdf, ""),
}


@pytest.mark.parametrize("form", SAVERS)
def test_a_monthly_frame_reads_the_same_from_every_format(load, form):
    data = load(*SAVERS[form])
    assert (data.schema.variables, data.schema.time_unit, data.schema.origin) == (("x", "y", "z"), "months", MONTHS[0])
    assert np.array_equal(data.states, FRAME)


def test_parquet_indexes_are_not_variables(load):
    assert load(FRAME.set_axis(np.arange(24) * 0.5).to_parquet).schema.dt == 0.5
    cut = load(FRAME.reset_index(drop=True).drop([3]).to_parquet)
    assert (cut.schema.variables, cut.lengths.tolist()) == (("x", "y", "z"), [3, 20])


def test_parquet_decimals_nulls_and_delta_encoded_text(load):
    table = pa.table({"x": [Decimal("0.1"), Decimal("0.7"), None, Decimal("0.3")], "y": ["1", "5", "3", "2"]})
    encoding = {"use_dictionary": False, "column_encoding": {"y": "DELTA_BYTE_ARRAY"}}
    states = load(lambda path: pq.write_table(table, path, **encoding)).states
    np.testing.assert_array_equal(states, [[0.1, 1], [0.7, 5], [np.nan, 3], [0.3, 2]])


@pytest.mark.parametrize(
    "column", [np.zeros(10**6), pa.DictionaryArray.from_arrays(np.zeros(10**4, np.int32), ["long" * 10**5])]
)
def test_a_small_parquet_file_cannot_expand_past_the_limit(load, column):
    with pytest.raises(InputError, match="past the limit"):
        load(lambda path: pq.write_table(pa.table({"x": column}), path), max_bytes=10**6)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


ROWS = [["Tank trial"], [], ["Date", "Level (m)"], *([datetime(2004, 1, d), 1.234 + d % 2] for d in range(1, 6))]


def test_a_workbook_gives_its_one_table(load):
    data = load(workbook(about=[["Made in", 2004]], levels=ROWS).save)
    assert (data.schema.units, data.schema.time_unit, data.schema.origin.year) == ({"Level": "m"}, "days", 2004)
    assert data.states.ravel() == pytest.approx([2.234, 1.234, 2.234, 1.234, 2.234], abs=1e-15)


def test_a_workbook_with_two_tables_needs_the_sheet(load):
    book = workbook(first=ROWS, second=ROWS[:-1])
    with pytest.raises(InputError, match="sheet: several hold numbers, so name one of first, second"):
        load(book.save)
    assert len(load(book.save, sheet="Second")) == 4


def test_a_workbook_cannot_expand_past_the_limit(load):
    with pytest.raises(InputError, match="past the limit"):
        load(workbook(data=[[1.5, "long" * 5000]] * 100).save, max_bytes=10**6)
    far = workbook(data=ROWS)
    far["data"]["XFD200000"] = 1
    with pytest.raises(InputError, match="row 200000 has 16,384 cells"):
        load(far.save)


def test_an_archive_is_not_taken_for_a_workbook(load):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", "1\n2\n")
    with pytest.raises(InputError, match="archive"):
        load(content.getvalue())


def test_a_grid_becomes_sites_without_its_masked_cells(load):
    grid = GRID.copy(deep=True).transpose("lat", "time", "lon")
    grid.sst[0, :, 1] = grid.sst[:, 10] = np.nan
    packing = {"sst": {"dtype": "int16", "scale_factor": 0.001, "add_offset": 1.0, "_FillValue": -32767}}
    data = load(lambda path: grid.to_netcdf(path, encoding=packing))
    assert data.schema.variables == ("sst_-5_0", "sst_-5_240", "sst_5_0", "sst_5_120", "sst_5_240")
    assert (data.schema.layout, data.lengths.tolist()) == ("grid", [10, 13])
    assert data.states == pytest.approx(np.delete(np.delete(CUBE.reshape(24, 6), 1, axis=1), 10, axis=0), abs=6e-4)
    assert "1 of the 6 cells" in data.notes[0]


def test_a_cell_that_is_masked_most_of_the_time_does_not_cost_the_record(load):
    grid = GRID.copy(deep=True)
    grid.sst[5:, 1, 2] = np.nan
    assert np.array_equal(load(grid.to_netcdf).states, CUBE.reshape(24, 6)[:, :5])


def test_one_grid_among_several_with_a_forcing(load):
    dataset = GRID.assign(wind=2 * GRID.sst, co2=("time", CUBE[:, 0, 0] + 300))
    data = load(dataset.to_netcdf, variables="WIND", forcings="co2")
    assert (data.schema.layout, data.schema.forcings) == ("grid", ("co2",))
    assert np.array_equal(data.states, 2 * CUBE.reshape(24, 6))


def test_members_are_trajectories_and_stations_keep_their_names(load):
    dataset = xr.Dataset({"flow": (("step", "member", "station"), CUBE)}, {"station": ["Ayr", "Bath", "Cork"]})
    with pytest.raises(InputError, match="time: name the dimension"):
        load(dataset.to_netcdf)
    data = load(dataset.to_netcdf, time="step", dt=0.25)
    assert (data.schema.variables, data.schema.dt, data.lengths.tolist()) == (("Ayr", "Bath", "Cork"), 0.25, [24, 24])
    assert np.array_equal(data.states, CUBE.transpose(1, 0, 2).reshape(48, 3))


@pytest.mark.parametrize(
    ("units", "calendar", "times", "clock"),
    [
        ("hours since 1-1-1 00:00:0.0", "standard", 17_067_072 + 24.0 * np.arange(24), ("days", datetime(1948, 1, 1))),
        ("months since 1960-01-01", "360_day", np.arange(24) + 0.5, ("months", datetime(1960, 1, 1))),
        ("days since 2000-01-01", "360_day", 30 * np.arange(24) + 15, ("months", datetime(2000, 1, 1))),
        ("days since 2004-02-20", "noleap", np.arange(24), ("days", datetime(2004, 1, 1))),
    ],
)
def test_cf_times(load, units, calendar, times, clock):
    dataset = xr.Dataset(
        {"x": ("time", CUBE[:, 0, 0])}, {"time": ("time", times, {"units": units, "calendar": calendar})}
    )
    data = load(dataset.to_netcdf)
    assert (data.schema.time_unit, data.schema.origin, data.schema.dt, len(data.lengths)) == (*clock, 1, 1)


def test_a_small_netcdf_file_cannot_expand_past_the_limit(load):
    def save(path):
        with netCDF4.Dataset(path, "w") as dataset:
            dataset.createDimension("time", 10**11)
            dataset.createVariable("x", "f8", ("time",), chunksizes=[1000])

    with pytest.raises(InputError, match="past the limit"):
        load(save)


@pytest.mark.parametrize("way", ["storage", "link", "virtual"])
def test_a_netcdf_file_cannot_name_another_file(load, tmp_path, way):
    other = str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["x"] = CUBE[:, 0, 0]

    def save(path):
        with h5py.File(path, "w") as file:
            if way == "storage":
                file.create_dataset("x", (24,), "u1", external=[(other, 0, 24)])
            elif way == "link":
                file["x"] = h5py.ExternalLink(other, "x")
            else:
                layout = h5py.VirtualLayout((24,), "f8")
                layout[:] = h5py.VirtualSource(other, "x", (24,))
                file.create_virtual_dataset("x", layout)

    with pytest.raises(InputError, match="points to data elsewhere"):
        load(save)


@pytest.mark.parametrize(
    "save",
    [FRAME.to_parquet, GRID.to_netcdf, lambda p: GRID.to_netcdf(p, format="NETCDF3_64BIT"), workbook(data=ROWS).save],
)
def test_a_file_that_was_cut_short_is_refused(load, tmp_path, save):
    save(tmp_path / "whole")
    with pytest.raises(InputError, match="cut short"):
        load((tmp_path / "whole").read_bytes()[:-40])


@pytest.mark.parametrize(
    ("index", "dt", "unit"),
    [
        (pd.RangeIndex(0, 96, 4, name="time"), 4, None),
        (pd.RangeIndex(1900, 1924, name="Year"), 1, "years"),
        (pd.timedelta_range(0, periods=24, freq="min"), 60, None),
    ],
)
def test_an_index_gives_the_same_times_in_parquet_as_in_csv(load, index, dt, unit):
    frame = FRAME.set_axis(index)
    for data in (load(frame.to_parquet), load(frame.to_csv)):
        assert (data.schema.variables, data.schema.dt, data.schema.time_unit) == (("x", "y", "z"), dt, unit)


@pytest.mark.parametrize("mark", [-99.9, 9.96921e36])
def test_a_missing_mark_is_found_after_rounding_to_single_precision(load, mark):
    single = pd.DataFrame({"x": [1.5, 2.5, mark, 0.5, 3.5]}, dtype="float32")
    for save in (single.to_parquet, single.to_csv(float_format="%.6f"), npy(single.to_numpy("float64"))):
        assert load(save, missing=mark).states.ravel().tolist() == [1.5, 2.5, 0.5, 3.5]
