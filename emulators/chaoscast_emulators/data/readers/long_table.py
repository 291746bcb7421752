"""Several series in the same columns, known by their shape: the times start again under each label."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from chaoscast_emulators.base import InputError, Integers
from chaoscast_emulators.data.readers.inference import CODE_NAME, even_step, run_numbers
from chaoscast_emulators.data.readers.sampling import Stamps
from chaoscast_emulators.data.readers.table import Column, Text, loosely

_QUANTITY_NAME = re.compile(r"(?:variable|parameter|quantity|metric|measure)s?(?: .*)?")
_COLUMNS_TRIED, _ROWS_TRIED = 12, 20_000


def labels_and_time(
    free: list[Column], labels: list[Column], stamps: Stamps | None
) -> tuple[list[Column], Column | None] | None:
    """Among the free columns, whichever of the two is not known yet. None if this is no long table."""
    if stamps and (labels or not (np.diff(stamps.times) <= 0).any()):
        return None
    starts = {column: run_numbers(column, rows=_ROWS_TRIED) for column in free[:_COLUMNS_TRIED]}
    singles = [[column] for column, runs in starts.items() if 2 * runs.max() < len(runs)]
    # Such as a store and an item.
    joint = [column for column, runs in starts.items() if 0 < 3 * np.count_nonzero(np.diff(runs)) < len(runs)]
    doubtful = []
    for tried in [labels] if labels else singles + [joint] * (len(joint) > 1):
        first_run = np.flatnonzero(run_numbers(*tried, rows=_ROWS_TRIED) == 0)
        clocks = [c for c in starts if not stamps and c.numbers is not None and even_step(c.numbers[first_run], 3)]
        for clock in [None] if stamps else clocks:
            runs, name = run_numbers(*tried), loosely(tried[0].name)
            if not _restarts(runs, stamps.times if stamps else np.asarray(clock and clock.values)):
                continue
            # What takes turns may be hours of a day or quarters of a year. In a full table, time and label can swap.
            is_long = (np.diff(runs) >= 0).all() and (stamps or (runs.max() + 1) ** 2 <= len(runs))
            is_worded = isinstance(tried[0].values, Text) and not (stamps and stamps.unit == "years")
            if labels or ((is_long or is_worded or CODE_NAME.fullmatch(name)) and not _QUANTITY_NAME.fullmatch(name)):
                return tried, clock
            doubtful.append(repr(",".join(column.name for column in tried)))
    if doubtful:
        raise InputError(
            f"trajectory: rows have the same time, and {' or '.join(doubtful)} tells them apart. Name it as trajectory "
            "if it labels runs or places. If it is part of the time, make one column of times. "
            "Different quantities each need their own column."
        )
    return None


def _restarts(runs: Integers, times: NDArray[Any]) -> bool:
    """Whether many times come again, but none under the same label."""
    rows = pd.DataFrame({"run": runs, "time": times}).dropna()
    is_labelled = runs.min() >= 0 and 1 <= runs.max() < len(runs) / 2
    return bool(is_labelled and rows["time"].duplicated().mean() >= 0.1 and not rows.duplicated().any())
