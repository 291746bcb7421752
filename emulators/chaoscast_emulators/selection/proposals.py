"""The candidates of the default search. Windows are measured in the data's decorrelation time."""

import math
from itertools import takewhile
from typing import Any, TypeAlias

from chaoscast_emulators.families import FamilySpec
from chaoscast_emulators.families.features import FeaturesSpec
from chaoscast_emulators.families.linear import LinearSpec
from chaoscast_emulators.families.local import LocalSpec
from chaoscast_emulators.families.polynomial import PolynomialSpec
from chaoscast_emulators.families.spec import WindowedSpec
from chaoscast_emulators.selection.locality import affordable_cnn
from chaoscast_emulators.selection.profile import Profile

Proposal: TypeAlias = dict[str, Any]

_SHARP: Proposal = {"family": "local"}
_SMOOTH: Proposal = {"family": "local", "target": "state", "width": 2, "ridge": 0.05}
_LAW_COLUMNS = 6  # with more, the search is slow, and seldom finds what polynomials do not
_MAP_TERMS = 130
_FEWEST_ROWS = 8  # in a window that is to stand for hidden variables


def polynomials() -> list[Proposal]:
    return [{"family": "linear"}, _field(2), _field(3)]


def laws(profile: Profile) -> list[Proposal]:
    """Searches for a few terms that are exact. Rows that hardly resemble the next may come from a map."""
    schema, memory = profile.schema, profile.decorrelation_time
    if profile.shared:
        return []
    if schema.domain.lattice(schema.variables, schema.forcings):
        return [{"family": "pde"}] * (memory > 1)
    forms = ["field"] * (memory > 1) + ["map"] * (memory < 3)
    return [{"family": "equations", "form": form} for form in forms if len(schema.columns) <= _LAW_COLUMNS]


def probes(profile: Profile) -> list[Proposal]:
    """One cheap candidate of each kind, with and without a window."""
    found = [{"family": "features", "units": _units(profile, 300)}, *_linear(profile)]
    if profile.schema.domain.periodic:
        found += [_field(2) | {"radius": 4}, {"family": "polynomial", "form": "map", "degree": 3}]
    elif profile.noisy:
        found += [_SMOOTH | _window(profile, 2.5, 32) | {"axes": 8}, _SMOOTH | _window(profile, 5, 64) | {"fading": 2}]
    else:
        found += [_SHARP, _SHARP | _window(profile, 2.5, 16) | {"fading": 2, "whitening": 0.3}]
        found += [_SMOOTH | _window(profile, 5, 32) | {"axes": 8}]
    if profile.schema.domain.exchangeable:
        found += [{"family": "linear", "shared": True, "ridge": 1e-2} | _window(profile, 80, 200)]
    return found


def filtered_map(profile: Profile) -> list[Proposal]:
    """Its filter averages noise away, as a window does. Without it, noise would pass for hidden variables."""
    units = {"family": "polynomial", "form": "map", "degree": 1, "tanh_units": _units(profile, 200)}
    return [units] if profile.noisy and not profile.schema.domain.periodic else []


def from_the_present(profile: Profile) -> list[Proposal]:
    """For data that show the whole state."""
    tanh = {"family": "features", "units": _units(profile, 1000)}
    if profile.schema.domain.periodic:
        return [_field(3) | {"radius": 3}, tanh | {"scale": 0.5}, _esn(profile)]
    if profile.noisy:
        return [
            _field(4),
            _field(3) | {"tanh_units": _units(profile, 90)},
            _SMOOTH | _window(profile, 2.5, 32) | {"neighbours": 64, "fading": 2, "ridge": 0.03},
            _esn(profile),
        ]
    found = [tanh, tanh | {"scale": 0.5}, tanh | {"scale": 2}, _SHARP | {"width": 15, "ridge": 1e-7}]
    return [*found, _field(5), {"family": "polynomial", "form": "map", "degree": _map_degree(profile)}]


def with_memory(profile: Profile) -> list[Proposal]:
    """For data that hide part of the state."""
    features = {"family": "features", "units": _units(profile, 1000)}
    radial = features | {"basis": "radial", "whitening": 0.3}
    found = _hidden_states(profile)
    if profile.noisy or profile.short:
        found += [
            _SMOOTH | _window(profile, 10, 32),
            _SMOOTH | _window(profile, 5, 32) | {"ridge": 0.2, "whitening": 0.3},
        ]
        found += [radial | _window(profile, 4, 16) | {"power": 0.5}]
    else:
        local = _SHARP | _window(profile, 2.5, 16) | {"fading": 2, "whitening": 0.3}
        found += [local | {"width": 12, "ridge": 1e-7}, local | {"width": 1.5, "ridge": 1e-4}]
        found += [radial | _window(profile, 0.5, 8) | {"scale": 1.5, "fading": 2}]
        found += [radial | _window(profile, 4, 16) | {"power": 0.5, "scale": 2, "fading": 4}]
    return [*found, features | _window(profile, 1.7, 10), _esn(profile)]


def around(spec: FamilySpec, profile: Profile) -> list[Proposal]:
    """The leader, with one setting changed at a time."""
    changes: list[Proposal] = []
    match spec:
        case LocalSpec():
            changes += [{"width": min(spec.width * 2, 100)}, {"width": max(spec.width / 2, 0.1)}]
            if spec.ridge > 1e-3:
                changes += [{"ridge": min(spec.ridge * 3, 100)}, {"ridge": spec.ridge / 3}]
            changes += [{"axes": 8 if spec.axes > 8 else 16}] if spec.delays > 1 else []
            changes += [{"neighbours": min(spec.neighbours * 3 // 2, 96)}]
        case FeaturesSpec():
            changes += [{"scale": min(spec.scale * 1.5, 100)}, {"scale": spec.scale / 1.5}]
            changes += [{"units": _units(profile, min(2 * spec.units, 2000))}]
        case PolynomialSpec() if not spec.tanh_units and not spec.hidden_states:
            changes += [{"degree": min(spec.degree + (1 if spec.form == "field" else 2), 20)}]
        case LinearSpec():
            changes += [{"ridge": min(spec.ridge * 2, 1e3)}, {"ridge": spec.ridge / 3}]
    if isinstance(spec, WindowedSpec) and spec.delays > 1:
        spans = [spec.history_needed * factor / profile.decorrelation_time for factor in (1.6, 0.6)]
        changes += [_window(profile, span, max(spec.delays, 16), fewest=2) for span in spans]
    if profile.seasonal:
        changes += [{"season": not spec.season}]
    return [spec.model_dump() | change for change in changes]


def together(spec: FamilySpec, variants: list[FamilySpec]) -> list[Proposal]:
    """With the changes of all its `variants` at once. Where two change one setting, the earlier counts."""
    settings = spec.model_dump()
    dumps = (variant.model_dump() for variant in reversed(variants) if variant.family == spec.family)
    return [settings | {name: value for each in dumps for name, value in each.items() if value != settings[name]}]


def networks(profile: Profile, leader: FamilySpec) -> list[Proposal]:
    """They take far longer than the rest, and win where the state is large."""
    if profile.schema.domain.periodic and not profile.shared:
        return [{"family": "cnn"}]
    if profile.schema.domain.exchangeable or profile.shared:
        # A leader with a longer window has shown that the data remember further than their autocorrelation suggests.
        spans = 4, max(35, leader.history_needed / profile.decorrelation_time)
        short, long = ({"shared": True} | _window(profile, span, 200) for span in spans)
        joint = [] if profile.shared else [{"family": "mlp"} | _window(profile, 3.5, 10)]
        return [{"family": "mlp"} | long, {"family": "mlp"} | short, *joint, {"family": "tdm"} | long]
    window = _window(profile, 2.5, 16) if leader.history_needed > 1 else {}
    return [{"family": "mlp"} | window, {"family": "tdm"} | window]


def convolutions(profile: Profile, error: float) -> list[Proposal]:
    """A cnn for a grid, if a local law promises more than the leader, whose one-step error is given."""
    if not (profile.locality and profile.locality.promises(error)):
        return []
    found = affordable_cnn(profile.schema, profile.rows, min(2, profile.history), profile.allowance, profile.folds)
    return [proposal | {"transforms": [cycle.model_dump() for cycle in profile.cycles]} for proposal in found]


def averages(ranked: list[FamilySpec], profile: Profile) -> list[Proposal]:
    """Of the best few, and of the best of a few families, whose errors are less alike."""
    leaders = {spec.family: spec for spec in reversed(ranked)}.values()
    best = list(dict.fromkeys(ranked))[:5]
    if profile.spectrum and ranked:  # transforms are most of the cost of wide data, so members must share theirs
        best = [spec for spec in best if spec.transforms == ranked[0].transforms][:3]
    mixed = sorted(leaders, key=ranked.index)[:3]
    # The errors of a local law and of one for the whole grid are least alike, and a third would only dilute them.
    teams = best, mixed[:2] if profile.locality and any(spec.family == "cnn" for spec in mixed[:2]) else mixed
    plain = {"shared": False} if profile.shared else {}  # the average is then shared as a whole
    return [_average(team, plain) for team in teams if team[1:]]


def _average(team: list[FamilySpec], changes: Proposal) -> Proposal:
    """The transforms with which all members begin are fitted and run once, around the average."""
    stages = zip(*(() if spec.shared else spec.transforms for spec in team), strict=False)
    common = len(list(takewhile(lambda alike: len(set(alike)) == 1, stages)))
    members = [spec.model_dump() | {"transforms": spec.transforms[common:]} | changes for spec in team]
    return {"family": "average", "transforms": team[0].transforms[:common], "members": members}


def _field(degree: int) -> Proposal:
    return {"family": "polynomial", "degree": degree}


def _hidden_states(profile: Profile) -> list[Proposal]:
    """Chaos needs three states. A forced record needs fewer, but a fit on the error over many steps."""
    if profile.width > 3 or profile.shared:
        return []
    if profile.short and profile.schema.forcings:
        return [_field(1) | {"hidden_states": 1, "tanh_units": 40, "horizon": 30}]
    return [] if profile.short else [_field(2) | {"hidden_states": max(1, 3 - profile.width)}]


def _esn(profile: Profile) -> Proposal:
    leak = min(1.0, 3.5 / profile.decorrelation_time)
    return {"family": "esn", "units": _units(profile, 500), "leak": leak, "warmup": min(50, profile.history)}


def _linear(profile: Profile) -> list[Proposal]:
    """Short records need few terms and a firm penalty."""
    found: list[Proposal] = [{"family": "linear", "ridge": 1e-3} | _window(profile, 1.7, 10)]
    if profile.short or profile.seasonal:
        ridges = (1e-3, 0.2) if profile.noisy else (1e-3,)
        seasons = (False, True) if profile.seasonal else (False,)
        found += [
            {"family": "linear", "delays": delays, "ridge": ridge, "season": season}
            for delays in (1, 2, 5)
            for ridge in ridges
            for season in seasons
        ]
    return found


def _window(profile: Profile, times: float, most_delays: int, fewest: int = _FEWEST_ROWS) -> Proposal:
    span = min(max(round(times * profile.decorrelation_time), fewest), profile.history)
    spacing = max(1, round(span / most_delays))
    return {"delays": min(most_delays, 1 + (span - 1) // spacing), "spacing": spacing}


def _units(profile: Profile, wanted: int) -> int:
    return max(4, min(wanted, profile.rows // 8))


def _map_degree(profile: Profile) -> int:
    inputs = (1 if profile.shared else profile.width) + len(profile.schema.forcings)
    affordable = min(_MAP_TERMS, profile.rows // 4)
    return max((degree for degree in range(2, 15) if math.comb(inputs + degree, degree) <= affordable), default=2)
