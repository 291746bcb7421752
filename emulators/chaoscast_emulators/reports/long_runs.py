"""Free runs of the model, for its climate."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Progress, ignore_progress
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.metrics.divergence import free_run
from chaoscast_emulators.metrics.lyapunov import model_exponents
from chaoscast_emulators.reports.context import Context

_MOST_FRAGMENTS = 500
_SPECTRUM_RUNS = 4


@dataclass(frozen=True, eq=False)
class Leg:
    """One unbroken run from a row of the context's data."""

    context: Context
    start: int
    forcing: Floats
    """(step + 1, forcing) in the data's units, from the starting row on."""

    @classmethod
    def under(cls, context: Context, start: int, forcing: Floats, steps: int) -> Self:
        return cls(context, start, np.broadcast_to(forcing, (steps + 1, len(forcing))))

    def __len__(self) -> int:
        return len(self.forcing) - 1

    def states(self, progress: Progress = ignore_progress) -> Floats:
        """In the data's units, up to where a rollout would say that it has diverged."""
        emulator, hindcast = self.context.emulator, self.context.hindcast(np.array([self.start]))
        present, states, done = hindcast.data.states[self.start], np.empty((len(self), hindcast.data.width)), 0
        for block in free_run(hindcast.stepper, hindcast.carry, self._drive(), present, emulator.wanders):
            states[done : done + len(block)] = emulator.scaling.restore(block)
            done += len(block)
            progress(done / len(self))
        return states[:done]

    def exponents(self, steps: int, most: int) -> tuple[Floats, bool]:
        """The largest Lyapunov exponents over at most the first `steps`, per unit of time, and whether they are all.

        Many are measured over fewer steps, so that they cost no more than a few runs.
        """
        data, hindcast = self.context.data, self.context.hindcast(np.array([self.start]))
        count = min(most, size := hindcast.carry.shape[1])
        drive = self._drive()[: min(steps, _SPECTRUM_RUNS * steps // (1 + count))]
        found = model_exponents(hindcast.stepper, hindcast.carry, drive, data.width, self.context.request.seed, count)
        return found / data.schema.dt, len(found) == size

    def _drive(self) -> Floats:
        data = self.context.data
        times = data.times(np.array([self.start])) + np.arange(len(self) + 1) * data.schema.dt
        return self.context.emulator.drive(self.forcing, data.schema, times)


def first_start(context: Context, fragment: int) -> int:
    """The first row of a fragment with as much history as the model can use, or a quarter of the fragment."""
    history = max(context.emulator.spec.history_needed, min(context.history, int(context.data.lengths[fragment]) // 4))
    return int(context.data.bounds[fragment]) + history - 1


def climate_legs(context: Context, steps: int) -> tuple[list[Leg], Flags]:
    """Runs of `steps` in all, and the rows of the data to set beside them.

    Under a forcing that varies, runs retrace the longest fragments and are compared with just those rows.
    """
    data = context.data
    longest_first = np.argsort(-data.lengths, kind="stable")[:_MOST_FRAGMENTS].tolist()
    if not np.ptp(data.forcing, axis=0).any():
        leg = Leg.under(context, first_start(context, longest_first[0]), data.forcing[0], steps)
        return [leg], np.ones(len(data), dtype=bool)
    legs, retraced = [], np.zeros(len(data), dtype=bool)
    for fragment in longest_first:
        start = first_start(context, fragment)
        stop = min(int(data.bounds[fragment + 1]), start + 1 + steps)
        if stop <= start + 1:
            break
        legs.append(Leg(context, start, data.forcing[start:stop]))
        retraced[start + 1 : stop], steps = True, steps - len(legs[-1])
    return legs, retraced


def as_trajectories(legs: list[Leg], runs: list[Floats]) -> Trajectories:
    forcing = [leg.forcing[1 : len(run) + 1] for leg, run in zip(legs, runs, strict=True)]
    bounds = np.unique(np.cumsum([0, *map(len, runs)]))
    return replace(
        legs[0].context.data,
        states=np.concatenate(runs),
        forcing=np.concatenate(forcing),
        bounds=bounds,
        start_times=np.zeros(len(bounds) - 1),
    )
