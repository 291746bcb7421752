"""Dates and clocks, as files spell them."""

from datetime import datetime
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.calendar import dates_of, iso_dates
from tests.emulators.files.support import DAYS, SIGNAL, stamped

HOURS = pd.date_range("2004-03-27", periods=60, freq="h")
MONTHS = pd.date_range("1967-11-01", periods=30, freq="MS")


@pytest.mark.parametrize(
    ("dates", "spelling", "unit", "dt"),
    [
        *[(DAYS, s, "days", 1) for s in ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y")],
        *[(DAYS, s, "days", 1) for s in ("%d %b %Y", "%B %d, %Y", "%A, %B %d, %Y", "%d-%b-%Y", "%Y-%m-%d 00:00:00")],
        *[(HOURS, s, "seconds", 3600) for s in ("%Y-%m-%dT%H:%MZ", "%m/%d/%Y %I:%M %p", "%Y%m%d%H", "%Y%m%dT%H%M%S")],
        *[(MONTHS, s, "months", 1) for s in ("%Y-%m-%d", "%Y-%m", "%Y%m", "%b %Y", "%m/%Y", "%YM%m")],
        (MONTHS[::3], "%Y-%m-%d", "months", 3),
        (pd.date_range("2003-11-30", periods=30, freq="ME"), "%Y-%m-%d", "months", 1),
        (pd.date_range("1600-07-01", periods=30, freq="YS-JUL"), "%Y-%m-%d", "years", 1),
        (pd.date_range("2004-04-01", periods=30, freq="30D"), "%Y-%m-%d", "days", 30),
        (pd.date_range("2004-04-01", periods=30, freq="10ms"), "%Y-%m-%d %H:%M:%S.%f", "seconds", 0.01),
    ],
)
def test_dates_in_the_usual_spellings(load, dates, spelling, unit, dt):
    data = load(stamped(dates.strftime(spelling)))
    assert (data.schema.variables, data.schema.time_unit, data.schema.dt, len(data.lengths)) == (("x",), unit, dt, 1)
    assert np.array_equal(dates_of(data.schema, data.times()), dates.to_numpy())


@pytest.mark.parametrize(
    ("name", "times", "unit", "dt", "origin"),
    [
        ("Year", range(1900, 1921), "years", 1, "1900-01-01"),
        ("when", [f"{2001 + q // 4}Q{q % 4 + 1}" for q in range(1, 9)], "months", 3, "2001-04-01"),
        ("year", [f"{1958 + m / 12:.3f}" for m in range(1, 30)], "months", 1, "1958-02-01"),
        ("decimal date", [f"{1958 + (m + 0.5) / 12:.4f}" for m in range(2, 30)], "months", 1, "1958-03-01"),
        (
            "date",
            ["2001-01-16 12:00", "2001-02-15 00:00", "2001-03-16 12:00", "2001-04-16"],
            "months",
            1,
            "2001-01-16 12:00",
        ),
        ("timestamp", range(1_600_000_000_000, 1_600_000_010_000, 500), "seconds", 0.5, "2020-09-13 12:26:40"),
        ("Date", range(44_256, 44_270), "days", 1, "2021-03-01"),
        ("time [hours since 1800-1-1]", range(24, 240, 6), "seconds", 21_600, "1800-01-02"),
        ("time", ["23:59:00", "23:59:30", "00:00:00", "00:00:30"], None, 30, None),
        ("time", pd.timedelta_range(0, periods=5, freq="12h"), None, 43_200, None),
        ("time", ["23:30", "23:45", "00:00", "00:15"], None, 900, None),
        ("time (hh:mm)", ["08:30", "08:45", "09:00"], None, 900, None),
        ("time [min:sec]", ["59:30", "59:45", "1:00:00"], None, 15, None),
        ("Zeit", np.arange(20) * 0.25, None, 0.25, None),
    ],
)
def test_other_clocks(load, name, times, unit, dt, origin):
    data = load(stamped(times, name))
    assert (data.schema.variables, data.schema.time_unit, data.schema.dt, len(data.lengths)) == (("x",), unit, dt, 1)
    assert data.schema.origin == (origin and datetime.fromisoformat(origin))


def test_a_stopwatch_is_not_taken_for_a_clock(load):
    content = stamped(f"{second // 60:02}:{second % 60:02}" for second in range(0, 5000, 2))
    with pytest.raises(InputError, match="'00:00' on line 2 could be hours and minutes, or minutes and seconds"):
        load(content)
    assert [load(content, date_format=fields).schema.dt for fields in ("%M:%S", "%H:%M")] == [2, 120]


def test_summer_time_breaks_neither_hourly_nor_daily_records(load):
    hourly = load(stamped(HOURS.tz_localize("UTC").tz_convert("Europe/Paris")))
    assert (hourly.schema.dt, hourly.schema.origin, len(hourly.lengths)) == (3600, HOURS[0], 1)
    daily = load(stamped(pd.date_range("2004-03-20", periods=20, tz="Europe/Paris")))
    assert (daily.schema.time_unit, daily.schema.origin, len(daily.lengths)) == ("days", datetime(2004, 3, 20), 1)


@pytest.mark.parametrize("header", ["Year Month decimal x\n", ""])
def test_a_year_and_a_month_make_the_time(load, header):
    rows = "".join(
        f"{d.year} {d.month} {d.year + (d.month - 0.5) / 12:.4f} {x}\n" for d, x in zip(MONTHS, SIGNAL, strict=False)
    )
    data = load(header + rows)
    assert (data.schema.time_unit, data.schema.origin) == ("months", MONTHS[0])
    assert np.array_equal(data.states, SIGNAL[:30, None])


@pytest.mark.parametrize(
    ("header", "spelling"),
    [
        ("Date;Time", "%d.%m.%Y;%H:%M"),
        ("Datum;Uhrzeit", "%d.%m.%Y;%H:%M"),
        ("Date;Time", "%m/%d/%Y;%I:%M %p"),
        ("Date;Time", "%Y%m%d;%H:%M:%S"),
        ("Date;hour", "%Y%m%d;%H"),
        ("Date;hour", "%Y-%m-%d 00:00:00;%H"),
        ("year;month;day;time", "%Y;%m;%d;%H:%M"),
    ],
)
def test_a_date_and_an_hour_make_the_time_and_show_a_missing_day(load, header, spelling):
    hours = HOURS[HOURS.day != 28]
    data = load(stamped(hours.strftime(spelling), header))
    assert (data.schema.variables, data.schema.dt, data.lengths.tolist()) == (("x",), 3600, [24, 12])
    assert np.array_equal(dates_of(data.schema, data.times()), hours.to_numpy())


def test_a_date_and_a_time_of_day_in_parquet(load):
    schema = load(pd.DataFrame({"date": HOURS.date, "time": HOURS.time, "x": SIGNAL[:60]}).to_parquet).schema
    assert (schema.variables, schema.dt, schema.origin) == (("x",), 3600, HOURS[0])


def test_a_sunrise_and_a_rainfall_are_no_part_of_the_time(load):
    daily = load(stamped([f"{day:%Y-%m-%d};{6 + day.day % 3}:15" for day in DAYS], "date;sunrise")).schema
    assert (daily.time_unit, daily.dt, daily.origin) == ("days", 1, DAYS[0])
    assert load("year,mm\n1990,612\n1991,540\n1992,701\n").states.ravel().tolist() == [612, 540, 701]


@pytest.mark.parametrize(("first", "runs"), [(1950, "a"), (1950, "ab"), (1880, "a")])
@pytest.mark.parametrize("order", [1, -1])
def test_two_digit_years_find_their_century_in_any_order(load, first, runs, order):
    years = pd.date_range(f"{first}-01-01", "2020-01-01", freq="YS")
    rows = [f"{run};{year:%d %b %y}" for run in runs for year in years[::order]]
    data = load(stamped(rows, "run;time"), date_format="%d %b %y")
    assert np.array_equal(dates_of(data.schema, data.times()), np.tile(years, len(runs)))


@pytest.mark.parametrize(
    ("spelling", "reason"), [("%d/%m/%Y", "line 2 is ambiguous"), ("%m/%d/%Y", "ambiguous"), ("%b-%y", "century")]
)
def test_ambiguous_dates_need_their_format(load, spelling, reason):
    with pytest.raises(InputError, match=reason):
        load(stamped(MONTHS.strftime(spelling)))
    schema = load(stamped(MONTHS.strftime(spelling)), date_format=spelling).schema
    assert (schema.time_unit, schema.origin) == ("months", MONTHS[0])


@pytest.mark.parametrize(
    ("header", "spelling", "dates"),
    [
        ("YR MON", "%Y %m", MONTHS),
        ("Year Month", "%Y %B", MONTHS),
        ("year doy", "%Y %j", DAYS),
        ("#YY MM DD hh mm", "%Y %m %d %H %M", HOURS),
        ("time", "%Y-%m-%d %H:%M:%S", HOURS),
    ],
)
def test_dates_spread_over_aligned_columns(load, header, spelling, dates):
    data = load(stamped(dates.strftime(spelling), header).replace(";", " "))
    assert data.schema.variables == ("x",)
    assert np.array_equal(dates_of(data.schema, data.times()), dates.to_numpy())


def test_parts_that_make_no_date_are_refused(load):
    with pytest.raises(InputError, match="year, month, day on line 3 do not make a date"):
        load(stamped(["2003;2;28", "2003;2;29"], "year;month;day"))


def test_a_table_of_years_by_months_is_one_series(load):
    frame = pd.DataFrame(SIGNAL[:36].reshape(3, 12), [1950, 1951, 1952], MONTHS[2:14].strftime("%b"))
    data = load(frame.assign(Annual=frame.mean(axis=1)).to_csv(index_label="Year"), time="Year")
    assert (data.schema.time_unit, data.schema.origin) == ("months", datetime(1950, 1, 1))
    assert np.array_equal(data.states, SIGNAL[:36, None])


@pytest.mark.parametrize("options", [{}, {"time": "date,hour"}])
def test_an_hour_may_be_a_number(load, options):
    data = load(stamped(HOURS.strftime("%Y-%m-%d;%H"), "date;hour"), **options)
    assert (data.schema.variables, data.schema.dt, data.schema.origin) == (("x",), 3600, HOURS[0])
    assert len(data.lengths) == 1


def test_a_sheets_date_and_time_of_day_make_the_time(load):
    def save(path):
        book = openpyxl.Workbook()
        book.active.append(["Date", "Time", "x"])
        for hour, value in zip(HOURS, SIGNAL, strict=False):
            book.active.append([hour.date(), hour.time(), value])
        book.save(path)

    schema = load(save, ".xlsx").schema
    assert (schema.variables, schema.dt, schema.origin) == (("x",), 3600, HOURS[0])


def test_a_loggers_milliseconds_are_not_unix_seconds(load):
    schema = load(stamped(range(120_000_000, 120_000_200, 10), "timestamp [ms]")).schema
    assert (schema.dt, schema.time_unit, schema.units) == (10, None, {"time": "ms"})


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("spelling", ["%Y.%m", "%m.%Y"])
def test_months_with_a_point_are_not_fractions(load, spelling, decimal):
    data = load(pd.DataFrame({"x": SIGNAL[:30]}, MONTHS.strftime(spelling)).to_csv(sep=";", decimal=decimal))
    assert (data.schema.time_unit, data.schema.origin, data.lengths.tolist()) == ("months", MONTHS[0], [30])
    assert np.array_equal(data.states, SIGNAL[:30, None])


@pytest.mark.parametrize(("first", "dt"), [(2001.01, 0.01), (1.2, 1)])
def test_a_few_even_times_that_could_be_months_stay_numbers(load, first, dt):
    schema = load(stamped(np.round(first + dt * np.arange(12), 2))).schema
    assert (schema.time_unit, schema.dt) == (None, dt)


@pytest.mark.parametrize("holidays", [[], [7]])
def test_monday_follows_friday_in_a_record_with_no_weekends(load, holidays):
    days = pd.bdate_range("2021-01-06", periods=30).delete(holidays)
    data = load(stamped(days))
    assert (data.schema.calendar, data.schema.dt, len(data.lengths)) == ("business", 1, 1 + len(holidays))
    assert np.array_equal(dates_of(data.schema, data.times()), days)
    assert len(load(stamped(days), calendar="standard").lengths) == 7


@pytest.mark.parametrize("days", [DAYS, DAYS[DAYS.day_of_week < 6], DAYS[::7], pd.bdate_range("2021-01-04", periods=8)])
def test_other_daily_records_are_not_business_days(load, days):
    assert load(stamped(days)).schema.calendar == "standard"


def test_business_days_have_no_saturday(load):
    with pytest.raises(InputError, match="Monday to Friday"):
        load(stamped(DAYS), calendar="business")


@pytest.mark.parametrize("calendar", ["noleap", "all_leap", "360_day"])
@pytest.mark.parametrize(("header", "spelling"), [("time", "%Y-%m-%d %H:%M"), ("year;month;day;hour", "%Y;%m;%d;%H")])
def test_text_on_a_models_calendar(load, calendar, header, spelling):
    days = xr.date_range("2003-12-20", periods=900, freq="12h", calendar=calendar, use_cftime=True)
    data = load(stamped(days.strftime(spelling), header), calendar=calendar)
    assert (data.schema.calendar, data.schema.dt, len(data.lengths)) == (calendar, 43_200, 1)
    assert iso_dates(data.schema, data.times()) == [day.isoformat() for day in days]


def test_a_day_that_the_calendar_lacks(load):
    with pytest.raises(InputError, match="line 21 is not a day of 'noleap'"):
        load(stamped(DAYS), calendar="noleap")


AUTUMN = pd.date_range("2023-10-28", periods=60, freq="h", tz="Europe/Berlin")
SPRING = pd.date_range("2023-03-20", periods=20, tz="Europe/Berlin")


@pytest.mark.parametrize(
    ("times", "given", "zone", "origin"),
    [
        (AUTUMN, None, "UTC", "2023-10-27 22:00"),
        (AUTUMN[:20], None, "+02:00", "2023-10-27 22:00"),
        (AUTUMN.tz_convert("-03:30"), None, "-03:30", "2023-10-27 22:00"),
        (AUTUMN.tz_convert("UTC"), "Europe/Berlin", "Europe/Berlin", "2023-10-27 22:00"),
        (AUTUMN.tz_localize(None), "Europe/Berlin", "Europe/Berlin", "2023-10-27 22:00"),
        (SPRING, "Europe/Berlin", "Europe/Berlin", "2023-03-20"),
        (SPRING.tz_convert("UTC"), "Europe/Berlin", "Europe/Berlin", "2023-03-20"),
        (SPRING.date, "Europe/Berlin", "Europe/Berlin", "2023-03-20"),
        (SPRING.tz_localize(None).tz_localize("UTC"), "Europe/Berlin", "UTC", "2023-03-20"),
        (SPRING.date, None, None, "2023-03-20"),
    ],
)
def test_the_zone_is_recorded(load, times, given, zone, origin):
    data = load(stamped(times), time_zone=given)
    assert (data.schema.time_zone, data.schema.origin, len(data.lengths)) == (zone, pd.Timestamp(origin), 1)


@pytest.mark.parametrize(
    ("times", "zone", "message"),
    [
        (HOURS, "Europe/Berlin", "skip or repeat 2004-03-28 02:00"),
        (range(9), "UTC", "no dates"),
        (DAYS, "x", "not a zone"),
    ],
)
def test_a_zone_that_does_not_fit_is_refused(load, times, zone, message):
    with pytest.raises(InputError, match=message):
        load(stamped(times), time_zone=zone)


@pytest.mark.parametrize("name", ["Date", "timestamp"])
@pytest.mark.parametrize("epoch", [datetime(1899, 12, 30), datetime(1904, 1, 1)])
@pytest.mark.parametrize("decimals", [5, 15])
def test_serial_days_count_from_the_workbooks_own_origin(load, name, epoch, decimals):
    book = openpyxl.Workbook()
    book.epoch = epoch
    for row in [(name, "x"), *zip(((HOURS[1:] - epoch) / pd.Timedelta(days=1)).round(decimals), SIGNAL, strict=False)]:
        book.active.append(row)
    schema = load(book.save).schema
    assert (schema.origin, schema.dt) == (HOURS[1], 3600)


@pytest.mark.parametrize("year", [1500, 2020, 2500])
def test_old_parquet_timestamps_keep_their_century(load, year):
    table = pa.table({"time": np.datetime64(f"{year}-01-01", "us") + np.arange(9).astype("m8[D]"), "x": SIGNAL[:9]})
    save = partial(pq.write_table, table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert load(save).schema.origin == datetime(year, 1, 1)
