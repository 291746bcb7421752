"""The choice of a winner: a pure function of scorecards."""

from collections.abc import Sequence
from dataclasses import dataclass

from chaoscast_emulators.selection.plan import Rule
from chaoscast_emulators.selection.scorecard import LongRun, Scorecard, Skill
from chaoscast_emulators.training.closed_loop import stay_valid

_SERIOUS = 0.5  # of the best score: a sound long run does not make up for forecasts worse than this
_NEAR_TIE = 0.03


@dataclass(frozen=True)
class Finisher:
    """A candidate that has scores."""

    card: Scorecard
    skill: Skill
    long_run: LongRun


def finishers(cards: Sequence[Scorecard]) -> list[Finisher]:
    return [Finisher(card, card.skill, card.long_run) for card in cards if card.skill and card.long_run]


def by_skill(field: Sequence[Finisher]) -> list[Finisher]:
    """Best forecasts first."""
    if field and stay_valid([each.skill.valid_steps for each in field]):
        return sorted(field, key=lambda each: (-each.skill.score, each.card.index))
    return sorted(field, key=lambda each: (each.skill.early_rmse, each.card.index))


def choose(field: Sequence[Finisher], rule: Rule = "skill") -> Finisher:
    ranked = by_skill(field)
    finite = [each for each in ranked if each.long_run.verdict != "diverged"] or ranked
    match rule:
        case "one_step":
            return min(ranked, key=lambda each: each.skill.one_step_rmse)
        case "density" | "reference_density":
            return min(finite, key=lambda each: each.long_run.density_rmse or 0)
        case "no_repeats":
            return next((each for each in finite if not each.long_run.repeats_points), finite[0])
    if not stay_valid([each.skill.valid_steps for each in ranked]):
        # Where chance rules, the best forecast decays to the mean, and no good model keeps the climate.
        return finite[0]
    serious = [each for each in ranked if each.skill.score >= _SERIOUS * ranked[0].skill.score]
    sound = [each for each in serious if each.long_run.verdict == "sound"]
    contenders = sound or [each for each in serious if each in finite] or serious
    # Inside the data many models look alike; the smallest is the likeliest to hold outside them.
    tied = [each for each in contenders if each.skill.score >= (1 - _NEAR_TIE) * contenders[0].skill.score]
    smallest = min(each.card.parameters or 0 for each in tied)
    return next(each for each in tied if (each.card.parameters or 0) <= 1.5 * smallest)


def beats(skill: Skill, baseline: Skill) -> bool:
    if stay_valid([skill.valid_steps, baseline.valid_steps]):
        return skill.score > (1 + _NEAR_TIE) * baseline.score
    return skill.early_rmse < (1 - _NEAR_TIE / 2) * baseline.early_rmse
