"""The default search's candidates for measured records: seasons, drifts, long windows and driven plants."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from chaoscast_emulators.families import FamilySpec
from chaoscast_emulators.selection.choice import Finisher
from chaoscast_emulators.selection.profile import WIDEST_RECORD, Profile

Proposal: TypeAlias = dict[str, Any]

_LONGEST, _MOST_TERMS, _ROWS_PER_TERM = 200, 1000, 5
_FEW = 6  # delays, which need no penalty
_DRIFT_ROWS, _DRIFT_PERIODS = 100, (3, 14)
_LINEAR_SHARE = 0.5  # of the best score: where linear models reach less, longer ones will not catch up
_EXPLAINED = 0.8  # the error of long free runs, in standard deviations, below which the forcing drives the data
_LINEAR = "linear", "climatology"
_WIDEST_PLANT = 8
_ITERATIONS, _FEWEST_ITERATIONS = 150, 30  # to share among the draws, and the least for each
_DRAWN_ROWS, _DRAWS = 50_000, (9, 7, 5, 3)  # odd numbers, so that the median outvotes one that strays
_OUTVOTING = 3  # draws, since an integrator sums the bias of an unlucky one without end


def suits_linear(ranked: Sequence[Finisher], profile: Profile) -> bool:
    """Whether linear models are worth a closer look, as they are not on a chaotic attractor."""
    linear = max((each.skill.score for each in ranked if each.card.family in _LINEAR), default=0)
    is_known = profile.schema.forcings or profile.cycles
    return profile.width <= WIDEST_RECORD and bool(is_known or linear >= _LINEAR_SHARE * ranked[0].skill.score)


def linear(profile: Profile) -> list[Proposal]:
    """Short and long windows of consecutive rows, around each way to take off what is known or drifts."""
    cycles = [cycle.model_dump() for cycle in profile.cycles]
    frames = [cycles]
    if profile.logarithm:
        frames.append([each.model_dump() for each in (profile.logarithm, *profile.logarithm_cycles)])
    found = [proposal for frame in frames for proposal in _windows(profile, frame)]
    if profile.tide:
        found += _windows(profile, [*cycles, profile.tide.model_dump()])
    if profile.schema.forcings and cycles:  # the forcing may bring the cycle itself
        found += _windows(profile, [])
    if cycles or profile.period:
        found += [proposal for frame in frames for proposal in _drifting(profile, frame)]
        found.append({"family": "climatology", "transforms": cycles})
    return found


def seasonal_naive(profile: Profile) -> list[Proposal]:
    """The baseline as a candidate, so that the search never loses to it."""
    level = {"kind": "level", "period": profile.period, "memory": 1}
    return [{"family": "climatology", "transforms": [level]}] if profile.period else []


def with_logarithms(proposal: Proposal, profile: Profile) -> Proposal:
    """Those that the user asked for. An average has them in its members."""
    if not (profile.logarithm and profile.needs_logarithm) or proposal["family"] == "average":
        return proposal
    others = [each for each in proposal.get("transforms", ()) if each["kind"] != "logarithm"]
    return proposal | {"transforms": [profile.logarithm.model_dump(), *others]}


def _windows(profile: Profile, frame: list[Proposal]) -> list[Proposal]:
    counts = 2, _FEW, 24, *([profile.period + 1] if profile.period else [])
    waiting = max(*profile.dead_time, 1) - 1
    found = [_linear(profile, frame, min(delays, profile.history - waiting)) for delays in counts]
    if profile.seasonal and profile.period:  # seasons may change how a system responds, and not only its mean
        cycle = _linear(profile, frame, min(profile.period + 1, profile.history - waiting), seasons=3)
        found += [cycle | {"season": True, "ridge": ridge} for ridge in (1e-2, 5e-2)]
    # A long window holds a dead time of its own.
    prompt = {"dead_time": [min(rows, 1) for rows in profile.dead_time]}
    for transforms in [frame, *([[*frame, *shared]] if (shared := _sharing(profile)) else [])]:
        long = _linear(profile, transforms, _LONGEST) | prompt
        found += [long | {"ridge": ridge} for ridge in ((1e-3, 3e-2) if profile.noisy else (1e-5, 1e-3))]
    return found


def _drifting(profile: Profile, frame: list[Proposal]) -> list[Proposal]:
    """Around a level that drifts and, given a period, around a cycle that does."""
    levels = [{"kind": "level", "memory": _DRIFT_ROWS}]
    if profile.period:
        levels += [{"kind": "level", "period": profile.period, "memory": memory} for memory in _DRIFT_PERIODS]
    delays = 2 * profile.period if profile.period else _FEW
    return [_linear(profile, [*frame, level, *_sharing(profile)], delays) for level in levels]


def _sharing(profile: Profile) -> list[Proposal]:
    return [{"kind": "sharing"}] if profile.width > 1 and not profile.shared else []


def _linear(profile: Profile, transforms: list[Proposal], delays: int, seasons: int = 1) -> Proposal:
    """With as many of the `delays` as the rows can bear, if each has so many coefficients for the `seasons`."""
    alone = profile.shared or {"kind": "sharing"} in transforms
    columns = (1 if alone else profile.width) + len(profile.schema.forcings)
    terms = min(_MOST_TERMS, profile.rows * (profile.width if alone else 1) // _ROWS_PER_TERM)
    delays = max(1, min(delays, profile.history, terms // (columns * seasons)))
    settings = {"delays": delays, "ridge": 1e-2 if profile.noisy and delays > _FEW else 1e-7}
    return {"family": "linear", "transforms": transforms, "dead_time": profile.dead_time} | settings


def is_driven(ranked: Sequence[Finisher], profile: Profile) -> bool:
    """Whether a linear model follows the data for long from their forcing alone."""
    errors = (each.skill.driven_rmse for each in ranked if each.card.family == "linear")
    return profile.width <= _WIDEST_PLANT and any(error is not None and error < _EXPLAINED for error in errors)


def plants(profile: Profile) -> list[Proposal]:
    """Plants of a few orders, and one whose outputs are positions."""
    width = 1 if profile.shared else profile.width
    moving = {"integrating": True, "friction": True, "samples": 50_000}
    moving |= {"draws": _OUTVOTING, "iterations": _ITERATIONS // _OUTVOTING}
    return [*(_plant(profile, width + more, 6) for more in (1, 2, 3)), _plant(profile, width, 4) | moving]


def larger_plant(ranked: Sequence[Finisher], profile: Profile) -> list[Proposal]:
    """If the best plant is the largest so far, one with more states and units.

    An integrator stays small: it sums whatever it has overfitted, over runs far longer than any held-out block.
    """
    specs = [spec for each in ranked if (spec := each.card.spec).family == "state_space"]
    if not specs or specs[0].integrating or specs[0].order < max(spec.order for spec in specs):
        return []
    return [_plant(profile, specs[0].order + 2, specs[0].tanh_units + 4)]


def _plant(profile: Profile, order: int, units: int) -> Proposal:
    """Fits to few rows differ with their random units, so the work goes into more of them, each shorter."""
    draws = next((count for count in _DRAWS if count * profile.rows <= _DRAWN_ROWS), 1)
    effort = {"draws": draws, "iterations": max(_ITERATIONS // draws, _FEWEST_ITERATIONS)}
    return {"family": "state_space", "dead_time": profile.dead_time, "order": order, "tanh_units": units} | effort


def framed(proposals: list[Proposal], leader: FamilySpec, profile: Profile) -> list[Proposal]:
    """With the dead time, the logarithms and the cycles that the leader has shown to pay.

    On a short record they would mostly add candidates that win by luck.
    """
    if leader.family == "state_space":  # it has hidden states already
        proposals = [proposal for proposal in proposals if not proposal.get("hidden_states")]
    if profile.short or leader.family not in ("linear", "state_space"):
        return proposals
    kept = [each.model_dump() for each in leader.transforms if each.kind in ("logarithm", "anomalies")]
    frame: Proposal = {"dead_time": leader.dead_time, "transforms": kept}
    return [proposal if proposal.get("shared") else frame | proposal for proposal in proposals]
