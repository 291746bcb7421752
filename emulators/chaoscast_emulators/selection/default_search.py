"""What to try when the user names no candidates: cheap probes first, then more of whatever pays."""

from collections.abc import Iterator, Sequence

from chaoscast_emulators.families import SPECS, FamilySpec
from chaoscast_emulators.metrics.skill import criterion
from chaoscast_emulators.selection import proposals
from chaoscast_emulators.selection.choice import Finisher, beats, chance_rules, choose, ranking
from chaoscast_emulators.selection.profile import Profile
from chaoscast_emulators.selection.proposals import Proposal
from chaoscast_emulators.selection.scorecard import Scorecard

_EXACT = 1e-8  # a one-step error below which data seldom hold more to learn
_TRUE_EQUATIONS = 1e-6  # one that so few terms reach only if they are the right ones; the rest is the data's rounding
_NEAR_EXACT = 1e-5  # one that no network improves on
_REFINEMENTS = 3
_NETWORK_BUDGET = 40.0  # seconds; in less, a network would be cut short


def next_round(profile: Profile, cards: Sequence[Scorecard], repeats: int) -> list[FamilySpec]:
    """A pure function of the scorecards so far: it replays the search up to where they end."""
    seen: list[Scorecard] = []
    for proposed in _rounds(profile, seen):
        specs = [SPECS.validate_python({"shared": profile.shared} | proposal) for proposal in proposed]
        tried = [card.spec.model_dump() for card in seen]
        fresh = []
        for spec in specs:
            if spec.history_needed <= profile.history and spec.model_dump() not in tried:
                fresh.append(spec)
                tried.append(spec.model_dump())
        if fresh and len(seen) == len(cards):
            return fresh
        seen += cards[len(seen) : len(seen) + repeats * len(fresh)]
    return []


def _rounds(profile: Profile, seen: list[Scorecard]) -> Iterator[list[Proposal]]:
    """`seen` grows by each round's scorecards before the next is asked for."""
    yield proposals.equations()
    if _reached(seen, _TRUE_EQUATIONS):
        return
    yield proposals.probes(profile)
    if _reached(seen, _EXACT) or not ranking(seen):
        return
    yield proposals.with_memory(profile) if _needs_memory(ranking(seen)) else proposals.from_the_present(profile)
    leader = None
    # Where chance rules a short record, small gains are luck, and refining would only chase them.
    lucky = profile.short and chance_rules(ranking(seen))
    for _ in range(0 if lucky else _REFINEMENTS):
        best = choose(ranking(seen))
        if _reached(seen, _EXACT) or (leader and not beats(best.skill, leader.skill)):
            break
        leader = best
        yield proposals.around(best.card.spec, profile)
    if not _reached(seen, _NEAR_EXACT) and not profile.short and profile.budget >= _NETWORK_BUDGET:
        yield proposals.networks(profile, choose(ranking(seen)).card.spec)


def _reached(cards: list[Scorecard], error: float) -> bool:
    best = choose(ranked) if (ranked := ranking(cards)) else None
    return best is not None and best.skill.one_step_rmse < error and best.long_run.verdict != "diverged"


def _needs_memory(ranked: list[Finisher]) -> bool:
    """Whether the past helps far more than the present alone, as it does when variables are hidden."""
    present = [each for each in ranked if each.card.spec.history_needed == 1]
    gain = 2 if criterion([each.skill for each in ranked]) == "score" else 1.2  # errors differ less than scores
    return not present or ranked[0].merit > gain * present[0].merit
