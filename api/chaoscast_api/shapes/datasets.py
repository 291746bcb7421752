"""Datasets, and parts of them."""

from datetime import datetime
from typing import Any, Literal, Self

from fastapi import UploadFile
from pydantic import Field

from chaoscast_api.shapes.common import Answer
from chaoscast_emulators.base import Strict
from chaoscast_emulators.data.readers import ReadOptions
from chaoscast_emulators.data.schema import Calendar, TimeUnit
from chaoscast_emulators.domains import Layout
from chaoscast_emulators.domains.geometry import Geometry
from chaoscast_registry.datasets import Dataset


class Upload(ReadOptions):
    file: list[UploadFile] = Field(exclude=True, min_length=1)
    """CSV or other text, xlsx, Parquet, NPY or NetCDF. Several are runs of one system, such as members or scenarios."""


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
    """The uploaded file, the simulated system, or the model that was rolled out."""
    samples: int
    """In all fragments together."""
    fragments: int
    notes: tuple[str, ...]
    source: dict[str, Any]
    """How it was made: its `kind` is `upload`, `simulation` or `rollout`.

    An upload whose file has no times has `counted_times`.
    """
    created_at: datetime

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(**dict(dataset), **dict(dataset.columns))


class RowRange(Strict):
    start: int | None = None
    """The first row, counting from 0. A negative number counts from the end."""
    stop: int | None = None
    """The row after the last."""


class Download(RowRange):
    format: Literal["npy", "csv", "parquet", "netcdf"] = "npy"


class Preview(RowRange):
    step: int = Field(1, ge=1, le=10**12)
    """Give one row in this many."""


class RowsView(Answer):
    variables: list[str]
    forcings: list[str]
    times: list[float] | list[str]
    """ISO dates, if the data have dates."""
    fragment: list[int]
    """The fragment of each row."""
    states: list[list[float]]
    forcing: list[list[float]]
