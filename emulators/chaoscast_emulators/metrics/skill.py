"""Closed-loop skill: how long forecasts stay close to the data. One-step error alone picks models that collapse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, TypeVar

import numpy as np

from chaoscast_emulators.base import Floats, Integers, Strict
from chaoscast_emulators.data.season import SEASON
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper

VALID = 0.4
"""A forecast is valid until its RMS error passes this many standard deviations."""
_LOST = 3.0  # the error that stands for a forecast that has diverged, or is no longer followed
_HORIZON = 1000
EARLY = 12
"""The fewest steps for which every forecast is followed."""
_EXACT = 1e-12  # below it, errors are rounding

Criterion: TypeAlias = Literal["score", "early_rmse", "driven_rmse"]
Choice = TypeVar("Choice")


class Skill(Strict):
    """Closed-loop forecasts of held-out data. Errors are in standard deviations."""

    score: float
    """The mean over starts and leads of log(0.4 / the worst error so far), never below 0. Higher is better."""
    valid_steps: float
    """The median number of steps before the error passes 0.4."""
    one_step_rmse: float
    early_rmse: float
    """The error over the first `early_steps`."""
    early_steps: int = EARLY
    """Four of the data's time scales: 12 to 200 steps."""
    driven_rmse: float | None = None
    """The error over all steps, for data with a forcing."""

    def merit(self, criterion: Criterion) -> float:
        """Higher is better, in proportion."""
        if criterion == "score":
            return self.score
        return 1 / max(self.early_rmse if criterion == "early_rmse" else self.driven_rmse or _LOST, _EXACT)


def criterion(skills: Sequence[Skill]) -> Criterion:
    """The figure that tells these models apart."""
    if any(skill.driven_rmse and skill.driven_rmse < min(VALID, 10 * skill.early_rmse) for skill in skills):
        return "driven_rmse"  # errors stop growing: the forcing steers the system, and chaos does not
    leader = max(skills, key=lambda skill: (skill.score, -skill.early_rmse), default=None)
    # The error alone may be that of a few forecasts that blew up, so the typical one must be lost too.
    if leader and leader.early_rmse > VALID and leader.valid_steps < leader.early_steps:
        return "early_rmse"  # even the best score was earned in the first few steps
    return "score"


@dataclass(frozen=True, eq=False)
class Errors:
    values: Floats
    """RMS error by (start, lead). NaN where the data have ended."""
    driven: bool
    early: int

    @classmethod
    def joined(cls, parts: Sequence["Errors"]) -> Self:
        leads = max(part.values.shape[1] for part in parts)
        padded = [np.pad(p.values, ((0, 0), (0, leads - p.values.shape[1])), constant_values=np.nan) for p in parts]
        return cls(np.vstack(padded), parts[0].driven, parts[0].early)

    def summary(self) -> Skill:
        worst = np.maximum.accumulate(self.values, axis=1)
        return Skill(
            score=float(np.nanmean(np.log(VALID / np.clip(worst, _EXACT, VALID)))),
            valid_steps=float(np.median((worst <= VALID).sum(axis=1))),
            one_step_rmse=self._rmse(1),
            early_rmse=self._rmse(self.early),
            early_steps=self.early,
            driven_rmse=self._rmse(_HORIZON) if self.driven else None,
        )

    def _rmse(self, leads: int) -> float:
        return float(np.sqrt(np.nanmean(self.values[:, :leads] ** 2)))


@dataclass(frozen=True, eq=False)
class Validation:
    """Forecasts from the rows `starts` of standardised data, each given `context` rows."""

    data: Trajectories
    starts: Integers
    context: int
    horizon: int = _HORIZON
    early: int = EARLY

    @classmethod
    def spread(cls, data: Trajectories, rows: Integers, context: int, count: int, early: int = EARLY) -> Self:
        """From `count` of `rows`, evenly spread over those that have a fair stretch of data ahead."""
        ahead = data.rows_after(rows)
        roomy = rows[ahead >= min(np.quantile(ahead, 0.25), _HORIZON)]
        starts = roomy[np.unique(np.linspace(0, len(roomy) - 1, count).round().astype(int))]
        return cls(data, starts, context, min(_HORIZON, int(ahead.max())), early)

    def errors(self, stepper: Stepper, weights: Floats | float = 1.0) -> Errors:
        """Each variable's error is multiplied by its entry in `weights`. A forecast stops soon after it is lost."""
        data, ahead = self.data, self.data.rows_after(self.starts)
        driven = bool(set(data.schema.forcings) - set(SEASON))
        history = self.starts[:, None] + np.arange(1 - self.context, 1)
        carry = stepper.start(data.states[history], data.forcing[history])
        values = np.full((len(self.starts), self.horizon), _LOST)
        alive, done = np.arange(len(self.starts)), 0
        while done < self.horizon and len(alive):
            leads = np.arange(done, min(done + max(self.early, done // 3), self.horizon))
            rows = self.starts[alive, None] + np.minimum(leads, ahead[alive, None] - 1)
            carry, states = stepper.advance(carry, data.forcing[rows])
            with np.errstate(all="ignore"):
                found = np.fmin(np.sqrt((((states - data.states[rows + 1]) * weights) ** 2).mean(axis=2)), _LOST)
            done = int(leads[-1]) + 1
            values[alive, leads[0] : done] = found
            # A forcing can bring a forecast back to the data.
            going = (found.max(axis=1) <= (_LOST / 2 if driven else VALID)) & (ahead[alive] > done)
            alive, carry = alive[going], carry[going]
        values[np.arange(self.horizon) >= ahead[:, None]] = np.nan
        return Errors(values, driven, self.early)

    def best(self, choices: Sequence[Choice], stepper_of: Callable[[Choice], Stepper]) -> Choice:
        skills = [self.errors(stepper_of(choice)).summary() for choice in choices]
        return choices[int(np.argmax([skill.merit(criterion(skills)) for skill in skills]))]
