"""MATLAB files up to version 7. Each numeric vector is a column, and each matrix gives several."""

import math
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat, whosmat

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import Allowance, Column, Table, check_width, loosely
from chaoscast_emulators.data.schema import listing

_HEADER_BYTES, _COMPRESSED = 128, 15


def read_table(path: Path, options: ReadOptions, allowance: Allowance) -> Table:
    allowance.check(8 * sum(math.prod(shape) for _, shape, kind in whosmat(path) if kind != "sparse"))
    _check_unpacked(path, allowance)
    arrays = dict(_arrays(loadmat(path, simplify_cells=True)))
    wanted = {loosely(name) for name in (*(options.variables or ()), *(options.forcings or ()), options.time or "")}
    named = [len(array) for name, array in arrays.items() if {loosely(name), loosely(name) + "_1"} & wanted]
    lengths = Counter(named or map(len, arrays.values()))
    longest = max(lengths, default=0)
    if not longest or any(length != longest and (named or length > longest / 100) for length in lengths):
        held = listing([f"{name} ({len(array):,} rows)" for name, array in arrays.items()])
        raise InputError(f"variables: name real vectors or matrices of one length. The file has {held}.")
    columns: list[Column] = []
    for name, array in arrays.items():
        if len(array) == longest:
            allowance.spend(8 * array.size)
            check_width(len(columns) + array.shape[1])
            names = [f"{name}_{at + 1}" for at in range(array.shape[1])] if array.shape[1] > 1 else [name]
            columns += [Column(own, values, aliases=(name,)) for own, values in zip(names, array.T, strict=True)]
    others = [name for name, array in arrays.items() if len(array) != longest]
    return Table(columns, notes=[f"Arrays of another length were left out: {listing(others)}."] * bool(others))


def _arrays(held: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """As (time, column), where time is the longer axis. The fields of a struct are named like `run.y`."""
    for name, value in held.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim in (1, 2) and value.size:
            table = value.reshape(len(value), -1)
            if not name.startswith("__"):
                yield prefix + name, table if len(table) >= table.shape[1] else table.T


def _check_unpacked(path: Path, allowance: Allowance) -> None:
    """The shape of a struct says nothing of what it holds, so compressed parts are measured before they are read."""
    with path.open("rb") as file:
        order, size = "<" if file.read(_HEADER_BYTES).endswith(b"IM") else ">", 0
        while len(tag := file.read(8)) == 8:
            kind, length = struct.unpack(f"{order}II", tag)
            end, stream = file.tell() + length, zlib.decompressobj()
            while kind == _COMPRESSED and (packed := file.read(min(2**14, end - file.tell()))):
                allowance.check(size := size + len(stream.decompress(packed)))
            file.seek(end)
