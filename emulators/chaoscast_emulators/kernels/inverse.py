"""Inverse models: the terms of a window, and the run. `InverseSpec` says what the terms are."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import inlined, kernel
from chaoscast_emulators.kernels.elementary import flushed


@inlined
def _fill(
    terms: Floats,
    factors: Floats,
    table: Floats,
    now: int,
    lags: Integers,
    seasons: int,
    bounds: Floats,
    quadratic: int,
) -> None:
    plain = table.shape[1] - seasons
    terms[0], at = 1.0, 1
    for lag in lags:
        for column in range(plain):
            terms[at + column] = table[now - lag, column]
        at += plain
    for season in range(seasons):
        terms[at] = table[now, plain + season]
        for column in range(plain):
            terms[at + 1 + column] = terms[at] * table[now, column]
        at += 1 + plain
    for index in range(len(bounds)):
        if index < quadratic:
            value = table[now, index]
        else:
            value = table[now, index - quadratic] - table[now - lags[1], index - quadratic]
        factors[index] = min(max(value, -bounds[index]), bounds[index])
    for first in range(len(bounds)):
        for second in range(first + 1):
            terms[at + second] = factors[first] * factors[second]
        at += first + 1


@kernel("void(f8[:, ::1], f8[:, ::1], i8[::1], i8[::1], i8, f8[::1], i8)")
def fill_terms(
    design: Floats, table: Floats, rows: Integers, lags: Integers, seasons: int, bounds: Floats, quadratic: int
) -> None:
    """Writes the terms of the window that ends at each of `rows`."""
    factors = np.empty(len(bounds))
    for index in range(len(rows)):
        _fill(design[index], factors, table, rows[index], lags, seasons, bounds, quadratic)


@kernel("void(f8[:, :, ::1], f8[:, :, ::1], f8[:, ::1], i8[::1], i8, f8[::1], i8)")
def run_inverse(
    tape: Floats, noise: Floats, readout: Floats, lags: Integers, seasons: int, bounds: Floats, quadratic: int
) -> None:
    """`readout` (variable, term) gives the next state."""
    terms, factors = np.empty(readout.shape[1]), np.empty(len(bounds))
    for member in range(len(tape)):
        for now in range(lags[-1], tape.shape[1] - 1):
            _fill(terms, factors, tape[member], now, lags, seasons, bounds, quadratic)
            for variable in range(len(readout)):
                state = 0.0
                for term in range(len(terms)):
                    state += readout[variable, term] * terms[term]
                if noise.size:
                    state += noise[member, now - lags[-1], variable]
                tape[member, now + 1, variable] = flushed(state)
