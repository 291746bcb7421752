"""The dense network, which Scher and Messori trained on Lorenz 63."""

from typing import Any, ClassVar, Literal

from pydantic import model_validator

from chaoscast_emulators.families.network import Architecture, NetworkSpec, Widths
from chaoscast_emulators.training.network import Activation

_WHEN_SHARED = {"hidden": (64, 64), "activation": "tanh"}  # such a network strays less at sites that it never saw


class MlpSpec(NetworkSpec):
    """A dense network from a window to the next state."""

    size_field: ClassVar[str] = "hidden"

    family: Literal["mlp"] = "mlp"
    hidden: Widths = (128, 128)
    """The width of each hidden layer. When shared, the default is two of 64."""
    activation: Activation = "silu"
    """When shared, the default is tanh."""

    @model_validator(mode="before")
    @classmethod
    def _with_shared_defaults(cls, given: Any) -> Any:
        return _WHEN_SHARED | given if isinstance(given, dict) and given.get("shared") is True else given

    @property
    def architecture(self) -> Architecture:
        return Architecture(self.hidden, self.activation)
