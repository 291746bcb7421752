"""How fast data forget, and so how much a sample of them is worth."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories

_PAIR_VALUES = 12_000


def ladder(top: int, ratio: float = 1.15) -> Integers:
    """Whole numbers from 1 to at least `top`: all of the small ones, and then about `ratio` apart."""
    return np.unique(np.rint(ratio ** np.arange(np.log(top) / np.log(ratio) + 2)).astype(np.int64))


def evenly(rows: Integers, most: int) -> Integers:
    """Up to `most` of the rows, in order. The spacing is irregular, so that it cannot lock on to a period."""
    if len(rows) <= most:
        return rows
    edges = np.arange(most + 1) * len(rows) // most
    return rows[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def changes(data: Trajectories, lags: Integers) -> list[Floats]:
    """For each of the first lags that the data are long enough for, a sample of changes over it (pair, variable)."""
    ahead = data.rows_after()
    most = max(100, _PAIR_VALUES // data.width)
    pool = evenly(np.flatnonzero(ahead), 20 * most)
    pairs = ((evenly(pool[ahead[pool] >= lag], most), lag) for lag in lags[lags <= max(1, ahead.max() // 2)])
    return [data.states[rows + lag] - data.states[rows] for rows, lag in pairs if len(rows)]


def memory(data: Trajectories) -> int:
    """The steps in which the autocorrelation falls to 1/e; the longest fragment's length if it never does."""
    lags = ladder(len(data))
    variance = data.states.var(axis=0).mean()
    for lag, change in zip(lags, changes(data, lags), strict=False):
        if np.mean(change**2) >= 2 * (1 - 1 / np.e) * variance:
            return int(lag)
    return int(data.lengths.max())


def effective_count(series: Floats) -> float:
    """How many independent values the series is worth, by its autocorrelation up to the first zero."""
    centred = series - series.mean()
    covariances = np.correlate(centred, centred, "full")[len(series) - 1 :]
    if len(series) < 3 or covariances[0] == 0:
        return float(len(series))
    positive = covariances[1 : np.argmax(covariances <= 0)]
    return float(len(series) / (1 + 2 * positive.sum() / covariances[0]))


def small_sample_margin(count: float | Floats) -> Floats:
    """How much wider a 90 % interval must be when it rests on only `count` independent values (Student's t)."""
    from scipy.special import ndtri, stdtrit

    count = np.maximum(count, 2.0)
    return np.asarray(stdtrit(count, 0.95) * np.sqrt(1 + 1 / count) / ndtri(0.95))
