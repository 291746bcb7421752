"""Error maps and attractors, with the regions drawn in."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from chaoscast_emulators.base import Floats
from chaoscast_emulators.reports.figures.canvas import (
    DATA,
    FAINT,
    MODEL,
    colour_bar,
    floats,
    label_plane,
    legend,
    log_colours,
    panels,
    region_colours,
)
from chaoscast_emulators.reports.findings import Findings
from chaoscast_emulators.reports.report import Report


def error_map(report: Report) -> Figure:
    findings, grid = report.findings, report.findings.error_map
    assert grid is not None
    maps = [
        (f"Model's error at lead {grid.lead}", floats(grid.mae), "MAE (standard deviations)", "magma_r"),
        ("Persistence: the change itself", floats(grid.persistence_mae), "MAE (standard deviations)", "magma_r"),
    ]
    if grid.training_samples:
        counts = floats(grid.training_samples)
        maps.append(("Training data", np.where(counts > 0, counts, np.nan), "samples", "viridis_r"))
    figure, (row,) = panels(1, len(maps), (4.3, 3.6), sharex=True, sharey=True)
    for axes, (title, values, label, colours) in zip(row, maps, strict=True):
        colour_bar(figure, shade(axes, findings, values, log_colours([values]), colours), axes, label)
        axes.set_title(title)
    legend(figure, outline_regions(list(row), findings))
    return figure


def shade(axes: Axes, findings: Findings, values: Floats, norm: LogNorm, colours: str = "magma_r") -> QuadMesh:
    assert findings.error_map is not None
    axes.use_sticky_edges = False
    axes.margins(0.03)
    x, y = findings.error_map.x_edges, findings.error_map.y_edges
    return axes.pcolormesh(x, y, np.maximum(values, norm.vmin or 0), norm=norm, cmap=colours, rasterized=True)


def attractors(report: Report) -> Figure:
    climate = report.findings.climate
    assert climate is not None
    ending = (
        f", until it diverged at step {climate.diverged_at:,}" if climate.diverged_at else f", {climate.steps:,} steps"
    )
    sides = {"training": ("Training data", FAINT), "data": ("Data", DATA), "model": (f"Model{ending}", MODEL)}
    shown = [side for side in sides if f"attractor/{side}" in report.samples]
    figure, (row,) = panels(1, len(shown), (3.9, 3.7), sharex=True, sharey=True)
    for axes, side in zip(row, shown, strict=True):
        points, (title, colour) = report.samples[f"attractor/{side}"], sides[side]
        if side == "model":
            run_cloud(axes, points, report.samples["attractor/data"], diverged=bool(climate.diverged_at))
        else:
            cloud(axes, points[:, 0], points[:, 1], colour)
        axes.set_title(title)
    legend(figure, outline_regions(list(row), report.findings))
    return figure


def cloud(axes: Axes, x: Floats, y: Floats, colour: str) -> None:
    size = float(np.clip(150 / np.sqrt(len(x) + 1), 1, 4))
    axes.plot(x, y, "o", markersize=size, markeredgewidth=0, alpha=0.5, color=colour, rasterized=True)


def run_cloud(axes: Axes, run: Floats, data: Floats, diverged: bool) -> None:
    """A model's points (point, 2), which may fly off the data's or collapse to one faint dot."""
    middle, size = (data.min(axis=0) + data.max(axis=0)) / 2, np.ptp(data, axis=0)
    size = np.where(size > 0, size, 1)
    if diverged:
        run = run[(np.abs(run - middle) < size).all(axis=1)]
    cloud(axes, run[:, 0], run[:, 1], MODEL)
    _, spots, visits = np.unique(((run - middle) / size).round(3), axis=0, return_index=True, return_counts=True)
    axes.plot(*run[spots[visits > max(20, len(run) / 50)]].T, "o", markersize=6, color=MODEL)


def outline_regions(row: list[Axes], findings: Findings) -> dict[str, Artist]:
    """Label the plane's axes and draw the regions; dashed where a region is also bounded out of the plane."""
    x, y = findings.plane
    label_plane(row, findings.plane, findings.units)
    view, colours = (row[0].get_xlim(), row[0].get_ylim()), region_colours(findings)
    entries: dict[str, Artist] = {}
    row[0].set(xlim=view[0], ylim=view[1])
    for region in findings.regions:
        bounds = dict((region.box or region.spectrum or {}).items())
        if region.name not in colours or not {x, y} & {*bounds}:
            continue
        left, right = _span(bounds.get(x), view[0])
        bottom, top = _span(bounds.get(y) if x != y else None, view[1])
        style = "--" if {*bounds} - {x, y} else "-"
        for axes in row if left < right and bottom < top else ():
            box = Rectangle((left, bottom), right - left, top - bottom, fill=False, ec=colours[region.name], ls=style)
            entries[region.name] = axes.add_patch(box)
            box.set(linewidth=1.4, zorder=3)
    return entries


def _span(interval: tuple[float | None, float | None] | None, view: tuple[float, float]) -> tuple[float, float]:
    """Drawn a line's width inside the region, so that neighbours do not hide each other."""
    low, high = interval or (None, None)
    low, high = view[0] if low is None else max(low, view[0]), view[1] if high is None else min(high, view[1])
    inset = min(0.004 * (view[1] - view[0]), (high - low) / 4)
    return low + inset, high - inset
