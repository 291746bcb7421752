"""What to try when the user names no candidates."""

from collections.abc import Sequence

from chaoscast_emulators.families import FamilySpec
from chaoscast_emulators.families.features import FeaturesSpec
from chaoscast_emulators.families.linear import LinearSpec
from chaoscast_emulators.selection.profile import Profile
from chaoscast_emulators.selection.scorecard import Scorecard


def next_round(profile: Profile, cards: Sequence[Scorecard]) -> list[FamilySpec]:
    specs: list[FamilySpec] = [
        LinearSpec(),
        LinearSpec(delays=5),
        FeaturesSpec(units=300),
        FeaturesSpec(delays=10, units=600),
    ]
    return [] if cards else [spec for spec in specs if spec.history_needed <= profile.history]
