"""The families of models, each with a Spec."""

from typing import Annotated, TypeAlias

from pydantic import Field, TypeAdapter

from chaoscast_emulators.families.average import AverageSpec
from chaoscast_emulators.families.single import SingleSpec

FamilySpec: TypeAlias = Annotated[SingleSpec | AverageSpec, Field(discriminator="family")]
SPECS: TypeAdapter[FamilySpec] = TypeAdapter(FamilySpec)
