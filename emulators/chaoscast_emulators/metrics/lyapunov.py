"""The largest Lyapunov exponent, per step, of a model and of data."""

import math

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.metrics.autocorrelation import decorrelation_time

_NUDGE = 1e-4  # well above the rounding of a network in single precision
_MOST_RESCALINGS, _LONGEST_INTERVAL = 3000, 256
_MOST_POINTS, _PAIRS, _FEWEST_PAIRS, _LONGEST_FOLLOWED = 100_000, 1000, 50, 2000
_DELAY = 0.6  # decorrelation times: a smooth signal still has a correlation of about 0.7 there
_CLOSE = 0.1  # of the attractor's radius


def model_exponent(stepper: Stepper, carry: Floats, forcing: Floats, width: int, seed: int) -> float | None:
    """Benettin's method: a twin runs beside one member, and is pulled back whenever it has drifted off.

    `forcing` is (step, forcing). The first tenth of the run turns the twin towards the fastest direction.
    """
    nudge = np.zeros((2, 1, width))
    nudge[1] = _NUDGE * np.random.default_rng(seed).standard_normal(width)
    drive = np.stack([forcing, forcing])
    twins, _ = stepper.advance(np.repeat(carry, 2, axis=0), drive[:, :1], nudge)
    done, interval = 1, 1
    growths: list[tuple[int, float]] = []
    while done < len(forcing) and len(growths) < _MOST_RESCALINGS:
        steps = min(interval, len(forcing) - done)
        with np.errstate(all="ignore"):
            gap = twins[1] - twins[0]
            twins[1] = twins[0] + gap * (_NUDGE / np.linalg.norm(gap))
            moved, _ = stepper.advance(twins, drive[:, done : done + steps])
            growth = float(np.log(np.linalg.norm(moved[1] - moved[0]) / _NUDGE))
        if steps > 1 and not -3 < growth < 4:
            interval = steps // 2
            continue
        if not math.isfinite(growth):
            return None
        twins, done = moved, done + steps
        growths.append((steps, growth))
        interval = min(2 * interval, _LONGEST_INTERVAL) if abs(growth) < 1 else interval
    settled = np.array(growths[len(growths) // 10 :]).reshape(-1, 2).sum(axis=0)
    return float(settled[1] / settled[0]) if settled[0] else None


def data_exponent(standard: Trajectories) -> float | None:
    """Rosenstein's method: how fast close returns part. `None` if there are too few, or they do not part."""
    lags = _embedding_lags(standard)
    followed = min(_LONGEST_FOLLOWED, int(standard.lengths.max()) // 8)
    rows = standard.starts(int(lags[-1]) + 1, followed)[:_MOST_POINTS]
    if followed < 4 or len(rows) < 4 * _FEWEST_PAIRS:
        return None
    radius = math.sqrt(len(lags) * standard.width)
    first, second = _close_returns(standard.states, rows, lags, _CLOSE * radius)
    if len(first) < _FEWEST_PAIRS:
        return None
    spread: list[float] = []
    while len(spread) <= followed and (not spread or spread[-1] < math.log(_CLOSE * radius)):
        gaps = _points(standard.states, first + len(spread), lags) - _points(
            standard.states, second + len(spread), lags
        )
        spread.append(float(np.log(np.maximum(np.linalg.norm(gaps, axis=1), 1e-300)).mean()))
    # The first doubling is noise, and pairs turning towards the fastest direction.
    growing = np.array(spread[int(np.argmax(np.array(spread) > spread[min(1, len(spread) - 1)] + math.log(2))) :])
    if len(growing) == len(spread) or len(growing) < 3 or growing[-1] - growing[0] < 0.7:
        return None
    return float(np.polyfit(np.arange(len(growing)), growing, 1)[0])


def _embedding_lags(standard: Trajectories) -> Integers:
    """Fewer than three variables are taken to be part of a larger state, which their past stands in for."""
    if standard.width >= 3:
        return np.zeros(1, dtype=np.int64)
    return np.arange(4 // standard.width) * max(1, round(_DELAY * decorrelation_time(standard)))


def _points(states: Floats, rows: Integers, lags: Integers) -> Floats:
    return np.take(states, rows[:, None] - lags, axis=0).reshape(len(rows), -1)


def _close_returns(states: Floats, rows: Integers, lags: Integers, within: float) -> tuple[Integers, Integers]:
    """Pairs of one early and one late row, so that neighbours in time are not taken for returns."""
    from scipy.spatial import KDTree

    early, late = np.split(rows, [3 * len(rows) // 4])
    late = late[len(late) // 10 :: max(1, len(late) // _PAIRS)]
    distances, nearest = KDTree(_points(states, early, lags)).query(
        _points(states, late, lags), distance_upper_bound=within
    )
    close = np.isfinite(distances) & (distances > 0)
    return late[close], early[np.asarray(nearest)[close]]
