"""SIMD pieces of the network kernels, written as LLVM vector code.

Each lane does the same operations in the same order, whatever the shape of the tile that it is part of. That keeps a
member's numbers independent of its batch, which neither BLAS nor the auto-vectoriser promises.
A kernel that uses them must be compiled with `reorder=False`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
HAS_WIDE_REGISTERS = bool(binding.get_host_cpu_features().get("avx512f"))
"""Whether a register holds all the lanes, and there are 32 of them."""
_SINGLES, _DOUBLES = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(32), LANES)
# 2ʳ for |r| ≤ ½, interpolated at Chebyshev points, highest power first.
_EXP2 = (0.00133908634, 0.00967603192, 0.0555035711, 0.240221075, 0.693147188, 1.00000008)


@dataclass(frozen=True)
class _Code:
    """Emits operations on vectors. A Python number stands for that value in every lane."""

    builder: Any

    def __call__(self, operation: str, *operands: Any) -> Any:
        return getattr(self.builder, operation)(*map(_vector, operands))

    def fma(self, *operands: Any) -> Any:
        vectors = [_vector(operand) for operand in operands]
        kind = vectors[0].type
        name = f"llvm.fmuladd.v{LANES}f{32 if kind == _SINGLES else 64}"
        function = cgutils.get_or_insert_function(self.builder.module, ir.FunctionType(kind, [kind] * 3), name)
        return self.builder.call(function, vectors)

    def limit(self, value: Any, beyond: str, bound: float) -> Any:
        """`bound` where the value is `beyond` it. NaN stays NaN."""
        return self("select", self.builder.fcmp_ordered(beyond, value, _vector(bound)), bound, value)

    def step(self, pointer: Any, stride: Any, count: Any = 1) -> Any:
        stride, count = (cgutils.intp_t(n) if isinstance(n, int) else n for n in (stride, count))
        return self.builder.gep(pointer, [self.builder.mul(stride, count)])

    def load(self, pointer: Any, kind: Any = _SINGLES) -> Any:
        return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=4, typ=kind)

    def store(self, value: Any, pointer: Any) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, value.type.as_pointer()), align=4)

    def broadcast(self, pointer: Any) -> Any:
        one = self.builder.insert_element(_SINGLES(ir.Undefined), self.builder.load(pointer), cgutils.int32_t(0))
        return self.builder.shuffle_vector(one, one, _WORDS(0))

    def variable(self, value: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, value)

    def accumulate(self, total: Any, left: Any, right: Any) -> None:
        self.builder.store(self.fma(left, right, self.builder.load(total)), total)

    def loop(self, count: Any) -> Any:
        return cgutils.for_range(self.builder, count)


def _vector(value: Any) -> Any:
    return _SINGLES(value) if isinstance(value, float) else value


def _emitted(emit: Callable[..., Any], result: Any = types.void) -> Callable[..., Any]:
    """An intrinsic that takes one tuple. Each array in it is followed by an offset, and `emit` gets their pointer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands: list[Any] = []
        given = iter(zip(signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True))
        for kind, value in given:
            if isinstance(kind, types.Array):
                value = builder.gep(context.make_array(kind)(context, builder, value).data, [next(given)[1]])
            operands.append(value)
        return emit(_Code(builder), *operands) or context.get_dummy_value()

    def typed(typing_context: Any, operands: Any) -> Any:
        return result(operands), generate

    return cast("Callable[..., Any]", intrinsic(typed))


def tile(rows: int, panels: int) -> Callable[..., None]:
    """Multiplies `rows` rows of inputs by `panels` panels of weights, keeping the sums in registers.

    A panel is (1 + depth, LANES): the biases of LANES units, then their weights.
    """

    def emit(code: _Code, outputs: Any, width: Any, inputs: Any, stride: Any, weights: Any, depth: Any) -> None:
        panel_size = code("mul", code("add", depth, depth.type(1)), depth.type(LANES))
        biases = [code.step(weights, panel_size, panel) for panel in range(panels)]
        sums = [[code.variable(code.load(bias)) for bias in biases] for _ in range(rows)]
        with code.loop(depth) as loop:
            columns = [code.load(code.step(code.step(bias, LANES), LANES, loop.index)) for bias in biases]
            for row in range(rows):
                value = code.broadcast(code.step(code.step(inputs, stride, row), loop.index))
                for total, column in zip(sums[row], columns, strict=True):
                    code.accumulate(total, value, column)
        for row in range(rows):
            for panel, total in enumerate(sums[row]):
                code.store(code("load", total), code.step(code.step(outputs, width, row), LANES, panel))

    return _emitted(emit)


def _emit_dot(code: _Code, singles: Any, doubles: Any, vectors: Any) -> Any:
    builder, total = code.builder, code.variable(_DOUBLES(0.0))
    with code.loop(vectors) as loop:
        widened = builder.fpext(code.load(code.step(singles, LANES, loop.index)), _DOUBLES)
        code.accumulate(total, widened, code.load(code.step(doubles, LANES, loop.index), _DOUBLES))
    sums = builder.load(total)
    while (half := sums.type.count // 2) > 0:
        picks = (ir.VectorType(cgutils.int32_t, half)(list(range(first, first + half))) for first in (0, half))
        sums = builder.fadd(*(builder.shuffle_vector(sums, sums, pick) for pick in picks))
    return builder.extract_element(sums, cgutils.int32_t(0))


def _logistic(code: _Code, numerator: Any, value: Any, slope: float = 1.0) -> Any:
    """numerator / (1 + exp(−slope · value)), with the exponential as 2ⁿ · 2ʳ for a whole n."""
    power = code.limit(code.limit(code("fmul", value, -slope / math.log(2)), ">", 115.0), "<", -115.0)
    # Adding 1.5 · 2²³ rounds to a whole number, and leaves n + 127, the exponent field of 2ⁿ, in the lowest bits.
    shift = 1.5 * 2**23 + 127
    shifted = code("fadd", power, shift)
    rest = code("fsub", power, code("fsub", shifted, shift))
    series: Any = _EXP2[0]
    for coefficient in _EXP2[1:]:
        series = code.fma(series, rest, coefficient)
    whole = code.builder.bitcast(code("shl", code.builder.bitcast(shifted, _WORDS), _WORDS(23)), _SINGLES)
    return code("fdiv", numerator, code.fma(series, whole, 1.0))


def _in_place(function: Callable[[_Code, Any], Any]) -> Callable[..., None]:
    def emit(code: _Code, values: Any, vectors: Any) -> None:
        with code.loop(vectors) as loop:
            pointer = code.step(values, LANES, loop.index)
            code.store(function(code, code.load(pointer)), pointer)

    return _emitted(emit)


def _relu(code: _Code, x: Any) -> Any:
    """(x + |x|) / 2. LLVM would turn a comparison into a masked store, which is slow on AMD processors."""
    size = code.builder.bitcast(code("and_", code.builder.bitcast(x, _WORDS), _WORDS(2**31 - 1)), _SINGLES)
    return code("fmul", code("fadd", x, size), 0.5)


def _gelu(code: _Code, x: Any) -> Any:
    cubic = code("fmul", x, code.fma(code("fmul", x, x), 0.044715, 1.0))
    return _logistic(code, x, cubic, math.sqrt(8 / math.pi))


dot = _emitted(_emit_dot, types.float64)
relu = _in_place(_relu)
silu = _in_place(lambda code, x: _logistic(code, x, x))
sigmoid = _in_place(lambda code, x: _logistic(code, 1.0, x))
tanh = _in_place(lambda code, x: code("fsub", _logistic(code, 2.0, x, 2.0), 1.0))
gelu = _in_place(_gelu)
