"""Evenly spaced cells, which is what a spatial derivative needs."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Lattice(NamedTuple):
    """Every cell holds each of the variables. The columns go by variable, and then by cell, the last axis fastest."""

    variables: tuple[str, ...]
    axes: tuple[str, ...]
    shape: tuple[int, ...]
    spacings: tuple[float, ...]
    """Negative where an axis's coordinate falls."""
    periodic: tuple[bool, ...]

    @property
    def cells(self) -> int:
        return math.prod(self.shape)


def common_stem(names: Sequence[str]) -> str:
    """A name for the quantity whose sites have these names."""
    stems = {name.rstrip("0123456789_-. ") for name in names}
    return stems.pop() if len(stems) == 1 and all(stems) else "x"


def unused(name: str, taken: Sequence[str]) -> str:
    while name in taken:
        name += "_"
    return name
