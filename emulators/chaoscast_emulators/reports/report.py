"""A model measured against a dataset: errors by region and lead, climate, and neurons."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from chaoscast_emulators.artifact import Artifact, prefixed, section
from chaoscast_emulators.base import NamedArrays, Progress, ignore_progress, stage
from chaoscast_emulators.data.schema import positions
from chaoscast_emulators.data.spreadsheet import csv_line
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.reports.bands import with_bands
from chaoscast_emulators.reports.climate import climate, climate_by_forcing
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.reports.error_map import PlaneCells, error_histogram, error_map
from chaoscast_emulators.reports.example import example
from chaoscast_emulators.reports.findings import Findings, Row
from chaoscast_emulators.reports.locating import training_samples
from chaoscast_emulators.reports.neurons import neurons
from chaoscast_emulators.reports.request import EVERYWHERE, ReportRequest
from chaoscast_emulators.reports.skill import ErrorSums
from chaoscast_emulators.reports.tables import TABLES

__all__ = ["Report", "ReportRequest", "make_report"]

_FINDINGS = "findings.json"


@dataclass(frozen=True, eq=False)
class Report:
    findings: Findings
    samples: NamedArrays
    """Runs that only figures show: the attractors, and one forecast."""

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
        records = list(TABLES[name](self.findings))
        return "".join(map(csv_line, [list(records[0]), *(list(record.values()) for record in records)])).encode()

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
    data: Trajectories,
    request: ReportRequest | None = None,
    training: Trajectories | None = None,
    progress: Progress = ignore_progress,
) -> Report:
    """`training` is what the model learnt from, with its columns and step, and without what was excluded."""
    request = request or ReportRequest()
    context = Context(emulator, data, request, training)
    skill = ErrorSums(
        context, request.most_starts(context.budget, len(data), int(context.rows_after[context.starts].max()))
    )
    skill.measure(stage(progress, 0, 0.5))
    rows = list(skill.rows(training_samples(context)))
    if emulator.trust is not None:
        rows = with_bands(context, rows, stage(progress, 0.5, 0.6))
    grid = PlaneCells.of(context, int(skill.counts[0, 0]))
    sections: dict[str, Any] = {}
    samples = prefixed("example", example(context, _example_steps(context, rows)))
    if skill.counts[0, 0]:
        sections["error_map"] = error_map(context, grid, skill.leads[0], skill.first_errors)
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
    progress(1)
    return Report(findings.model_copy(update={"tables": tables, "figures": _figures(findings, samples)}), samples)


def _example_steps(context: Context, rows: list[Row]) -> int:
    """Far enough to see the forecast fail, if it does."""
    whole = [row for row in rows if row.region == EVERYWHERE]
    failed = next((row.lead for row in whole if (row.rmse or 0) > 0.7), None)
    return min(context.budget.run_steps, max(60, 3 * failed // 2) if failed else max(200, whole[-1].lead))


def _figures(findings: Findings, samples: NamedArrays) -> list[str]:
    spatial = findings.domain.is_spatial
    possible = {
        "error_map": findings.error_map,
        "skill": findings.error_map,
        "sites": findings.error_map and spatial,
        "bands": any(row.band_count for row in findings.rows),
        "forecast": True,
        "space_time": spatial,
        "attractors": "attractor/data" in samples,
        "climate": findings.climate,
        "climate_by_forcing": findings.sweep,
        "bifurcation": findings.sweep,
        "neurons": findings.neurons,
        "freezing": findings.neurons,
    }
    return [name for name, shown in possible.items() if shown]
