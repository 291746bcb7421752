"""The transforms that a candidate may list. A new one is one file, and one entry here."""

from typing import Annotated, TypeAlias

from pydantic import Field

from chaoscast_emulators.transforms.anomalies import Anomalies

ListedTransform: TypeAlias = Annotated[Anomalies, Field(discriminator="kind")]
