"""The echo state network: memory for partly observed systems."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Flags, Floats, InputError, Integers, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import Spec, expect
from chaoscast_emulators.kernels.stepper import NO_NOISE, Stepper
from chaoscast_emulators.training.least_squares import MOST_TERMS, check_terms
from chaoscast_emulators.training.readout import fit_readout, readout_work
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows, batches

_LINKS = 4  # into each unit
_ACTIVATION_COST = 32
_BATCH = 2000


class EsnSpec(Spec):
    """A fixed random recurrent layer, and a least-squares read-out of the increment."""

    family: Literal["esn"] = "esn"
    units: int = Field(500, ge=1, le=MOST_TERMS)
    radius: float = Field(0.7, ge=0, le=2)
    """The spectral radius of the recurrent weights, in expectation."""
    leak: float = Field(0.5, gt=0, le=1)
    """The share of each unit that a step renews. Smaller remembers longer."""
    scale: float = Field(0.5, gt=0, le=100)
    """The spread of each unit's input."""
    warmup: int = Field(50, ge=1, le=10_000)
    """The rows of history that fill the reservoir. It uses up to four times as many."""
    ridge: float | None = Field(None, ge=0, le=1e3)
    """The penalty on the read-out. By default it is chosen on closed-loop skill."""
    samples: int = Field(20_000, ge=10, le=10**8)
    """The most rows to fit, in stretches spread over longer data."""

    @property
    def span(self) -> int:
        return self.warmup

    @property
    def history_used(self) -> int:
        return 4 * self.warmup

    def check(self, schema: Schema) -> None:
        super().check(schema)
        check_terms(1 + sum(self.shape(schema)) + self.units + self.shape(schema)[0], "units")

    def parameter_count(self, schema: Schema) -> int:
        inputs = 1 + sum(self.shape(schema))
        return self.units * (2 * _LINKS + inputs) + self.shape(schema)[0] * (inputs + self.units)

    def work(self, schema: Schema, rows: int) -> float:
        return readout_work(min(rows, self.samples), 1 + sum(self.shape(schema)) + self.units + self.shape(schema)[0])

    def step_cost(self, weights: NamedArrays, schema: Schema) -> int:
        return super().step_cost(weights, schema) + _ACTIVATION_COST * self.units

    def fit(self, task: Task) -> NamedArrays:
        rng = np.random.default_rng(task.seed)
        windows = Windows(task.data, np.arange(self.warmup))
        columns, before = windows.table.shape[1], task.data.rows_before()
        gains = rng.standard_normal((1 + columns, self.units))
        gains[1:] *= self.scale / np.sqrt(columns)
        gains[0] *= 0.5
        fixed: NamedArrays = {
            "sources": rng.integers(self.units, size=(_LINKS, self.units), dtype=np.uint16),
            "links": rng.standard_normal((_LINKS, self.units)) * self.radius / np.sqrt(_LINKS),
            "gains": gains,
        }

        def design_of(rows: Integers) -> Iterator[tuple[Integers, Floats]]:
            for batch in np.split(rows, np.flatnonzero(np.diff(rows // _BATCH)) + 1):
                fed = slice(batch[0] - min(before[batch[0]], self.history_used), batch[-1] + 1)
                design = _drive(fixed, self.leak, windows.table[fed], before[fed] == 0, batch[-1] + 1 - batch[0])
                yield batch, design[batch - batch[0]]

        stretches = list(batches(windows.rows, min(_BATCH, self.samples)))
        kept = np.unique(np.linspace(0, len(stretches) - 1, -(-self.samples // _BATCH)).round().astype(int))
        readout = fit_readout(
            task,
            np.concatenate([stretches[index] for index in kept]),
            design_of,
            lambda readout: self.stepper(fixed | {"readout": readout}, task.data.schema),
            terms=1 + columns + self.units,
            context=self.warmup,
            ridge=self.ridge,
        )
        return fixed | {"readout": readout}

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        inputs = 1 + sum(self.shape(schema))
        expect(weights, "sources", _LINKS, self.units, dtype=np.uint16)
        expect(weights, "links", _LINKS, self.units)
        expect(weights, "gains", inputs, self.units)
        expect(weights, "readout", self.shape(schema)[0], inputs + self.units)
        if weights["sources"].max() >= self.units:
            raise InputError("The model is damaged: its reservoir has links from units that do not exist.")

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        return _Reservoir(weights, self.leak, self.history_used)


def _drive(weights: NamedArrays, leak: float, rows: Floats, opens: Flags, kept: int) -> Floats:
    from chaoscast_emulators.kernels.reservoir import drive

    design = np.zeros((kept, sum(weights["gains"].shape)))
    drive(np.ascontiguousarray(rows), opens, weights["sources"], weights["links"], weights["gains"], leak, design)
    return design


@dataclass(frozen=True, eq=False)
class _Reservoir:
    weights: NamedArrays
    leak: float
    memory: int

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        rows = np.concatenate([histories[:, -self.memory :], forcing[:, -self.memory :]], axis=2)
        unbroken = np.zeros(rows.shape[1], dtype=bool)
        carry = np.vstack([_drive(self.weights, self.leak, past, unbroken, 1) for past in rows[:, :-1]])
        carry[:, 0], carry[:, 1 : 1 + rows.shape[2]] = 1, rows[:, -1]
        return carry

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        from chaoscast_emulators.kernels.reservoir import run_reservoir

        weights, carry = self.weights, carry.copy()
        states = np.empty((*forcing.shape[:2], len(weights["readout"])))
        noise = NO_NOISE if noise is None else np.ascontiguousarray(noise)
        layer = weights["sources"], weights["links"], weights["gains"], self.leak
        run_reservoir(carry, np.array(forcing, order="C"), noise, *layer, weights["readout"], states)
        return carry, states
