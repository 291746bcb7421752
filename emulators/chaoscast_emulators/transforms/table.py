"""The transforms that a candidate may list. A new one is one file, and one entry here."""

from typing import Annotated, TypeAlias

from pydantic import Field

from chaoscast_emulators.transforms.anomalies import Anomalies
from chaoscast_emulators.transforms.eofs import Eofs
from chaoscast_emulators.transforms.response import Response

ListedTransform: TypeAlias = Annotated[Anomalies | Eofs | Response, Field(discriminator="kind")]
