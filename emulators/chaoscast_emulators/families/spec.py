"""What a family must say and do. Its Spec validates the request, documents it and fits the model."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from chaoscast_emulators.base import Floats, InputError, Integers, Law, NamedArrays, Strict
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.terms.equations import Equation
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.transforms.inputs import Inputs
from chaoscast_emulators.transforms.response import Response
from chaoscast_emulators.transforms.scaling import Scaling
from chaoscast_emulators.transforms.table import ListedTransform

if TYPE_CHECKING:
    from chaoscast_emulators.assimilation.kalman import Filter


class Spec(Strict):
    """Its methods are given the schema of the data that the family sees, inside all transforms: see `Pipeline`.

    Subclasses import their kernels and trainers where they use them, so that reading a request stays light.
    """

    reads_drive: ClassVar[bool] = False
    """Whether its stepper takes what transforms do, and not the plain forcing."""
    fits_any_ring: ClassVar[bool] = False
    """Whether weights that were fitted on a ring also run on a longer one."""
    seeks_law: ClassVar[bool] = False
    """Whether its fit is a search for the few terms of the data's law. `law` tells what it found."""

    family: str
    shared: bool = False
    """One variable at a time, with the same weights for each. Such a model forecasts any number of sites."""
    season: bool = False
    """Use the time of year. The data need dates, and forecasts then need `time`."""
    dead_time: tuple[Annotated[int, Field(ge=0, le=10_000)], ...] = Field((1,), min_length=1, max_length=1000)
    """The rows from a forcing's value to the first state that it acts on: one number for all, or one for each.

    With 0 it acts on its own row.
    """
    transforms: tuple[ListedTransform, ...] = Field((), max_length=8)
    """What is done to the data, in this order, before the family sees them. Forecasts undo it."""

    @property
    def uses_torch(self) -> bool:
        return False

    @property
    def memorises(self) -> bool:
        """Whether training states can be read from its weights."""
        return False

    @property
    def needs_time(self) -> bool:
        return self.season or any(transform.needs_time for transform in self.transforms)

    @property
    def takes_drive(self) -> bool:
        return self.season or bool(self.transforms) or self.inputs.shifts

    @property
    def inputs(self) -> Inputs:
        return Inputs(season=self.season, dead_time=self.dead_time)

    @property
    def span(self) -> int:
        """The fewest rows from which the family can forecast."""
        return 1

    @property
    def history_needed(self) -> int:
        """The same, with the rows whose forcing has yet to act."""
        return self.span + self.inputs.waiting

    @property
    def history_used(self) -> int:
        """The most rows that make a difference to the family's forecast."""
        return self.span

    @property
    def lookback(self) -> int:
        """The same, with the dead time and the transforms."""
        return max([self.history_used + self.inputs.waiting, *(each.history_used for each in self.transforms)])

    def immediate(self, forcings: Sequence[str]) -> set[str]:
        """Those of the user's forcings that act on their own row."""
        if any(isinstance(each, Response) for each in self.transforms):
            return {*forcings}
        return {name for name, rows in zip(forcings, cycle(self.dead_time)) if not rows}

    def check(self, schema: Schema) -> None:
        """Refuse, before any work, data that this Spec cannot fit."""

    def shape(self, schema: Schema) -> tuple[int, int]:
        """How many variables and forcings there are."""
        return len(schema.variables), len(schema.forcings)

    @abstractmethod
    def parameter_count(self, schema: Schema) -> int:
        """How many numbers the fitted model holds, worked out without allocating them."""

    def size(self, weights: NamedArrays) -> int:
        """How many of those numbers the fit made use of."""
        return sum(int(np.count_nonzero(array)) for array in weights.values())

    def law(self, weights: NamedArrays) -> Law | None:
        """What a family that searches for the law of the data has found."""
        return None

    @abstractmethod
    def work(self, schema: Schema, rows: int) -> float:
        """About how many multiplications a fit to so many rows takes. A core does some 10¹⁰ a second."""

    def step_cost(self, weights: NamedArrays, schema: Schema) -> int:
        """About how many multiplications one step of one member takes."""
        return self.parameter_count(schema)

    @abstractmethod
    def fit(self, task: Task) -> NamedArrays:
        """The weights. The same task gives the same weights, unless it reaches its deadline."""

    @abstractmethod
    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper: ...

    def filter(self, weights: NamedArrays, schema: Schema) -> "Filter | None":
        """The family's own Kalman filter, if it has one."""
        return None

    @abstractmethod
    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        """Refuse weights from outside that a kernel would misread: kernels do not check their indices."""

    def propagator(self, weights: NamedArrays, schema: Schema) -> dict[int, Floats] | None:
        """If it is linear about the mean: by lag, the matrix (next, past) of the states' effect, in the annual mean."""
        return None

    def equations(self, weights: NamedArrays, schema: Schema, scaling: Scaling) -> list[Equation] | None:
        """The model in the user's names and units, if it can be read. Here `schema` is the user's."""
        return None


class WindowedSpec(Spec):
    """A map from a window of past rows to the next state."""

    delays: int = Field(1, ge=1, le=10_000)
    """How many rows the window has, counting the present."""
    spacing: int = Field(1, ge=1, le=10_000)
    """How many samples apart they are."""

    @property
    def lags(self) -> Integers:
        return np.arange(self.delays) * self.spacing

    @property
    def span(self) -> int:
        return (self.delays - 1) * self.spacing + 1

    def by_lag(self, window: Floats) -> dict[int, Floats]:
        """The states' part of coefficients (variable, delay × column), as a propagator."""
        rows = window.reshape(len(window), self.delays, -1)
        return {lag: rows[:, delay, : len(window)].copy() for delay, lag in enumerate(self.lags.tolist())}

    def window_size(self, schema: Schema) -> int:
        return self.delays * sum(self.shape(schema))


def expect(weights: NamedArrays, name: str, *shape: int | None, dtype: DTypeLike = np.float64) -> tuple[int, ...]:
    """For `check_weights`: the shape of the named array, which must match `shape` wherever that is not `None`."""
    array = weights.get(name)
    if (
        array is None
        or array.dtype != dtype
        or array.ndim != len(shape)
        or any(wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True))
    ):
        raise InputError(f"The model is damaged: its array {name!r} is missing, or has the wrong shape or type.")
    return array.shape
