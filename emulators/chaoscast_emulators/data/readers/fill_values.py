"""Numbers, such as -999, that stand for a missing value."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import Flags, InputError
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import Column, Table, counted

_NINES = [9.99, 99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 99999, 999999, 1e20, 1e30, 1e34, 1e36, 9.96921e36]
_USUAL = (*_NINES[1:], *(-nines for nines in _NINES), -32768, -32767)
_SMALL = (-1, -0.99)
_SINGLE = 1e-7
"""Marks match to single precision: -99.9 that was once a float32 stays -99.900002, whatever holds it now."""


def has_value(values: NDArray[Any], options: ReadOptions) -> Flags:
    present = ~np.isnan(values)
    rounding = max(_SINGLE, float(np.finfo(values.dtype).eps) / 2 if values.dtype.kind == "f" else 0)
    for mark in options.missing or ():
        present &= ~np.isclose(values, np.float64(mark), rtol=rounding, atol=0)
    return np.asarray(present)


def is_one_mark(values: NDArray[Any], options: ReadOptions) -> bool:
    """Whether a column holds nothing but one usual mark, as that of an instrument which the station lacks."""
    return _is_among(values[0], _USUAL, options) and bool((values == values[0]).all())


def unnamed_marks(known: NDArray[Any], options: ReadOptions) -> list[float]:
    """The extremes of a column's values that are usual marks, and lie apart from the rest."""
    marks = []
    for extreme in {known.min(), known.max()} if len(known) else ():
        if not ((is_small := _is_among(extreme, _SMALL, options)) or _is_among(extreme, _USUAL, options)):
            continue
        others = known[known != extreme].astype(np.float64)
        if not len(others) or not np.ptp(others):
            continue
        # The gap may be small beside the range of a quantity that is never negative, such as a river's flow.
        is_lone = extreme < 0 <= others.min()
        if is_small:
            is_mark = is_lone and len(known) - len(others) > 2 and len(np.unique(others)) > 10
        else:
            is_mark = is_lone or np.abs(others - extreme).min() > np.ptp(others) / 2
        marks += [float(extreme)] * bool(is_mark)
    return marks


def refusal(found: dict[Column, list[float]], table: Table, known: ReadOptions) -> InputError:
    hits = [np.isin(np.asarray(column.values), marks).reshape(len(table), -1) for column, marks in found.items()]
    rows = np.asarray(np.hstack(hits).any(axis=1))
    column, (mark, *_) = next(iter(found.items()))
    first = np.argwhere(column.values == mark)[0, 0]
    marks = dict.fromkeys(f"{mark:g}" for marks in [known.missing or (), *found.values()] for mark in marks)
    holes = f"leaves holes in {counted(int(rows.sum()), 'row')} of {len(rows):,}"
    way = f"set missing to {','.join(marks)}, which {'masks those cells' if column.cells else holes}"
    return InputError(
        f"missing: {mark:g} on {table.place(int(first))}, in the column {column.name!r}, "
        f"looks like a mark for a missing value. If it is, {way}. If not, set not_missing to {mark:g}."
    )


def _is_among(value: float, marks: tuple[float, ...], options: ReadOptions) -> bool:
    is_close = partial(math.isclose, float(value), rel_tol=_SINGLE)
    return any(map(is_close, marks)) and not any(map(is_close, options.not_missing))
