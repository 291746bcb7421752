"""Closed-loop skill: how long forecasts stay close to the data. One-step error alone picks models that collapse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper

VALID = 0.4
"""A forecast is valid until its RMS error passes this many standard deviations."""
LOST = 3.0  # the error that stands for a forecast that has diverged
HORIZON = 1000
EARLY = 12  # the leads that tell models apart when no forecast stays valid for long
_EXACT = 1e-12  # below it, errors are rounding
_FEWEST_VALID = 5

Choice = TypeVar("Choice")


@dataclass(frozen=True, eq=False)
class Errors:
    values: Floats
    """RMS error by (start, lead). NaN where the data have ended."""

    @classmethod
    def joined(cls, parts: Sequence["Errors"]) -> Self:
        leads = max(part.values.shape[1] for part in parts)
        padding = [((0, 0), (0, leads - part.values.shape[1])) for part in parts]
        return cls(
            np.vstack([np.pad(p.values, pad, constant_values=np.nan) for p, pad in zip(parts, padding, strict=True)])
        )

    @property
    def skill(self) -> float:
        """The mean of log(VALID / the worst error so far), counted as 0 once a forecast is no longer valid."""
        worst = np.maximum.accumulate(self.values, axis=1)
        return float(np.nanmean(np.log(VALID / np.clip(worst, _EXACT, VALID))))

    @property
    def valid_steps(self) -> float:
        return float(np.median(np.logical_and.accumulate(self.values <= VALID, axis=1).sum(axis=1)))

    @property
    def early_rmse(self) -> float:
        return float(np.sqrt(np.nanmean(self.values[:, :EARLY] ** 2)))

    @property
    def one_step_rmse(self) -> float:
        return float(np.sqrt(np.mean(self.values[:, 0] ** 2)))


@dataclass(frozen=True, eq=False)
class Validation:
    """Forecasts from the rows `starts` of standardised data, each given `context` rows."""

    data: Trajectories
    starts: Integers
    context: int
    horizon: int = HORIZON

    @classmethod
    def spread(cls, data: Trajectories, rows: Integers, context: int, count: int) -> Self:
        """From `count` of `rows`, evenly spread over those that have a fair stretch of data ahead."""
        ahead = data.rows_after()[rows]
        roomy = rows[ahead >= min(np.quantile(ahead, 0.25), HORIZON)]
        starts = roomy[np.unique(np.linspace(0, len(roomy) - 1, count).round().astype(int))]
        return cls(data, starts, context, min(HORIZON, int(ahead.max())))

    def errors(self, stepper: Stepper, weights: Floats | float = 1.0) -> Errors:
        """Each variable's error is multiplied by its entry in `weights`. A forecast stops soon after it is lost."""
        data, ahead = self.data, self.data.rows_after()[self.starts]
        history = self.starts[:, None] + np.arange(1 - self.context, 1)
        carry = stepper.start(data.states[history], data.forcing[history])
        values = np.full((len(self.starts), self.horizon), LOST)
        alive, done = np.arange(len(self.starts)), 0
        while done < self.horizon and len(alive):
            leads = np.arange(done, min(done + max(EARLY, done // 3), self.horizon))
            rows = self.starts[alive, None] + np.minimum(leads, ahead[alive, None] - 1)
            carry, states = stepper.advance(carry, data.forcing[rows])
            with np.errstate(all="ignore"):
                found = np.fmin(np.sqrt((((states - data.states[rows + 1]) * weights) ** 2).mean(axis=2)), LOST)
            done = int(leads[-1]) + 1
            values[alive, leads[0] : done] = found
            going = (found.max(axis=1) <= VALID) & (ahead[alive] > done)
            alive, carry = alive[going], carry[going]
        values[np.arange(self.horizon) >= ahead[:, None]] = np.nan
        return Errors(values)

    def best(self, choices: Sequence[Choice], stepper_of: Callable[[Choice], Stepper]) -> Choice:
        errors = [self.errors(stepper_of(choice)) for choice in choices]
        if stay_valid([each.valid_steps for each in errors]):
            return choices[int(np.argmax([each.skill for each in errors]))]
        return choices[int(np.argmin([each.early_rmse for each in errors]))]


def stay_valid(valid_steps: Sequence[float]) -> bool:
    """Whether some model's forecasts last long enough for `skill` to tell models apart; if not, `early_rmse` does."""
    return max(valid_steps) >= _FEWEST_VALID
