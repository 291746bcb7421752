"""Whether a model, left to run, stays finite and keeps the data's climate. A rollout would say the same."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.forecasting.assessment import perturbation
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.metrics.climate import WATCHED_SITES
from chaoscast_emulators.metrics.density import density_rmse, has_repeated_points
from chaoscast_emulators.metrics.divergence import free_run
from chaoscast_emulators.selection.chance import Member
from chaoscast_emulators.selection.scorecard import LongRun
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.uncertainty.climate_watch import ClimateWatch, WatchState
from chaoscast_emulators.uncertainty.trust import TrainingDistribution

WORK = 1e9
"""The multiplications in one long run: about a tenth of a second."""
_FEWEST_STEPS, _MOST_STEPS = 2000, 100_000  # the most is the paper's
_MOST_VALUES = 20_000_000
_TREND_LENGTHS = 4  # data with a trend tell nothing of what lies more than a few of their lengths ahead
_LEVELS = np.linspace(0.025, 0.975, 20)
_SAMPLED_VALUES = 200_000


@dataclass(frozen=True, eq=False)
class LongRunTest:
    """What the long runs of all joint candidates, or of all shared ones, are held against."""

    data: Trajectories
    scaling: Scaling
    seen: TrainingDistribution
    reference: Trajectories | None
    """The data for the paper's rules, if one of them is to choose. They judge one run of 10⁵ steps."""

    @classmethod
    def of(cls, data: Trajectories, shared: bool, reference: Trajectories | None) -> Self:
        if shared and data.width > WATCHED_SITES:
            some = data.schema.variables[:: -(-data.width // WATCHED_SITES)]
            data, reference = data.pick(some), reference and reference.pick(some)
        scaling = Scaling.of(data, shared)
        return cls(data, scaling, TrainingDistribution.of(data, scaling, 1, shared), reference)

    def judge(self, model: Emulator, context: int, *, member: bool = False) -> LongRun:
        """Runs from the first row that has `context` rows behind it, under the data's forcing over and over.

        The run is that of a `member` of an ensemble if asked, and else has no noise.
        """
        data, steps, standard = self.data, self._steps(model), model.standardise(self.data)
        start = data.starts(max(context, model.spec.history_needed), 0)[:1]
        rows, hindcast = (start + np.arange(steps)) % len(data), model.hindcast(standard, start, context)
        drive, present = standard.forcing[rows], standard.states[start[0]]
        stepper = hindcast.stepper
        if member and model.trust:
            calm, rng, state = np.zeros((1, data.width)), np.random.default_rng(0), present[None].copy()
            stepper = Member(stepper, perturbation(model, model.trust, context, np.ones((1, 1)), rng, calm, state))
        blocks = free_run(stepper, hindcast.carry, drive, present, self.seen.states.wanders)
        known, restored = self.seen.states, map(model.scaling.restore, blocks)
        whole = list(restored) if self.reference else []
        states = np.concatenate([known.of_watched(self.scaling.states(block)) for block in whole or restored])
        if len(states) < steps:
            return LongRun(steps=steps, verdict="diverged")
        blank = WatchState.blank(model, states.shape[1])
        watch = ClimateWatch(self.scaling, self.seen, data.schema.variables, blank)
        is_wrong = watch.feed(states, data.forcing[rows], 0) or watch.at_end(steps)
        return LongRun(
            steps=steps,
            verdict="wrong_climate" if is_wrong else "sound",
            climate_error=None if self.seen.states.wanders else self._quantile_gap(states),
            density_rmse=self.reference
            and density_rmse(np.vstack(whole), self.reference.states, data.schema.domain.periodic),
            repeats_points=self.reference and has_repeated_points(np.vstack(whole)),
        )

    def _steps(self, model: Model) -> int:
        affordable = np.clip(WORK / model.step_cost(self.data.width), _FEWEST_STEPS, _MOST_STEPS)
        if self.seen.states.wanders:
            affordable = min(affordable, _TREND_LENGTHS * len(self.data))
        return int(min(_MOST_STEPS if self.reference else affordable, _MOST_VALUES // self.data.width))

    def _quantile_gap(self, run: Floats) -> float:
        """Data from part of an attractor say nothing of the rest, so only the run's time in that part counts."""
        data = self.data.states[:: 1 + len(self.data) * run.shape[1] // _SAMPLED_VALUES]
        run, data = run[:: 1 + run.size // _SAMPLED_VALUES], self.seen.states.of_watched(self.scaling.states(data))
        if not self.seen.climate.whole:
            some = run[:: 1 + len(run) // _FEWEST_STEPS]
            familiar = some[self.seen.states.holds(some, 1).all(axis=1)]
            run = familiar if len(familiar) > len(_LEVELS) else run
        axis = None if self.seen.climate.pooled else 0
        return float(np.abs(np.quantile(run, _LEVELS, axis) - np.quantile(data, _LEVELS, axis)).mean())
