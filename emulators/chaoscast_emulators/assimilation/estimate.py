"""What a smoother gives."""

from typing import NamedTuple

from chaoscast_emulators.base import Floats


class Estimate(NamedTuple):
    states: Floats
    """(row, variable)"""
    doubt: Floats
    """The standard deviation of each variable's estimate on the last row."""
