"""The default search's candidates for wide data and for slow forcings: families inside transforms."""

import math
from typing import Any, TypeAlias

from chaoscast_emulators.families import SPECS, FamilySpec
from chaoscast_emulators.selection.choice import Finisher
from chaoscast_emulators.selection.profile import Profile
from chaoscast_emulators.transforms.response import MOST_FORCINGS

Proposal: TypeAlias = dict[str, Any]

_USUAL_EOFS, _FORCING_EOFS, _ROWS_PER_EOF = 60, 30, 5
_MOST_PATTERN_VALUES = 10_000_000
_TELLING = 0.2  # of the squared error of one step
_CATCHING_UP = 0.1  # in score, below half the leader's
_FEW_EOFS = 12  # in so few coefficients any family may find a law
_TOO_WIDE, _ROWS_PER_COLUMN = 50, 20  # past both, a weight for each pair of columns cannot be learnt
_LOCAL_FAMILIES = "cnn", "pde"
_ROWS_PER_PRODUCT, _MOST_FACTORS = 4, 32


def first(profile: Profile) -> list[Proposal]:
    """Linear models of the present alone. They differ in how the forcing enters, which later rounds keep."""
    forcings = len(profile.schema.forcings)
    is_forced = 0 < forcings <= MOST_FORCINGS and not profile.shared
    # A time scale beyond half the record cannot be told from a trend.
    slowest = min(max(profile.steps // 2, 2), 10_000)
    response = {"kind": "response", "slowest": slowest, "patterns": min(profile.width, 2 * forcings)}
    if profile.spectrum is None:
        frames = [[response]] * (is_forced and profile.slow_forcing)
    else:
        eofs = {"kind": "eofs", "count": _eof_count(profile, _USUAL_EOFS)}
        direct = eofs | ({"forcing_count": _FORCING_EOFS} if forcings > _FORCING_EOFS else {})
        frames = [[direct], *[[response, eofs]] * is_forced]
    return [{"family": "inverse", "transforms": _seasons(profile) + frame} for frame in frames]


def responds(spec: FamilySpec) -> bool:
    """Whether all that it knows of the forcing's effect was fitted from the forcing alone."""
    if any(each.kind == "response" for each in spec.transforms):
        return True
    return spec.family == "average" and all(map(responds, spec.members))


def promising(ranked: list[Finisher]) -> Finisher | None:
    """The best of the candidates from these rounds, unless another kind is too far ahead for more terms to matter."""
    for each in ranked:
        spec, best = each.card.spec, ranked[0].skill.score
        if spec.family == "inverse" and any(last.kind in ("eofs", "response") for last in spec.transforms[-1:]):
            return each if each.skill.score >= best / 2 - _CATCHING_UP else None
    return None


def with_more_terms(leader: Finisher, profile: Profile) -> list[Proposal]:
    """A short window, a long one, and products."""
    plain = leader.card.spec.model_dump() | {"season": profile.seasonal}
    # Values and half as many changes, in pairs.
    factors = min(_MOST_FACTORS, int(math.sqrt(2 * profile.steps / _ROWS_PER_PRODUCT) / 1.5))
    short, middle, long = (plain | {"delays": min(delays, profile.history)} for delays in (3, 6, 12))
    return [short, long, middle | {"quadratic": factors}]


def around(leader: Finisher, profile: Profile) -> list[Proposal]:
    """The leader with the seasons the other way and, if what its EOFs leave out matters, with three times as many."""
    spec = leader.card.spec
    changes: list[Proposal] = [{"season": not spec.season}] * profile.seasonal
    *outer, eofs = spec.model_dump()["transforms"]  # narrow data have no EOFs, and no spectrum
    left = profile.spectrum.left[eofs["count"] :] if profile.spectrum else ()
    if left and left[0] > _TELLING * leader.skill.one_step_rmse**2:
        changes.append({"transforms": [*outer, eofs | {"count": _eof_count(profile, 3 * eofs["count"])}]})
    return [spec.model_dump() | change for change in changes]


def adapted(proposals: list[Proposal], profile: Profile) -> list[Proposal]:
    """Those that couple all columns are moved onto the EOFs if a few hold the data, or left out if they cannot pay."""
    if profile.spectrum is None:
        return proposals
    signal, kept = profile.spectrum.signal, []
    for proposal in proposals:
        if not _is_dense(SPECS.validate_python(proposal), profile):
            kept.append(proposal)
            continue
        if 0 < signal <= _FEW_EOFS:
            outer = proposal.get("transforms") or _seasons(profile)
            kept.append(proposal | {"transforms": [*outer, {"kind": "eofs", "count": signal}]})
        if len(profile.schema.columns) <= max(_TOO_WIDE, profile.steps / _ROWS_PER_COLUMN):
            kept.append(proposal)
    return kept


def _is_dense(spec: FamilySpec, profile: Profile) -> bool:
    is_local = spec.family in _LOCAL_FAMILIES or (spec.family == "polynomial" and profile.schema.domain.periodic)
    is_reduced = any(each.kind in ("eofs", "sharing") for each in spec.transforms)
    return not (is_local or is_reduced or spec.shared or spec.family in ("average", "climatology"))


def _seasons(profile: Profile) -> list[Proposal]:
    return [cycle.model_dump() for cycle in profile.cycles]


def _eof_count(profile: Profile, wanted: int) -> int:
    rank = profile.spectrum.rank if profile.spectrum else profile.width
    return max(1, min(wanted, rank, profile.steps // _ROWS_PER_EOF, _MOST_PATTERN_VALUES // profile.width))
