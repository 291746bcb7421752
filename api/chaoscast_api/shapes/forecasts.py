"""Forecasts and rollouts. The answers here document the routes, which write them straight from arrays."""

from typing import Self, TypeAlias

from pydantic import model_validator

from chaoscast_api.shapes.common import Answer
from chaoscast_emulators.base import InputError, Strict
from chaoscast_emulators.forecasting.request import ForecastRequest, History, RolloutRequest
from chaoscast_emulators.uncertainty.alerts import Alert

Table: TypeAlias = list[list[float] | None]


class FromDataset(Strict):
    dataset: str | None = None
    """In place of `history`: start from a row of this dataset, with its time and the forcing that it recorded."""
    row: int = -1
    """The present. A negative number counts from the end."""
    forcings: tuple[str, ...] | None = None
    """The dataset's columns for the model's forcings, if not those of the same names. `variables` is its like."""

    @model_validator(mode="after")
    def _has_its_dataset(self) -> Self:
        if self.dataset is None and (stray := sorted(self.model_fields_set & {"row", "forcings"})):
            raise InputError(f"{stray[0]}: this picks from a dataset, and none is given.")
        return self


class ForecastBody(FromDataset, ForecastRequest):
    history: History | None = None  # type: ignore[assignment]  # Filled from `dataset` before the library sees it.
    """Rows in the data's units, ending at the present. More than the model needs help to estimate the state."""

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if (self.history is None) == (self.dataset is None):
            raise InputError("history, dataset: give exactly one of them.")
        return self


class RolloutBody(FromDataset, RolloutRequest):
    continue_from: str | None = None
    """In place of `history`: the dataset that an earlier rollout made. This one goes on from its end."""

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if sum(start is not None for start in (self.history, self.dataset, self.continue_from)) != 1:
            raise InputError("history, dataset, continue_from: give exactly one of them.")
        return self


class Outlook(Answer):
    variables: list[str]
    states: Table
    """`[step][variable]`, from one `dt` after the present. Rows are null once the run has diverged."""
    lower: Table
    upper: Table
    """The future observation lies between `lower` and `upper` 90 % of the time."""
    trusted_steps: int
    """Until the expected error passes 0.4 standard deviations, or the first warning."""
    warnings: list[Alert]
    times: list[str] | list[float] | None = None
    """Of each step, if the request gave the present's."""
    members: list[Table] | None = None
    """`[member][step][variable]`, for an ensemble without `quantiles`."""
    quantiles: list[Table] | None = None
    """`[level][step][variable]`, at the levels asked for."""


class _Source(Answer):
    model: str
    version: int
    dt: float


class ForecastView(Outlook, _Source):
    pass


class BatchView(_Source):
    forecasts: list[ForecastView]
    """In the order of the histories."""
