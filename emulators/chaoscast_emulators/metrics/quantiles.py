"""Quantiles of tables with gaps. NumPy's `nanquantile` takes one column at a time, and is far slower."""

import numpy as np

from chaoscast_emulators.base import Floats


def quantiles_of(members: Floats, levels: tuple[float, ...]) -> Floats:
    """(level, step, variable), over the members (member, step, variable) that are not NaN."""
    ordered = np.sort(members, axis=0)
    places = np.multiply.outer(levels, np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0))
    below, above = (np.take_along_axis(ordered, at(places).astype(np.int64), axis=0) for at in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (places % 1))
