"""Reads the first rows of a dataset, for a figure."""

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.reports.figures import PREVIEW_ROWS
from chaoscast_registry.arrays import StoredTrajectories

_MOST_VALUES = 5_000_000


def beginning(stored: StoredTrajectories) -> Observations:
    if not len(stored):
        raise InputError("The dataset has no rows to draw.")
    width = len(stored.schema.columns)
    return stored.window(0, min(PREVIEW_ROWS, max(2, _MOST_VALUES // width)))
