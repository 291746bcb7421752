"""Gradient-free training of a time-delay machine, one parameter at a time."""

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import Floats, Integers, Singles
from chaoscast_emulators.kernels.compiler import inlined, kernel
from chaoscast_emulators.kernels.simd import LANES, tanh

GAIN, THRESHOLD = -1, -2
"""Picks that stand for β and b. Any other is the index of a ν."""


@kernel("void(f4[::1], f4[::1], f4, f4)", reorder=False)
def _respond(outputs: Singles, sums: Singles, gain: float, threshold: float) -> None:
    """`outputs` may be longer than `sums`, and is a multiple of LANES."""
    for window in range(len(sums)):
        outputs[window] = gain * (sums[window] - threshold)
    tanh((outputs, 0, len(outputs) // LANES))


@inlined
def _products(new: Singles, old: Singles, pull: Singles) -> tuple[float, float]:
    along, square = np.float32(0), np.float32(0)
    for window in range(len(pull)):
        change = new[window] - old[window]
        along += change * pull[window]
        square += change * change
    return float(along), float(square)


@inlined
def _subtract(misses: Singles, new: Singles, old: Singles, factor: float) -> None:
    single = np.float32(factor)
    for window in range(len(misses)):
        misses[window] -= single * (new[window] - old[window])


@kernel(
    "void(f4[::1], u4[::1], i8[::1], f4[:, ::1], f4[:, ::1], f8[::1], "
    "f4[:, ::1], f4[:, ::1], f4[::1], f4[::1], i8[::1], i8[:, ::1], f4[:, ::1])"
)
def mutate(
    table: Singles,
    places: NDArray[np.uint32],
    offsets: Integers,
    sums: Singles,
    misses: Singles,
    bounds: Floats,
    mu: Singles,
    nu: Singles,
    beta: Singles,
    b: Singles,
    units: Integers,
    picks: Integers,
    draws: Singles,
) -> None:
    """Visits each of `units`, and keeps every redrawn parameter that does not raise the squared error.

    A visit tries the unit's μ for each output, then its row of `picks`; `draws` has the new values in that order.
    Parameters are shares of their `bounds`. Input `k` of a window is `table[offsets[k] + places[window]]`.
    `sums` (unit, window) holds Σ ν x and `misses` (output, window) the errors, so a try is one pass over the windows.
    """
    outputs, count = misses.shape
    mu_bound, nu_bound, beta_bound, b_bound = bounds[0], bounds[1], bounds[2], bounds[3]
    work = np.zeros((4, count + -count % LANES), np.float32)
    zero, before, now, tried = work[0], work[1], work[2], work[3]
    pull, moved = np.empty(count, np.float32), np.empty(count, np.float32)
    for visit, unit in enumerate(units):
        own = sums[unit]
        _respond(now, own, beta_bound * beta[unit], b_bound * b[unit])
        # Whatever the number of outputs, the cost depends on this unit only through `pull` and `weight`.
        weight = 0.0
        for window in range(count):
            before[window], pull[window] = now[window], 0
        for output in range(outputs):
            change = mu_bound * (np.float64(draws[visit, output]) - mu[unit, output])
            along, square = _products(now, zero, misses[output])
            if change * change * square <= 2 * change * along:
                mu[unit, output] = draws[visit, output]
                _subtract(misses[output], now, zero, change)
            _subtract(pull, zero, misses[output], mu_bound * mu[unit, output])
            weight += (mu_bound * mu[unit, output]) ** 2
        for attempt, pick in enumerate(picks[visit]):
            draw = draws[visit, outputs + attempt]
            if pick >= 0:
                shift, column = np.float32(nu_bound * (draw - nu[unit, pick])), table[offsets[pick] :]
                for window in range(count):
                    moved[window] = own[window] + shift * column[places[window]]
            gain, threshold = draw if pick == GAIN else beta[unit], draw if pick == THRESHOLD else b[unit]
            _respond(tried, moved if pick >= 0 else own, beta_bound * gain, b_bound * threshold)
            along, square = _products(tried, now, pull)
            if weight * square <= 2 * along:
                _subtract(pull, tried, now, weight)
                now, tried, beta[unit], b[unit] = tried, now, gain, threshold
                if pick >= 0:
                    nu[unit, pick] = draw
                    for window in range(count):
                        own[window] = moved[window]
        for output in range(outputs):
            _subtract(misses[output], now, before, mu_bound * mu[unit, output])
