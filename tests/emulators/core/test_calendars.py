"""Business days and climate models' calendars, against pandas and xarray."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.calendar import dates_of, has_calendar_dates, iso_dates, time_of, times_of
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.season import harmonics, years, years_per_step


def season(schema, times):
    return harmonics(years(schema, times), 1)


def dated(calendar, origin="2000-01-01", unit="days", **fields):
    return Schema(variables=("x",), time_unit=unit, origin=datetime.fromisoformat(origin), calendar=calendar, **fields)


@pytest.mark.parametrize("origin", ["2021-01-04", "2021-01-06 16:30", "2021-01-08"])
def test_business_days_skip_weekends(origin):
    schema, times = dated("business", origin), np.arange(-20.0, 600)
    expected = pd.DatetimeIndex([pd.Timestamp(origin) + pd.offsets.BDay(int(time)) for time in times])
    assert (dates_of(schema, times) == expected).all()
    assert (times_of(schema, expected) == times).all()
    assert np.allclose(season(schema, times), season(dated("standard"), times_of(dated("standard"), expected)))


def test_a_weekend_is_not_a_business_day():
    schema = dated("business", "2021-01-04")
    friday, saturday, sunday, monday = times_of(schema, pd.date_range("2021-01-08", periods=4))
    assert friday == 4 < saturday < sunday < monday == 5
    with pytest.raises(InputError, match="not a day of the data's calendar"):
        time_of(schema, "2021-01-09")


@pytest.mark.parametrize(("calendar", "days"), [("noleap", 365), ("all_leap", 366), ("360_day", 360)])
@pytest.mark.parametrize(("unit", "dt", "frequency"), [("days", 1, "D"), ("seconds", 21_600, "6h")])
def test_a_model_calendar_has_its_own_dates_and_year(calendar, days, unit, dt, frequency):
    schema, times = dated(calendar, "1851-01-01", unit, dt=dt), np.arange(800.0) * dt
    index = xr.date_range("1851-01-01", periods=800, freq=frequency, calendar=calendar, use_cftime=True)
    expected = [date.isoformat()[: 10 if unit == "days" else None] for date in index]
    assert iso_dates(schema, times) == expected
    assert [time_of(schema, date) for date in expected] == times.tolist()
    year = days * (1 if unit == "days" else 86_400)
    assert years_per_step(schema) == pytest.approx(dt / year)
    assert np.allclose(season(schema, np.array([0, 0.25, 500.5]) * year), [[0, 1], [1, 0], [0, -1]], atol=1e-9)
    assert not has_calendar_dates(schema, [9000 * year])


def test_a_day_that_the_calendar_lacks_is_refused():
    with pytest.raises(InputError, match="noleap"):
        time_of(dated("noleap"), "2000-02-29")


def test_any_day_of_a_model_month_stands_for_the_month():
    assert time_of(dated("standard", unit="months"), "2001-02-30T12:00:00") == 13


def test_a_zone_must_be_known():
    assert dated("standard", time_zone="-03:30").time_zone == "-03:30"
    for zone in ("Europe", "Mars/Olympus", "+25:00", ""):
        with pytest.raises(ValueError, match="not a zone"):
            dated("standard", time_zone=zone)
