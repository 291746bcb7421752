"""What a report says. A number that cannot be had is `None`."""

import math
from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field

from chaoscast_emulators.base import Floats, Strict
from chaoscast_emulators.data.regions import Region
from chaoscast_emulators.data.schema import TimeUnit
from chaoscast_emulators.domains import Layout, domain_of
from chaoscast_emulators.domains.domain import Domain
from chaoscast_emulators.domains.geometry import Geometry

Numbers: TypeAlias = list[float | None]


class Row(Strict):
    """Errors in the dataset's standard deviations, over the forecasts that start in a region, weighted by area."""

    region: str
    lead: int
    count: int
    diverged: int
    """How many of them diverged. They count, with an error of at least 10."""
    mae: float | None
    rmse: float | None
    correlation: float | None
    """Of forecast and observed anomalies from the climatology."""
    persistence_mae: float | None
    persistence_rmse: float | None
    damped_persistence_rmse: float | None = None
    """Of the present anomaly, faded at each column's autocorrelation."""
    climatology_rmse: float | None = None
    training_samples: int | None
    """How many of the samples that the model learnt from lie in the region."""
    band_count: int = 0
    """How many forecasts the next three figures rest on."""
    coverage: float | None = None
    """The share of observations within the 90 % band."""
    band_width: float | None = None
    crps: float | None = None


class VariableRow(Strict):
    """Errors of one variable, in its own unit. Those of a gridded one are over the region's cells, weighted by area."""

    region: str
    lead: int
    variable: str
    mae: float | None
    rmse: float | None
    bias: float | None
    correlation: float | None
    persistence_rmse: float | None
    damped_persistence_rmse: float | None = None
    climatology_rmse: float | None = None


class ErrorMap(Strict):
    """Means over the forecasts that start in each cell of a plane, as `[y][x]`."""

    lead: int
    x_edges: list[float]
    y_edges: list[float]
    count: list[list[int]]
    mae: list[Numbers]
    persistence_mae: list[Numbers]
    training_samples: list[list[int]] | None


class ErrorHistogram(Strict):
    """How many forecasts have their mean absolute error between each two edges. The first bin is open below."""

    lead: int
    edges: list[float]
    model: list[int]
    persistence: list[int]


class Statistics(Strict):
    samples: int
    mean: Numbers
    std: Numbers
    lyapunov: float | None
    """The largest exponent, per unit of time. The data's is a rough estimate, where close returns allow one."""
    time_in_region: dict[str, float | None]
    density: list[Numbers]
    autocorrelation: list[Numbers]
    """At lags of 0, 1, 2, … steps."""
    spectrum: list[Numbers]


class Equilibrium(Strict):
    """A state at which the model rests. The rates are those of the disturbance that grows fastest, per unit of time."""

    state: Numbers
    stability: Literal["stable", "neutral", "unstable"]
    growth_rate: float
    frequency: float


class ClimateComparison(Strict):
    """A long run beside the data. Densities, autocorrelations and spectra have one list for each of `curves`."""

    steps: int
    diverged_at: int | None
    density_rmse: float | None
    repeated_points: bool
    curves: list[str]
    density_edges: list[list[float]]
    frequencies: list[float]
    data: Statistics
    model: Statistics | None
    """Of the run until it diverged."""
    lyapunov_spectrum: list[float] = Field(default_factory=list)
    """The model's largest exponents, per unit of time."""
    dimension: float | None = None
    """Kaplan and Yorke's, of the model's attractor."""
    fixed_points: list[Equilibrium] | None = None
    """Under the dataset's mean forcing. They are not sought in a large model, or one that uses the time of year."""


class SweepRow(Strict):
    """The climate under one constant forcing. Means and standard deviations are by variable."""

    value: float
    diverged_at: int | None
    mean: Numbers | None
    std: Numbers | None
    lyapunov: float | None
    peaks: Numbers = Field(default_factory=list)
    """The first variable's last local maxima, for a bifurcation diagram."""
    fixed_points: list[Equilibrium] | None = None
    data_samples: int
    """How many of the dataset's samples have about this forcing."""
    data_mean: Numbers | None
    data_std: Numbers | None


class ClimateByForcing(Strict):
    forcing: str
    steps: int
    trained_range: tuple[float, float] | None
    rows: list[SweepRow]


class Activations(Strict):
    """The output of each neuron of a hidden layer, over the samples of a region."""

    region: str
    layer: int
    mean: Numbers
    std: Numbers
    quantiles: list[Numbers]
    """For each neuron, at 5, 25, 50, 75 and 95 %."""


class FrozenRow(Strict):
    """One-step errors in `region`, with the quietest neurons of `quiet_in` held at their mean there."""

    quiet_in: str
    frozen: int
    """In each layer."""
    region: str
    count: int
    mae: float | None
    rmse: float | None


class Neurons(Strict):
    activations: list[Activations]
    frozen: list[FrozenRow]
    frozen_maps: dict[str, list[Numbers]]
    """For each `quiet_in`, the one-step MAE on the cells of the error map, with `mapped` neurons a layer frozen."""
    mapped: int


class Findings(Strict):
    rows: list[Row]
    variable_rows: list[VariableRow]
    index_rows: list[VariableRow] = Field(default_factory=list)
    """Errors of each gridded variable's mean over each area, such as Niño 3.4, and over the whole grid."""
    climatology: Literal["mean", "seasonal"] = "mean"
    """What anomalies are taken from: the dataset's mean, or the seasonal cycle if the data have one."""
    variables: list[str]
    units: dict[str, str]
    layout: Layout
    grid: Geometry | None = None
    dt: float
    """One step of the model, in the dataset's time."""
    time_unit: TimeUnit | None
    regions: list[Region]
    plane: tuple[str | int, str | int]
    """The columns or wavenumbers along x and y in maps. A lone series is both; y is its value one step before."""
    error_map: ErrorMap | None = None
    error_histogram: ErrorHistogram | None = None
    climate: ClimateComparison | None = None
    sweep: ClimateByForcing | None = None
    neurons: Neurons | None = None
    tables: list[str] = Field(default_factory=list)
    """What can be had as CSV."""
    figures: list[str] = Field(default_factory=list)

    @property
    def domain(self) -> Domain:
        return domain_of(self.layout, len(self.variables), self.grid)


def telling_leads(rows: list[Row]) -> list[int]:
    """The places of the leads that were measured, up to the first at which the model has all but lost its skill."""
    whole = [row for row in rows if row.region == rows[0].region and row.count]
    lost = (at for at, row in enumerate(whole) if (row.rmse or 0) > 0.95 * (row.climatology_rmse or 0))
    return list(range(min(max(next(lost, len(whole)), 2) + 1, len(whole))))


def number(value: float | np.floating) -> float | None:
    return float(value) if math.isfinite(value) else None


def numbers(values: Floats) -> Numbers:
    return [number(value) for value in values]


def curves(table: Floats) -> list[Numbers]:
    """Rows to be drawn: six digits keep the document small."""
    return [[number(float(f"{value:.6g}")) for value in row] for row in table]
