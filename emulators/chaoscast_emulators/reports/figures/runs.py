"""One forecast beside what followed."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from chaoscast_emulators.base import Floats
from chaoscast_emulators.reports.figures.canvas import (
    DATA,
    MODEL,
    colour_bar,
    labelled,
    legend,
    near,
    panels,
    site_ticks,
    some_columns,
    timed,
)
from chaoscast_emulators.reports.report import Report


def forecast(report: Report) -> Figure:
    findings, (times, observed, predicted) = report.findings, _example(report)
    columns = some_columns(observed.shape[1])
    figure, grid = panels(len(columns), 1, (9, max(1.3, 3.2 / len(columns))), sharex=True)
    entries: dict[str, Artist] = {}
    for axes, column in zip(grid[:, 0], columns, strict=True):
        (entries["data"],) = axes.plot(times, observed[:, column], color=DATA)
        (entries["forecast"],) = axes.plot(times, predicted[:, column], color=MODEL, linestyle=(0, (4, 1)))
        axes.set(ylabel=labelled(findings.variables[column], findings.units), xlim=(0, times[-1]))
        axes.set_ylim(near(axes.get_ylim(), observed[:, column]))
    grid[0, 0].set_title("One forecast, from a start drawn at random" + _ending(report))
    grid[-1, 0].set_xlabel(timed("time ahead", findings))
    figure.align_ylabels()
    legend(figure, entries)
    return figure


def space_time(report: Report) -> Figure:
    findings, (times, observed, predicted) = report.findings, _example(report)
    figure, grid = panels(3, 1, (9, 2.1), sharex=True, sharey=True)
    top, middle, bottom = grid[:, 0]
    values, reach = Normalize(observed.min(), observed.max()), np.ptp(observed) / 2 or 1.0
    field(top, times, observed, findings.variables, values)
    shown = field(middle, times, predicted, findings.variables, values)
    colour_bar(figure, shown, [top, middle], "value")
    missed = field(bottom, times, predicted - observed, findings.variables, Normalize(-reach, reach), "RdBu_r")
    colour_bar(figure, missed, bottom, "error")
    top.set_title("Data")
    middle.set_title("Forecast from the same state" + _ending(report))
    bottom.set(title="Forecast minus data", xlabel=timed("time ahead", findings))
    return figure


def field(
    axes: Axes, times: Floats, states: Floats, sites: list[str], norm: Normalize, colours: str = "viridis"
) -> AxesImage:
    """Evenly spaced rows, with time to the right and the sites upwards."""
    half = (times[1] - times[0]) / 2 if len(times) > 1 else 0.5
    extent = (times[0] - half, times[-1] + half, -0.5, len(sites) - 0.5)
    site_ticks(axes.yaxis, sites)
    return axes.imshow(states.T, colours, norm, aspect="auto", origin="lower", extent=extent)


def _example(report: Report) -> tuple[Floats, Floats, Floats]:
    samples = report.samples
    return samples["example/steps"] * report.findings.dt, samples["example/observed"], samples["example/forecast"]


def _ending(report: Report) -> str:
    return ", until it diverged" if np.isnan(report.samples["example/forecast"][-1]).any() else ""
