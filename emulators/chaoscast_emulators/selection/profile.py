"""All that the default search knows of the data before it has tried anything."""

from dataclasses import dataclass
from typing import Self

from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.split import Split


@dataclass(frozen=True)
class Profile:
    schema: Schema
    rows: int
    history: int
    """The most rows that a candidate may need."""

    @classmethod
    def of(cls, split: Split, plan: Plan, context: int) -> Self:
        return cls(split.data.schema, len(split.data), context)
