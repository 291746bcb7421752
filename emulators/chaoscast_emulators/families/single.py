"""The table of families that are one model. A new family is one file, and one entry here."""

from typing import Annotated, TypeAlias

from pydantic import Field

from chaoscast_emulators.families.climatology import ClimatologySpec
from chaoscast_emulators.families.cnn import CnnSpec
from chaoscast_emulators.families.equations import EquationsSpec
from chaoscast_emulators.families.esn import EsnSpec
from chaoscast_emulators.families.features import FeaturesSpec
from chaoscast_emulators.families.inverse import InverseSpec
from chaoscast_emulators.families.linear import LinearSpec
from chaoscast_emulators.families.local import LocalSpec
from chaoscast_emulators.families.mlp import MlpSpec
from chaoscast_emulators.families.pde import PdeSpec
from chaoscast_emulators.families.polynomial import PolynomialSpec
from chaoscast_emulators.families.state_space import StateSpaceSpec
from chaoscast_emulators.families.tdm import TdmSpec

SingleSpec: TypeAlias = Annotated[
    LinearSpec
    | InverseSpec
    | FeaturesSpec
    | PolynomialSpec
    | StateSpaceSpec
    | EquationsSpec
    | PdeSpec
    | EsnSpec
    | LocalSpec
    | MlpSpec
    | CnnSpec
    | TdmSpec
    | ClimatologySpec,
    Field(discriminator="family"),
]
