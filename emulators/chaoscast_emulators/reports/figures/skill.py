"""Errors and bands by lead."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chaoscast_emulators.reports.figures.canvas import (
    DATA,
    FAINT,
    floats,
    legend,
    log_x,
    log_y,
    panels,
    plain,
    region_colours,
    site_ticks,
    some_columns,
    time_unit,
    timed,
)
from chaoscast_emulators.reports.findings import ErrorHistogram, Findings, Row, VariableRow
from chaoscast_emulators.reports.report import Report
from chaoscast_emulators.reports.request import EVERYWHERE


def by_lead(report: Report) -> Figure:
    findings = report.findings
    assert findings.error_histogram is not None
    figure, ((errors, correlation, histogram),) = panels(1, 3)
    entries = _lines(errors, findings, "rmse", "RMSE (standard deviations)")
    whole = [row for row in findings.rows if row.region == EVERYWHERE]
    entries |= baselines(errors, [row.lead for row in whole], whole, ", all")
    if lost := [row for row in findings.rows if row.diverged and row.region in entries]:
        marks = [row.lead for row in lost], floats([row.rmse for row in lost])
        (entries["some forecasts diverged"],) = errors.plot(*marks, "x", color="red", markersize=7)
    log_y(errors)
    _lines(correlation, findings, "correlation", "Anomaly correlation")
    correlation.set_ylim(min(0, correlation.get_ylim()[0]), 1.03)
    _histogram(histogram, findings.error_histogram)
    legend(figure, entries)
    return figure


def baselines(axes: Axes, leads: list[int], rows: Sequence[Row | VariableRow], of: str = "") -> dict[str, Artist]:
    entries: dict[str, Artist] = {}
    for name, style in {"persistence": "--", "damped persistence": "-.", "climatology": ":"}.items():
        errors = floats([getattr(row, f"{name.replace(' ', '_')}_rmse") for row in rows])
        if np.isnan(errors).all():  # as in a report that was stored without them
            continue
        if len(rows) > 1:
            (entries[name + of],) = axes.plot(leads, errors, style, color=FAINT)
        else:
            entries[name + of] = axes.axhline(errors[0], linestyle=style, color=FAINT)
    return entries


def bands(report: Report) -> Figure:
    findings = report.findings
    ensembles = any(row.crps is not None for row in findings.rows)
    figure, (row,) = panels(1, 2 + ensembles)
    entries = _lines(row[0], findings, "coverage", "Share within the band")
    entries["promised: 90 %"] = row[0].axhline(0.9, linestyle="--", color=FAINT)
    row[0].set_ylim(0, 1.03)
    _lines(row[1], findings, "band_width", "Band's width (standard deviations)")
    if ensembles:
        _lines(row[2], findings, "crps", "Ensemble's CRPS (standard deviations)")
    for axes in row[1:]:
        log_y(axes)
    legend(figure, entries)
    return figure


def _lines(axes: Axes, findings: Findings, field: str, title: str) -> dict[str, Artist]:
    """A line over the leads for each region or, with one lead, a mark."""
    leads, colours = sorted({row.lead for row in findings.rows}), region_colours(findings)
    entries: dict[str, Artist] = {}
    for place, (name, colour) in enumerate(colours.items()):
        values = floats([getattr(row, field) for row in findings.rows if row.region == name])
        if len(leads) > 1:
            (entries[name],) = axes.plot(leads, values, "o-", color=colour, zorder=3 if name == EVERYWHERE else 2)
        else:
            (entries[name],) = axes.plot([place], values, "o", color=colour, markersize=8)
    if len(leads) > 1:
        step = f"steps of {findings.dt:g} {time_unit(findings)}".strip()
        axes.set(title=title, xlabel=timed("lead", findings) if findings.dt == 1 else f"lead ({step})")
        log_x(axes)
    else:
        axes.set(title=title, xlabel=f"regions, at lead {leads[0]}", xlim=(-0.5, len(colours) - 0.5), xticks=[])
    axes.grid(axis="y", alpha=0.25)
    return entries


def _histogram(axes: Axes, histogram: ErrorHistogram) -> None:
    total = sum(histogram.model)
    axes.stairs(floats(histogram.model) / total, histogram.edges, color=DATA, fill=True, alpha=0.7)
    axes.stairs(floats(histogram.persistence) / total, histogram.edges, color=FAINT, linestyle="--", linewidth=1.3)
    axes.set(title=f"Share of forecasts, at lead {histogram.lead}", xlabel="MAE (standard deviations)")
    log_x(axes)


def by_site(report: Report) -> Figure:
    findings = report.findings
    rows = [row for row in findings.variable_rows if row.region == EVERYWHERE]
    errors = floats([row.rmse for row in rows]).reshape(-1, len(findings.variables))
    leads = [row.lead for row in rows[:: len(findings.variables)]]
    figure, ((axes,),) = panels(1, 1, (9, 3.6))
    entries: dict[str, Artist] = {}
    for at in some_columns(len(leads)):
        colour = colormaps["viridis"](0.9 * at / len(leads))
        (entries[f"lead {leads[at]}"],) = axes.plot(errors[at], "o-", color=colour, markersize=2.5)
    colours, places = region_colours(findings), {name: place for place, name in enumerate(findings.variables)}
    for region in findings.regions:
        if region.variables and region.name in colours:
            spans = [(places[site] - 0.5, 1) for site in region.variables]
            strip = {"color": colours[region.name], "alpha": 0.13, "linewidth": 0, "antialiased": False}
            entries[region.name] = axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), **strip)
    unit = findings.units.get(findings.variables[0])
    axes.set(title="Error by site", ylabel=f"RMSE ({plain(unit or 'units of the data', 20)})")
    axes.set_xlim(-0.5, len(places) - 0.5)
    site_ticks(axes.xaxis, findings.variables)
    log_y(axes)
    legend(figure, entries)
    return figure
