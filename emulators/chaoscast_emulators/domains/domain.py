"""The plainest domain, a vector of unrelated variables, and the questions that every domain answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.domains.lattice import Lattice

if TYPE_CHECKING:
    from chaoscast_emulators.domains.grid import Cells

_NARROW = 8
_FEW_SITES = 3


@dataclass(frozen=True, eq=False)
class Domain:
    width: int

    has_sites: ClassVar[bool] = False
    """Whether the columns are one quantity at many places."""
    exchangeable: ClassVar[bool] = False
    """Whether the sites have no order, so that one model may serve each of them alone."""
    pooled: ClassVar[bool] = False
    """Whether all columns have the same statistics, so that they share one scale and one climate."""
    periodic: ClassVar[bool] = False
    """Whether each column lies beside the next, and the last beside the first."""

    def layout_of(self, columns: Sequence[int]) -> str:
        """What some of the columns are, or all of them in another order."""
        return "sites" if self.has_sites else "vector"

    @property
    def weights(self) -> Floats | float:
        """Each column's share in a mean over the columns, times their number."""
        return 1.0

    @property
    def gridded(self) -> tuple["Cells", ...]:
        """The variables that lie on a grid's axes."""
        return ()

    def quantities(self, names: Sequence[str]) -> dict[str, slice]:
        """The columns of each variable as the user knows it: all the cells of a gridded one, or one named column."""
        return {name: slice(at, at + 1) for at, name in enumerate(names)}

    @property
    def wavenumbers(self) -> range:
        """Those that a spectrum of one state has."""
        return range(0)

    @property
    def is_spatial(self) -> bool:
        """Whether a run is best seen as a picture over sites and time."""
        return self.has_sites and self.width > _FEW_SITES

    def lattice(self, variables: Sequence[str], forcings: Sequence[str]) -> Lattice | None:
        """The cells, if they are evenly spaced in flat space and all alike. The columns have these names."""
        return None

    @property
    def is_line(self) -> bool:
        """Whether the order of the columns is as good a picture of them as any."""
        return True

    def moments(self, states: Floats) -> tuple[Floats, Floats]:
        """The mean and the scale of standard units, for each column or, if they are pooled, for all."""
        return moments(states.reshape(-1, 1) if self.pooled else states)

    def rms(self, errors: Floats) -> Floats:
        """The weighted root mean square over the last axis, which holds the columns."""
        return np.asarray(np.sqrt(np.einsum("...i,...i->...", errors * self.weights, errors) / errors.shape[-1]))


def moments(table: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and scale. A constant one maps to exactly zero: its computed spread would be rounding."""
    columns = by_column(table)
    constant = np.ptp(columns, axis=1) == 0
    mean = np.where(constant, table[0], columns.mean(axis=1))
    return mean, np.where(constant, np.where(mean == 0, 1.0, np.abs(mean)), columns.std(axis=1))


def by_column(table: Floats) -> Floats:
    """The transpose. NumPy sums down a narrow table several times slower than along a copy of its columns."""
    return np.ascontiguousarray(table.T) if table.shape[1] <= _NARROW else table.T
