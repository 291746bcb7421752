"""Forcings as users give them: a number, a ramp or a list."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Discriminator, Field, FiniteFloat, Tag

from chaoscast_emulators.base import Floats, InputError, Strict
from chaoscast_emulators.data.schema import positions

_Values: TypeAlias = Annotated[list[FiniteFloat], Field(fail_fast=True)]  # not an error for each of a million nulls


class Ramp(Strict):
    ramp: tuple[float, float]
    """The value through the history, and the value on the last row."""
    past: _Values | None = None
    """The recorded values on the history's rows, if the forcing was not constant there. The present's is optional."""


def form_of(value: Any) -> str:
    return "ramp" if isinstance(value, Mapping | Ramp) else "list" if isinstance(value, list | tuple) else "number"


Forms: TypeAlias = (
    Annotated[FiniteFloat, Tag("number")] | Annotated[Ramp, Tag("ramp")] | Annotated[_Values, Tag("list")]
)
Forcing: TypeAlias = Annotated[Forms, Discriminator(form_of)]


def in_brief(forcing: Mapping[str, object]) -> dict[str, Any]:
    """The numbers and ramps, to describe a run. A list is as long as the run, whose dataset holds it already."""
    return {
        name: {"ramp": value.ramp} if isinstance(value, Ramp) else value
        for name, value in forcing.items()
        if isinstance(value, Ramp | float)
    }


class Schedule:
    """The value of each forcing on each of `history + steps` rows, worked out on demand to keep memory flat."""

    def __init__(self, names: Sequence[str], given: Mapping[str, Forcing | Floats], history: int, steps: int) -> None:
        positions(list(given), names, "forcing")
        self.history, self.steps = history, steps
        self._columns: list[float | Ramp | Floats] = []
        for name in names:
            if name not in given:
                raise InputError(f"forcing: {name!r} is missing; give a number, a ramp or a list.")
            value = given[name]
            if isinstance(value, list) and len(value) != history + steps:
                raise InputError(
                    f"forcing: {name!r} needs {history + steps} values, one for each row, not {len(value)}."
                )
            if isinstance(value, Ramp) and value.past is not None and len(value.past) not in (history - 1, history):
                raise InputError(
                    f"forcing: the past of {name!r} needs {history - 1} values, one for each history row before the "
                    f"present, or {history} with the present's, not {len(value.past)}."
                )
            self._columns.append(np.array(value, dtype=np.float64) if isinstance(value, list) else value)

    def rows(self, first: int, stop: int) -> Floats:
        """(row, forcing). A row's value does not depend on the range that it is asked in."""
        table = np.empty((stop - first, len(self._columns)))
        for column, value in enumerate(self._columns):
            if isinstance(value, Ramp):
                low, high = value.ramp
                share = np.maximum(np.arange(first, stop) - (self.history - 1), 0) / max(self.steps, 1)
                table[:, column] = low + (high - low) * share
                past = (value.past or [])[first:stop]
                table[: len(past), column] = past
            else:
                table[:, column] = value[first:stop] if isinstance(value, np.ndarray) else value
        return table
