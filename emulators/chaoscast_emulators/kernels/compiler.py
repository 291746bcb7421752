"""The one way in which this package calls numba."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import resolve_name
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered and fused, which lets loops use SIMD. NaN and infinity keep their meaning: they are how
# divergence shows.
_REORDER = {"contract", "reassoc", "nsz"}


def kernel(signature: str, *, reorder: bool = True) -> Callable[[Function], Function]:
    """A loop that Python calls. It releases the GIL, and is cached on disk."""

    def compiled(function: Function) -> Function:
        dispatcher = numba.njit(function, nogil=True, error_model="numpy", fastmath=_REORDER if reorder else False)
        dispatcher._cache = _Cache(function)
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return cast("Function", dispatcher)

    return compiled


def inlined(function: Function) -> Function:
    """A piece of a kernel. It must stand in the kernel's package."""
    return cast("Function", numba.njit(function, forceinline=True, error_model="numpy", fastmath=_REORDER))


def borrowing(function: Function) -> Function:
    """An inlined piece that allocates nothing. Counting references to its arrays would triple a short step's time."""
    piece = inlined(function)
    cast("Any", piece).targetoptions["_nrt"] = False
    return piece


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own looks at a kernel's file alone, and would keep the old code of a piece from another."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return *super()._index_key(signature, codegen), _fingerprint(self._py_func)


def _fingerprint(function: Any) -> str:
    """Of this module, those of the function and of any that it closes over, and their imports from their packages."""
    enclosed = filter(inspect.isfunction, (cell.cell_contents for cell in function.__closure__ or ()))
    waiting, found = [each.__module__ for each in (kernel, function, *enclosed)], set()
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _siblings(name)
    return hashlib.sha256("".join(map(_source, sorted(found))).encode()).hexdigest()


@cache
def _source(module: str) -> str:
    return inspect.getsource(sys.modules[module])


@cache
def _siblings(module: str) -> list[str]:
    package = module.rpartition(".")[0]
    imported = _imports(module, package) if package else ()
    return [name for name in imported if name in sys.modules and name.rpartition(".")[0] == package]


def _imports(module: str, package: str) -> Iterator[str]:
    for node in ast.parse(_source(module)).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))
