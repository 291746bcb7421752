"""What the data's long run is like: whether it rests or repeats, and its means and spreads."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.metrics.autocorrelation import duration, evenly, places, quarters

STILL = 0.01
"""In standard units: a run that stays this close to one spot is at rest."""
STEADY_FORCING = 0.3
"""In standard units: the most spread that a forcing may have over a stretch that counts as one climate."""
WIDEST_WINDOW = 16_384
WATCHED_SITES = 16
_PIECES, _MOST_PIECES = 8, 200
_OWN_ERRORS = 2.0
_LEAST_SPREAD = 0.2


@dataclass(frozen=True, eq=False)
class Climate:
    """Each test is off wherever the data could not tell a right run from a wrong one."""

    window: int
    """How many steps of a run are judged together."""
    patience: int
    """After so many steps at rest a run has collapsed. 0 if the data rest too."""
    cycle_window: int
    """The stretch within which the data never repeat. 0 if they do, or may."""
    whole: bool
    """Whether the data cover their attractor. If not, a run is judged only where it is familiar."""
    pooled: bool
    """Whether the statistics below are means over the sites."""
    low: Floats
    """(2, variable): the least mean and spread that the data allow. No rows if the climate cannot be judged."""
    high: Floats
    scatter: Floats
    """The same shape: how much they vary by chance over one step, falling with the root of the number of steps."""

    @classmethod
    def of(cls, data: Trajectories, history: int, decorrelation: int, *, shared: bool, wandering: bool) -> Self:
        """From standardised data, for a model of `history` rows."""
        pooled = shared or data.schema.domain.pooled
        window = int(np.clip(128 * decorrelation, 512, min(WIDEST_WINDOW, max(512, 2**20 // data.width))))
        window = max(window, min(2 * history, WIDEST_WINDOW))
        unjudged = np.empty((0, 1 if pooled else data.width))
        if wandering or not _keeps_moving(data):
            return cls(window, 0, 0, False, pooled, unjudged, unjudged, unjudged)
        low, high, scatter = _envelope(data, decorrelation, window, shared, pooled) or (unjudged,) * 3
        patience, cycle_window = _patience(data, decorrelation), _cycle_window(data, decorrelation, window)
        return cls(window, patience, cycle_window, _is_whole(data, decorrelation), pooled, low, high, scatter)


def likeness(states: Floats) -> tuple[float, float]:
    """The correlation of a stretch (row, variable) with itself: the best at a long lag, and the best at a short one."""
    rows = len(states)
    centred = states - states.mean(axis=0)
    power = np.abs(np.fft.rfft(centred, 2 * rows, axis=0)) ** 2
    lags = np.arange(1, 2 * rows // 3)
    energy = np.cumsum((centred**2).sum(axis=1))
    overlap = energy[-1 - lags] + energy[-1] - energy[lags - 1]
    correlations = 2 * np.fft.irfft(power.sum(axis=1))[lags] / np.maximum(overlap, 1e-300)
    return float(correlations[rows // 4 :].max()), float(correlations[: rows // 4].max())


def _parts(data: Trajectories) -> list[Integers]:
    """The rows of equal stretches of time, whatever the fragments."""
    return np.array_split(np.argsort(places(data), kind="stable"), np.clip(len(data) // 16, 1, _PIECES))


def _spread(states: Floats) -> float:
    return float(np.sqrt(states.var(axis=0).mean()))


def _keeps_moving(data: Trajectories) -> bool:
    """Whether the data move by themselves throughout: no trend, no transient dying away, no response to a forcing."""
    parts = _parts(data)
    if data.forcing.size and np.median([data.forcing[part].std(axis=0).max() for part in parts]) > STEADY_FORCING:
        return False
    overall = _spread(data.states)
    if min(_spread(data.states[part]) for part in parts) < _LEAST_SPREAD * overall:
        return False
    return _spread(data.states[quarters(data)[1]]) >= 2 * _LEAST_SPREAD * overall


def _is_whole(data: Trajectories, decorrelation: int) -> bool:
    early, late = (_spread(data.states[rows]) for rows in quarters(data))
    typical_length = np.average(data.lengths, weights=data.lengths)
    return bool(typical_length >= 200 * decorrelation and min(early, late) > 0.7 * max(early, late))


def _patience(data: Trajectories, decorrelation: int) -> int:
    from chaoscast_emulators.kernels.running import stillness

    rests = (stillness(data.states[rows], np.full(data.width, np.inf), 0, STILL)[1] for rows in data.fragments())
    longest = max(rests)
    return 0 if longest > 10 * decorrelation else max(50, 20 * decorrelation, 4 * longest)


def _pieces(data: Trajectories, length: int) -> list[slice]:
    """Stretches of `length` rows within fragments."""
    opens: Integers = np.flatnonzero((data.rows_before() % length == 0) & (data.rows_after() >= length - 1))
    return [slice(row, row + length) for row in evenly(opens, _MOST_PIECES).tolist()]


def _cycle_window(data: Trajectories, decorrelation: int, window: int) -> int:
    length = min(window, int(data.lengths.max()))
    # Between any two values of a forcing there may be a few at which the system really is periodic.
    if length < max(32, 16 * decorrelation) or np.ptp(data.forcing, axis=0).any():
        return 0
    for rows in _pieces(data, length)[:_PIECES]:
        # Noise lowers the correlation at every lag alike, so the short lags show how high it can be.
        far, near = likeness(data.states[rows, :WATCHED_SITES])
        if far > max(0.3, 0.9 * near):
            return 0
    return length


def _envelope(
    data: Trajectories, decorrelation: int, window: int, shared: bool, pooled: bool
) -> tuple[Floats, Floats, Floats] | None:
    """The range of the means and spreads of pieces of the data, which takes in a slow forcing's effect."""
    # Longer pieces would average out a slow cycle, such as the seasons, that a window of a right run shows.
    length = min(window, duration(data) // _PIECES, int(np.median(np.repeat(data.lengths, data.lengths))))
    pieces = _pieces(data, length) if length >= max(16, 8 * decorrelation) else []
    if len(pieces) < _PIECES // 2:
        return None
    stretches = (data.states[rows] for rows in [*pieces, slice(None)])
    moments = np.array([(stretch.mean(axis=0), stretch.std(axis=0)) for stretch in stretches])
    if pooled and not shared:
        moments = moments.mean(axis=2, keepdims=True)
    scatter = np.sqrt((np.diff(moments[:-1], axis=0) ** 2).mean(axis=0) / 2 * length)
    # A short record may by luck have kept to one regime, so its own standard error counts too.
    doubt = _OWN_ERRORS * scatter / np.sqrt(duration(data))
    low, high = moments.min(axis=0) - doubt, moments.max(axis=0) + doubt
    low[1] = np.maximum(low[1], 0)
    if shared:
        return low.min(axis=1, keepdims=True), high.max(axis=1, keepdims=True), scatter.mean(axis=1, keepdims=True)
    return low, high, scatter
