"""How fast data forget, and so how much a sample of them is worth."""

from collections.abc import Iterator

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories

_PAIR_VALUES = 12_000
_FEWEST_DECORRELATIONS = 10
_TREND = 2.0  # standard deviations from the first quarter to the last; a straight line has 2.6


def ladder(top: int, ratio: float = 1.15) -> Integers:
    """Whole numbers from 1 to at least `top`: all of the small ones, and then about `ratio` apart."""
    return np.unique(np.rint(ratio ** np.arange(np.log(top) / np.log(ratio) + 2)).astype(np.int64))


def evenly(rows: Integers, most: int) -> Integers:
    """Up to `most` of the rows, in order. The spacing is irregular, so that it cannot lock on to a period."""
    if len(rows) <= most:
        return rows
    edges = np.arange(most + 1) * len(rows) // most
    return rows[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def places(data: Trajectories) -> Integers:
    """Each row's place on one line of time, in steps.

    The phases of a series that was thinned for a lead start within one step of each other. They share their places,
    since they tell of the same events.
    """
    gaps = np.abs(np.diff(data.start_times, prepend=np.inf)) / data.schema.dt
    opens = (gaps == 0) | (gaps > 1 - 1e-6)
    spans = np.maximum.reduceat(data.lengths, np.flatnonzero(opens))
    firsts = (np.cumsum(spans) - spans)[np.cumsum(opens) - 1]
    return np.asarray(np.repeat(firsts, data.lengths) + data.rows_before())


def duration(data: Trajectories) -> int:
    """How many steps the data cover."""
    return int(places(data).max()) + 1


def quarters(data: Trajectories) -> tuple[Flags, Flags]:
    """The rows in the first and in the last quarter of their fragment."""
    before, after = data.rows_before(), data.rows_after()
    return 3 * before <= after, 3 * after <= before


def wanders(data: Trajectories, decorrelation: int, *, shared: bool) -> bool:
    """Whether standardised data move on instead of coming back: a variable has a trend, or the record ends too soon."""
    early, late = (data.states[rows].mean(axis=0) for rows in quarters(data))
    trends = (late - early).mean() if shared else late - early
    series = data.width if shared else 1
    return bool(np.abs(trends).max() > _TREND or duration(data) * series < _FEWEST_DECORRELATIONS * decorrelation)


def changes(data: Trajectories, lags: Integers) -> Iterator[Floats]:
    """For each of the first lags that the data are long enough for, a sample of changes over it (pair, variable)."""
    ahead = data.rows_after()
    most = max(100, _PAIR_VALUES // data.width)
    pool = evenly(np.flatnonzero(ahead), 20 * most)
    pairs = ((evenly(pool[ahead[pool] >= lag], most), lag) for lag in lags[lags <= max(1, ahead.max() // 2)])
    return (data.states[rows + lag] - data.states[rows] for rows, lag in pairs if len(rows))


def decorrelation_time(data: Trajectories) -> int:
    """The steps in which standardised data's autocorrelation falls to 1/e; the longest fragment's length if never."""
    lags = ladder(len(data))
    variance = data.states.var(axis=0).mean()
    for lag, change in zip(lags, changes(data, lags), strict=False):
        if np.mean(change**2) >= 2 * (1 - 1 / np.e) * variance:
            return int(lag)
    return int(data.lengths.max())


def small_sample_margin(count: float, level: Floats | float = 0.9) -> Floats:
    """How much wider an interval must be when it rests on only `count` independent values (Student's t)."""
    from scipy.special import ndtri, stdtrit

    count, upper = max(count, 3.0), (1 + level) / 2
    return np.asarray(stdtrit(count, upper) * np.sqrt(1 + 1 / count) / ndtri(upper))
