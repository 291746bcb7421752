"""Machine code for one sample of a small polynomial model, made when a model with its terms first runs.

A loop over a table of terms waits for memory at every product. Straight-line code keeps all in registers, and each
lane is a member, so that eight take no longer than one. Making it takes about 20 ms.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from chaoscast_emulators.kernels.lanes import VECTOR, broadcast, emitted

_POINTER, _FUSED = ir.DoubleType().as_pointer(), ["contract"]
SIGNATURE = ir.FunctionType(ir.VoidType(), [_POINTER, _POINTER, _POINTER, cgutils.intp_t])
"""The inputs (input, lane), whose states it advances; the coefficients (state, term); and the `stage_weights`
(stage, 2) with their count."""


class Code(NamedTuple):
    address: int
    engine: Any
    """Owns the memory at the address."""


class Structure(NamedTuple):
    parents: tuple[int, ...]
    factors: tuple[int, ...]
    used: tuple[tuple[int, ...], ...]
    """For each state, the terms whose coefficient is not 0."""
    inputs: int


@lru_cache(maxsize=256)
def code_for(structure: Structure) -> Code:
    module = ir.Module()
    module.triple = binding.get_process_triple()
    _emit(ir.Function(module, SIGNATURE, "sample"), *structure)
    machine = binding.Target.from_triple(module.triple).create_target_machine(
        cpu=binding.get_host_cpu_name(), features=binding.get_host_cpu_features().flatten(), opt=1, jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), machine)
    return Code(engine.get_function_address("sample"), engine)


def _emit(
    function: Any, parents: tuple[int, ...], factors: tuple[int, ...], used: Sequence[Sequence[int]], inputs: int
) -> None:
    (table, coefficients, weights, stages), states = function.args, len(used)
    entry, loop, end = (function.append_basic_block() for _ in range(3))
    builder, zero = ir.IRBuilder(entry), VECTOR(0.0)

    def number(pointer: Any, at: int) -> Any:
        return builder.load(builder.gep(pointer, [cgutils.intp_t(at)]))

    def times(lanes: Any, factor: Any) -> Any:
        return builder.fmul(lanes, broadcast(builder, factor, lanes), flags=_FUSED)

    def plus(*parts: Any) -> Any:
        """In halves, so that few additions wait for each other."""
        half = len(parts) // 2
        return builder.fadd(plus(*parts[:half]), plus(*parts[half:]), flags=_FUSED) if half else parts[0]

    def carried(first: Any) -> Any:
        variable = builder.phi(first.type)
        variable.add_incoming(first, entry)
        return variable

    rows = [builder.gep(builder.bitcast(table, VECTOR.as_pointer()), [cgutils.intp_t(i)]) for i in range(inputs)]
    given = [builder.load(row, align=8, typ=VECTOR) for row in rows]
    builder.branch(loop)
    builder.position_at_end(loop)
    left, own = carried(stages), carried(weights)
    probes, starts, changes = ([*map(carried, each)] for each in (given[:states], given[:states], [zero] * states))
    share, offset, values = number(own, 0), number(own, 1), [VECTOR(1.0)]
    closes = builder.fcmp_ordered("==", offset, offset.type(0))
    for parent, factor in zip(parents[1:], factors[1:], strict=True):
        values.append(times(values[parent], [*probes, *given[states:]][factor]))
    for i, (probe, start, change) in enumerate(zip(probes, starts, changes, strict=True)):
        rate = plus(*(times(values[at], number(coefficients, i * len(values) + at)) for at in used[i] or [0]))
        base = builder.select(closes, plus(start, change), start)
        onward = plus(base, times(rate, builder.select(closes, share, offset)))
        probe.add_incoming(onward, loop)
        start.add_incoming(builder.select(closes, onward, start), loop)
        change.add_incoming(builder.select(closes, zero, plus(change, times(rate, share))), loop)
        builder.store(onward, rows[i], align=8)
    own.add_incoming(builder.gep(own, [cgutils.intp_t(2)]), loop)
    left.add_incoming(builder.sub(left, left.type(1)), loop)
    builder.cbranch(builder.icmp_signed(">", left, left.type(1)), loop, end)
    ir.IRBuilder(end).ret_void()


@emitted(types.void)
def run_code(builder: Any, address: Any, *arguments: Any) -> None:
    builder.call(builder.inttoptr(address, SIGNATURE.as_pointer()), arguments)
