"""The forecasts that any model must beat."""

from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.training.closed_loop import Errors, Validation


@dataclass(frozen=True)
class _Constant:
    """A stepper that holds `memory` times the present state: 1 is persistence, and 0 the mean."""

    memory: float

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        return self.memory * histories[:, -1]

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        return carry, np.repeat(carry[:, None], forcing.shape[1], axis=1)


def baseline_errors(validation: Validation) -> dict[str, Errors]:
    return {"persistence": validation.errors(_Constant(1)), "climatology": validation.errors(_Constant(0))}
