"""Where in phase space the errors lie."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.alignment.times import samples_per_step
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.reports.findings import ErrorHistogram, ErrorMap, curves
from chaoscast_emulators.reports.locating import coordinate_values, training_as_fed

_HISTOGRAM_BINS = 40
_ROUNDING = 1e-16


@dataclass(frozen=True, eq=False)
class PlaneCells:
    """Cells over the context's plane, by their edges."""

    x: Floats
    y: Floats
    cells: Integers
    """The cell of each row of the context's data."""

    @classmethod
    def of(cls, context: Context, forecasts: int) -> Self:
        points = plane_points(context, context.dataset)
        assert points is not None
        side = int(np.clip(math.sqrt(forecasts / 2), 8, 60))
        x, y = (bin_edges(values, side) for values in points)
        return cls(x, y, _cells(x, y, points)[context.dataset_rows])

    def counts(self, cells: Integers, weights: Floats | None = None) -> Floats:
        side = len(self.x) - 1
        return np.bincount(cells, weights, minlength=side**2).reshape(side, side).astype(np.float64)

    def means(self, rows: Integers, values: Floats) -> Floats:
        counts = self.counts(self.cells[rows])
        return self.counts(self.cells[rows], values) / np.where(counts > 0, counts, np.nan)


def error_map(context: Context, grid: PlaneCells, lead: int, errors: Floats) -> ErrorMap:
    """`errors` are the model's and those of persistence, by row; NaN where no forecast started."""
    rows = np.flatnonzero(~np.isnan(errors[0]))
    training = training_as_fed(context)
    trained = None if training is None else plane_points(context, training)
    cells = None if trained is None else _cells(grid.x, grid.y, trained)
    return ErrorMap(
        lead=lead,
        x_edges=grid.x.tolist(),
        y_edges=grid.y.tolist(),
        count=grid.counts(grid.cells[rows]).astype(int).tolist(),
        mae=curves(grid.means(rows, errors[0, rows])),
        persistence_mae=curves(grid.means(rows, errors[1, rows])),
        training_samples=None if cells is None else grid.counts(cells[cells >= 0]).astype(int).tolist(),
    )


def error_histogram(lead: int, errors: Floats) -> ErrorHistogram:
    errors = errors[:, ~np.isnan(errors[0])]
    least = np.quantile(errors[errors > 0], 0.001) if errors.any() else _ROUNDING
    logarithms = np.log10(np.maximum(errors, least))
    edges = bin_edges(logarithms, _HISTOGRAM_BINS)
    model, persistence = (np.histogram(side, edges)[0].tolist() for side in logarithms)
    return ErrorHistogram(lead=lead, edges=(10**edges).tolist(), model=model, persistence=persistence)


def bin_edges(values: Floats, bins: int) -> Floats:
    """Evenly spaced over the values, and distinct even if these are all but constant."""
    low, high = float(values.min()), float(values.max())
    spare = 0.0 if high - low > 1e-10 * abs(high) else 0.05 * abs(high) or 1.0
    return np.linspace(low - spare, high + spare, bins + 1)


def plane_points(context: Context, run: Trajectories) -> list[Floats] | None:
    """Both coordinates of each row; `None` if the run lacks one."""
    plane = dict.fromkeys(context.plane)
    points = [values for axis in plane if (values := coordinate_values(context, run, axis)) is not None]
    if len(points) < len(plane):
        return None
    if len(points) == 1:
        back = samples_per_step(context.emulator.schema, run.schema)
        points.append(points[0][np.arange(len(run)) - np.minimum(run.rows_before(), back)])
    return points


def _cells(x: Floats, y: Floats, points: list[Floats]) -> Integers:
    """-1 off the grid."""
    side = len(x) - 1
    cells, on_grid = np.zeros(len(points[0]), dtype=np.int64), np.ones(len(points[0]), dtype=bool)
    for edges, values, stride in zip((x, y), points, (1, side), strict=True):
        cells += stride * np.searchsorted(edges[1:-1], values, side="right")
        on_grid &= (values >= edges[0]) & (values <= edges[-1])
    return np.where(on_grid, cells, -1)
