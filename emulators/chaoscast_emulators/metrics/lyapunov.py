"""Lyapunov exponents, per step: the spectrum of a model, and the largest of data."""

import math

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.metrics.autocorrelation import decorrelation_time

_NUDGE = 1e-4  # well above the rounding of a network in single precision
_MOST_RESCALINGS, _LONGEST_INTERVAL = 3000, 256
_VANISHED = -20.0  # the logarithm of a shrinking in one step that leaves only rounding
_FLAT = 0.002  # of the strongest exponent: a cycle's zero is measured no better than this
_MOST_POINTS, _PAIRS, _FEWEST_PAIRS, _LONGEST_FOLLOWED = 100_000, 1000, 50, 2000
_DELAY = 0.6  # decorrelation times: a smooth signal still has a correlation of about 0.7 there
_CLOSE = 0.1  # of the attractor's radius


def model_exponents(stepper: Stepper, carry: Floats, forcing: Floats, width: int, seed: int, count: int = 1) -> Floats:
    """Up to `count`, largest first, by Benettin's method: twins run beside one member, and are set at right angles
    again whenever they have drifted. There are none if the run diverges.

    `forcing` is (step, forcing). The first tenth of the run turns the twins towards the fastest directions. Those
    that shrink too fast to be measured are left out.
    """
    count = min(count, carry.shape[1])
    drive, done = np.tile(forcing, (1 + count, 1, 1)), min(count, len(forcing))
    # Nudges to the state, over several steps, reach all that the carry remembers and nothing else in it.
    nudges = _NUDGE * np.random.default_rng(seed).standard_normal((1 + count, done, width))
    nudges[0] = 0
    twins, interval = stepper.advance(np.repeat(carry, 1 + count, axis=0), drive[:, :done], nudges)[0], 1
    directions, _ = _orthogonal(twins)
    growths: list[Floats] = []
    while done < len(forcing) and len(growths) < _MOST_RESCALINGS:
        steps = min(interval, len(forcing) - done)
        twins = np.vstack([twins[0], twins[0] + _NUDGE * directions])
        moved, _ = stepper.advance(twins, drive[: len(twins), done : done + steps])
        turned, growth = _orthogonal(moved)
        if steps > 1 and not (growth.min() > -3 and growth.max() < 4):
            interval = steps // 2
            continue
        if not (measured := int(np.logical_and.accumulate(growth > _VANISHED).sum())):
            return np.empty(0)
        twins, directions, done = moved, turned[:measured], done + steps
        growths.append(np.append(steps, growth))
        interval = min(2 * interval, _LONGEST_INTERVAL) if np.abs(growth).max() < 1 else interval
    settled = [each[: 1 + len(directions)] for each in growths[len(growths) // 10 :]]
    totals = np.sum(settled, axis=0) if settled else np.ones(1)
    return np.asarray(-np.sort(-totals[1:] / totals[0]))


def _orthogonal(twins: Floats) -> tuple[Floats, Floats]:
    """The directions of the others from the first, and the logarithm of each one's new length in nudges."""
    with np.errstate(all="ignore"):
        directions, triangle = np.linalg.qr(np.nan_to_num(twins[1:] - twins[0], nan=0, posinf=0, neginf=0).T)
        return directions.T, np.log(np.abs(triangle.diagonal()) / _NUDGE)


def kaplan_yorke(exponents: Floats, complete: bool) -> float | None:
    """The dimension of the volumes that neither grow nor shrink. It is not known if all that were measured grow."""
    sums = np.cumsum(exponents)
    if (whole := int((sums >= -_FLAT * np.abs(exponents).max(initial=0)).sum())) == len(exponents):
        return float(whole) if complete and whole else None
    return float(whole + max(sums[whole - 1], 0) / -exponents[whole]) if whole else 0.0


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
