"""CF's conventions, in files that netCDF4 writes as they are given."""

from datetime import datetime

import cftime
import netCDF4
import numpy as np
import pandas as pd
import pytest

from chaoscast_emulators.data.calendar import iso_dates

VALUES = (5 + np.random.default_rng(0).standard_normal(120)).astype(np.float32)
DAYS = {"units": "days since 2000-01-01"}


def netcdf(**variables):
    """Each is its dimensions, values and attributes."""

    def save(path):
        with netCDF4.Dataset(path, "w") as file:
            for name, (dims, values, attributes) in variables.items():
                values, attributes = np.asarray(values), dict(attributes)
                for dim, size in zip(dims.split(), values.shape, strict=True):
                    if dim not in file.dimensions:
                        file.createDimension(dim, size)
                made = file.createVariable(
                    name, values.dtype, dims.split(), fill_value=attributes.pop("_FillValue", None)
                )
                made[:] = values
                made.setncatts(attributes)

    return save


def series(times=None, values=VALUES, attributes=(), **time):
    times = np.arange(120.0) if times is None else times
    return netcdf(time=("time", times, DAYS | time), p=("time", values[: len(times)], attributes))


def dates(data):
    return iso_dates(data.schema, data.times())


@pytest.mark.parametrize(
    ("kind", "held", "attributes"),
    [
        ("f4", -1e34, {"missing_value": -1e34}),
        ("f8", -1e34, {"missing_value": np.float32(-1e34)}),
        ("f8", np.float32(-77.7), {"missing_value": -77.7}),
        ("f4", -77.7, {"missing_value": "-77.7f"}),
        ("f4", -77, {"missing_value": np.array([-66, -77]), "_FillValue": np.float32(-55)}),
        ("f4", 9.969209968386869e36, {}),
        ("f4", np.nan, {"missing_value": "NA"}),
        ("i2", -77, {"missing_value": -77.0, "scale_factor": 1.0}),
        (">i2", -77, {"missing_value": "-77"}),
        ("i2", -77, {"missing_value": 1e20, "_FillValue": np.int16(-77)}),
        ("i1", -1, {"_Unsigned": "true", "_FillValue": np.int8(-1)}),
        ("f4", -77, {"valid_min": 0}),
        ("i2", 77, {"valid_range": np.int16([0, 20]), "add_offset": 0.0}),
    ],
)
@pytest.mark.filterwarnings("ignore:endian-ness")
def test_what_the_file_calls_missing_is_missing(load, kind, held, attributes):
    values = VALUES.astype(kind)
    values[10] = held
    data = load(series(values=values, attributes=attributes))
    assert data.lengths.tolist() == [10, 109]
    assert np.array_equal(data.states[:, 0], np.delete(values, 10))


@pytest.mark.parametrize("limits", [np.int16([0, 1000]), np.float32([270, 290])])
def test_a_valid_range_may_be_packed_or_not(load, limits):
    packed = (100 * VALUES).astype("i2")
    data = load(series(values=packed, attributes={"scale_factor": "0.01", "add_offset": 273.0, "valid_range": limits}))
    assert data.states[:, 0] == pytest.approx(273 + packed / 100)


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
@pytest.mark.parametrize(
    ("reference", "first"),
    [
        ("2000-01-01 12", "2000-01-01T12:00:00"),
        ("2000-1-1T6Z", "2000-01-01T06:00:00"),
        ("1992-10-8 15:15:42.5 -6:00", "1992-10-08T21:15:42.500"),
        ("2000-01-01 23:00:00 0:00", "2000-01-01T23:00:00"),
        ("2000-01-01T12:00:00+0530", "2000-01-01T06:30:00"),
        ("2000-03", "2000-03-01T00:00:00"),
    ],
)
def test_each_spelling_of_the_reference_date(load, calendar, reference, first):
    data = load(series(units=f"hours since {reference}", calendar=calendar))
    assert (dates(data)[0], data.schema.dt, data.schema.calendar) == (first, 3600, calendar)


@pytest.mark.parametrize(("first", "minutes"), [("2020-06-20 01:00", 60), ("2020-06-20 00:30", 60), ("1999-01-01", 20)])
@pytest.mark.parametrize(("unit", "since"), [("days", "1900"), ("seconds", "1970"), ("hours", "1800")])
def test_times_in_single_precision_are_restored(load, first, minutes, unit, since):
    true = pd.date_range(first, periods=120, freq=f"{minutes}min")
    counts = (true - pd.Timestamp(since)) / pd.Timedelta(**{unit: 1})
    data = load(series(np.float32(counts), units=f"{unit} since {since}-01-01"))
    assert (data.schema.dt, data.schema.origin, len(data.lengths)) == (60 * minutes, true[0], 1)


def test_a_step_that_is_not_round_is_kept(load):
    assert load(series(np.arange(120) * 0.05)).schema.dt == 4320


@pytest.mark.parametrize("calendar", ["standard", "julian", "proleptic_gregorian"])
@pytest.mark.parametrize(("year", "day"), [(1578, 1), (1578, 15), (1578, 28), (850, 1), (1895, 16)])
def test_months_keep_their_names_before_and_across_1582(load, calendar, year, day):
    months = [cftime.datetime(year + at // 12, at % 12 + 1, day, calendar=calendar) for at in range(120)]
    data = load(series(cftime.date2num(months, DAYS["units"]), calendar=calendar))
    assert (data.schema.time_unit, data.schema.origin, data.lengths.tolist()) == (
        "months",
        datetime(year, 1, day),
        [120],
    )


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
@pytest.mark.parametrize("stamp", ["start", "end", "end, with bounds from another date"])
def test_a_month_stamped_at_its_end_is_still_that_month(load, calendar, stamp):
    firsts = [cftime.datetime(2000 + at // 12, at % 12 + 1, 1, calendar=calendar) for at in range(121)]
    edges = cftime.date2num(firsts, DAYS["units"])
    own = {"units": "days since 1999-12-21"} if "another" in stamp else {}
    shift = cftime.date2num(firsts[0], (DAYS | own)["units"])
    save = netcdf(
        time=("time", edges[:-1] if stamp == "start" else edges[1:], DAYS | {"calendar": calendar, "bounds": "span"}),
        span=("time side", np.column_stack([edges[:-1], edges[1:]]) + shift, own),
        p=("time", VALUES, {}),
    )
    data = load(save)
    assert (data.schema.variables, dates(data)[:2], len(data.lengths)) == (("p",), ["2000-01-01", "2000-02-01"], 1)


@pytest.mark.parametrize(
    ("calendar", "named"), [("360_day", "360_day"), ("365_day", "noleap"), ("366_day", "all_leap")]
)
def test_a_models_days_do_not_depend_on_the_reference(load, calendar, named):
    expected = [date.isoformat()[:10] for date in cftime.num2date(np.arange(40, 160), DAYS["units"], calendar)]
    for units, first in (
        ("days since 2000-01-01", 40.0),
        ("days since 2000-01-31" if named != "360_day" else "days since 2000-02-01", 10.0),
    ):
        data = load(series(first + np.arange(120), units=units, calendar=calendar))
        assert (data.schema.calendar, data.schema.dt, dates(data), len(data.lengths)) == (named, 1, expected, 1)


STATION = np.repeat([0, 1], [50, 70])
TURNS = np.argsort(np.r_[:50, :70], kind="stable")


@pytest.mark.parametrize("times", [np.arange(120.0), np.r_[:50.0, :70]], ids=["in succession", "at once"])
@pytest.mark.parametrize("form", ["contiguous", "indexed", "padded", "named"])
def test_the_stations_of_a_ragged_array_are_separate_runs(load, times, form):
    def padded(values):
        return [np.append(values[:50], [np.nan] * 20), values[50:]]

    variables = {"time": ("obs", times, DAYS), "p": ("obs", VALUES, {})}
    if form == "contiguous":
        variables["size"] = ("station", [50, 70], {"sample_dimension": "obs"})
    elif form == "indexed":
        variables["which"] = ("obs", STATION, {"instance_dimension": "station"})
        variables = {name: ("obs", values[TURNS], stated) for name, (_, values, stated) in variables.items()}
    elif form == "named":
        letters = np.array([[b"a", b"x"], [b"b", b"x"]])[STATION]
        variables["name"] = ("obs letter", letters, {"cf_role": "timeseries_id"})
    else:
        variables = {name: ("station obs", padded(values), stated) for name, (_, values, stated) in variables.items()}
    data = load(netcdf(**variables))
    assert (data.schema.variables, data.lengths.tolist()) == (("p",), [50, 70])
    assert np.array_equal(data.states[:, 0], VALUES)
    assert np.array_equal(data.times(), times)


@pytest.mark.filterwarnings("ignore::cftime.CFWarning")
def test_julian_day_numbers(load):
    data = load(series(2_451_545.0 + np.arange(120), units="days since -4713-01-01 12:00", calendar="julian"))
    assert data.schema.origin == datetime(2000, 1, 1, 12)


def test_units_that_are_no_date_stay_numbers(load):
    data = load(series(units="days since the flood"))
    assert (data.schema.time_unit, data.schema.units) == (None, {"time": "days"})
