"""The forecasts that any model must beat."""

from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.base import Floats


@dataclass(frozen=True)
class _Constant:
    """A stepper that holds `memory` times the present departure from climatology: 1 is persistence."""

    memory: float

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        return self.memory * histories[:, -1]

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        return carry, np.repeat(carry[:, None], forcing.shape[1], axis=1)


BASELINES = {"persistence": _Constant(1), "climatology": _Constant(0)}
