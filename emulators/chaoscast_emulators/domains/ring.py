from collections.abc import Sequence

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.domains.domain import Domain
from chaoscast_emulators.domains.lattice import Lattice, common_stem, unused


class Ring(Domain):
    """Evenly spaced sites on a circle, which obey the same law wherever they lie."""

    has_sites = True
    pooled = True
    periodic = True

    @property
    def wavenumbers(self) -> range:
        return range(self.width // 2 + 1)

    def lattice(self, variables: Sequence[str], forcings: Sequence[str]) -> Lattice:
        return Lattice((unused(common_stem(variables), forcings),), ("i",), (self.width,), (1.0,), (True,))


def rotation_invariants(rings: Floats) -> Floats:
    """The mean, the amplitude of each wave, and the two extremes, along the last axis."""
    with np.errstate(all="ignore"):
        waves = np.fft.rfft(rings, norm="ortho")
        extremes = [rings.min(axis=-1, keepdims=True), rings.max(axis=-1, keepdims=True)]
        return np.concatenate([waves[..., :1].real, np.abs(waves[..., 1:]), *extremes], axis=-1)
