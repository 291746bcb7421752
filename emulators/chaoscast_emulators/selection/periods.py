"""What comes back in the data: a strong period of the states, and an experiment that repeats its input."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories

_SAMPLED_COLUMNS, _MOST_ROWS, _MOST_EXPERIMENT_ROWS = 8, 20_000, 500_000
_FEWEST_PERIODS = 4
_STRONG = 0.5  # of the largest mismatch at a shorter lag
_NEARLY_BEST = 0.2  # of the depth asked for: a period's multiples match about as well as it does
_SAME_INPUT, _SAME_OUTPUT = 0.05, 0.25  # mismatches; feedback puts some of the noise into an input
_SHORTEST_EXPERIMENT = 500  # rows: a part of a shorter one would be too short to forecast
_FINER = 32  # times the periodogram's own resolution


def mismatch(table: Floats, lags: int) -> Floats:
    """At each lag from 0, the mean squared change as a share of that between unrelated rows, averaged over columns."""
    varying = table[:, :: 1 + table.shape[1] // _SAMPLED_COLUMNS]
    varying = varying[:, np.ptp(varying, axis=0) > 0]
    if not varying.size:
        return np.ones(lags)
    series, size = (varying - varying.mean(axis=0)) / varying.std(axis=0), next_fast_len(len(table) + lags, real=True)
    products = irfft((np.abs(rfft(series, size, axis=0)) ** 2).mean(axis=1), size)[:lags]
    squares = (series**2).mean(axis=1)
    overlaps = np.cumsum(squares)[::-1][:lags] + np.cumsum(squares[::-1])[::-1][:lags]
    return np.asarray((overlaps / 2 - products) / (len(table) - np.arange(lags)))


def _first_dip(mismatches: Floats, depth: float) -> int | None:
    """The shortest lag that is nearly the best match, if that falls to `depth` of the worst before it."""
    shares = mismatches / np.maximum.accumulate(np.maximum(mismatches, 1e-12))
    inner = shares[2:-1]
    dips = 2 + np.flatnonzero((inner < depth) & (inner <= shares[1:-2]) & (inner <= shares[3:]))
    return int(dips[np.argmax(shares[dips] <= shares[dips].min() + _NEARLY_BEST * depth)]) if len(dips) else None


def _longest_detrended(data: Trajectories) -> Floats:
    longest = int(data.lengths.argmax())
    states = data.states[data.bounds[longest] : data.bounds[longest + 1], :: 1 + data.width // _SAMPLED_COLUMNS]
    states = states[-_MOST_ROWS:]
    line = np.vander(np.linspace(-1, 1, len(states)), 2)
    return np.asarray(states - line @ np.linalg.lstsq(line, states)[0])


def strong_period(data: Trajectories, most: int) -> int | None:
    """In rows, up to `most`."""
    states = _longest_detrended(data)
    lags = min(most, len(states) // _FEWEST_PERIODS) + 2
    return _first_dip(mismatch(states, lags), _STRONG) if lags > 3 else None


def exact_period(data: Trajectories, rows: int) -> float:
    """The peak of the periodogram within a row of a period."""
    states = _longest_detrended(data)
    size = next_fast_len(_FINER * len(states), real=True)
    first, stop = int(size / (rows + 1)), int(size / max(rows - 1, 2)) + 1
    return size / (first + int((np.abs(rfft(states, size, axis=0)[first:stop]) ** 2).sum(axis=1).argmax()))


def repeat_length(data: Trajectories) -> int | None:
    """The rows after which the forcing, and so the states, repeat themselves: within a run, or from run to run."""
    if not data.forcing.size or not len(data) >= 2 * _SHORTEST_EXPERIMENT:
        return None
    forcing, states = data.forcing[:_MOST_EXPERIMENT_ROWS], data.states[:_MOST_EXPERIMENT_ROWS]
    mismatches = mismatch(forcing, len(forcing) * 2 // 3)
    rows = _first_dip(mismatches, _SAME_INPUT)
    if rows is None or rows < _SHORTEST_EXPERIMENT or mismatch(states, rows + 1)[rows] > _SAME_OUTPUT:
        return None
    return rows


def ranks_by_phase(count: int, length: int) -> Integers:
    """An order of so many rows in which those at the same place of each repeat stand together."""
    return np.argsort(np.argsort(np.arange(count) % length, kind="stable"))
