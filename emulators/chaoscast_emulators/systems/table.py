"""The table of systems. A new system is one file, and one line here."""

from typing import Any

from chaoscast_emulators.base import Strict
from chaoscast_emulators.domains import Layout
from chaoscast_emulators.systems.bvam import Bvam
from chaoscast_emulators.systems.ginzburg_landau import GinzburgLandau
from chaoscast_emulators.systems.kuramoto import Kuramoto
from chaoscast_emulators.systems.kuramoto_sivashinsky import KuramotoSivashinsky
from chaoscast_emulators.systems.lorenz63 import Lorenz63
from chaoscast_emulators.systems.lorenz96 import Lorenz96
from chaoscast_emulators.systems.lorenz96_two_level import TwoLevelLorenz96
from chaoscast_emulators.systems.system import System
from chaoscast_emulators.systems.yu_wang import YuWang

SYSTEMS: dict[str, type[System]] = {
    "lorenz63": Lorenz63,
    "lorenz96": Lorenz96,
    "lorenz96_two_level": TwoLevelLorenz96,
    "kuramoto": Kuramoto,
    "bvam": Bvam,
    "kuramoto_sivashinsky": KuramotoSivashinsky,
    "yu_wang": YuWang,
    "ginzburg_landau": GinzburgLandau,
}


class SystemDescription(Strict):
    name: str
    description: str
    variables: list[str]
    """With the default parameters. A gridded one has a column for each cell."""
    layout: Layout
    dt: float
    """A sampling interval that resolves the motion."""
    parameters: dict[str, Any]
    """Each parameter's default."""
    meanings: dict[str, str]
    """What each parameter means."""
    forcings: list[str]
    """The parameters that can be forcings."""


def describe_systems() -> list[SystemDescription]:
    return [
        SystemDescription(
            name=name,
            description=kind.__doc__ or "",
            variables=[each.name for each in grid.variables] if (grid := kind().grid()) else kind().variables(),
            layout=kind.layout,
            dt=kind.typical_dt,
            parameters=kind().model_dump(),
            meanings={parameter: field.description or "" for parameter, field in kind.model_fields.items()},
            forcings=kind.real_parameters(),
        )
        for name, kind in SYSTEMS.items()
    ]
