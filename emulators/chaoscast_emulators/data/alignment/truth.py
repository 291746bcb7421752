"""What a record holds at the steps of a forecast that starts from one of its rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, InputError, Strict
from chaoscast_emulators.data.alignment.columns import check_units, known_sites, needed_columns
from chaoscast_emulators.data.alignment.sources import Names
from chaoscast_emulators.data.alignment.times import JITTER, conversion, unit_of
from chaoscast_emulators.data.schema import Schema, expanded
from chaoscast_emulators.data.timeline import Timeline, last_measured


@dataclass(frozen=True, eq=False)
class Truth:
    variables: Sequence[str]
    first_step: int
    """That of the first row. Step 0 is the present, and a forecast's first row is step 1."""
    times: list[str] | list[float]
    """On the record's own clock."""
    states: Floats
    """(step, variable). NaN in gaps, and past the end of the run."""


class TruthRequest(Strict):
    steps: int = Field(ge=1, le=10**6)
    row: int = -1
    """The present, as in a forecast."""
    before: int = Field(0, ge=0, le=10**6)
    """How many steps before the present to give too, as far as the record goes back."""
    variables: Names | None = None
    """The record's columns to use, if not those of the model's names."""

    def columns(self, model: Schema, shared: bool, data: Schema) -> Sequence[str]:
        if shared:
            names = expanded(self.variables, data.grid, data.columns) if self.variables else known_sites(model, data)
        else:
            names = needed_columns(model, "variables", self.variables, data.columns, "dataset", data.grid)
        check_units(model, dict(zip(names, names if shared else model.variables, strict=True)), data.units, "dataset")
        return names

    def truth(self, model: Schema, shared: bool, record: Timeline) -> Truth:
        """Rows are found by their times, so they are right across gaps and for data that are sampled more finely."""
        schema, samples = record.data.schema, int(record.data.bounds[-1])
        if not -samples <= self.row < samples:
            raise InputError(f"row: the data have {samples:,} rows, counted from 0, so there is no row {self.row}.")
        row = last_measured(record.data.window, samples - 1) if self.row == -1 else self.row % samples
        names, run = self.columns(model, shared, schema), record.run_of(row)
        step, (earliest, present) = _step(model, schema), record.data.times(np.array([run[0], row]))
        first = -min(self.before, math.floor((present - earliest + JITTER * schema.dt) / step))
        times = present + np.arange(first, self.steps + 1) * step
        rows, misses = record.nearest(times, run)
        states, found = np.full((len(times), len(names)), np.nan), misses <= JITTER * min(1, step / schema.dt)
        states[found] = record.values(rows[found], names)
        return Truth(names if shared else model.variables, first, record.labels(times), states)


def _step(model: Schema, data: Schema) -> float:
    """The model's, in the data's unit. Rounding in either `dt` must not add up to a row."""
    ratio = model.dt / conversion(unit_of(data), model, "dataset") / data.dt
    return data.dt * (round(ratio) if math.isclose(ratio, round(ratio), rel_tol=1e-3) else ratio)
