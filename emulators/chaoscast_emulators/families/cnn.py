"""The convolutional network: on a ring, as Scher and Messori trained it on Lorenz 96, or on a grid."""

from functools import partial
from typing import ClassVar, Literal

from pydantic import Field

from chaoscast_emulators.base import InputError, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.grid_cnn import GridCnn
from chaoscast_emulators.families.network import Architecture, NetworkSpec, Widths
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.training.device import on_device
from chaoscast_emulators.training.network import Activation
from chaoscast_emulators.training.task import Task


class CnnSpec(NetworkSpec):
    """Convolutions over a ring or a grid. Each delay of each variable and forcing is a channel."""

    ring: ClassVar[bool] = True
    size_field: ClassVar[str] = "channels"
    default_updates: ClassVar[int] = 6000

    family: Literal["cnn"] = "cnn"
    channels: Widths = (32, 32, 32)
    """The channels of each hidden layer. A linear convolution follows them."""
    kernel: int | None = Field(None, ge=1, le=101)
    """How many neighbouring sites each convolution reads along each axis. By default 5 on a ring, and 3 on a grid."""
    activation: Activation = "silu"
    dilation: int | None = Field(None, ge=1, le=8)
    """On a grid: each hidden layer's taps spread by this factor over the last's. By default 2, or 1 on three axes."""
    unroll: int | None = Field(None, ge=1, le=100)
    """On a grid: the last fifth of the training is over so many steps, each fed by the one before. By default 4."""
    position: bool = True
    """On a grid: whether a cell also reads its position and its mean. If not, one law holds everywhere."""

    @property
    def architecture(self) -> Architecture:
        return Architecture(self.channels, self.activation, self.kernel or 5)

    def _on_grid(self, schema: Schema) -> GridCnn | None:
        return GridCnn(self, schema) if schema.domain.gridded else None

    def check(self, schema: Schema) -> None:
        if self.shared:
            raise InputError("shared: a cnn reads neighbouring sites, and already has the same weights at each.")
        if grid := self._on_grid(schema):
            return grid.check()
        if not schema.domain.periodic:
            raise InputError(
                f"family: a cnn needs every site of data with the layout ring or grid, not {schema.layout}."
            )
        if (self.unroll or 1) > 1 or (self.dilation or 1) > 1:
            raise InputError("dilation, unroll: they are for a cnn on a grid, and not on a ring.")
        return super().check(schema)

    def parameter_count(self, schema: Schema) -> int:
        return grid.parameter_count() if (grid := self._on_grid(schema)) else super().parameter_count(schema)

    def work(self, schema: Schema, rows: int) -> float:
        return grid.work(rows) if (grid := self._on_grid(schema)) else super().work(schema, rows)

    def step_cost(self, weights: NamedArrays, schema: Schema) -> int:
        return grid.step_cost() if (grid := self._on_grid(schema)) else super().step_cost(weights, schema)

    def fit(self, task: Task) -> NamedArrays:
        grid = self._on_grid(task.data.schema)
        return on_device(partial(grid.fit, task)) if grid else super().fit(task)

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        return grid.stepper(weights) if (grid := self._on_grid(schema)) else super().stepper(weights, schema)

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        return (
            grid.check_weights(weights) if (grid := self._on_grid(schema)) else super().check_weights(weights, schema)
        )
