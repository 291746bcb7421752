"""The time-delay machine of Feng et al.: their QD-TDM and, when shared, their 1D-TDM."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import InputError, NamedArrays, Strict
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.network import MOST_VALUES, Architecture, NetworkSpec
from chaoscast_emulators.families.spec import expect
from chaoscast_emulators.training.monte_carlo import Machine, MonteCarlo
from chaoscast_emulators.training.network import Network
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows

_OPTIONS_OF = {
    "adam": ("updates", "epochs", "batch_size", "learning_rate", "schedule", "validation", "patience", "refit"),
    "monte_carlo": ("bounds", "levels", "tries", "windows"),
}
_TRY_COST = 10  # multiplications, for each window
_WINDOWS_AT_ONCE = 50_000_000  # tries times windows between two reports of progress


class Bounds(Strict):
    """The largest size of each parameter in Σ μ tanh(β (Σ ν x − b)), in standard units."""

    mu: float | None = Field(None, gt=0, le=1e3)
    """By default 0.3 / √units."""
    nu: float | None = Field(None, gt=0, le=1e3)
    """By default 20 / √inputs."""
    beta: float = Field(0.2, gt=0, le=1e3)
    b: float = Field(5.0, ge=0, le=1e6)


class TdmSpec(NetworkSpec):
    """One layer of tanh units on a long window."""

    size_field: ClassVar[str] = "units"

    family: Literal["tdm"] = "tdm"
    units: int = Field(400, ge=1, le=10_000)
    """With Adam, the default is 128."""
    trainer: Literal["monte_carlo", "adam"] = "monte_carlo"
    """Monte Carlo needs no gradients, and keeps every parameter within `bounds`. Adam has no bounds."""
    bounds: Bounds = Bounds()
    levels: tuple[Annotated[float, Field(ge=-1, le=1)], ...] | None = Field(None, min_length=2, max_length=1024)
    """The only values that parameters may take, as shares of their bounds, such as [-1, 0, 1]."""
    tries: int = Field(400_000, ge=1, le=10**10)
    """How many times Monte Carlo redraws a parameter."""
    windows: int = Field(16_000, ge=2, le=10**7)
    """How many windows, drawn from the data, make up its cost."""

    @model_validator(mode="before")
    @classmethod
    def _with_adam_defaults(cls, given: Any) -> Any:
        return {"units": 128} | given if isinstance(given, dict) and given.get("trainer") == "adam" else given

    @model_validator(mode="after")
    def _suits_the_trainer(self) -> Self:
        other = "adam" if self.trainer == "monte_carlo" else "monte_carlo"
        for name in _OPTIONS_OF[other]:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise InputError(f"{name}: only the trainer {other} takes it, not {self.trainer}.")
        return self

    @property
    def architecture(self) -> Architecture:
        return Architecture((self.units,), "tanh")

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if (values := self.windows * (self.units + self.shape(schema)[0])) > MOST_VALUES:
            raise InputError(f"units, windows: the trainer would hold {values:,} values; the limit is {MOST_VALUES:,}.")

    def work(self, schema: Schema, rows: int) -> float:
        return (
            super().work(schema, rows) if self.trainer == "adam" else _TRY_COST * self.tries * min(rows, self.windows)
        )

    def fit(self, task: Task) -> NamedArrays:
        if self.trainer == "adam":
            return super().fit(task)
        windows, rng, bounds = Windows(task.data, self.lags), np.random.default_rng(task.seed), self.bounds
        recipe = self.recipes(windows)[0]._replace(noise=self.input_noise or 0.0)
        mu, nu = bounds.mu or 0.3 / math.sqrt(self.units), bounds.nu or 20 / math.sqrt(windows.size)
        rows = windows.sample(self.windows, rng)
        trainer = MonteCarlo(windows, rows, recipe, self.units, (mu, nu, bounds.beta, bounds.b), self.levels, rng)
        at_once = min(10_000, _WINDOWS_AT_ONCE // len(rows))
        for done in range(0, self.tries, at_once):
            trainer.attempt(min(at_once, self.tries - done))
            task.progress(min(1, (done + at_once) / self.tries))
            if task.overdue:
                break
        return trainer.machine.to_arrays()

    def network(self, weights: NamedArrays) -> Network:
        # Adam's weights, and those with frozen neurons, are a plain network's.
        return Machine.from_arrays(weights).network() if "nu" in weights else super().network(weights)

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        if "nu" not in weights:
            super().check_weights(weights, schema)
            return
        outputs = self.shape(schema)[0]
        for name, shape in {"mu": (outputs,), "nu": (self.window_size(schema),), "beta": (), "b": ()}.items():
            expect(weights, name, self.units, *shape, dtype=np.float32)
        expect(weights, "bounds", 4)
        expect(weights, "scale", outputs)
        expect(weights, "increments", 1, dtype=np.bool_)
