"""Free runs of the model, for its climate."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chaoscast_emulators.base import Flags, Floats, Progress, ignore_progress
from chaoscast_emulators.data.season import season
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.evaluation.bench import Bench
from chaoscast_emulators.evaluation.lyapunov import model_exponent
from chaoscast_emulators.forecasting.assessment import divergence_bounds

_BLOCK, _MOST_FRAGMENTS = 2000, 500


@dataclass(frozen=True, eq=False)
class Leg:
    """One unbroken run from a row of the bench's data."""

    bench: Bench
    start: int
    forcing: Floats
    """(step + 1, forcing) in the data's units, from the starting row on."""

    @classmethod
    def under(cls, bench: Bench, start: int, forcing: Floats, steps: int) -> Self:
        return cls(bench, start, np.broadcast_to(forcing, (steps + 1, len(forcing))))

    def __len__(self) -> int:
        return len(self.forcing) - 1

    def states(self, progress: Progress = ignore_progress) -> Floats:
        """In the data's units, up to where a rollout would say that it has diverged."""
        bench, drive = self.bench, self._drive()
        stepper, carry = bench.emulator.stepper(bench.data.width), bench.carry(np.array([self.start]))
        states = np.empty((len(self), bench.data.width))
        bound = divergence_bounds(bench.emulator, bench.standard.states[[self.start]])
        for first in range(0, len(self), _BLOCK):
            block = slice(first, first + _BLOCK)
            carry, standard = stepper.advance(carry, drive[None, block])
            states[block] = bench.restore(standard[0])
            lost = ~(np.abs(standard[0]) <= bound).all(axis=1)
            if lost.any():
                return states[: first + int(lost.argmax())]
            progress(first / len(self))
        return states

    def exponent(self, steps: int) -> float | None:
        """The largest Lyapunov exponent over at most the first `steps`, per unit of time."""
        bench, width = self.bench, self.bench.data.width
        carry = bench.carry(np.array([self.start]))
        found = model_exponent(bench.emulator.stepper(width), carry, self._drive()[:steps], width, bench.request.seed)
        return None if found is None else found / bench.data.schema.dt

    def _drive(self) -> Floats:
        emulator, data = self.bench.emulator, self.bench.data
        drive = emulator.scaling.forcing(self.forcing[:-1])
        if not emulator.spec.season:
            return drive
        times = data.times(np.array([self.start])) + np.arange(len(self)) * data.schema.dt
        return np.hstack([drive, season(data.schema, times)])


def first_start(bench: Bench, fragment: int) -> int:
    """The first row of a fragment with as much history as the model can use, or a quarter of the fragment."""
    history = max(bench.emulator.spec.history_needed, min(bench.context, int(bench.data.lengths[fragment]) // 4))
    return int(bench.data.bounds[fragment]) + history - 1


def climate_legs(bench: Bench, steps: int) -> tuple[list[Leg], Flags]:
    """Runs of `steps` in all, and the rows of the data to set beside them.

    Under a forcing that varies, runs retrace the longest fragments and are compared with just those rows.
    """
    data = bench.data
    longest_first = np.argsort(-data.lengths, kind="stable")[:_MOST_FRAGMENTS].tolist()
    if not np.ptp(data.forcing, axis=0).any():
        return [Leg.under(bench, first_start(bench, longest_first[0]), data.forcing[0], steps)], bench.parts[0].rows
    legs, retraced = [], np.zeros(len(data), dtype=bool)
    for fragment in longest_first:
        start = first_start(bench, fragment)
        stop = min(int(data.bounds[fragment + 1]), start + 1 + steps)
        if stop <= start + 1:
            break
        legs.append(Leg(bench, start, data.forcing[start:stop]))
        retraced[start + 1 : stop], steps = True, steps - len(legs[-1])
    return legs, retraced


def as_trajectories(legs: list[Leg], runs: list[Floats]) -> Trajectories:
    forcing = [leg.forcing[1 : len(run) + 1] for leg, run in zip(legs, runs, strict=True)]
    bounds = np.unique(np.cumsum([0, *map(len, runs)]))
    return replace(
        legs[0].bench.data,
        states=np.concatenate(runs),
        forcing=np.concatenate(forcing),
        bounds=bounds,
        start_times=np.zeros(len(bounds) - 1),
    )
