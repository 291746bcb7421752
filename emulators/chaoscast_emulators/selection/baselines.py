"""The forecasts that any model must beat. They forecast the departures from climatology."""

from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.base import Floats


@dataclass(frozen=True)
class Repeating:
    """A stepper that repeats `share` times the last `rows` of the history, or as many as it has."""

    rows: int = 1
    share: float = 1.0

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        last = histories[:, np.maximum(np.arange(-self.rows, 0), -histories.shape[1])]
        return self.share * last.reshape(len(last), -1)

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        last, steps = carry.reshape(len(carry), self.rows, -1), forcing.shape[1]
        return np.roll(last, -steps, axis=1).reshape(carry.shape), last[:, np.arange(steps) % self.rows]


def baselines_for(period: int | None) -> dict[str, Repeating]:
    plain = {"persistence": Repeating(), "climatology": Repeating(share=0)}
    return plain | {"seasonal_naive": Repeating(period)} if period else plain
