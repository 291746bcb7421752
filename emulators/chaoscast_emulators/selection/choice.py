"""The choice of a winner: a pure function of scorecards."""

from collections.abc import Sequence
from dataclasses import dataclass

from chaoscast_emulators.metrics.skill import VALID, Skill, criterion
from chaoscast_emulators.selection.plan import Rule
from chaoscast_emulators.selection.scorecard import LongRun, Scorecard

_SERIOUS = 0.5  # of the best merit: a sound long run does not make up for forecasts worse than this
_NEAR_TIE = 0.03
_LIKE_SIZE = 1.1  # a few spurious terms in a small equation already spoil it outside the data


@dataclass(frozen=True)
class Finisher:
    """A candidate that has scores."""

    card: Scorecard
    skill: Skill
    long_run: LongRun
    merit: float


def ranking(cards: Sequence[Scorecard]) -> list[Finisher]:
    """The candidates that have scores, best forecasts first."""
    by = criterion([card.skill for card in cards if card.skill])
    field = [Finisher(c, c.skill, c.long_run, c.skill.merit(by)) for c in cards if c.skill and c.long_run]
    return sorted(field, key=lambda each: (-each.merit, each.card.index))


def chance_rules(ranked: Sequence[Finisher]) -> bool:
    """Whether no candidate stays valid for long."""
    return criterion([each.skill for each in ranked]) == "early_rmse" and ranked[0].skill.early_rmse > VALID


def choose(ranked: Sequence[Finisher], rule: Rule = "skill") -> Finisher:
    finite = [each for each in ranked if each.long_run.verdict != "diverged"] or ranked
    match rule:
        case "one_step":
            return min(ranked, key=lambda each: each.skill.one_step_rmse)
        case "density" | "reference_density":
            return min(finite, key=lambda each: each.long_run.density_rmse or 0)
        case "no_repeats":
            return next((each for each in finite if not each.long_run.repeats_points), finite[0])
    if chance_rules(ranked):
        return finite[0]  # the best forecast decays to the mean, and so keeps no climate
    serious = [each for each in ranked if each.merit >= _SERIOUS * ranked[0].merit]
    sound = [each for each in serious if each.long_run.verdict == "sound"]
    contenders = sound or [each for each in serious if each.long_run.verdict != "diverged"] or serious
    # Inside the data many models look alike; the smallest is the likeliest to hold outside them.
    tied = [each for each in contenders if each.merit >= (1 - _NEAR_TIE) * contenders[0].merit]
    smallest = min(each.card.parameters or 0 for each in tied)
    return next(each for each in tied if (each.card.parameters or 0) <= _LIKE_SIZE * smallest)


def beats(skill: Skill, other: Skill) -> bool:
    by = criterion([skill, other])
    return skill.merit(by) > (1 + _NEAR_TIE / 2) * other.merit(by)
