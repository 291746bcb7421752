"""Between dates and a schema's own times."""

import numpy as np
import pytest

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.calendar import dates_of, iso_dates, time_of, times_of
from chaoscast_emulators.data.schema import Schema


def dated(unit, origin, dt=1):
    return Schema(variables=("x",), time_unit=unit, origin=origin, dt=dt)


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        (dated("months", "2003-12-31"), ["2003-12-31", "2004-01-31", "2004-02-29"]),
        (dated("months", "2003-02-28"), ["2003-02-28", "2003-03-31", "2003-04-30"]),
        (dated("months", "2003-01-30"), ["2003-01-30", "2003-02-28", "2003-03-30"]),
        (dated("years", "1900-07-01"), ["1900-07-01", "1901-07-01", "1902-07-01"]),
        (dated("seconds", "2004-01-01", 43_200), ["2004-01-01T00:00:00", "2004-01-01T12:00:00", "2004-01-02T00:00:00"]),
    ],
)
def test_the_calendar_both_ways(schema, expected):
    times = np.arange(3) * schema.dt
    assert iso_dates(schema, times) == expected
    assert times_of(schema, expected).tolist() == [time_of(schema, date) for date in expected] == times.tolist()


def test_the_time_of_a_request():
    assert (
        time_of(dated("months", "1979-01-01"), "1980-02") == time_of(dated("months", "1979-01-16"), "1980-02-29") == 13
    )
    assert time_of(dated("years", "1900-01-01"), 1920) == 20
    assert time_of(dated("seconds", "2004-01-01"), "2004-01-01T02:00+01:00") == 3600
    with pytest.raises(InputError, match="not an ISO date"):
        time_of(dated("days", "2004-01-01"), "01/02/2004")
    with pytest.raises(InputError, match="9999"):
        dates_of(dated("months", "2004-01-01"), [1e9])
