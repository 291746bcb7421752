"""Lorenz 96 under six ramps of F: forecasts, and the climate at other values (their figure 8)."""

import pandas as pd
from matplotlib.figure import Figure

from studies import drawing
from studies.lab import SEARCH, Lab, Record
from studies.scher_messori.forcing import VALUES, Experiment, draw_ramp
from studies.scher_messori.setting import convolutional

RAMPS = [(5, 6), (8, 9), (12, 13), (4, 7), (7, 11), (11, 14)]


def measure(lab: Lab) -> Record:
    return Experiment(
        "lorenz96",
        "F",
        dt=0.1,
        samples=lab.pick(400, 3000, 100_000),
        test_samples=lab.pick(200, 1000, 100_000),
        ramps=lab.pick(RAMPS[1:2], RAMPS, RAMPS),
        values=lab.pick([14], [4, 6, 8, 11, 14], VALUES),
        network=convolutional(lab, forced=True),
        seeds=lab.seeds(),
        starts=lab.pick(50, 100, None),
        climate_steps=lab.pick(100, 400, 100_000),
    ).measure(lab)


def draw(numbers: Record) -> Figure:
    figure, axes = drawing.panels(3, len(numbers["ramps"]), sharex=True, sharey="row")
    truth = pd.DataFrame(numbers["truth"]).set_index("value")
    for ramp, (errors, *climates) in zip(numbers["ramps"], axes.T, strict=True):
        draw_ramp(errors, numbers, ramp, "mae", ["input", "no input", "fixed"])
        errors.set(yscale="log", ylabel="one-step MAE")
        for statistic, panel in zip(("mean", "std"), climates, strict=True):
            panel.plot(truth[statistic], color="C3", linewidth=6, alpha=0.4, label="truth")
            draw_ramp(panel, numbers, ramp, statistic, ["input", SEARCH])
            panel.set_ylim(0, 1.7 * truth[statistic].max())
    for panel in axes.flat:
        panel.label_outer()
    axes[0, -1].legend(fontsize=8)
    axes[1, 0].legend(fontsize=8)
    return figure
