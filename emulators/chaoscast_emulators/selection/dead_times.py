"""How long each forcing takes to act, judged from the impulse response of a long linear model."""

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.training.realisation import impulse_response
from chaoscast_emulators.transforms.inputs import Inputs
from chaoscast_emulators.transforms.scaling import Scaling

_MOST_TERMS, _ROWS_PER_TERM, _MOST_ROWS = 600, 4, 20_000
_RIDGE = 1e-3
_RISEN, _FLAT = 0.3, 0.005  # of the response's peak
_MARGIN = 2  # rows: a smooth response starts before it shows, and a model can wait but cannot look ahead


def dead_times(standard: Trajectories, scaling: Scaling, history: int) -> tuple[int, ...]:
    """For each forcing, or one for all. With too many columns or too few rows to tell, the usual 1."""
    data = standard.keep(np.arange(len(standard)) < _MOST_ROWS)
    delays = min(history, min(_MOST_TERMS, len(data) // _ROWS_PER_TERM) // len(data.schema.columns))
    if not data.schema.forcings or delays < 2 or len(data.starts(delays)) < 2 * delays:
        return (1,)
    with np.errstate(all="ignore"):
        response = impulse_response(Inputs(season=False, dead_time=(0,)).fit(data, scaling)[1], delays, _RIDGE, delays)
        onsets = [_onset(sizes) for sizes in np.linalg.norm(response, axis=1).T]
    found = tuple(max(onset - _MARGIN, 1) if onset else 0 for onset in onsets)
    return found if len(set(found)) > 1 else found[:1]


def _onset(sizes: Floats) -> int:
    """The foot of the first rise."""
    if not sizes.max() > 0:
        return 1
    row = int(np.argmax(sizes >= _RISEN * sizes.max()))
    while row and _FLAT * sizes.max() < sizes[row - 1] < sizes[row]:
        row -= 1
    return row
