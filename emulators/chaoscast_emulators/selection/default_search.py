"""What to try when the user names no candidates: cheap probes first, then more of whatever pays."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from chaoscast_emulators.base import InputError
from chaoscast_emulators.families import SPECS, FamilySpec
from chaoscast_emulators.selection import proposals, records, reduced
from chaoscast_emulators.selection.choice import Finisher, beats, ranking
from chaoscast_emulators.selection.profile import Profile
from chaoscast_emulators.selection.proposals import Proposal
from chaoscast_emulators.selection.scorecard import Scorecard

# One-step errors, in standard units, at which the search ends early.
_EXACT = 1e-8  # below it, data seldom hold more to learn
_TRUE_EQUATIONS = 1e-6  # a few terms reach it only if they are the right ones; the rest is the data's rounding
_NEAR_EXACT = 1e-5  # networks, which compute in single precision, do not improve on it
_AS_WELL = 0.9  # of the leader's score
_LAW_TERMS = 4  # in a usual equation
_REFINEMENTS = 3  # gains after so many rounds are seldom worth their time
_NETWORK_WORK = 6e11  # an allowance with less room would cut networks short
_LARGEST_SHARE = 1 / 3  # of the allowance, for one candidate: it runs on one core, and the winner is fitted again
_PEER_GAP = 0.6  # in score: a model with nearly twice the leader's error only spoils an average
_CLEAR_GAIN = 0.2  # in score: a fifth less error


@dataclass(frozen=True)
class Round:
    specs: list[FamilySpec]
    """The next to try, cheapest first. There are none when the search has ended."""
    skipped: list[FamilySpec]
    """Those so far for which the allowance had no room."""


def next_round(
    profile: Profile, cards: Sequence[Scorecard], repeats: int, work: Callable[[FamilySpec], float]
) -> Round:
    """A pure function of the scorecards so far: it replays the search up to where they end.

    `work` counts the multiplications of a trial, or refuses a candidate that cannot be fitted to the data.
    """
    seen: list[Scorecard] = []
    considered: list[FamilySpec] = []
    skipped: list[FamilySpec] = []
    spent, refusal = 0.0, None
    for proposed in _rounds(profile, seen):
        costs: list[tuple[float, FamilySpec]] = []
        for proposal in reduced.adapted(proposed, profile):
            spec = SPECS.validate_python({"shared": profile.shared} | records.with_logarithms(proposal, profile))
            if spec.history_needed <= profile.history and spec not in considered:
                considered.append(spec)
                try:
                    costs.append((repeats * work(spec), spec))
                except InputError as error:
                    refusal = refusal or error
        fresh = []
        for cost, spec in sorted(costs, key=lambda pair: pair[0]):
            if spent and cost > min(profile.allowance - spent, _LARGEST_SHARE * profile.allowance):
                skipped.append(spec)
            else:
                fresh.append(spec)
                spent += cost
        if fresh and len(seen) == len(cards):
            return Round(fresh, skipped)
        seen += cards[len(seen) : len(seen) + repeats * len(fresh)]
    if refusal and not cards:
        raise InputError(f"No candidate suits the data. {refusal}")
    return Round([], skipped)


def _rounds(profile: Profile, seen: list[Scorecard]) -> Iterator[list[Proposal]]:
    """`seen` grows by each round's scorecards before the next is asked for."""
    yield from _equations(profile, seen)
    if _reached(seen, _TRUE_EQUATIONS) or _has_law(seen):
        return
    yield proposals.probes(profile) + records.seasonal_naive(profile)
    if _is_exact(seen) or not ranking(seen):
        return
    yield from _measured_records(profile, seen)
    if _is_exact(seen) or _only_noise_is_left(profile, seen):
        return
    yield proposals.filtered_map(profile)
    frame = ranking(seen)[0].card.spec
    if _needs_memory(profile, ranking(seen)):
        yield records.framed(proposals.with_memory(profile), frame, profile)
    else:
        yield [] if _is_sparse(profile, seen) else proposals.laws(profile)
        if _has_law(seen):
            return
        yield records.framed(proposals.from_the_present(profile), frame, profile)
    yield from _refinements(profile, seen)
    if not _reached(seen, _NEAR_EXACT):
        yield from _networks_and_averages(profile, seen, frame)


def _equations(profile: Profile, seen: list[Scorecard]) -> Iterator[list[Proposal]]:
    """Laws, polynomials and reduced models. Where one of them is exact, nothing else can be better."""
    # Where polynomials would be slow or cannot be told from the law, as on a short noisy record, the law comes first.
    # A cheap model goes with it, since a search that finds no law is dropped.
    laws = proposals.laws(profile)
    first = laws if (profile.short and profile.noisy) or profile.schema.domain.has_sites else []
    yield (reduced.first(profile) or [{"family": "linear"}] * bool(first)) + first
    if _reached(seen, _TRUE_EQUATIONS) or _has_law(seen):
        return
    yield proposals.polynomials()
    for propose in reduced.with_more_terms, reduced.around:
        if (leader := reduced.promising(ranking(seen))) and not _reached(seen, _TRUE_EQUATIONS):
            yield propose(leader, profile)
    is_polynomial = _reached(seen, _EXACT if profile.short else _TRUE_EQUATIONS) and _is_sparse(profile, seen)
    if not (is_polynomial or profile.noisy):  # a long noisy record has first to show that it hides no variable
        yield laws


def _measured_records(profile: Profile, seen: list[Scorecard]) -> Iterator[list[Proposal]]:
    if records.suits_linear(ranking(seen), profile):
        yield records.linear(profile)
    if not _reached(seen, _TRUE_EQUATIONS) and records.is_driven(ranking(seen), profile):
        yield records.plants(profile)
        yield records.larger_plant(ranking(seen), profile)


def _refinements(profile: Profile, seen: list[Scorecard]) -> Iterator[list[Proposal]]:
    """Where chance rules a short record, small gains are luck, and refining would only chase them."""
    leader = None
    for _ in range(0 if profile.short and ranking(seen)[0].skill.chance_rules else _REFINEMENTS):
        best = ranking(seen)[0]
        if _is_exact(seen) or (leader and not beats(best.skill, leader.skill)):
            return
        leader, before = best, len(seen)
        yield proposals.around(best.card.spec, profile)
        gains = [each.card.spec for each in ranking(seen[before:]) if beats(each.skill, best.skill)]
        yield proposals.together(best.card.spec, gains)


def _networks_and_averages(profile: Profile, seen: list[Scorecard], frame: FamilySpec) -> Iterator[list[Proposal]]:
    yield proposals.convolutions(profile, ranking(seen)[0].skill.one_step_rmse)
    best = ranking(seen)[0]
    # A plant that leads is a small network already, and was fitted to whole runs.
    if not profile.short and profile.allowance >= _NETWORK_WORK and best.card.family != "state_space":
        yield records.framed(proposals.networks(profile, best.card.spec), frame, profile)
    # The mean of chaotic runs keeps no climate, so it is tried only where a run forgets its start.
    if profile.schema.forcings or profile.short or ranking(seen)[0].skill.chance_rules:
        least = ranking(seen)[0].skill.score - _PEER_GAP
        peers = [
            each.card.spec for each in ranking(seen) if each.long_run.verdict != "diverged" and each.skill.score > least
        ]
        yield proposals.averages([spec for spec in peers if not spec.seeks_law], profile)


def _only_noise_is_left(profile: Profile, seen: list[Scorecard]) -> bool:
    """Whether a short polynomial forecasts a long record far better than any kind of model that assumes no law."""
    best = ranking(seen)[0].skill
    others = (each.skill.score for each in ranking(seen) if each.card.family != "polynomial")
    is_clear = max(others, default=0) < best.score - _CLEAR_GAIN and not (profile.short or best.chance_rules)
    return profile.noisy and is_clear and _is_sparse(profile, seen)


def _reached(cards: list[Scorecard], error: float) -> bool:
    return any(best.skill.one_step_rmse < error and best.long_run.verdict != "diverged" for best in ranking(cards)[:1])


def _is_exact(cards: list[Scorecard]) -> bool:
    """A window extrapolates smooth data for one step, whatever it has learnt. It must be exact on whole forecasts."""
    return _reached(cards, _EXACT) and any(
        best.card.spec.history_needed == 1 or best.skill.score > -math.log(_EXACT) for best in ranking(cards)[:1]
    )


def _has_law(cards: list[Scorecard]) -> bool:
    return any(best.card.law == "exact" for best in ranking(cards)[:1])


def _is_sparse(profile: Profile, cards: list[Scorecard]) -> bool:
    """Whether a polynomial that does as well as any model is as short as a law, having lost most of its terms.

    A longer one only imitates the law, or has terms that stand in for others.
    """
    ranked = ranking(cards)
    return any(
        (each.card.parameters or 0)
        <= min(_LAW_TERMS * profile.width, each.card.spec.parameter_count(profile.schema) / 2)
        for each in ranked
        if each.card.family == "polynomial" and each.skill.score > _AS_WELL * ranked[0].skill.score
    )


def _needs_memory(profile: Profile, ranked: list[Finisher]) -> bool:
    """Whether the past helps far more than the present alone, as it does when variables are hidden."""
    best = ranked[0].skill.score
    present = max((each.skill.score for each in ranked if each.card.spec.history_needed == 1), default=0)
    # A forcing explains much with no memory at all, so there the gain is what counts, and not its share.
    return best > 2 * present or (bool(profile.schema.forcings) and best > present + _CLEAR_GAIN)
