"""Feng et al.'s bounded machine and its trainer: redraw one parameter, and keep it unless the error rises."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.base import Floats, Integers, NamedArrays, Singles
from chaoscast_emulators.training.examples import Recipe
from chaoscast_emulators.training.network import Layer, Network
from chaoscast_emulators.training.windows import Windows

_TRIES_PER_VISIT = 16  # on one unit in a row, while its sums are in the cache
_GAIN_SHARE = _THRESHOLD_SHARE = 1 / 16
_BATCH_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class Machine:
    """output = scale · Σ μ tanh(β (Σ ν x − b)). A parameter is kept as a share of its bound, from −1 to 1."""

    mu: Singles
    """(unit, output)"""
    nu: Singles
    """(unit, input)"""
    beta: Singles
    b: Singles
    bounds: Floats
    """Of μ, ν, β and b."""
    scale: Floats
    """For each output: 1 for states, and their RMS for increments."""
    increments: bool

    def to_arrays(self) -> NamedArrays:
        return vars(self) | {"increments": np.array([self.increments])}

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> "Machine":
        mu, nu, beta, b, bounds, scale = (arrays[name] for name in ("mu", "nu", "beta", "b", "bounds", "scale"))
        return cls(mu, nu, beta, b, bounds, scale, bool(arrays["increments"][0]))

    def network(self) -> Network:
        mu_bound, nu_bound, beta_bound, b_bound = self.bounds
        gain = beta_bound * self.beta
        weights = self.nu.T * (nu_bound * gain).astype(np.float32)
        hidden = Layer(weights[None], (-b_bound * gain * self.b).astype(np.float32))
        readout = Layer((mu_bound * self.scale * self.mu)[None], np.zeros(len(self.scale)))
        return Network((hidden,), readout, "tanh", self.increments, ring=False)


class MonteCarlo:
    """Trains `machine` in place on the windows at `rows`. Shares are drawn from `levels`, if there are any."""

    def __init__(
        self,
        windows: Windows,
        rows: Integers,
        recipe: Recipe,
        units: int,
        bounds: Sequence[float],
        levels: Sequence[float] | None,
        rng: np.random.Generator,
    ) -> None:
        self._levels, self._rng = levels, rng
        width, table = windows.data.width, windows.table.T.astype(np.float32, order="C")
        if recipe.noise:
            table[:width] += recipe.noise * rng.standard_normal(table[:width].shape, np.float32)
        targets = windows.next_states(rows) - recipe.increments * table[:width, rows].T
        scale = np.maximum(np.sqrt((targets**2).mean(axis=0)), 1e-12) if recipe.increments else np.ones(width)
        mu, nu, beta, b = (self._draw(*shape) for shape in ((units, width), (units, windows.size), (units,), (units,)))
        self.machine = Machine(mu, nu, beta, b, np.array(bounds, dtype=np.float64), scale, recipe.increments)
        reach = windows.lags[-1]
        self._table, self._places = table.ravel(), (rows - reach).astype(np.uint32)
        self._offsets = ((reach - windows.lags)[:, None] + np.arange(len(table)) * table.shape[1]).ravel()
        self._sums = np.empty((units, len(rows)), np.float32)
        self._misses = (targets / scale).T.astype(np.float32, order="C")
        self._respond()

    @property
    def cost(self) -> float:
        """The mean squared error, in units of the machine's `scale`."""
        return float(np.mean(np.square(self._misses, dtype=np.float64)))

    def attempt(self, tries: int) -> None:
        """At least this many tries."""
        from chaoscast_emulators.kernels.monte_carlo import GAIN, THRESHOLD, mutate

        machine, rng = self.machine, self._rng
        units, outputs = machine.mu.shape
        visits = -(-tries // (outputs + _TRIES_PER_VISIT))
        picks = rng.integers(len(self._offsets), size=(visits, _TRIES_PER_VISIT))
        kinds = rng.random(picks.shape)
        picks[kinds < _GAIN_SHARE], picks[kinds > 1 - _THRESHOLD_SHARE] = GAIN, THRESHOLD
        mutate(
            *(self._table, self._places, self._offsets, self._sums, self._misses),
            *(machine.bounds, machine.mu, machine.nu, machine.beta, machine.b),
            *(rng.integers(units, size=visits), picks, self._draw(visits, outputs + _TRIES_PER_VISIT)),
        )

    def _respond(self) -> None:
        """Fills in the sums and errors of the first machine."""
        machine = self.machine
        mu_bound, nu_bound, beta_bound, b_bound = machine.bounds
        size = max(64, _BATCH_VALUES // max(machine.nu.shape))
        for first in range(0, len(self._places), size):
            part = slice(first, first + size)
            self._sums[:, part] = nu_bound * (machine.nu @ self._table[self._offsets[:, None] + self._places[part]])
            hidden = np.tanh(beta_bound * machine.beta[:, None] * (self._sums[:, part] - b_bound * machine.b[:, None]))
            self._misses[:, part] -= mu_bound * machine.mu.T @ hidden

    def _draw(self, *shape: int) -> Singles:
        if self._levels:
            return self._rng.choice(np.array(self._levels, np.float32), shape)
        return 2 * self._rng.random(shape, np.float32) - 1
