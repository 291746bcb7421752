"""The windows on which a network's training is watched."""

import numpy as np

from chaoscast_emulators.base import Integers
from chaoscast_emulators.training.windows import Windows

_SHARE, _BLOCKS = 0.1, 10
_MOST_TARGETS = 10_000  # more would only slow each look down


def spread_blocks(windows: Windows, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """Rows to fit, and a block from each tenth of the data to hold out, so that no site or regime goes unlearnt."""
    count = len(windows)
    blocks = min(_BLOCKS, max(1, int(_SHARE * count)))
    length = max(1, int(min(_SHARE * count, _MOST_TARGETS / windows.data.width) / blocks))
    stretch = count // blocks
    firsts = np.arange(blocks) * stretch + rng.integers(stretch - length + 1, size=blocks)
    held = (firsts[:, None] + np.arange(length)).ravel()
    return np.delete(windows.rows, held), windows.rows[held]


def last_share(windows: Windows, share: float) -> tuple[Integers, Integers]:
    """Rows to fit, and rows from the last `share` of the data to hold out."""
    data, rows = windows.data, windows.rows
    if np.ptp(data.start_times):  # the fragments of a thinned series interleave
        rows = rows[np.argsort(data.times()[rows], kind="stable")]
    cut = len(rows) - max(1, int(share * len(rows)))
    return rows[:cut], rows[cut :: 1 + (len(rows) - cut) * data.width // (10 * _MOST_TARGETS)]
