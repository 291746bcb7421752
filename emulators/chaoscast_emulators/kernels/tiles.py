"""A tile of a matrix product in double precision, as LLVM vector code that keeps its sums in registers."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.compiler import inlined

TILE_ROWS, TILE_COLUMNS = 4, 16
_VECTOR = ir.VectorType(ir.DoubleType(), TILE_COLUMNS)
_FIRST_LANE = ir.VectorType(cgutils.int32_t, TILE_COLUMNS)(0)


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def pointer(array: int, *offsets: Any) -> Any:
        at = context.make_array(signature.args[array])(context, builder, arguments[array]).data
        for offset in offsets:
            at = builder.gep(at, [offset])
        return at

    def vector(array: int, row: Any) -> Any:
        return builder.bitcast(pointer(array, builder.mul(row, cgutils.intp_t(TILE_COLUMNS))), _VECTOR.as_pointer())

    _, _, starts, first, _, depth = arguments
    places = [vector(0, cgutils.intp_t(row)) for row in range(TILE_ROWS)]
    totals = [cgutils.alloca_once_value(builder, builder.load(place, align=8, typ=_VECTOR)) for place in places]
    with cgutils.for_range(builder, depth) as loop:
        weights = builder.load(vector(4, loop.index), align=8, typ=_VECTOR)
        for total, start in zip(totals, cgutils.unpack_tuple(builder, starts), strict=True):
            value = builder.load(pointer(1, start, first, loop.index))
            one = builder.insert_element(_VECTOR(ir.Undefined), value, cgutils.int32_t(0))
            term = builder.fmul(builder.shuffle_vector(one, one, _FIRST_LANE), weights)
            builder.store(builder.fadd(builder.load(total), term), total)
    for total, place in zip(totals, places, strict=True):
        builder.store(builder.load(total), place, align=8)
    return context.get_dummy_value()


def _typed(typing_context: Any, tile: Any, rows: Any, starts: Any, first: Any, panel: Any, depth: Any) -> Any:
    return types.void(tile, rows, starts, first, panel, depth), _emit


add_product = cast("Callable[..., None]", intrinsic(_typed))
"""Adds to `tile` the product of `depth` columns of `rows`, from `first` on, with `panel` (depth, TILE_COLUMNS).

The rows begin at the offsets `starts`. Each sum is taken in order, so it does not depend on its place in the tile.
"""


@inlined
def copy_lanes(target: Floats, at: int, source: Floats, start: int, most: int) -> None:
    """Copies a tile's width of values, or `most` if that is less. Unsigned indices need no test for wrapping."""
    if most >= TILE_COLUMNS:
        for lane in range(TILE_COLUMNS):
            target[np.uint64(at + lane)] = source[np.uint64(start + lane)]
    else:
        for lane in range(most):
            target[at + lane] = source[start + lane]
