"""The periodic convolutional network, which Scher and Messori trained on Lorenz 96."""

from typing import ClassVar, Literal

from pydantic import Field

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.network import Architecture, NetworkSpec, Widths
from chaoscast_emulators.training.network import Activation


class CnnSpec(NetworkSpec):
    """Periodic convolutions over a ring. Each delay of the state and of each forcing is a channel."""

    ring: ClassVar[bool] = True
    size_field: ClassVar[str] = "channels"
    default_updates: ClassVar[int] = 6000

    family: Literal["cnn"] = "cnn"
    channels: Widths = (32, 32, 32)
    """The channels of each hidden layer. A linear convolution follows them."""
    kernel: int = Field(5, ge=1, le=101)
    """How many neighbouring sites each convolution reads."""
    activation: Activation = "silu"

    @property
    def architecture(self) -> Architecture:
        return Architecture(self.channels, self.activation, self.kernel)

    def check(self, schema: Schema) -> None:
        if self.shared:
            raise InputError("shared: a cnn reads neighbouring sites, and already has the same weights at each.")
        if not schema.domain.periodic:
            raise InputError(f"family: a cnn needs every site of data with the layout ring, not {schema.layout}.")
        super().check(schema)
