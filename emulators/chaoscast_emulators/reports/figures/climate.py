"""The climate of a long run beside the data's."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from chaoscast_emulators.base import Floats
from chaoscast_emulators.reports.figures.canvas import (
    DATA,
    FAINT,
    MODEL,
    PALETTE,
    floats,
    labelled,
    legend,
    log_x,
    log_y,
    panels,
    plain,
    site_ticks,
    time_unit,
    timed,
)
from chaoscast_emulators.reports.findings import ClimateComparison, Findings, Numbers, Statistics
from chaoscast_emulators.reports.report import Report

_MOST_CURVES = 4


def statistics(report: Report) -> Figure:
    findings, climate = report.findings, report.findings.climate
    assert climate is not None
    sides = {DATA: climate.data} | ({MODEL: climate.model} if climate.model else {})
    curves = climate.curves[:_MOST_CURVES]
    figure, grid = panels(len(curves) + 1, 3, (3.9, 2.2 if len(curves) > 1 else 2.7))
    for index, (name, (density, memory, spectrum)) in enumerate(zip(curves, grid, strict=False)):
        for colour, side in sides.items():
            style = {"color": colour, "linewidth": 1.6 if colour == DATA else 1.1}
            density.stairs(floats(side.density[index]), climate.density_edges[index], **style)
            autocorrelation = floats(side.autocorrelation[index])[: _lags_worth_showing(climate)]
            memory.plot(np.arange(len(autocorrelation)) * findings.dt, autocorrelation, **style)
            spectrum.plot(climate.frequencies[1:], floats(side.spectrum[index][1:]), **style)
        # A collapsed run's spike must not flatten the data's density.
        density.set_ylim(0, min(density.get_ylim()[1], 3 * np.nanmax(floats(climate.data.density[index]))))
        density.set_xlabel(labelled(name, findings.units))
        memory.axhline(0, color=FAINT, linewidth=0.6)
        memory.set_xlabel(timed("lag", findings))
        spectrum.set_xlabel(f"frequency (1 / {time_unit(findings) or 'time'})")
        if len(climate.frequencies) > 1:
            log_x(spectrum)
            log_y(spectrum)
    for axes, title in zip(grid[0], ("Density", "Autocorrelation", "Power spectrum"), strict=True):
        axes.set_title(title)
    _moments(grid[-1, 0], findings, sides)
    if climate.data.time_in_region:
        _time_in_regions(grid[-1, 1], sides)
    _summary(grid[-1, 2 if climate.data.time_in_region else 1], climate)
    grid[-1, 2].set_axis_off()
    legend(figure, {"data": Line2D([], [], color=DATA), "model": Line2D([], [], color=MODEL)})
    return figure


def _lags_worth_showing(climate: ClimateComparison) -> int:
    remembered = np.flatnonzero((np.abs(floats(climate.data.autocorrelation)) > 0.2).any(axis=0))
    return max(12, 2 * int(remembered.max(initial=0)))


def _moments(axes: Axes, findings: Findings, sides: dict[str, Statistics]) -> None:
    """In the data's standard units, so that variables of any unit fit one axis."""
    mean, std = floats(sides[DATA].mean), floats(sides[DATA].std)
    names, scale = list(findings.domain.quantities(findings.variables)), np.sqrt(_by_variable(findings, std**2))
    scale, places = np.where(scale > 0, scale, 1), np.arange(len(names))
    for shift, (colour, side) in zip((-0.15, 0.15), sides.items(), strict=False):
        bias, variance = (_by_variable(findings, each) for each in (floats(side.mean) - mean, floats(side.std) ** 2))
        bars = places + shift, bias / scale, np.sqrt(variance) / scale
        axes.errorbar(
            *bars, fmt="o", color=colour, linewidth=min(1.3, 20 / len(names)), markersize=min(4, 60 / len(names))
        )
    site_ticks(axes.xaxis, names)
    axes.set(title="Mean ± std, in the data's std", xlim=(-0.6, len(names) - 0.4))


def _by_variable(findings: Findings, table: Floats) -> Floats:
    """With each gridded variable's cells, along the last axis, as their weighted mean."""
    domain = findings.domain
    opens = [columns.start for columns in domain.quantities(findings.variables).values()]
    return np.asarray(np.add.reduceat(table * domain.weights, opens, axis=-1) / np.diff([*opens, domain.width]))


def _time_in_regions(axes: Axes, sides: dict[str, Statistics]) -> None:
    names = list(sides[DATA].time_in_region)[: len(PALETTE)]
    for shift, (colour, side) in zip((-0.2, 0.2), sides.items(), strict=False):
        axes.barh(
            np.arange(len(names)) + shift, floats([side.time_in_region[name] for name in names]), 0.38, color=colour
        )
    axes.set_yticks(range(len(names)), [plain(name, 28) for name in names], fontsize=7.5)
    axes.set_title("Share of time in each region")
    axes.invert_yaxis()


def _summary(axes: Axes, climate: ClimateComparison) -> None:
    def shown(value: float | None) -> str:
        return "unknown" if value is None else f"{value:.3g}"

    lines = [
        f"Diverged at step {climate.diverged_at:,}" if climate.diverged_at else f"{climate.steps:,} steps",
        f"Density RMSE: {shown(climate.density_rmse)}",
        f"Repeated points: {'yes' if climate.repeated_points else 'none'}",
        f"Kaplan-Yorke dimension: {shown(climate.dimension)}",
        "Largest Lyapunov exponent",
        f"    model: {shown(climate.model.lyapunov if climate.model else None)}",
        f"    data, roughly: {shown(climate.data.lyapunov)}",
    ]
    axes.text(0, 0.95, "\n".join(lines), va="top", linespacing=1.6, transform=axes.transAxes)
    axes.set_title("The model's run", loc="left")
    axes.set_axis_off()


def by_forcing(report: Report) -> Figure:
    findings, sweep = report.findings, report.findings.sweep
    assert sweep is not None
    values = [row.value for row in sweep.rows]
    figure, ((mean, std, exponent),) = panels(1, 3, sharex=True)
    names = ["mean over the sites"] if _is_one_curve(findings) else list(findings.domain.quantities(findings.variables))
    entries: dict[str, Artist] = {}
    for axes, statistic, title in ((mean, "mean", "Mean"), (std, "std", "Standard deviation")):
        model, data = (
            _by_curve(findings, [getattr(row, side + statistic) for row in sweep.rows]) for side in ("", "data_")
        )
        for column, (name, colour) in enumerate(zip(names, PALETTE, strict=False)):
            (entries[name],) = axes.plot(values, model[:, column], "o-", color=colour)
            axes.plot(values, data[:, column], "D", color=colour, markerfacecolor="none", markersize=7)
        axes.set_title(title)
    if any(row.data_mean for row in sweep.rows):
        entries["data at that forcing"] = Line2D([], [], ls="", marker="D", color=DATA, mfc="none", markersize=7)
    exponent.axhline(0, color=FAINT, linewidth=0.6)
    exponent.plot(values, floats([row.lyapunov for row in sweep.rows]), "o-", color=DATA)
    exponent.set_title("Largest Lyapunov exponent")
    for axes in (mean, std, exponent):
        axes.set_xlabel(labelled(sweep.forcing, findings.units))
        if sweep.trained_range:
            entries["range in training"] = axes.axvspan(*sweep.trained_range, color="#e4e4e4", zorder=0)
        for row in sweep.rows:
            if row.diverged_at:
                entries["the run diverged"] = axes.axvline(row.value, color="red", linestyle=":")
    legend(figure, entries)
    return figure


def bifurcation(report: Report) -> Figure:
    findings, sweep = report.findings, report.findings.sweep
    assert sweep is not None
    figure, ((axes,),) = panels(1, 1, (7, 4))
    points = [(row.value, point) for row in sweep.rows for point in row.fixed_points or ()]
    marks = {
        "peaks of a long run": ([(row.value, peak) for row in sweep.rows for peak in row.peaks], ".", MODEL, MODEL),
        "stable fixed point": (
            [(at, each.state[0]) for at, each in points if each.stability == "stable"],
            "o",
            DATA,
            DATA,
        ),
        "other fixed point": (
            [(at, each.state[0]) for at, each in points if each.stability != "stable"],
            "o",
            DATA,
            "none",
        ),
    }
    entries: dict[str, Artist] = {}
    for label, (pairs, marker, colour, fill) in reversed(marks.items()):
        if pairs:
            (entries[label],) = axes.plot(*np.array(pairs, dtype=float).T, marker, color=colour, mfc=fill, markersize=4)
    if sweep.trained_range:
        entries["range in training"] = axes.axvspan(*sweep.trained_range, color="#e4e4e4", zorder=0)
    axes.set(xlabel=labelled(sweep.forcing, findings.units), ylabel=labelled(findings.variables[0], findings.units))
    legend(figure, entries)
    return figure


def _by_curve(findings: Findings, rows: list[Numbers | None]) -> Floats:
    table = floats([row or [None] * len(findings.variables) for row in rows])
    return table.mean(axis=1, keepdims=True) if _is_one_curve(findings) else _by_variable(findings, table)


def _is_one_curve(findings: Findings) -> bool:
    return findings.domain.has_sites and not findings.domain.gridded
