"""Between UTC and the clock of a time zone. pandas is imported late, since the writers' request must stay light."""

import numpy as np

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.calendar import Dates
from chaoscast_emulators.data.schema import zone_of


def local_of(utc: Dates, zone: str) -> Dates:
    import pandas as pd

    return pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone_of(zone)).tz_localize(None).to_numpy()


def utc_of(local: Dates, zone: str) -> Dates:
    """The order of the dates tells the two passes of an hour apart, when summer time ends."""
    import pandas as pd

    clock = zone_of(zone)
    try:
        return pd.DatetimeIndex(local).tz_localize(clock, ambiguous="infer").tz_convert(None).to_numpy()
    except ValueError:
        unclear = pd.DatetimeIndex(local).tz_localize(clock, ambiguous="NaT", nonexistent="NaT").isna()
        raise InputError(
            f"time_zone: the clocks of {zone} skip or repeat {pd.Timestamp(local[unclear & ~np.isnat(local)][0])}, "
            "and the file does not. If its clock has no summer time, give an offset such as '+01:00'."
        ) from None


def utc_of_days(local: Dates, zone: str) -> Dates:
    """For daily and slower dates, each of which needs a moment even if the clocks skip or repeat its hour."""
    import pandas as pd

    first_pass = np.ones(len(local), dtype=bool)
    zoned = pd.DatetimeIndex(local).tz_localize(zone_of(zone), ambiguous=first_pass, nonexistent="shift_forward")
    return zoned.tz_convert(None).to_numpy()


def offset_name(minutes: float) -> str:
    return "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(round(abs(minutes)), 60))
