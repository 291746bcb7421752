"""The time of year."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.calendar import years_of, years_per_unit
from chaoscast_emulators.data.schema import Schema

SEASON = ("sin(season)", "cos(season)")


def years_per_step(schema: Schema) -> float:
    return schema.dt * years_per_unit(schema)


def years(schema: Schema, times: Floats) -> Floats:
    """The years since 2000 at `times`, which count from the schema's origin."""
    return years_of(schema, times, since=2000)


def harmonics(cycles: Floats, count: int) -> Floats:
    """The sines and then the cosines of the first `count` harmonics, along a new last axis."""
    angles = 2 * np.pi * (cycles % 1)[..., None] * np.arange(1, count + 1)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=-1)
