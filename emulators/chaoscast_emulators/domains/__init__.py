"""Where a state's columns lie. Other code asks a `Domain` what it needs to know, and never tests the layout."""

from typing import Literal, TypeAlias

from chaoscast_emulators.domains.domain import Domain
from chaoscast_emulators.domains.geometry import Geometry
from chaoscast_emulators.domains.grid import Grid
from chaoscast_emulators.domains.ring import Ring
from chaoscast_emulators.domains.sites import Sites

Layout: TypeAlias = Literal["vector", "sites", "ring", "grid"]
_PLAIN: dict[Layout, type[Domain]] = {"vector": Domain, "sites": Sites, "ring": Ring}


def domain_of(layout: Layout, width: int, geometry: Geometry | None = None) -> Domain:
    """A grid's is made once, since its weights take time."""
    if geometry is None:
        return _PLAIN[layout](width)
    # Kept beside the fields, as a cached property is, so that copies of a schema share it.
    known: dict[int, Grid] = vars(geometry).setdefault("_domains", {})
    return known.get(width) or known.setdefault(width, Grid(width, geometry))
