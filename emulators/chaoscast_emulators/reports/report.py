"""A model measured against a dataset: errors by region and lead, climate, and neurons."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from chaoscast_emulators.artifact import Artifact, prefixed, section
from chaoscast_emulators.base import InputError, NamedArrays, Progress, ignore_progress, stage
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.schema import positions
from chaoscast_emulators.data.spreadsheet import csv_line
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.reports.bands import with_bands
from chaoscast_emulators.reports.baselines import Baselines
from chaoscast_emulators.reports.climate import climate, climate_by_forcing
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.reports.error_map import PlaneCells, error_histogram, error_map
from chaoscast_emulators.reports.example import example
from chaoscast_emulators.reports.findings import Findings, Row, telling_leads
from chaoscast_emulators.reports.locating import training_samples
from chaoscast_emulators.reports.neurons import neurons
from chaoscast_emulators.reports.request import EVERYWHERE, ReportRequest
from chaoscast_emulators.reports.skill import ErrorSums
from chaoscast_emulators.reports.tables import TABLES, cell_records

__all__ = ["Report", "ReportRequest", "make_report"]

_FINDINGS = "findings.json"


@dataclass(frozen=True, eq=False)
class Report:
    findings: Findings
    samples: NamedArrays
    """What the document leaves out: the attractors, one forecast, and a grid's errors by cell."""

    @cached_property
    def document(self) -> dict[str, Any]:
        return self.findings.model_dump(mode="json")

    @property
    def tables(self) -> list[str]:
        return self.findings.tables

    @property
    def figures(self) -> list[str]:
        return self.findings.figures

    def csv(self, name: str = "errors") -> bytes:
        positions([name], self.tables, "table")
        records = (
            cell_records(self.findings, section(self.samples, "cells"))
            if name == "cells"
            else TABLES[name](self.findings)
        )
        first = next(records)
        rest = (list(record.values()) for record in records)
        return "".join(map(csv_line, chain([list(first), list(first.values())], rest))).encode()

    def to_bytes(self) -> bytes:
        findings = np.frombuffer(self.findings.model_dump_json().encode(), np.uint8)
        return Artifact({}, {_FINDINGS: findings} | prefixed("samples", self.samples)).to_bytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        artifact = Artifact.from_bytes(content)
        return cls(
            Findings.model_validate_json(artifact.arrays[_FINDINGS].tobytes()), section(artifact.arrays, "samples")
        )


def make_report(
    emulator: Emulator,
    data: Observations,
    request: ReportRequest | None = None,
    training: Trajectories | None = None,
    progress: Progress = ignore_progress,
) -> Report:
    """`training` is what the model learnt from, with its columns and step, and without what was excluded."""
    request = request or ReportRequest()
    has_holes, data = data.may_have_holes, data.complete()
    if has_holes and not len(data.starts(emulator.spec.history_needed)):
        raise InputError(
            "dataset: a report reads complete, evenly spaced stretches, and it has none that are long enough. "
            "A backtest scores forecasts through holes and uneven times."
        )
    context = Context(emulator, data, request, training)
    baselines, gridded = Baselines(context), bool(context.data.schema.domain.gridded)
    skill = ErrorSums(
        context,
        baselines,
        request.most_starts(context.budget, len(data), int(context.rows_after[context.starts].max())),
    )
    skill.measure(stage(progress, 0, 0.5))
    rows = list(skill.rows(training_samples(context)))
    if context.emulator.trust is not None:
        rows = with_bands(context, rows, stage(progress, 0.5, 0.6))
    grid = PlaneCells.of(context, int(skill.counts[0, 0]))
    sections: dict[str, Any] = {}
    telling = [skill.leads[at] for at in telling_leads(rows)] if gridded else []
    mapped = sorted({telling[0], telling[len(telling) // 2], telling[-1]}) if telling else []
    samples = prefixed("example", example(context, _example_steps(context, rows), baselines, mapped))
    if skill.counts[0, 0]:
        # Two of a grid's cells say little about its state, unless the request names them.
        if not gridded or request.network(emulator) or request.plane or any(each.box for each in request.regions or ()):
            sections["error_map"] = error_map(context, grid, skill.leads[0], skill.first_errors)
        if gridded:
            samples |= prefixed("cells", skill.by_cell()) | prefixed("indices", skill.index_series())
        fair_sample = context.starts[: skill.cutoffs[0, 0]]
        sections["error_histogram"] = error_histogram(skill.leads[0], skill.first_errors[:, fair_sample])
    if (network := request.network(emulator)) and request.freeze_counts(network):
        sections["neurons"] = neurons(context, network, grid, stage(progress, 0.6, 0.7))
    if steps := request.run_steps(context.budget):
        sections["climate"], attractors = climate(context, steps, stage(progress, 0.7, 0.85))
        samples |= prefixed("attractor", attractors)
    if request.sweep:
        sections["sweep"] = climate_by_forcing(context, request.sweep, steps, stage(progress, 0.85, 1))
    schema = context.data.schema
    findings = Findings(
        rows=rows,
        variable_rows=list(skill.variable_rows()),
        index_rows=list(skill.index_rows()),
        climatology="seasonal" if baselines.is_seasonal else "mean",
        variables=list(schema.variables),
        units=data.schema.units,
        layout=schema.layout,
        grid=schema.grid,
        dt=schema.dt,
        time_unit=schema.time_unit,
        regions=list(context.regions),
        plane=context.plane,
        **sections,
    )
    tables = [name for name, records in TABLES.items() if next(records(findings), None)]
    tables += ["cells"] * ("cells/rmse" in samples)
    progress(1)
    return Report(findings.model_copy(update={"tables": tables, "figures": _figures(findings, samples)}), samples)


def _example_steps(context: Context, rows: list[Row]) -> int:
    """Far enough to see the forecast fail, if it does."""
    whole = [row for row in rows if row.region == EVERYWHERE]
    failed = next((row.lead for row in whole if (row.rmse or 0) > 0.7), None)
    return min(context.budget.run_steps, max(60, 3 * failed // 2) if failed else max(200, whole[-1].lead))


def _figures(findings: Findings, samples: NamedArrays) -> list[str]:
    spatial, gridded = findings.domain.is_spatial, findings.domain.gridded
    possible = {
        "error_map": findings.error_map,
        "skill": findings.error_histogram,
        "skill_maps": "cells/rmse" in samples,
        "forecast_maps": "example/map_leads" in samples,
        "indices": "indices/observed" in samples,
        "sites": findings.error_map and spatial and not gridded,
        "bands": any(row.band_count for row in findings.rows),
        "forecast": True,
        "space_time": spatial and findings.domain.is_line,
        "attractors": "attractor/data" in samples and (findings.error_map or not gridded),
        "climate": findings.climate,
        "climate_maps": gridded and findings.climate and findings.climate.model,
        "climate_by_forcing": findings.sweep,
        "bifurcation": findings.sweep,
        "neurons": findings.neurons,
        "freezing": findings.neurons,
    }
    return [name for name, shown in possible.items() if shown]
