"""The one way in which this package calls numba."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered and fused, which lets loops use SIMD. NaN and infinity keep their meaning: they are how
# divergence shows.
_REORDER = {"contract", "reassoc", "nsz"}


def kernel(signature: str, *, reorder: bool = True) -> Callable[[Function], Function]:
    """A loop that Python calls. It releases the GIL, and is cached on disk."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": _REORDER if reorder else False}
    return cast("Callable[[Function], Function]", numba.njit(signature, **options))


def inlined(function: Function) -> Function:
    """A piece of a kernel. The disk cache of a kernel in another file does not notice changes to it."""
    return cast("Function", numba.njit(function, forceinline=True, error_model="numpy", fastmath=_REORDER))
