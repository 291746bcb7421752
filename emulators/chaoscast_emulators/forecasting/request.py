"""What users ask of an emulator."""

from itertools import chain
from numbers import Real
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from chaoscast_emulators.base import Floats, InputError, Strict
from chaoscast_emulators.data.forcing import Forcing
from chaoscast_emulators.forecasting.checkpoint import Checkpoint
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.initial_condition import InitialCondition

_MOST_CARRIED = 20_000_000  # values in the windows of all the members of an ensemble
_SEQUENCES = (list, tuple, np.ndarray)
_NOT_ROWS = "expected a list of rows, [time][variable]; one variable is [[1.0], [2.0]]."
_NOT_NUMBERS = "every value must be a number; gaps cannot be filled."


def _table(value: Any) -> Floats:
    if not isinstance(value, np.ndarray):
        value = _numbers(value)
    if value.size == 0:
        raise InputError("at least one row of values is needed.")
    if value.ndim != 2:
        raise InputError(_NOT_ROWS)
    if value.dtype.kind not in "iuf":
        raise InputError(_NOT_NUMBERS)
    table = np.ascontiguousarray(value, dtype=np.float64)
    if not np.isfinite(table).all():
        raise InputError(f"row {np.argwhere(~np.isfinite(table))[0, 0]} holds NaN or infinity.")
    return table


def _numbers(rows: Any) -> Floats:
    """Types are checked first: given one long string, numpy would make every cell as large."""
    if not isinstance(rows, _SEQUENCES) or not all(isinstance(row, _SEQUENCES) for row in rows):
        raise InputError(_NOT_ROWS)
    if len({len(row) for row in rows}) > 1:
        raise InputError("every row must have the same number of values.")
    if any(kind is bool or not issubclass(kind, Real) for kind in set(map(type, chain.from_iterable(rows)))):
        raise InputError(_NOT_NUMBERS)
    try:
        return np.array(rows, dtype=np.float64)
    except OverflowError:
        raise InputError("a value is too large for a floating-point number.") from None


History: TypeAlias = Annotated[
    Floats,
    PlainValidator(_table),
    PlainSerializer(np.ndarray.tolist, return_type=list[list[float]], when_used="json"),
    WithJsonSchema(
        {"type": "array", "minItems": 1, "items": {"type": "array", "minItems": 1, "items": {"type": "number"}}}
    ),
]
Moment: TypeAlias = float | str
Forcings: TypeAlias = dict[str, Forcing]


class RunRequest(Strict):
    steps: int = Field(ge=1, le=10**6)
    variables: tuple[Annotated[str, Field(min_length=1, max_length=200)], ...] | None = None
    """The names of the history's columns. A shared model answers under them, and any other picks its own by them."""
    members: int | None = Field(None, ge=1, le=10_000)
    """Run an ensemble of this size, perturbed by the state's uncertainty and the model's residuals."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Of the ensemble's perturbations."""
    quantiles: tuple[Annotated[float, Field(ge=0, le=1)], ...] | None = Field(None, min_length=1, max_length=101)
    """Return these quantiles of the ensemble, in place of every member."""

    def _check_ensemble(self, emulator: Emulator, members: int | None, width: int) -> None:
        if self.quantiles and members is None:
            raise InputError("quantiles: they are those of an ensemble, so give members too.")
        if members is not None and emulator.trust is None:
            raise InputError("members: the model was never calibrated, so its ensembles would have no spread.")
        window = emulator.spec.history_needed * (width + len(emulator.schema.forcings))
        if members is not None and members * window > _MOST_CARRIED:
            raise InputError(
                f"members: each holds {window:,} values of history, so at most {_MOST_CARRIED // window:,} fit."
            )


class ForecastRequest(RunRequest):
    history: History
    """Rows in the data's units, ending at the present. More than the model needs help to estimate the state."""
    forcing: Forcings = Field(default_factory=dict)
    """For each forcing a number, a ramp, or a list with one value for each history row and each step."""
    time: Moment | None = None
    """Of the last history row: an ISO date if the data had dates, else a number."""

    def initials(self, emulator: Emulator) -> list[InitialCondition]:
        self._check_ensemble(emulator, self.members, self.history.shape[1])
        return [InitialCondition.of(emulator, self.history, self.variables, self.forcing, self.time, self.steps)]

    def check(self, emulator: Emulator) -> None:
        self.initials(emulator)

    def work(self, emulator: Emulator) -> int:
        """About how many multiplications the answer takes."""
        return _work(emulator, self.history, self.steps * (1 + (self.members or 0)))

    def values(self, emulator: Emulator) -> int:
        """How many states' values are held at once."""
        return _values(self, self.history)


class BatchRequest(RunRequest):
    histories: list[History] = Field(min_length=1, max_length=10_000)
    """They may differ in length."""
    forcing: Forcings | list[Forcings] = Field(default_factory=dict)
    """As in a forecast: one for all histories, or a list with one for each."""
    times: list[Moment] | None = None
    """Of each history's last row."""

    @model_validator(mode="after")
    def _has_one_of_each(self) -> Self:
        for field, given in (("forcing", self.forcing), ("times", self.times)):
            if isinstance(given, list) and len(given) != len(self.histories):
                raise InputError(
                    f"{field}: give one for each of the {len(self.histories)} histories, not {len(given)}."
                )
        if len({history.shape[1] for history in self.histories}) > 1:
            raise InputError("histories: all must have the same number of columns.")
        return self

    def initials(self, emulator: Emulator) -> list[InitialCondition]:
        self._check_ensemble(emulator, self.members, self.histories[0].shape[1])
        initials = []
        for index, history in enumerate(self.histories):
            forcing = self.forcing[index] if isinstance(self.forcing, list) else self.forcing
            time = self.times[index] if self.times else None
            try:
                initials.append(InitialCondition.of(emulator, history, self.variables, forcing, time, self.steps))
            except InputError as error:
                raise InputError(f"histories[{index}]: {error}") from None
        return initials

    def check(self, emulator: Emulator) -> None:
        self.initials(emulator)

    def work(self, emulator: Emulator) -> int:
        return sum(_work(emulator, history, self.steps * (1 + (self.members or 0))) for history in self.histories)

    def values(self, emulator: Emulator) -> int:
        return len(self.histories) * _values(self, self.histories[0])


class RolloutRequest(RunRequest):
    """Where its methods take `after`, that is the last checkpoint of the rollout that this one continues."""

    history: History | None = None
    """As in a forecast. A rollout that continues another has none, and its one history row is the other's last."""
    steps: int = Field(ge=1, le=10**9)
    forcing: Forcings = Field(default_factory=dict)
    time: Moment | None = None
    stride: int = Field(1, ge=1, le=10**9)
    """Store the steps that are multiples of this. The run itself is the same."""

    def initial(self, emulator: Emulator, after: Checkpoint | None = None) -> InitialCondition:
        if after is not None:
            initial = self._continuation(emulator, after)
        elif self.history is None:
            raise InputError("history: give one, or a rollout to continue.")
        else:
            initial = InitialCondition.of(emulator, self.history, self.variables, self.forcing, self.time, self.steps)
        self._check_ensemble(emulator, after.members if after else self.members, len(initial.variables))
        if (initial.elapsed + self.steps) // self.stride == initial.elapsed // self.stride:
            raise InputError(f"stride: one of {self.stride} would store none of the {self.steps} steps.")
        return initial

    def _continuation(self, emulator: Emulator, after: Checkpoint) -> InitialCondition:
        if after.model != emulator.digest:
            raise InputError("A rollout can be continued only with the version of the model that began it.")
        if after.diverged:
            raise InputError(f"The rollout diverged at step {after.elapsed + 1}, so it cannot be continued.")
        if self.history is not None or self.time is not None or self.variables not in (None, after.variables):
            raise InputError("history, time, variables: a continued rollout takes them from the one before it.")
        if self.members not in (None, after.members) or self.seed not in (0, after.seed):
            raise InputError("members, seed: a continued rollout keeps those of the one before it.")
        return InitialCondition.continued(emulator, after, self.forcing, self.steps)

    def check(self, emulator: Emulator, after: bytes | None = None) -> None:
        self.initial(emulator, Checkpoint.of(after) if after else None)

    def work(self, emulator: Emulator, after: bytes | None = None) -> int:
        width, members = self._size(emulator, after)
        return self.steps * members * emulator.step_cost(width)

    def values(self, emulator: Emulator, after: bytes | None = None) -> int:
        """How many numbers are stored."""
        width, members = self._size(emulator, after)
        series = len(self.quantiles) if self.quantiles else members
        return self.steps // self.stride * series * (width + len(emulator.schema.forcings))

    def _size(self, emulator: Emulator, after: bytes | None) -> tuple[int, int]:
        if after:
            position = Checkpoint.of(after)
            return position.width, position.members or 1
        return len(emulator.schema.variables) if self.history is None else self.history.shape[1], self.members or 1


def _work(emulator: Emulator, history: Floats, steps: int) -> int:
    return (len(history) + steps) * emulator.step_cost(history.shape[1])


def _values(request: RunRequest, history: Floats) -> int:
    return int(request.steps * history.shape[1] * (1 + max(request.members or 0, len(request.quantiles or ()))))
