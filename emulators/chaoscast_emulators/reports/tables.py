"""A report's findings as flat tables."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from chaoscast_emulators.base import Floats, NamedArrays
from chaoscast_emulators.reports.findings import Findings, Statistics, curves, numbers
from chaoscast_emulators.reports.request import EVERYWHERE

Records: TypeAlias = Iterator[dict[str, Any]]
_NESTED = "peaks", "fixed_points"  # they have tables of their own
_BY_CELL = ("rmse", "bias", "correlation", "skill")


def _errors(findings: Findings) -> Records:
    return (row.model_dump() for row in findings.rows)


def _variables(findings: Findings) -> Records:
    return (row.model_dump() for row in findings.variable_rows)


def _indices(findings: Findings) -> Records:
    return (row.model_dump() for row in findings.index_rows)


def cell_records(findings: Findings, errors: NamedArrays) -> Records:
    """A grid's errors by lead and column, with each cell's coordinates."""
    places: dict[str, Floats] = {}
    for cells in findings.domain.gridded:
        geometry, variable = cells.geometry, cells.variable
        named = [each.name for each in geometry.coordinates_of(variable) if each.kind in ("latitude", "longitude")]
        for name in dict.fromkeys([*variable.axes, *named]):
            column = places.setdefault(
                f"{name}_" if name in (*errors, "lead", "column") else name, np.full(len(findings.variables), np.nan)
            )
            column[cells.columns] = geometry.spread(name, variable)[cells.present]
    coordinates = {name: numbers(values) for name, values in places.items()}
    for at, lead in enumerate(row.lead for row in findings.rows if row.region == EVERYWHERE):
        table = {
            "column": findings.variables,
            **coordinates,
            **{name: curves(errors[name][at, None])[0] for name in _BY_CELL},
        }
        yield from ({"lead": lead} | dict(zip(table, cell, strict=True)) for cell in zip(*table.values(), strict=True))


def _error_map(findings: Findings) -> Records:
    if (grid := findings.error_map) is None:
        return
    for j, (bottom, top) in enumerate(pairwise(grid.y_edges)):
        for i, (left, right) in enumerate(pairwise(grid.x_edges)):
            yield {
                **{"x": findings.plane[0], "x_low": left, "x_high": right},
                **{"y": findings.plane[1], "y_low": bottom, "y_high": top},
                **{"count": grid.count[j][i], "mae": grid.mae[j][i], "persistence_mae": grid.persistence_mae[j][i]},
                "training_samples": grid.training_samples[j][i] if grid.training_samples else None,
            }


def _climate(findings: Findings) -> Records:
    if (climate := findings.climate) is None:
        return

    def values(side: Statistics) -> dict[tuple[str, str | None], float | None]:
        return {
            ("samples", None): side.samples,
            **{("mean", name): value for name, value in zip(findings.variables, side.mean, strict=True)},
            **{("std", name): value for name, value in zip(findings.variables, side.std, strict=True)},
            **{("time_in_region", name): value for name, value in side.time_in_region.items()},
            ("lyapunov", None): side.lyapunov,
        }

    model = values(climate.model) if climate.model else {}
    for (statistic, of), value in values(climate.data).items():
        yield {"statistic": statistic, "of": of, "data": value, "model": model.get((statistic, of))}
    for statistic in ("density_rmse", "diverged_at", "dimension"):
        yield {"statistic": statistic, "of": None, "data": None, "model": getattr(climate, statistic)}


def _climate_curves(findings: Findings) -> Records:
    if (climate := findings.climate) is None:
        return
    for index, variable in enumerate(climate.curves):
        places = {
            "density": [(low + high) / 2 for low, high in pairwise(climate.density_edges[index])],
            "autocorrelation": [lag * findings.dt for lag in range(len(climate.data.autocorrelation[index]))],
            "spectrum": climate.frequencies,
        }
        for curve, points in places.items():
            for point, at in enumerate(points):
                data, model = (side and getattr(side, curve)[index][point] for side in (climate.data, climate.model))
                yield {"curve": curve, "variable": variable, "at": at, "data": data, "model": model}


def _climate_by_forcing(findings: Findings) -> Records:
    for row in findings.sweep.rows if findings.sweep else ():
        for column, variable in enumerate(findings.variables):
            cells = {
                name: value[column] if isinstance(value, list) else value for name, value in row if name not in _NESTED
            }
            yield {"value": row.value, "variable": variable} | cells


def _lyapunov(findings: Findings) -> Records:
    exponents = findings.climate.lyapunov_spectrum if findings.climate else []
    return ({"rank": rank, "exponent": exponent} for rank, exponent in enumerate(exponents, 1))


def _fixed_points(findings: Findings) -> Records:
    """Under the dataset's mean forcing, with no `value`, and then at each value of the sweep."""
    groups = [(None, findings.climate.fixed_points if findings.climate else None)]
    for value, points in [
        *groups,
        *((row.value, row.fixed_points) for row in (findings.sweep.rows if findings.sweep else ())),
    ]:
        for number, point in enumerate(points or ()):
            for variable, state in zip(findings.variables, point.state, strict=True):
                yield {"value": value, "point": number, "variable": variable} | dict(point) | {"state": state}


def _bifurcation(findings: Findings) -> Records:
    rows = findings.sweep.rows if findings.sweep else ()
    return ({"value": row.value, "peak": peak} for row in rows for peak in row.peaks)


def _neurons(findings: Findings) -> Records:
    for layer in findings.neurons.activations if findings.neurons else ():
        for neuron, (mean, std, quantiles) in enumerate(zip(layer.mean, layer.std, layer.quantiles, strict=True)):
            place = {"region": layer.region, "layer": layer.layer, "neuron": neuron}
            yield (
                place
                | {"mean": mean, "std": std}
                | dict(zip(("q05", "q25", "q50", "q75", "q95"), quantiles, strict=True))
            )


def _freezing(findings: Findings) -> Records:
    return (row.model_dump() for row in (findings.neurons.frozen if findings.neurons else ()))


TABLES: dict[str, Callable[[Findings], Records]] = {
    "errors": _errors,
    "variables": _variables,
    "indices": _indices,
    "error_map": _error_map,
    "climate": _climate,
    "climate_curves": _climate_curves,
    "climate_by_forcing": _climate_by_forcing,
    "lyapunov": _lyapunov,
    "fixed_points": _fixed_points,
    "bifurcation": _bifurcation,
    "neurons": _neurons,
    "freezing": _freezing,
}
