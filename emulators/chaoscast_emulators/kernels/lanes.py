"""`Lanes`: eight doubles that a kernel treats as one number, and that the processor keeps in its vector registers.

Loops over a few values are too short for the compiler to vectorise well by itself. Tables that are read as lanes have
rows of a whole number of them, as `room` and `padded` make.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.compiler import borrowing, inlined

WIDTH = 8
VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class Lanes(Protocol):
    """For annotations. In arithmetic a float stands for itself in every lane."""

    def __add__(self, other: Self | float, /) -> Self: ...
    def __sub__(self, other: Self | float, /) -> Self: ...
    def __mul__(self, other: Self | float, /) -> Self: ...
    def __truediv__(self, other: Self | float, /) -> Self: ...


Number = TypeVar("Number", float, Lanes)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def broadcast(builder: Any, value: Any, other: Any) -> Any:
    """`value` in every lane, if `other` has lanes."""
    if value.type == other.type or other.type != VECTOR:
        return value
    one = builder.insert_element(VECTOR(ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, WIDTH)(0))


def _arithmetic(instruction: str, *operators: Any) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _LANES if left == _LANES and right in (_LANES, types.float64) else None

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        right = broadcast(builder, operands[1], operands[0])
        return getattr(builder, instruction)(operands[0], right, flags=["contract"])  # fused, but never reordered

    for each in operators:
        type_callable(each)(lambda context: typer)
        for right in _LANES, types.float64:
            lower_builtin(each, _LANES, right)(lower)


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul)
_arithmetic("fdiv", operator.truediv)


def emitted(result: Any = None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes a function for kernels of one that emits LLVM code. Its `result` is by default of its first operand's type.

    An array and the indices that follow it arrive as one pointer.
    """

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands, given = [], zip(signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True)
            for kind, value in given:
                if isinstance(kind, types.Array):
                    indices = [context.cast(builder, *next(given)[::-1], types.intp) for _ in range(kind.ndim)]
                    array = context.make_array(kind)(context, builder, value)
                    value = cgutils.get_item_pointer(context, builder, kind, array, indices)
                operands.append(value)
            return emit(builder, *operands) or context.get_dummy_value()

        def typed(typing_context: Any, *operands: Any) -> Any:
            return (result or operands[0])(types.StarArgTuple(operands)), generate

        return cast("Callable[..., Any]", intrinsic(typed))

    return decorate


def _call(builder: Any, name: str, value: Any) -> Any:
    name = f"llvm.{name}.{f'v{WIDTH}' * (value.type == VECTOR)}f64"
    signature = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [value])


@emitted(_LANES)
def load(builder: Any, pointer: Any) -> Any:
    """`load(table, row, column)`: the values from that column on."""
    return builder.load(builder.bitcast(pointer, VECTOR.as_pointer()), align=8, typ=VECTOR)


@emitted(types.void)
def store(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, VECTOR.as_pointer()), align=8)


@emitted(_LANES)
def gather(builder: Any, first: Any, indices: Any) -> Any:
    """`gather(values, 0, indices, at)`: the values at the unsigned indices from `at` on."""
    found = VECTOR(ir.Undefined)
    for lane in map(cgutils.int32_t, range(WIDTH)):
        index = builder.zext(builder.load(builder.gep(indices, [lane])), cgutils.intp_t)
        found = builder.insert_element(found, builder.load(builder.gep(first, [index])), lane)
    return found


@emitted(_LANES)
def repeated(builder: Any, value: Any) -> Any:
    return broadcast(builder, value, VECTOR(0.0))


@emitted(types.float64)
def lane(builder: Any, values: Any, at: Any) -> Any:
    return builder.extract_element(values, at)


@emitted(types.float64)
def total(builder: Any, sums: Any) -> Any:
    """The sum of the lanes."""
    while (half := sums.type.count // 2) > 0:
        picks = (ir.VectorType(cgutils.int32_t, half)(list(range(first, first + half))) for first in (0, half))
        sums = builder.fadd(*(builder.shuffle_vector(sums, sums, pick) for pick in picks))
    return builder.extract_element(sums, cgutils.int32_t(0))


@emitted()
def where_less(builder: Any, value: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    """`then if value < bound else otherwise`. This and the rest take a float or lanes."""
    bound, then, otherwise = (broadcast(builder, each, value) for each in (bound, then, otherwise))
    return builder.select(builder.fcmp_ordered("<", value, bound), then, otherwise)


@emitted()
def clip(builder: Any, value: Any, low: Any, high: Any) -> Any:
    """NaN stays NaN."""
    for beyond, bound in ("<", broadcast(builder, low, value)), (">", broadcast(builder, high, value)):
        value = builder.select(builder.fcmp_ordered(beyond, value, bound), bound, value)
    return value


@emitted()
def power_of_two(builder: Any, whole: Any) -> Any:
    """Adding 2⁵² + 1023 to a whole number n leaves the exponent field of 2ⁿ in the lowest bits."""
    words = ir.VectorType(ir.IntType(64), WIDTH) if whole.type == VECTOR else ir.IntType(64)
    bits = builder.bitcast(builder.fadd(whole, whole.type(2.0**52 + 1023)), words)
    return builder.bitcast(builder.shl(bits, words(52)), whole.type)


@emitted(types.void)
def keep_loops_plain(builder: Any) -> None:
    """For a kernel, and each piece, that uses lanes throughout. Unrolled, short loops spend their time starting."""
    builder.function.attributes.add("optsize")


absolute = emitted()(lambda builder, value: _call(builder, "fabs", value))
rounded = emitted()(lambda builder, value: _call(builder, "rint", value))
sqrt = emitted()(lambda builder, value: _call(builder, "sqrt", value))


@inlined
def room(rows: int, columns: int) -> Floats:
    """Zeros, with the columns rounded up to whole lanes. No lanes straddle two lines of the cache."""
    columns += -columns % WIDTH
    spare = np.zeros(rows * columns + WIDTH)
    first = -np.int64(spare.ctypes.data) // 8 % WIDTH
    return spare[first : first + rows * columns].reshape(rows, columns)


@borrowing
def copy(source: Floats, target: Floats) -> None:
    """As many values as both have."""
    for at in range(min(len(source), len(target))):
        target[at] = source[at]


@inlined
def padded(table: Floats) -> Floats:
    whole = room(len(table), table.shape[1])
    for row in range(len(table)):
        copy(table[row], whole[row])
    return whole


@inlined
def dot(table: Floats, row: int, values: Floats) -> float:
    """Of a row with `values`. Four sums run side by side, since each must wait for its last addition."""
    a = b = c = d = repeated(0.0)
    whole = len(values) - len(values) % (4 * WIDTH)
    for at in range(0, whole, 4 * WIDTH):
        a += load(table, row, at) * load(values, at)
        b += load(table, row, at + WIDTH) * load(values, at + WIDTH)
        c += load(table, row, at + 2 * WIDTH) * load(values, at + 2 * WIDTH)
        d += load(table, row, at + 3 * WIDTH) * load(values, at + 3 * WIDTH)
    for at in range(whole, len(values), WIDTH):
        a += load(table, row, at) * load(values, at)
    return float(total((a + b) + (c + d)))
