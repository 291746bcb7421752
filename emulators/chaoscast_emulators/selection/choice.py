"""The choice of a winner. A candidate's merit comes from its own scorecard, so no rival changes the order of two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from chaoscast_emulators.metrics.skill import Skill
from chaoscast_emulators.selection.plan import Rule
from chaoscast_emulators.selection.scorecard import LongRun, Scorecard

# Inside the data many models look alike, and the shortest is the likeliest to hold outside them. So size costs up to
# this share of the score. Half of it is due at the size of a short law, where each spurious term does most harm.
_SIZE_PRICE, _SHORT_LAW = 0.03, 30
# Where chance rules, the best forecast decays to the mean and keeps no climate. Such data seldom let a model score
# above 1, so a wrong climate costs a share of only what lies above that.
_CLIMATE_PRICE, _CHANCE_SCORE = 0.3, 1.0
_AVERAGE_PRICE = 0.03  # its members were picked on the very rows that score it, so a smaller gain is luck
_DIVERGENCE_PRICE = 0.5  # a model that diverges is still of use for short forecasts, if they are far the best
_SHORT_DIVERGENCE_PRICE = math.log(4)  # a short record tells little of long runs, so a quarter of the error is enough
# Where the state only ever follows a slow forcing, held-out rows cannot show which of the two a model has credited.
# One that is free to credit the state fails under any other forcing, so it must have 15 % less error in both scores.
_CONFOUNDED_PRICE = 0.3
# Noise can hide a law's small errors from the test of exactness, but not from many long forecasts. There an exact law
# may have only a fifth more error than a rival, for holding outside the data.
_LAW_CREDIT, _NOISY = 0.2, 1e-4
_NOISE = 0.01  # scores that differ by less than 1 % of the error do so by luck


@dataclass(frozen=True)
class Finisher:
    """A candidate that has all its scores."""

    card: Scorecard
    skill: Skill
    long_run: LongRun

    @property
    def merit(self) -> float:
        score = self.skill.score if self.skill.crps_score is None else self.skill.crps_score
        size = self.card.parameters or 0
        price = _SIZE_PRICE * size / (size + _SHORT_LAW) * abs(score)
        if self.long_run.verdict == "wrong_climate":
            price += _CLIMATE_PRICE * max(score - _CHANCE_SCORE, 0)
        if self.long_run.verdict == "diverged":
            price += min(_DIVERGENCE_PRICE * abs(score), _SHORT_DIVERGENCE_PRICE if self._is_short else math.inf)
        price += _CONFOUNDED_PRICE * self.card.confounded
        if self.card.family == "average":
            price += _AVERAGE_PRICE * abs(score)
        return score + (self.skill.forced_score or 0) + _LAW_CREDIT * (self.card.law == "exact") - price

    @property
    def is_beyond_doubt(self) -> bool:
        """Whether it is an exact law of clean or short data, which leaves others only luck to win by."""
        return self.card.law == "exact" and (self._is_short or self.skill.one_step_rmse < _NOISY)

    @property
    def _is_short(self) -> bool:
        """Only a short record has each of its blocks held out in turn."""
        return len(self.skill.block_scores) > 1


def ranking(cards: Sequence[Scorecard]) -> list[Finisher]:
    """The candidates that have all their scores, best first."""
    field = [Finisher(card, card.skill, card.long_run) for card in cards if card.skill and card.long_run]
    return sorted(field, key=lambda each: (not each.is_beyond_doubt, -each.merit, each.card.index))


def choose(ranked: Sequence[Finisher], rule: Rule = "skill") -> Finisher:
    finite = [each for each in ranked if each.long_run.verdict != "diverged"] or ranked
    match rule:
        case "one_step":
            return min(ranked, key=lambda each: each.skill.one_step_rmse)
        case "density" | "reference_density":
            return min(finite, key=lambda each: each.long_run.density_rmse or 0)
        case "no_repeats":
            return next((each for each in finite if not each.long_run.repeats_points), finite[0])
    return ranked[0]


def beats(skill: Skill, other: Skill) -> bool:
    return skill.score > other.score + _NOISE * max(abs(other.score), 1)
