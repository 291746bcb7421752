"""The values in memory are the data, whatever file they came from."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from chaoscast import Refused
from chaoscast.uploads import as_file
from chaoscast_emulators.data.calendar import iso_dates
from chaoscast_emulators.data.readers import ReadOptions, read

WAVE = np.sin(np.arange(60) / 3)


def sent(data):
    with as_file(data, None) as (path, name, implied):
        return read(path, name, ReadOptions(**implied))


def packed(path, start, low, high, **opening):
    values = (low + high) / 2 + (high - low) / 2 * WAVE
    data = xr.Dataset({"t2m": ("time", values, {"units": "K"})}, {"time": pd.date_range(start, periods=60)})
    packing = {"dtype": "int16", "scale_factor": (high - low) / 65530, "add_offset": (high + low) / 2}
    data.t2m.attrs["valid_range"] = np.int16([-32766, 32767])
    data.to_netcdf(path, encoding={"t2m": packing | {"_FillValue": -32767}})
    return xr.load_dataset(path, **opening)


CHANGES = {
    "joined": lambda a, b: xr.concat([a, b], "time"),
    "shifted in place": lambda a, b: a.__isub__(273.15),
    "scaled": lambda a, b: a.t2m * 1000,
    "finer in time": lambda a, b: a.assign_coords(time=a.time.copy(data=pd.date_range("2000", periods=60, freq="90s"))),
    "halved": lambda a, b: a.astype("float16"),
    "whole": lambda a, b: (a * 0 - 32767 + np.arange(60)).astype("int16"),
    "odd attributes": lambda a, b: a.assign_attrs(history=None, made={"by": True}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_stale_packing_and_limits_change_nothing(tmp_path, change):
    first, second = packed(tmp_path / "1", "2000-01-01", 270, 290), packed(tmp_path / "2", "2000-03-01", 265, 300)
    data = CHANGES[change](first, second)
    arrived, before = sent(data), data.copy(deep=True)
    assert np.array_equal(arrived.states[:, 0], data if isinstance(data, xr.DataArray) else data.t2m)
    assert np.array_equal(np.array(iso_dates(arrived.schema, arrived.times()), "M8[s]"), data.time)
    assert data.identical(before)


def test_data_that_were_opened_undecoded_are_unpacked(tmp_path):
    arrived = sent(packed(tmp_path / "1", "2000-01-01", 270, 290, decode_cf=False))
    assert arrived.states[:, 0] == pytest.approx(280 + 10 * WAVE, abs=1e-3)
    assert (arrived.schema.units, arrived.schema.time_unit) == ({"t2m": "K"}, "days")


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_bounds_date_a_month_that_is_stamped_at_its_end(calendar):
    edges = xr.date_range("2000", periods=61, freq="MS", calendar=calendar).to_numpy()
    data = xr.Dataset(
        {"x": ("time", WAVE), "span": (("time", "side"), np.column_stack([edges[:-1], edges[1:]]))},
        {"time": ("time", edges[1:], {"bounds": "span"})},
    )
    assert (sent(data).schema.variables, sent(data).schema.origin) == (("x",), pd.Timestamp("2000-01-01"))


@pytest.mark.parametrize("form", [lambda x: x, xr.DataArray.to_dataframe, lambda x: x.expand_dims(site=2)])
def test_a_360_day_calendar_keeps_its_dates(form):
    days = xr.date_range("2000-02-20", periods=60, calendar="360_day", use_cftime=True)
    arrived = sent(form(xr.DataArray(WAVE, {"time": days}, name="x")))
    assert iso_dates(arrived.schema, arrived.times()) == list(days.strftime("%Y-%m-%d"))


@pytest.mark.parametrize("form", [lambda x: x, pd.DataFrame.reset_index, pd.DataFrame.to_xarray])
@pytest.mark.parametrize("step", ["D", "h"])
def test_a_zone_comes_back(client, form, step):
    times = pd.date_range("2023-10-28", periods=60, freq=step, tz="Europe/Berlin", name="time", unit="us")
    frame = pd.DataFrame({"x": WAVE}, times)
    pd.testing.assert_frame_equal(client.upload(form(frame)).to_pandas(), frame, check_freq=False)


@pytest.mark.parametrize("data", [pd.DataFrame({"x": WAVE, "z": WAVE * 1j}), xr.DataArray(WAVE * 1j, dims="time")])
def test_complex_values_are_refused(data):
    with pytest.raises(Refused, match="complex"):
        sent(data)


@pytest.mark.parametrize("calendar", ["360_day", "all_leap", "noleap"])
def test_a_models_calendar_comes_back_and_can_be_drawn(client, calendar):
    days = xr.date_range("2001-02-20", periods=60, calendar=calendar, use_cftime=True)
    data = xr.Dataset({"x": ("time", WAVE)}, {"time": days})
    dataset = client.upload(data)
    xr.testing.assert_equal(dataset.to_xarray(), data)
    assert np.array_equal(dataset.plot().axes[0].lines[0].get_ydata(), WAVE)
