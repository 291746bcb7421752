"""Fixed steps through the equations of a known system. Each system is compiled when it is first simulated."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.compiler import kernel


@intrinsic  # type: ignore[untyped-decorator]
def _stack_memory(context: Any, count: Any) -> Any:
    """Room for a literal count of floats. Unlike an array on the heap, the compiler can keep it in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(types.float64), size=count.literal_value)

    return (types.CPointer(types.float64)(count), generate) if isinstance(count, types.IntegerLiteral) else None


@cache
def compiled(equations: Callable[..., None], fixed_size: int, euler: bool) -> Callable[..., None]:
    """A loop with `equations` inlined, that fills a (row, state) tape from its first row."""
    register_jitable(forceinline=True, error_model="numpy", fastmath={"contract"})(equations)

    def run(constants: Floats, tape: Floats, parameters: Floats, step: float, substeps: int) -> None:
        size = fixed_size or tape.shape[1]
        if fixed_size:
            state, probe = carray(_stack_memory(fixed_size), size), carray(_stack_memory(fixed_size), size)
            rates, total = carray(_stack_memory(fixed_size), size), carray(_stack_memory(fixed_size), size)
        else:
            state, probe, rates, total = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
        half, third, sixth = step / 2, step / 3, step / 6
        for i in range(size):
            state[i] = tape[0, i]
        for row in range(len(tape) - 1):
            held = parameters[min(row, len(parameters) - 1)]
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
