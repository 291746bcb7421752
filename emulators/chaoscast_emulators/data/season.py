"""The time of year, as two more forcings."""

from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.calendar import years_of, years_per_unit
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories

SEASON = ("sin(season)", "cos(season)")


def years_per_step(schema: Schema) -> float:
    return schema.dt * years_per_unit(schema)


def season(schema: Schema, times: Floats) -> Floats:
    """Sine and cosine of the time of year at `times`, which count from the schema's origin, as (time, 2)."""
    if not schema.has_dates:
        raise InputError("season: the data have no dates.")
    angle = 2 * np.pi * (years_of(schema, times, since=2000) % 1)
    return np.stack([np.sin(angle), np.cos(angle)], axis=-1)


def with_season(data: Trajectories) -> Trajectories:
    schema = data.schema.model_copy(update={"forcings": data.schema.forcings + SEASON})
    return replace(data, schema=schema, forcing=np.hstack([data.forcing, season(data.schema, data.times())]))
