"""Forecasts and rollouts. The answers here document the routes, which write them straight from arrays."""

from typing import Self, TypeAlias

from pydantic import model_validator

from chaoscast_api.shapes.common import Answer
from chaoscast_api.shapes.datasets import Named
from chaoscast_emulators.base import InputError, Strict
from chaoscast_emulators.data.alignment.sources import Source, Stored, Text
from chaoscast_emulators.domains.geometry import Geometry
from chaoscast_emulators.forecasting.request import ForecastRequest, RolloutRequest
from chaoscast_emulators.uncertainty.alerts import Alert

Table: TypeAlias = list[list[float] | None]


class FromDataset(Strict):
    dataset: str | None = None
    """In place of `history`: start from a row of this dataset, with its time and the forcing that it recorded."""


class ForecastBody(FromDataset, ForecastRequest):
    history: Source | None = None  # type: ignore[assignment]  # Filled from `dataset` before the library sees it.
    """Rows in the data's units, ending at the present. More than the model needs help to estimate the state."""

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if (self.history is None) == (self.dataset is None):
            raise InputError("history, dataset: give exactly one of them.")
        return self

    @property
    def is_plain(self) -> bool:
        """Whether it asks for one run, and needs no dataset or file read."""
        sources = self.history, self.forcing_from
        return not (self.dataset or self.members or any(isinstance(source, Stored | Text) for source in sources))


class RolloutBody(Named, FromDataset, RolloutRequest):
    continue_from: str | None = None
    """In place of `history`: the dataset that an earlier rollout made. This one goes on from its end."""

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if sum(start is not None for start in (self.history, self.dataset, self.continue_from)) != 1:
            raise InputError("history, dataset, continue_from: give exactly one of them.")
        return self


class Outlook(Answer):
    variables: list[str]
    grid: Geometry | None = None
    """Where the variables lie, if a shared model was given other cells than its own."""
    states: Table
    """`[step][variable]`, from one `dt` after the present. Rows are null once the run has diverged."""
    lower: Table | None = None
    upper: Table | None = None
    level: float | None = None
    """How often the future observation lies between `lower` and `upper`."""
    trusted_steps: int | None = None
    """About four in five such forecasts are still valid there. These four fields are left out if `trust` is off."""
    warnings: list[Alert]
    notes: list[str] | None = None
    """What the model estimated, if the history has holes or uneven times."""
    times: list[str] | list[float] | None = None
    """Of each step, if the request gave the present's."""
    history: list[list[float | None] | None] | None = None
    """The rows that it started from, in the model's columns, unless the request gave plain rows or `dataset`."""
    history_times: list[str] | list[float] | None = None
    time_zone: str | None = None
    """Of a stored history or a file, if it had one. Times that count seconds are in UTC."""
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
