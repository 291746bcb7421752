"""The time of year, and other cycles of the calendar."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.calendar import days_per_year, years_of, years_per_unit
from chaoscast_emulators.data.schema import Schema

SEASON = ("sin(season)", "cos(season)")
Period: TypeAlias = Literal["year", "week", "day"] | Annotated[float, Field(ge=2)]
"""A number counts rows."""


def years_per_step(schema: Schema) -> float:
    return schema.dt * years_per_unit(schema)


def periods_per_year(schema: Schema, period: Period) -> float:
    if isinstance(period, str):
        return {"year": 1.0, "week": days_per_year(schema) / 7, "day": days_per_year(schema)}[period]
    return 1 / (period * years_per_step(schema))


def years(schema: Schema, times: Floats) -> Floats:
    """The years since 2000 at `times`, which count from the schema's origin."""
    return years_of(schema, times, since=2000)


def harmonics(cycles: Floats, count: int) -> Floats:
    """The sines and then the cosines of the first `count` harmonics, along a new last axis."""
    angles = 2 * np.pi * (cycles % 1)[..., None] * np.arange(1, count + 1)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=-1)
