"""NumPy arrays: (time,), (time, variable) or (trajectory, time, variable), or records with named fields."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import Allowance, Column, Table, check_width


def read_table(path: Path, options: ReadOptions, allowance: Allowance) -> Table:
    with path.open("rb") as file:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(file)
    kinds = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
    if strange := [kind for kind in kinds if kind.kind not in ("biufM" if dtype.names else "biuf")]:
        raise InputError(f"file: the array holds {strange[0].name} values; only real numbers are read.")
    if not 1 <= len(shape) <= (1 if dtype.names else 3) or 0 in shape:
        raise InputError(
            f"file: the array's shape is {shape}; expected (time,), (time, variable) or (trajectory, time, variable)."
        )
    allowance.spend(8 * math.prod(shape) * len(kinds))
    check_width(shape[-1] if len(shape) > 1 else len(kinds))
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if dtype.names:
        return Table([Column(name, array[name]) for name in dtype.names])
    return _numbered(array if array.ndim > 1 else array[:, None])


def _numbered(array: NDArray[Any]) -> Table:
    length, width = array.shape[-2:]
    rows = array.reshape(-1, width)
    table = Table([Column(f"x{at}", rows[:, at], role="variable") for at in range(width)], lambda row: f"index {row}")
    if array.ndim == 3:
        table.columns.append(Column("trajectory", np.repeat(np.arange(len(array)), length), role="trajectory"))
        table.place = lambda row: f"index {divmod(int(row), length)}"
    return table
