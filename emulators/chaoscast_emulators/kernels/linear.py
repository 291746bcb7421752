"""Autoregression."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import kernel
from chaoscast_emulators.kernels.elementary import flushed


@kernel("void(f8[:, :, ::1], f8[:, :, ::1], i8[::1], f8[:, :, ::1], i8)")
def run_linear(tape: Floats, noise: Floats, lags: Integers, readout: Floats, modulators: int) -> None:
    """`readout` is (variable, 1 + modulators, 1 + window): the increment's coefficients, constant first.

    They are affine in the last `modulators` columns of the present row, which are not part of the window.
    """
    members, rows, columns = tape.shape
    width, span, plain = len(readout), lags[-1] + 1, columns - modulators
    window = np.ones(readout.shape[2])
    for member in range(members):
        for now in range(span - 1, rows - 1):
            for delay in range(len(lags)):
                for column in range(plain):
                    window[1 + delay * plain + column] = tape[member, now - lags[delay], column]
            for variable in range(width):
                state = tape[member, now, variable]
                for block in range(1 + modulators):
                    total = 0.0
                    for term in range(len(window)):
                        total += readout[variable, block, term] * window[term]
                    state += total * tape[member, now, plain + block - 1] if block else total
                if noise.size:
                    state += noise[member, now - span + 1, variable]
                tape[member, now + 1, variable] = flushed(state)
