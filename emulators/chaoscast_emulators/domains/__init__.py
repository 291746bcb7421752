"""Where a state's columns lie. Other code asks a `Domain` what it needs to know, and never tests the layout."""

from typing import Literal, TypeAlias

from chaoscast_emulators.domains.domain import Domain
from chaoscast_emulators.domains.ring import Ring
from chaoscast_emulators.domains.sites import Sites

Layout: TypeAlias = Literal["vector", "sites", "ring"]
DOMAINS: dict[Layout, type[Domain]] = {"vector": Domain, "sites": Sites, "ring": Ring}
