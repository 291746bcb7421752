"""The score of a model: how much better than climatology it forecasts. One-step error picks models that collapse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from chaoscast_emulators.base import Flags, Floats, InputError, Integers, Strict
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.metrics.hindcast import BLOCK_VALUES, Hindcast, capped

VALID = 0.4
"""A forecast is valid until its RMS error passes this many standard deviations, as is usual for chaotic systems."""
HORIZON = 1000
"""The longest lead that is scored. Longer runs are judged by their climate."""
EARLY = 12
"""The fewest steps for which every forecast is followed."""
_LEADS = 24  # errors change slowly with the lead, so this many stand for all
_LONG_FORECASTS = 32  # long ones overlap, so more would add little
_ROUNDING = 1e-12  # in standard units; smaller errors are alike

Choice = TypeVar("Choice")


class Skill(Strict):
    """Closed-loop forecasts of held-out data. Errors are in standard deviations."""

    score: float
    """The mean over forecasts and leads of log(climatology's RMS error so far / the model's). Higher is better."""
    block_scores: tuple[float, ...] = ()
    """The same for each held-out block, from the last in time."""
    forced_score: float | None = None
    """For data with a forcing, the same for runs that start long before the held-out rows. It is at least 0."""
    crps_score: float | None = None
    """Where chance drives the system, the same for the CRPS of ensembles. It then stands for `score` in the choice."""
    valid_steps: float
    """The median number of steps before the error passes 0.4."""
    censored: bool = False
    """Whether `valid_steps` is only a lower bound, because forecasts were still valid where their test ended."""
    one_step_rmse: float
    early_rmse: float
    """The error over the first `early_steps`."""
    early_steps: int = EARLY
    """Four of the data's decorrelation times: 12 to 200 steps."""
    driven_rmse: float | None = None
    """For data with a forcing, the error over all the steps that were followed."""

    @property
    def chance_rules(self) -> bool:
        """Whether the forecasts are lost within a few decorrelation times."""
        return self.early_rmse > VALID and self.valid_steps < self.early_steps


@dataclass(frozen=True, eq=False)
class Errors:
    """Of the forecasts of one held-out block."""

    values: Floats
    """RMS error by (start, lead). NaN where a forecast was not followed, or nothing was measured."""
    score: float
    valid_steps: Integers
    """Of each forecast that was to be followed to the horizon."""
    censored: Flags
    """Which of those never ceased to be valid."""
    forced_score: float | None = None


def summary(blocks: Sequence[Errors], early: int, driven: bool) -> Skill:
    def rmse(leads: int) -> float:
        leads = max(leads, 1 + min(int(np.isnan(block.values).all(axis=0).argmin()) for block in blocks))
        return float(np.sqrt(np.nanmean(np.concatenate([block.values[:, :leads].ravel() for block in blocks]) ** 2)))

    forced = [block.forced_score for block in blocks if block.forced_score is not None]
    valid = np.concatenate([block.valid_steps for block in blocks])
    at_best = np.where(np.concatenate([block.censored for block in blocks]), np.inf, valid)
    return Skill(
        forced_score=float(np.mean(forced)) if forced else None,
        score=float(np.mean([block.score for block in blocks])),
        block_scores=tuple(block.score for block in blocks),
        valid_steps=float(np.median(valid)),
        censored=bool(np.median(at_best) > np.median(valid)),
        one_step_rmse=rmse(1),
        early_rmse=rmse(early),
        early_steps=early,
        driven_rmse=rmse(HORIZON) if driven else None,
    )


@dataclass(frozen=True, eq=False)
class Validation:
    """Forecasts from the rows `starts` of standardised data, each given up to `context` rows."""

    data: Trajectories
    starts: Integers
    context: int
    horizon: int = HORIZON
    early: int = EARLY

    @classmethod
    def spread(
        cls, data: Trajectories, rows: Integers, context: int, count: int, horizon: int = HORIZON, early: int = EARLY
    ) -> Self:
        """From `count` of `rows`, evenly spread over those that have a fair stretch of data ahead."""
        if data.measured is not None and (counts := data.measured[rows].sum(axis=1)).any():
            rows = rows[counts >= np.median(counts[counts > 0])]  # the less of the present is filled in, the better
        ahead = data.rows_after(rows)
        roomy = rows[ahead >= min(np.quantile(ahead, 0.25), horizon)]
        starts = roomy[_evenly(len(roomy), count)]
        return cls(data, starts, context, min(horizon, int(np.median(data.rows_after(starts)))), early)

    def errors(self, stepper: Stepper, climatology: Floats | float = 0.0, units: Floats | float = 1.0) -> Errors:
        """`climatology` is one state, or one for each row. `units` turns each column's errors into those to score.

        Once the forecasts are no better than climatology they are left, and later leads score as the last did.
        """
        domain, hindcast = self.data.schema.domain, Hindcast(stepper, self.data, self.starts, self.context)
        departures = departures_from(climatology, self.data, units)
        model, reference = np.full((2, len(self.starts), self.horizon), np.nan)
        is_long = np.isin(hindcast.running, _evenly(len(self.starts), _LONG_FORECASTS))
        leads, scores = scored_leads(self.horizon, driven=bool(self.data.schema.forcings)), {}
        for lead in np.union1d(leads, min(self.early, self.horizon)).tolist():
            running = hindcast.running
            hindcast.keep((hindcast.ahead[running] > hindcast.lead) & (is_long[running] | (lead <= 2 * self.early)))
            if not len(running := hindcast.running):
                break
            for states, truth in hindcast.blocks(lead):
                steps = slice(hindcast.lead - states.shape[1], hindcast.lead)
                rows = hindcast.rows(steps.start + 1, steps.stop + 1)
                model[running, steps] = domain.rms(capped(states, truth) * (units * _counted(self.data, rows)))
                reference[running, steps] = np.where(np.isnan(truth[..., 0]), np.nan, departures[rows])
            if np.isnan(model[running, :lead]).all():
                continue
            scores[lead] = log_error(reference[running, :lead]) - log_error(model[running, :lead])
            if lead >= self.early and scores[lead] <= 0:
                break
        if not scores:
            raise InputError("dataset: nothing was measured on the held-out rows, so no forecast can be scored.")
        score = float(np.interp(leads, list(scores), list(scores.values())).mean())
        valid = (model[is_long] <= VALID) & ~np.logical_or.accumulate(model[is_long] > VALID, axis=1)
        valid_steps = (valid * np.arange(1, self.horizon + 1)).max(axis=1)
        return Errors(model, score, valid_steps, ~(model[is_long] > VALID).any(axis=1))

    def best(self, choices: Sequence[Choice], stepper_of: Callable[[Choice], Stepper]) -> Choice:
        return max(choices, key=lambda choice: self.errors(stepper_of(choice)).score)


def departures_from(climatology: Floats | float, data: Trajectories, units: Floats | float) -> Floats:
    """Its RMS error at each row, worked out a block at a time."""
    usual, size = np.broadcast_to(climatology, data.states.shape), 1 + BLOCK_VALUES // data.width
    blocks = (slice(first, first + size) for first in range(0, len(data), size))
    errors = ((data.states[rows] - usual[rows]) * (units * _counted(data, rows)) for rows in blocks)
    return np.concatenate([*map(data.schema.domain.rms, errors)])


def run_errors(hindcast: Hindcast, units: Floats) -> Floats:
    """The RMS error at each row of the data, of runs to the ends of their fragments. NaN where none passes."""
    errors = np.full(len(hindcast.data), np.nan)
    for states, truth in hindcast.blocks(int(hindcast.ahead.max())):
        rows, known = hindcast.rows(hindcast.lead - states.shape[1] + 1, hindcast.lead + 1), ~np.isnan(truth[..., 0])
        scaled = capped(states, truth) * (units * _counted(hindcast.data, rows))
        errors[rows[known]] = hindcast.data.schema.domain.rms(scaled)[known]
    return errors


def _counted(data: Trajectories, rows: Integers | slice) -> Floats | float:
    """Factors on the errors at `rows`, by which their RMS is that of the measured values, or NaN if there are none."""
    if data.measured is None:
        return 1.0
    measured = data.measured[rows].astype(np.float64)
    with np.errstate(invalid="ignore"):
        return np.asarray(measured / data.schema.domain.rms(measured)[..., None])


def scored_leads(horizon: int, driven: bool) -> Integers:
    """Under a forcing, skill lasts and every lead counts alike. Without one it fades, so the first count for more."""
    power = 1 if driven else 2
    return np.asarray(np.rint(np.linspace(1, horizon ** (1 / power), _LEADS) ** power), dtype=np.int64)


def log_error(errors: Floats) -> float:
    """Of a typical forecast (start, step), so that a few that are lost do not hide the rest."""
    errors = errors[~np.isnan(errors).all(axis=1)]
    return float(np.log(np.nanmean(errors**2, axis=1) + _ROUNDING**2).mean() / 2) if len(errors) else np.nan


def _evenly(size: int, count: int) -> Integers:
    return np.unique(np.linspace(0, size - 1, count).round().astype(np.int64))
