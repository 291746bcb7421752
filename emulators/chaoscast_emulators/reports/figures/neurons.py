"""What a network's neurons do in each region, and what is lost as they are frozen."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chaoscast_emulators.reports.figures.canvas import (
    colour_bar,
    floats,
    legend,
    log_colours,
    log_y,
    panels,
    plain,
    region_colours,
)
from chaoscast_emulators.reports.figures.phase_space import outline_regions, shade
from chaoscast_emulators.reports.findings import Activations, FrozenRow
from chaoscast_emulators.reports.report import Report

_MOST_NEURONS, _MOST_LAYERS, _MOST_REGIONS = 20, 8, 4


def activations(report: Report) -> Figure:
    neurons, colours = report.findings.neurons, region_colours(report.findings)
    assert neurons is not None
    regions = list(dict.fromkeys(found.region for found in neurons.activations if found.region in colours))
    layers = sorted({found.layer for found in neurons.activations})[:_MOST_LAYERS]
    figure, grid = panels(len(layers), 1, (10, 2.6))
    entries: dict[str, Artist] = {}
    for axes, layer in zip(grid[:, 0], layers, strict=True):
        shown = [
            found for found in neurons.activations if found.layer == layer and found.region in regions[:_MOST_REGIONS]
        ]
        entries = _boxes(axes, shown, colours)
        axes.set(title=f"Hidden layer {layer}", ylabel="activation")
    grid[-1, 0].set_xlabel("the neurons whose spread differs most between regions (5, 25, 50, 75 and 95 %)")
    legend(figure, entries)
    return figure


def _boxes(axes: Axes, regions: list[Activations], colours: dict[str, str]) -> dict[str, Artist]:
    if not regions:
        return {}
    spreads = floats([found.std for found in regions])
    order = np.argsort(-(np.ptp(spreads, axis=0) if len(regions) > 1 else spreads[0]), kind="stable")[:_MOST_NEURONS]
    width = 0.8 / len(regions)
    entries: dict[str, Artist] = {}
    for index, found in enumerate(regions):
        places, colour = np.arange(len(order)) - 0.4 + (index + 0.5) * width, colours[found.region]
        lowest, low, median, high, highest = floats(found.quantiles)[order].T
        axes.vlines(places, lowest, highest, color=colour, linewidth=0.8)
        entries[found.region] = axes.bar(places, high - low, 0.85 * width, low, color=colour, ec=colour)[0]
        axes.hlines(median, places - 0.42 * width, places + 0.42 * width, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.01)
    axes.set_xticks(range(len(order)), list(map(str, order)))
    return entries


def freezing(report: Report) -> Figure:
    findings, neurons, colours = report.findings, report.findings.neurons, region_colours(report.findings)
    assert neurons is not None
    quiet = list(neurons.frozen_maps)[:_MOST_REGIONS]
    figure, (curves, maps) = panels(2, len(quiet), (max(3.6, 6.5 / len(quiet)), 3.1), sharex="row", sharey="row")
    entries: dict[str, Artist] = {}
    norm = log_colours(floats(neurons.frozen_maps[name]) for name in quiet)
    for name, curve, plane in zip(quiet, curves, maps, strict=True):
        entries |= _errors(curve, [row for row in neurons.frozen if row.quiet_in == name], colours)
        curve.set(title=f"Quietest in {plain(name)}", xlabel="neurons frozen in each layer")
        shown = shade(plane, findings, floats(neurons.frozen_maps[name]), norm)
        plane.set_title(f"With {neurons.mapped} frozen")
    curves[0].set_ylabel("one-step MAE (standard deviations)")
    log_y(curves[0])
    colour_bar(figure, shown, list(maps), "one-step MAE")
    outline_regions(list(maps), findings)
    legend(figure, entries)
    return figure


def _errors(axes: Axes, rows: list[FrozenRow], colours: dict[str, str]) -> dict[str, Artist]:
    entries: dict[str, Artist] = {}
    for name, colour in colours.items():
        if own := [row for row in rows if row.region == name and row.mae is not None]:
            errors = floats([row.mae for row in own])
            (entries[name],) = axes.plot([row.frozen for row in own], errors, "o-", color=colour, markersize=2.5)
            axes.axhline(errors[0], color=colour, linestyle="--", linewidth=0.7)
    return entries
