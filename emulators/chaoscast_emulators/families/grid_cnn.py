"""What the family `cnn` is on a grid."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Integers, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.domains.mesh import Mesh
from chaoscast_emulators.families.network import MOST_VALUES
from chaoscast_emulators.families.spec import expect
from chaoscast_emulators.kernels.stepper import Stepper, WindowStepper
from chaoscast_emulators.training.network import Network
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows

if TYPE_CHECKING:
    from chaoscast_emulators.families.cnn import CnnSpec

_TILE_SITES, _BATCH_SITES = 4096, 2048
_UNROLL, _SINGLE_SHARE = 4, 0.8
_WORK, _FEWEST_UPDATES, _MOST_EPOCHS, _LOOKS = 2e11, 300, 100, 8
_HELD_SHARE, _WATCHED_SITES = 0.1, 30_000
_RATE = 0.005


@dataclass(frozen=True, eq=False)
class GridCnn:
    """Beside the state and the forcing, each site reads each channel's mask and mean, and its own position."""

    spec: "CnnSpec"
    schema: Schema

    @cached_property
    def mesh(self) -> Mesh:
        try:
            return Mesh(self.schema.domain, len(self.schema.forcings))
        except InputError as error:
            raise InputError(f"family: for a cnn, {error}") from None

    @property
    def size(self) -> int:
        return self.spec.kernel or 3

    @property
    def _layers(self) -> list[tuple[int, int, int]]:
        """The taps, inputs and units of each."""
        mesh, spec = self.mesh, self.spec
        fixed = mesh.outputs + (mesh.outputs + mesh.position_count) * spec.position
        widths = [spec.delays * mesh.channels + fixed, *spec.channels, mesh.outputs]
        return [(self.size ** len(mesh.shape), inputs, units) for inputs, units in pairwise(widths)]

    @property
    def _spacings(self) -> list[int]:
        """Of each layer's taps. None is over half the grid, and the last reads its nearest sites."""
        dilation, widest = self.spec.dilation or (2 if len(self.mesh.shape) < 3 else 1), max(self.mesh.shape) // 2
        return [min(dilation**layer, widest) for layer in range(len(self.spec.channels))] + [1]

    @property
    def _tile(self) -> tuple[int, ...]:
        """A large grid is learnt a part at a time, so that a fit's work does not grow with it."""
        shape, reach = self.mesh.shape, sum(self._spacings) * (self.size // 2)
        if math.prod(shape) <= _TILE_SITES:
            return shape
        side = max(round(_TILE_SITES ** (1 / len(shape))), 6 * reach)
        return tuple(min(size, side) for size in shape)

    @property
    def _batch_size(self) -> int:
        return self.spec.batch_size or min(math.ceil(_BATCH_SITES / math.prod(self._tile)), 64)

    def check(self) -> None:
        if self.spec.refit:
            raise InputError("refit: on a grid the last layer is trained over several steps, which a refit would undo.")
        widths = sum(taps * inputs + units for taps, inputs, units in self._layers)
        held = self._batch_size * math.prod(self._tile) * (self.spec.unroll or _UNROLL) * widths
        if (values := max(held, self.parameter_count(), self.mesh.domain.width * self._layers[0][0])) > MOST_VALUES:
            raise InputError(
                f"batch_size, channels, kernel, unroll: a fit would hold {values:,} values, over {MOST_VALUES:,}."
            )

    def parameter_count(self) -> int:
        return sum((taps * inputs + 1) * units for taps, inputs, units in self._layers)

    def step_cost(self) -> int:
        return self.parameter_count() * int(self.mesh.active.sum())

    def work(self, rows: int) -> float:
        return self._updates(rows) * self._update_cost

    @property
    def _update_cost(self) -> float:
        steps = _SINGLE_SHARE + (1 - _SINGLE_SHARE) * (self.spec.unroll or _UNROLL)
        return self.parameter_count() * self._batch_size * math.prod(self._tile) * steps

    def _epoch(self, rows: int) -> int:
        return math.ceil(rows * math.prod(self.mesh.shape) / (self._batch_size * math.prod(self._tile)))

    def _updates(self, rows: int) -> int:
        affordable = min(max(_FEWEST_UPDATES, int(_WORK / self._update_cost)), self.spec.default_updates)
        if self.spec.epochs:
            return self.spec.epochs * self._epoch(rows)
        return self.spec.updates or min(affordable, _MOST_EPOCHS * self._epoch(rows))

    def fit(self, task: Task, device: str) -> NamedArrays:
        from chaoscast_emulators.training.adam import AdamSettings, descend
        from chaoscast_emulators.training.unrolled import Course, GridTrainee

        spec, windows, rng = self.spec, Windows(task.data, self.spec.lags), np.random.default_rng(task.seed)
        fitted, held_out, steps = self._rows(windows)
        updates, recipe = self._updates(len(fitted)), spec.recipes(windows)[0]
        course = Course(recipe, steps, int(_SINGLE_SHARE * updates), self._tile)
        weights = {"means": self._standard_means(task.scaling.state_mean / task.scaling.state_std)}
        fixed = self._fixed(weights["means"])
        trainee = GridTrainee(
            windows, self.mesh, fixed, spec.channels, self.size, self._spacings, spec.activation, course, rng, device
        )
        rate = spec.learning_rate or _RATE * min(1, 64 / max(spec.channels))
        look = self._epoch(len(fitted)) if spec.patience else math.ceil(updates / _LOOKS)
        descent = AdamSettings(updates, self._batch_size, rate, spec.schedule == "cosine", look, spec.patience)
        return weights | descend(trainee, fitted, held_out, descent, task).to_arrays()

    def _rows(self, windows: Windows) -> tuple[Integers, Integers, int]:
        """Those to fit and those to watch, and how many steps follow each. Short fragments get fewer than asked."""
        ahead = windows.data.rows_after
        steps = min(self.spec.unroll or _UNROLL, int(np.median(ahead(windows.rows))))
        rows = windows.rows[ahead(windows.rows) >= steps]
        if len(rows) < 2:
            rows, steps = windows.rows, 1
        rows = rows[np.argsort(windows.data.times(rows), kind="stable")]
        cut = len(rows) - max(1, int((self.spec.validation or _HELD_SHARE) * len(rows)))
        return rows[:cut], rows[cut :: 1 + (len(rows) - cut) * math.prod(self._tile) // _WATCHED_SITES], steps

    def _standard_means(self, means: Floats) -> Floats:
        """Each variable's mean field about its average, and no larger than the state's own variations."""
        for cells in self.mesh.domain.gridded:
            pattern = means[cells.columns] - means[cells.columns].mean()
            means[cells.columns] = pattern / max(1, pattern.std())
        return means

    def _fixed(self, means: Floats) -> Floats:
        masks = self.mesh.placed(np.ones(len(means)))
        return np.concatenate([masks, self.mesh.placed(means), self.mesh.positions()]) if self.spec.position else masks

    def stepper(self, weights: NamedArrays) -> Stepper:
        from chaoscast_emulators.kernels.grid_network import run_grid

        mesh, lags = self.mesh, self.spec.lags
        network = Network.from_arrays(weights, self.spec.activation, ring=False).for_kernel(lags)
        sites = (
            np.array([mesh.neighbours(self.size, spacing) for spacing in self._spacings], order="C"),
            np.ascontiguousarray(mesh.columns[:, mesh.active].T),
            np.ascontiguousarray(self._fixed(weights["means"])[:, mesh.active].T, dtype=np.float32),
        )
        return WindowStepper(lags, lambda tape, noise: run_grid(tape, noise, *network, *sites))

    def check_weights(self, weights: NamedArrays) -> None:
        expect(weights, "means", self.mesh.domain.width)
        self.spec.check_layers({name: array for name, array in weights.items() if name != "means"}, self._layers)
