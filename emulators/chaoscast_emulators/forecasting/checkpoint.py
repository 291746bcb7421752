"""Where a rollout stands: the plain part of its checkpoint."""

from typing import Any, Self

from pydantic import AliasChoices, Field

from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.base import Strict
from chaoscast_emulators.domains.geometry import Geometry
from chaoscast_emulators.uncertainty.alerts import Alert


class Checkpoint(Strict):
    model: str
    """The digest of the emulator."""
    variables: tuple[str, ...]
    grid: Geometry | None = None
    """Where a shared model's columns lie, if they are not its own."""
    members: int | None
    seed: int
    time: float | None
    """Of step 0."""
    context: int
    """How many rows of history the run began from."""
    inflation: tuple[float, ...] = Field(validation_alias=AliasChoices("inflation", "surprise"))
    bound: float
    """In standard units: a state beyond it has diverged."""
    outside: tuple[int, ...] = ()
    """The columns whose history left their range."""
    elapsed: int = 0
    generator: dict[str, Any] | None = None
    """The state of an ensemble's random numbers."""
    alerts: tuple[Alert, ...] = ()

    @classmethod
    def of(cls, checkpoint: bytes) -> Self:
        return cls.model_validate(Artifact.from_bytes(checkpoint).manifest)

    @property
    def width(self) -> int:
        return len(self.variables)

    @property
    def diverged(self) -> bool:
        return any(alert.code == "diverged" for alert in self.alerts)
