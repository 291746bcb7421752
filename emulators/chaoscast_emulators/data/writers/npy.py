"""The states alone, as a NumPy array."""

import io
from collections.abc import Iterator

import numpy as np

from chaoscast_emulators.data.writers.export import Export


def write(export: Export) -> Iterator[bytes]:
    """Equal fragments are stacked. Unequal ones follow each other, with a row of NaN in between."""
    lengths, width = np.diff(export.bounds), len(export.schema.variables)
    is_ragged = len(np.unique(lengths)) > 1
    if is_ragged or not export.is_fragmented:
        shape: tuple[int, ...] = (export.rows + is_ragged * (len(lengths) - 1), width)
    else:
        shape = (len(lengths), int(lengths[0]), width)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    yield header.getvalue()
    fragment = 0
    for block in export.blocks():
        states = block.states
        if is_ragged and len(states):
            states = np.insert(states, np.flatnonzero(np.diff(block.fragments, prepend=fragment)), np.nan, axis=0)
            fragment = block.fragments[-1]
        yield states.astype("<f8", copy=False).tobytes()
