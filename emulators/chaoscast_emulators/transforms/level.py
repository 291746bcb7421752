"""Departures from a level, or a cycle, that drifts."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.transform import Transform

_FORGETTING = 4  # memories, after which the mean has forgotten its start


class Level(Transform):
    """Takes off each column's running mean, which the forecast then moves on: exponential smoothing."""

    kind: Literal["level"] = "level"
    period: int = Field(1, ge=1, le=10_000)
    """With more than 1, each row of a cycle of so many rows has its own mean."""
    memory: float = Field(30, ge=1, le=10_000)
    """About how many periods the mean covers. With 1, the family sees differences."""

    @property
    def history_used(self) -> int:
        return self.period * (1 + round(_FORGETTING * (self.memory - 1))) + 1

    def parameter_count(self, schema: Schema) -> int:
        """The means, which each run carries."""
        return self.period * len(schema.variables)

    def work(self, schema: Schema, rows: int) -> float:
        return 100 * rows * len(schema.variables)

    def step_cost(self, schema: Schema, inner: int) -> int:
        return inner + len(schema.variables)

    def fit(self, data: Trajectories, scaling: Scaling) -> tuple[NamedArrays, Trajectories]:
        departures = np.vstack([self.departures(data.states[None, rows])[0][0] for rows in data.fragments()])
        return {}, replace(data, states=departures)

    def departures(self, series: Floats) -> tuple[Floats, Floats]:
        """Those of `series` (member, row, variable), and the means for the `period` rows that follow it.

        While there are fewer than `memory` periods, all count alike.
        """
        from chaoscast_emulators.kernels.smoothing import take_off_means

        departures = np.array(series, order="C")
        return departures, take_off_means(departures, self.period, 1 / self.memory)

    def stepper(self, arrays: NamedArrays, schema: Schema, inner: Stepper) -> Stepper:
        return _LevelStepper(inner, self, len(schema.variables))


@dataclass(frozen=True, eq=False)
class _LevelStepper:
    """The carry is the means for the next `period` rows, and then the inner one."""

    inner: Stepper
    level: Level
    width: int

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        departures, means = self.level.departures(histories)
        return np.hstack([means.reshape(len(means), -1), self.inner.start(departures, forcing)])

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        from chaoscast_emulators.kernels.smoothing import add_means

        means, carry = (part.copy() for part in np.hsplit(carry, [self.level.period * self.width]))
        carry, departures = self.inner.advance(carry, forcing, noise)
        states = np.array(departures, order="C")
        means = add_means(states, means.reshape(len(means), -1, self.width), 1 / self.level.memory)
        return np.hstack([means.reshape(len(means), -1), carry]), states
