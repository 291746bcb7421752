"""The time of year, as two more forcings."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories

SEASON = ("sin(season)", "cos(season)")
_YEAR = timedelta(days=365.2425)
_NEW_YEAR = datetime(2000, 1, 1)
_YEARS = {"seconds": timedelta(seconds=1) / _YEAR, "days": timedelta(days=1) / _YEAR, "months": 1 / 12, "years": 1.0}


def _years_per_unit(schema: Schema) -> float:
    if schema.time_unit is None:
        raise InputError("season: the data have no dates.")
    return _YEARS[schema.time_unit]


def years_per_step(schema: Schema) -> float:
    return schema.dt * _years_per_unit(schema)


def season(schema: Schema, times: Floats) -> Floats:
    """Sine and cosine of the time of year at `times`, which count from the schema's origin, as (time, 2)."""
    years = times * _years_per_unit(schema)
    origin = schema.origin or _NEW_YEAR
    # Monthly data are stamped on any day of their month, so the day must not matter.
    years = years + (
        (origin.month - 1) / 12 if schema.time_unit in ("months", "years") else (origin - _NEW_YEAR) / _YEAR
    )
    angle = 2 * np.pi * (years % 1)
    return np.stack([np.sin(angle), np.cos(angle)], axis=-1)


def with_season(data: Trajectories) -> Trajectories:
    schema = data.schema.model_copy(update={"forcings": data.schema.forcings + SEASON})
    return replace(data, schema=schema, forcing=np.hstack([data.forcing, season(data.schema, data.times())]))
