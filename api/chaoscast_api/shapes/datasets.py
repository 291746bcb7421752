"""Datasets, and parts of them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypeAlias

from fastapi import UploadFile
from pydantic import Field, StringConstraints

from chaoscast_api.shapes.common import Answer
from chaoscast_emulators.base import Strict
from chaoscast_emulators.data.readers import ReadOptions
from chaoscast_emulators.data.schema import Calendar, TimeUnit
from chaoscast_emulators.domains import Layout
from chaoscast_emulators.domains.geometry import Geometry
from chaoscast_registry.datasets import Dataset

DatasetName: TypeAlias = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Named(Strict):
    name: DatasetName | None = None
    """Of the new dataset. By default, that of the file, the system or the model."""


class Renaming(Strict):
    name: DatasetName


class Upload(Named, ReadOptions):
    preview: bool = False
    """Store nothing. The job's result is then a `preview`: each column's role and first values, and any refusal."""
    file: list[UploadFile] = Field(exclude=True, min_length=1)
    """CSV or other text, xlsx, Parquet, NPY, NetCDF or MATLAB. Several are runs of one system, such as scenarios."""


class Columns(Answer):
    variables: tuple[str, ...]
    forcings: tuple[str, ...]
    units: dict[str, str]
    layout: Layout
    grid: Geometry | None = None
    """The axes, coordinates and masks of the layout `grid`."""
    dt: float
    time_unit: TimeUnit | None
    """What `dt` counts, when the data have dates."""
    origin: datetime | None
    """The date of time zero."""
    calendar: Calendar = "standard"
    """Which days there are: all, Monday to Friday (`business`), or those of a climate model's year."""
    time_zone: str | None = None
    """The zone that the dates had. Dates that count `seconds` are given in UTC, and others on the zone's clock."""


class DatasetView(Columns):
    id: str
    name: str
    """Any text. Two datasets may have the same."""
    samples: int
    """In all fragments together."""
    fragments: int
    missing_values: int
    even: bool
    """Whether the rows of a fragment are all one `dt` apart. If not, `dt` is the usual step."""
    notes: tuple[str, ...]
    source: dict[str, Any]
    """How it was made: its `kind` is `upload`, `simulation`, `rollout` or `reconstruction`.

    An upload whose file has no times has `counted_times`, and a rollout has its `warnings`.
    """
    models: Sequence[str]
    """The versions that were trained on it, newest first."""
    created_at: datetime

    @classmethod
    def of(cls, dataset: Dataset, models: Sequence[str]) -> Self:
        return cls(
            **dict(dataset),
            **dict(dataset.columns),
            models=models,
            missing_values=dataset.missing_values,
            even=dataset.even,
        )


class RowRange(Strict):
    start: int | None = None
    """The first row, counting from 0. A negative number counts from the end."""
    stop: int | None = None
    """The row after the last."""


class Download(RowRange):
    format: Literal["npy", "csv", "parquet", "netcdf"] = "npy"


class Thinned(RowRange):
    step: int = Field(1, ge=1, le=10**12)
    """Give one row in this many."""


class RowsView(Answer):
    variables: list[str]
    forcings: list[str]
    times: list[float] | list[str]
    """ISO dates, if the data have dates."""
    fragment: list[int]
    """The fragment of each row."""
    states: list[list[float | None]]
    """`null` where a value is missing."""
    forcing: list[list[float | None]]
