"""The optional fields of requests, for editors and type checkers. The service has their defaults and checks them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict


class ReadOptions(TypedDict, total=False):
    variables: Sequence[str]
    forcings: Sequence[str]
    optional: Sequence[str]
    time: str
    trajectory: str
    dt: float
    default_dt: float
    layout: Literal["vector", "sites", "ring", "grid"]
    periodic: str | Sequence[str]
    decimal: Literal[".", ","]
    date_format: str
    missing: float | Sequence[float]
    not_missing: float | Sequence[float]
    keep_empty: bool
    calendar: Literal["standard", "business", "noleap", "all_leap", "360_day"]
    time_zone: str
    header: int
    skip: int | str | Sequence[int | str]
    footer: int
    sheet: str
    encoding: str


class SimulationOptions(TypedDict, total=False):
    name: str
    parameters: Mapping[str, Any]
    forcing: Mapping[str, Any]
    seed: int
    noise: float
    trajectories: int


class TrainingOptions(ReadOptions, total=False):
    candidates: Sequence[str | Mapping[str, Any]]
    """Each a family's name, or its fields."""
    grid: Mapping[str, Sequence[Any]]
    repeats: int
    exclude: Sequence[Mapping[str, Any]]
    standardise: Literal["seen", "all"]
    ranges: Mapping[str, Mapping[str, Any]]
    """For a variable, its `low` and `high`, and whether it `wraps`."""
    logarithms: Sequence[str]
    outliers: Literal["drop", "keep"]
    lead: int
    rule: Literal["skill", "one_step", "density", "reference_density", "no_repeats"]
    shared: bool
    max_history: int
    budget_seconds: float
    seed: int
    like: str
    refit: bool


class EnsembleOptions(TypedDict, total=False):
    members: int
    seed: int
    quantiles: Sequence[float]


class ReportOptions(TypedDict, total=False):
    leads: Sequence[int]
    regions: Sequence[Mapping[str, Any]]
    variables: Sequence[str]
    forcings: Sequence[str]
    starts: int
    history: int
    members: int
    plane: tuple[str, str] | tuple[int, int]
    climate_steps: int
    sweep: Mapping[str, Any]
    freeze: Sequence[int]
    seed: int


class ReconstructionOptions(TypedDict, total=False):
    variables: Sequence[str]
    forcings: Sequence[str]
    even: bool


class BacktestOptions(TypedDict, total=False):
    origins: int | Sequence[int]
    leads: Sequence[int]
    starts: int
    window: int
    variables: Sequence[str]
    forcings: Sequence[str]


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are not None: the service has the defaults."""
    return {name: value for name, value in fields.items() if value is not None}


def names(listed: str | Sequence[str] | None) -> list[str] | None:
    """Columns, which one text may list with commas between."""
    if isinstance(listed, str):
        return [name.strip() for name in listed.split(",") if name.strip()]
    return None if listed is None else list(listed)


def ramp(start: float, end: float) -> dict[str, Any]:
    """A forcing that goes evenly from `start` at the present to `end` on the last step."""
    return {"ramp": [start, end]}
