"""Fixed steps through the equations of a known system. Each system is compiled when it is first simulated."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache

import numpy as np
from numba.extending import register_jitable

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.compiler import kernel


@cache
def compiled(equations: Callable[..., None], fixed_size: int, euler: bool) -> Callable[..., None]:
    """A loop with `equations` inlined, that fills a (row, state) tape from its first row."""
    register_jitable(forceinline=True, error_model="numpy", fastmath={"contract"})(equations)

    def run(constants: Floats, tape: Floats, parameters: Floats, step: float, substeps: int) -> None:
        size = fixed_size or tape.shape[1]
        state, probe, rates, total = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
        held = np.empty(parameters.shape[1])
        half, third, sixth = step / 2, step / 3, step / 6
        for i in range(size):
            state[i] = tape[0, i]
        for row in range(len(tape) - 1):
            if row < len(parameters):
                for i in range(len(held)):
                    held[i] = parameters[row, i]
            for _ in range(substeps):
                equations(constants, held, state, rates)
                if euler:
                    for i in range(size):
                        state[i] += step * rates[i]
                    continue
                for i in range(size):
                    probe[i], total[i] = state[i] + half * rates[i], state[i] + sixth * rates[i]
                equations(constants, held, probe, rates)
                for i in range(size):
                    probe[i], total[i] = state[i] + half * rates[i], total[i] + third * rates[i]
                equations(constants, held, probe, rates)
                for i in range(size):
                    probe[i], total[i] = state[i] + step * rates[i], total[i] + third * rates[i]
                equations(constants, held, probe, rates)
                for i in range(size):
                    state[i] = total[i] + sixth * rates[i]
            for i in range(size):
                tape[row + 1, i] = state[i]

    # The name picks the cache file: each system gets its own, and a new one when its equations change.
    run.__qualname__ = f"run_{zlib.crc32(inspect.getsource(equations).encode()):x}_{fixed_size}_{euler}"
    return kernel("void(f8[::1], f8[:, ::1], f8[:, ::1], f8, i8)")(run)
