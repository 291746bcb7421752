"""Times that come as text or in another zone, held against the instants that they stand for."""

import pandas as pd
import pytest

from chaoscast.alignment import comparable, timed

HOURS = pd.date_range("2021-03-27", periods=60, freq="h", tz="Europe/Paris")  # into summer time
DAYS = pd.date_range("2021-03-01", periods=10, tz="Asia/Tokyo")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (HOURS, HOURS.tz_convert(None)),
        (HOURS.astype(str), HOURS.tz_convert(None)),
        (HOURS.astype(str), HOURS),
        (HOURS.tz_localize(None), HOURS),
        (DAYS, DAYS.tz_localize(None)),
        (DAYS.astype(str), DAYS.tz_localize(None)),
        (DAYS.date, DAYS.tz_localize(None)),
        (DAYS.strftime("%d/%m/%Y"), DAYS.tz_localize(None)),
        (DAYS.strftime("%m/%d/%Y"), DAYS.tz_localize(None)),
        (DAYS.strftime("%d %b %Y"), DAYS.tz_localize(None)),
    ],
)
def test_dates_are_read_as_the_historys(written, meant):
    times, _ = timed(pd.DataFrame({"station": "A", "when": written[1:], "rain": 1.0}), ["rain"])
    assert list(comparable(times, meant[:1], (meant[1] - meant[0]).total_seconds())) == list(meant[1:])


def test_other_text_is_no_time():
    assert timed(pd.DataFrame({"station": ["A", "B"], "note": [None, "dry"], "rain": 1.0}), ["rain"])[0] is None
