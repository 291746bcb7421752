"""The missing wing of Lorenz 63 again, with echo state networks and with noise on the training data."""

from matplotlib.figure import Figure

from studies import drawing
from studies.beyond.one_wing import compare, draw_errors
from studies.lab import Lab, Record
from studies.scher_messori.setting import NETWORK, dense


def measure(lab: Lab) -> Record:
    # A visit to a wing may be only 70 rows long, and the warm-up must fit into it.
    echo = {"family": "esn", "units": lab.pick(20, 300, 1000), "warmup": 20}
    candidates = {NETWORK: dense(lab), "echo state network": echo}
    levels = lab.pick([0.01], [0, 0.01, 0.05], [0, 0.001, 0.01, 0.05, 0.1])
    return {"rows": [row | {"noise": noise} for noise in levels for row in compare(lab, "lorenz63", candidates, noise)]}


def draw(numbers: Record) -> Figure:
    levels = list(dict.fromkeys(row["noise"] for row in numbers["rows"]))
    figure, [axes] = drawing.panels(1, len(levels), sharex=True, sharey=True)
    for noise, panel in zip(levels, axes, strict=True):
        draw_errors(panel, [row for row in numbers["rows"] if row["noise"] == noise], f"{100 * noise:g} % noise")
    axes[-1].legend(title="wing")
    return figure
