"""The missing wing and the ramps on the Yu-Wang system, whose equations no polynomial holds."""

from matplotlib.figure import Figure

from studies import drawing
from studies.beyond.one_wing import compare, draw_errors
from studies.lab import SEARCH, Lab, Record
from studies.scher_messori.forcing import Experiment, draw_ramp
from studies.scher_messori.setting import NETWORK, dense


def measure(lab: Lab) -> Record:
    ramps = Experiment(
        "yu_wang",
        "F",
        dt=0.01,
        samples=lab.pick(3000, 20_000, 100_000),
        test_samples=lab.pick(500, 5000, 100_000),
        ramps=lab.pick([(0, 1)], [(0, 1), (0, 3)], [(0, 1), (2, 3), (5, 6), (0, 3), (1.5, 4.5), (3, 6)]),
        values=lab.pick([6], [0, 2, 4, 6], [0, 1, 2, 3, 4, 5, 6]),
        network=dense(lab, forced=True),
        seeds=lab.seeds(),
        starts=lab.pick(100, 1000, None),
    )
    return ramps.measure(lab) | {"wing": compare(lab, "yu_wang", {NETWORK: dense(lab)})}


def draw(numbers: Record) -> Figure:
    figure, [(wing, *ramps)] = drawing.panels(1, 1 + len(numbers["ramps"]))
    draw_errors(wing, numbers["wing"], "trained on the left wing")
    wing.legend(fontsize=8)
    for ramp, panel in zip(numbers["ramps"], ramps, strict=True):
        draw_ramp(panel, numbers, ramp, "mae", ["input", "no input", "fixed", SEARCH])
        panel.set(yscale="log", ylabel="one-step MAE")
        panel.sharey(ramps[0])
    figure.legend(*ramps[0].get_legend_handles_labels(), loc="outside lower right", ncols=4)
    return figure
