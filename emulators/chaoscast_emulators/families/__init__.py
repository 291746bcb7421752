"""The table of families. A new family is one file, and one line here."""

from typing import Annotated, TypeAlias

from pydantic import Field, TypeAdapter

from chaoscast_emulators.families.linear import LinearSpec

FamilySpec: TypeAlias = Annotated[
    LinearSpec,
    Field(discriminator="family"),
]
SPECS: TypeAdapter[FamilySpec] = TypeAdapter(FamilySpec)
