"""What a network learns from: noisy windows and their targets, gathered a batch at a time."""

import math
import zlib
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from chaoscast_emulators.base import Floats, Integers, Singles
from chaoscast_emulators.training.network import input_columns
from chaoscast_emulators.training.windows import Windows

_NOISE_POOL = 1 << 18
_BATCH_VALUES = 2_000_000


class Recipe(NamedTuple):
    increments: bool
    noise: float
    """The standard deviation of the noise on the states of a window."""


class Examples:
    def __init__(self, windows: Windows, recipe: Recipe, ring: bool, rng: np.random.Generator) -> None:
        data = windows.data
        self.windows, self.recipe, self.ring, self.rng = windows, recipe, ring, rng
        self.columns = input_columns(len(windows.lags), data.width, data.forcing.shape[1], ring)
        self.sites, self.channels = self.columns.shape
        self.outputs = data.width // self.sites
        self.is_forcing = self.columns[0] % windows.table.shape[1] >= data.width
        self._pool = np.empty(0, np.float32)
        # With time reversed, a window is a slice that runs forwards, which numpy copies far faster than it indexes.
        backwards = windows.table[::-1].astype(np.float32)
        spans = sliding_window_view(backwards, int(windows.lags[-1]) + 1, axis=0).transpose(0, 2, 1)
        self._by_row = spans[:, :: windows.lags[1] if len(windows.lags) > 1 else 1]
        targets = self.batch(windows.sample(self.batch_size(0), rng))[1].reshape(-1, self.outputs)
        self.target_scale: Floats = np.maximum(np.sqrt((targets**2).mean(axis=0)), 1e-12)

    def batch_size(self, units: int) -> int:
        """How many windows to take at once, if each site needs `units` numbers of working space."""
        return max(1, _BATCH_VALUES // (self.sites * (self.channels + units)))

    def batch(self, rows: Integers) -> tuple[Singles, Floats]:
        """Inputs (window, site, channel) and targets (window, site, output). The same rows get the same noise."""
        states = self.windows.data.states
        inputs = self._by_row[len(states) - 1 - rows]
        targets = self.windows.increments(rows) if self.recipe.increments else states[rows + 1]
        if self.recipe.noise:
            noise = self._noise((*inputs.shape[:2], states.shape[1]), zlib.crc32(rows.tobytes()))
            inputs[:, :, : states.shape[1]] += noise
            if self.recipe.increments:
                targets -= noise[:, 0]  # the step is added to the noisy present, so it must undo that noise
        flat = inputs.reshape(len(rows), -1)
        arranged = np.take(flat, self.columns, axis=1) if self.ring else flat[:, None]
        return arranged, targets.reshape(len(rows), self.sites, self.outputs)

    def _noise(self, shape: tuple[int, ...], key: int) -> Singles:
        """A stretch of a pool: drawing every number anew would cost as much as the update that uses it."""
        size = math.prod(shape)
        if len(self._pool) < size + _NOISE_POOL:
            self._pool = np.float32(self.recipe.noise) * self.rng.standard_normal(size + _NOISE_POOL, np.float32)
        first = key % _NOISE_POOL
        return self._pool[first : first + size].reshape(shape)
