"""The transforms that a candidate may list. A new one is one file, and one entry here."""

from typing import Annotated, TypeAlias

from pydantic import Field

from chaoscast_emulators.transforms.anomalies import Anomalies
from chaoscast_emulators.transforms.eofs import Eofs
from chaoscast_emulators.transforms.level import Level
from chaoscast_emulators.transforms.logarithm import Logarithm
from chaoscast_emulators.transforms.response import Response
from chaoscast_emulators.transforms.sharing import Sharing

ListedTransform: TypeAlias = Annotated[
    Anomalies | Level | Logarithm | Sharing | Eofs | Response, Field(discriminator="kind")
]
