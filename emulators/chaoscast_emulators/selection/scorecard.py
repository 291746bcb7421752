"""What is kept of each candidate."""

from typing import Literal, Self, TypeAlias

from chaoscast_emulators.base import Law, Strict
from chaoscast_emulators.families import FamilySpec
from chaoscast_emulators.metrics.skill import Skill
from chaoscast_emulators.selection.plan import Trial

Criterion: TypeAlias = Literal["score", "early_rmse", "driven_rmse"]
OUT_OF_BUDGET = "The budget ran out before its turn."


class LongRun(Strict):
    """A long free run, beside the data."""

    steps: int
    verdict: Literal["sound", "wrong_climate", "diverged"]
    climate_error: float | None = None
    """The mean gap between the quantiles of the two, in standard deviations, where the data have been."""
    density_rmse: float | None = None
    """Scher & Messori's distance to the training data or to the reference, when the rule asks for it."""
    repeats_points: bool | None = None
    """Whether a state occurs twice, when the rule asks for it."""


class Scorecard(Strict):
    index: int
    family: str
    spec: FamilySpec
    seed: int
    failure: str | None = None
    """Why the candidate has no scores."""
    skill: Skill | None = None
    long_run: LongRun | None = None
    dropped: bool = False
    """Whether it was so far behind the leader on the first held-out block, or from a law, that it was left."""
    confounded: bool = False
    """Whether the data cannot tell a forcing from the state, and it has no `response` to credit the forcing first."""
    parameters: int | None = None
    """How many of the model's numbers are not zero."""
    law: Law | None = None
    """For `equations` and `pde`: whether a few terms leave much unexplained, little, or only noise and rounding."""
    seconds: float | None = None
    cut_short: bool = False
    """Whether the budget ended while it ran. Its fit may then have stopped early, and may not repeat."""
    notes: tuple[str, ...] = ()
    """What happened to its fit, such as a fall-back from the GPU."""

    @classmethod
    def of(cls, trial: Trial, **scores: object) -> Self:
        return cls.model_validate(
            {"family": trial.spec.family, "index": trial.index, "spec": trial.spec, "seed": trial.seed, **scores}
        )

    @classmethod
    def failed(cls, trial: Trial, reason: str) -> Self:
        return cls.of(trial, failure=reason)


class Summary(Strict):
    """The record of a training."""

    candidates: list[Scorecard]
    chosen: int
    """The `index` of the winner."""
    criterion: Criterion = "score"
    """The field of `skill` by which forecasts were ranked. Only trainings of version 0.1 used the others."""
    refitted: bool
    """Whether the winner was fitted again, on the held-out data too."""
    baselines: dict[str, Skill]
    """Persistence, climatology and, for data with a period, `seasonal_naive`, on the same forecasts."""
    beats_baselines: bool
    notes: list[str]
