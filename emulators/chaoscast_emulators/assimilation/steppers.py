"""Forecasts that begin with an estimate of the present state from the whole history."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chaoscast_emulators.assimilation.kalman import Filter, Record
from chaoscast_emulators.assimilation.noise import MEMORY, differences
from chaoscast_emulators.base import Floats, Integers

_RING_MEMORY = 40  # a row of a ring costs as much as a hundred of a small vector
_ORDER = 8
_CLEANER = 0.1**2


@dataclass(frozen=True, eq=False)
class FilteringStepper:
    """The carry is the state, hidden part included."""

    filter: Filter

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        if self.filter.is_exact or (histories.shape[1] == 1 and not len(self.filter.hidden_bounds)):
            return histories[:, -1].copy()
        memory = _RING_MEMORY if self.filter.dynamics.is_ring else MEMORY
        return np.stack(list(map(self._present, histories[:, -memory:], forcing[:, -memory:])))

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        return self.filter.dynamics.advance(carry, forcing, noise, self.filter.width)

    def covariances(self, histories: Floats, forcing: Floats) -> Floats:
        """(member, state, state): of the error in each start. The filter must be one patch, and not exact."""
        size, opens = self.filter.dynamics.size, np.arange(min(histories.shape[1], MEMORY)) == 0
        records = (Record.of(*rows, opens) for rows in zip(histories[:, -MEMORY:], forcing[:, -MEMORY:], strict=True))
        return np.array(
            [self.filter.track(each, moments=True).moments[-1, :, 2 * size : -1].copy() for each in records]
        )

    @cached_property
    def _patches(self) -> tuple[Filter, Integers]:
        return self.filter.in_patches()

    def _present(self, history: Floats, forcing: Floats) -> Floats:
        if not len(self.filter.hidden_bounds) and self._is_clean(history):
            return np.asarray(history[-1])
        patch, columns = self._patches
        opens, interior = np.arange(len(history)) == 0, slice(patch.seam, patch.dynamics.size - patch.seam)
        parts = [patch.track(Record.of(history[:, sites], forcing, opens)).states[-1, interior] for sites in columns]
        return np.concatenate(parts)[: self.filter.dynamics.size]

    def _is_clean(self, history: Floats) -> bool:
        """Whether the history holds far less noise than the training data did, so that filtering could only harm."""
        if len(history) < 2 * _ORDER:
            return False
        with np.errstate(all="ignore"):
            return bool(np.mean(differences(history, _ORDER) ** 2) < _CLEANER * self.filter.observation_noise.mean())
