"""Lorenz 63 under six ramps of σ (their figure 7)."""

from matplotlib.figure import Figure

from studies import drawing
from studies.lab import Lab, Record
from studies.scher_messori.forcing import VALUES, Experiment, draw_ramp
from studies.scher_messori.setting import dense

RAMPS = [(7, 8), (10, 11), (12, 13), (6, 9), (9, 12), (11, 14)]


def measure(lab: Lab) -> Record:
    return Experiment(
        "lorenz63",
        "sigma",
        dt=0.01,
        samples=lab.pick(3000, 30_000, 100_000),
        test_samples=lab.pick(500, 5000, 100_000),
        ramps=lab.pick(RAMPS[:1], RAMPS, RAMPS),
        values=lab.pick([14], [4, 7, 10, 12, 14], VALUES),
        network=dense(lab, forced=True),
        seeds=lab.seeds(),
        starts=lab.pick(100, 1000, None),
    ).measure(lab)


def draw(numbers: Record) -> Figure:
    """The default search is left out: it lies many decades lower."""
    figure, axes = drawing.panels(2, 3, sharex=True, sharey=True)
    for ramp, panel in zip(numbers["ramps"], axes.flat, strict=False):
        draw_ramp(panel, numbers, ramp, "mae", ["input", "no input", "fixed"])
        panel.set(yscale="log", ylabel="one-step MAE")
        panel.label_outer()
    axes[0, 0].legend()
    return figure
