"""Autocorrelation and power spectrum of series with gaps, from segments that span none."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories

_LONGEST_SEGMENT, _MOST_VALUES = 2048, 2_000_000


def segment_length(run: Trajectories) -> int:
    """As long as leaves several segments, and half of the rows in fragments that can hold one."""
    lengths = np.sort(run.lengths)
    typical = int(lengths[np.searchsorted(np.cumsum(lengths), len(run) / 2)])
    return min(_LONGEST_SEGMENT, typical, max(16, len(run) // 4))


def lag_count(length: int) -> int:
    return min(length, max(length // 4, 8))


def second_order(run: Trajectories, columns: Integers, length: int) -> tuple[Floats, Floats]:
    """The autocorrelation, and Welch's spectral density (Hann window, half overlap), pooled over the columns.

    Both are NaN for a run with no segment of that length, and the first for a run that does not vary.
    """
    lags = lag_count(length)
    firsts = np.flatnonzero((run.rows_before() % max(1, length // 2) == 0) & (run.rows_after() >= length - 1))
    if not len(firsts):
        return np.full(lags, np.nan), np.full(length // 2 + 1, np.nan)
    firsts = firsts[:: 1 + len(firsts) * length * len(columns) // _MOST_VALUES]
    rows = firsts[:, None, None] + np.arange(length)
    segments = run.states[rows, columns[:, None]] - run.states.mean(axis=0)[columns, None]
    segments = segments.reshape(-1, length) * (np.ptp(segments) > 0)

    products = np.fft.irfft(np.mean(np.abs(np.fft.rfft(segments, 2 * length)) ** 2, axis=0))[:lags]
    covariance = products / (length - np.arange(lags))
    window = np.hanning(length + 1)[:-1]
    power = np.mean(np.abs(np.fft.rfft(segments * window)) ** 2, axis=0) * run.schema.dt / (window @ window or np.nan)
    power[1 : (length + 1) // 2] *= 2  # the negative frequencies' share
    return covariance / (covariance[0] or np.nan), power
