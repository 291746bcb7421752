"""How every family is run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from chaoscast_emulators.base import Floats, Integers

NO_NOISE: Floats = np.empty((0, 0, 0))


class Stepper(Protocol):
    """Steps many members at once, in standard units.

    A member's numbers depend neither on the other members nor on how a run is cut into calls. One that diverges
    turns to NaN or infinity, and raises nothing.
    """

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        """The carry (member, n) at the last row of `histories` (member, row, variable).

        `forcing` is (member, row, forcing), on the same rows.
        """

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        """The new carry and the states (member, step, variable). The given carry is left as it was.

        `forcing` is (member, step, forcing); its first step is the present row's value. `noise` has the shape of
        the states, and is added to each before it feeds the next step.
        """


@dataclass(frozen=True, eq=False)
class WindowStepper:
    """Runs a map from a window of past rows to the next state. The carry is the window's span of rows."""

    lags: Integers
    """How far back each row of the window lies, from 0 upwards."""
    run: Callable[[Floats, Floats], None]
    """Given a tape (member, span + steps, variable + forcing) and noise, writes the states of the last `steps` rows.

    The noise is `NO_NOISE` when there is none.
    """

    @property
    def span(self) -> int:
        return int(self.lags[-1]) + 1

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        rows = np.concatenate([histories[:, -self.span :], forcing[:, -self.span :]], axis=2)
        return rows.reshape(len(rows), -1)

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        members, steps, forcings = forcing.shape
        span = self.span
        columns = carry.shape[1] // span
        width = columns - forcings
        tape = np.empty((members, span + steps, columns))
        tape[:, :span] = carry.reshape(members, span, columns)
        tape[:, span - 1 : -1, width:] = forcing
        tape[:, -1, width:] = 0  # the next call brings this row's forcing
        self.run(tape, NO_NOISE if noise is None else np.ascontiguousarray(noise))
        return tape[:, -span:].reshape(members, -1).copy(), tape[:, span:, :width]


@dataclass(frozen=True, eq=False)
class AveragingStepper:
    """The mean forecast of models that each run on their own. The carry is theirs, side by side."""

    steppers: Sequence[Stepper]
    sizes: Sequence[int] | None = None
    """Of their carries, if those differ."""
    median: bool = False
    """Take that instead, so that one run which strays does not count."""

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        return np.hstack([stepper.start(histories, forcing) for stepper in self.steppers])

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        parts = np.hsplit(carry, len(self.steppers) if self.sizes is None else np.cumsum(self.sizes)[:-1])
        runs = (each.advance(part.copy(), forcing, noise) for each, part in zip(self.steppers, parts, strict=True))
        carries, states = zip(*runs, strict=True)
        with np.errstate(all="ignore"):
            average = np.median(states, axis=0) if self.median else sum(states[1:], states[0]) / len(states)
        return np.hstack(carries), average
