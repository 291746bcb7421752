"""Whether different neurons serve the two wings: freeze those that are quiet on one (their figures 3 and 4)."""

import pandas as pd
from matplotlib.figure import Figure

from studies import drawing
from studies.lab import Lab, Record, report
from studies.scher_messori.attractor import chosen_network
from studies.scher_messori.setting import LEFT, RIGHT, dense, lorenz63

COUNTS = [1, 2, 3, 5, 10, 15, 20, 30, 50, 75, 100]


def measure(lab: Lab) -> Record:
    data, test = lorenz63(lab)
    shapes = lab.pick(
        [(1, 8)],
        [(1, 8), (1, 128), (2, 32), (4, 32), (4, 128), (8, 128)],
        [(layers, width) for layers in (1, 2, 4, 8) for width in (8, 16, 32, 64, 128)],
    )
    networks = {"chosen network": [chosen_network(lab)]} | {
        f"{layers} × {width}": lab.train(data, dense(lab) | {"hidden": [width] * layers}, lab.seeds(paper=3))
        for layers, width in shapes
    }
    rows = []
    shown: Record = {}
    for label, models in networks.items():
        for seed, model in enumerate(models):
            counts = lab.pick(COUNTS, COUNTS, list(range(1, 101)))
            freeze = [count for count in counts if count <= model.info["spec"]["hidden"][0]]
            starts = lab.pick(200, 2000, 50_000)
            found = report(model, test, regions=[LEFT, RIGHT], plane=("x", "z"), freeze=freeze, starts=starts)
            rows += [{"model": label, "seed": seed} | row for row in found.info["neurons"]["frozen"]]
            shown = shown or {"neurons": found.info["neurons"], "map": found.info["error_map"]}
    return {"rows": rows} | shown


def draw(numbers: Record) -> Figure:
    rows, neurons = pd.DataFrame(numbers["rows"]).query("quiet_in == 'left' and region != 'all'"), numbers["neurons"]
    figure, axes = drawing.panels((rows["model"].nunique() + 7) // 4, 4)
    spreads = {(layer["layer"], layer["region"]): layer["std"] for layer in neurons["activations"]}
    for layer, panel in enumerate(axes[0, :2], 1):
        panel.plot(spreads[layer, "left"], spreads[layer, "right"], ".")
        panel.set(xlabel="std on the left wing", ylabel="std on the right wing")
        panel.set_title(f"the neurons of layer {layer}", fontsize=10)
    for (wing, errors), panel in zip(neurons["frozen_maps"].items(), axes[0, 2:], strict=True):
        title = f"MAE, {neurons['mapped']} quietest on the {wing} frozen"
        mesh = drawing.error_map(panel, numbers["map"], title, (1e-4, 1), errors)
        panel.set(xlabel="x", ylabel="z")
    figure.colorbar(mesh)
    for panel in axes[1:].flat:
        panel.set_visible(False)
    for (label, group), panel in zip(rows.groupby("model", sort=False), axes[1:].flat, strict=False):
        drawing.lines(panel, group, "frozen", "mae", by="region")
        panel.set_xscale("symlog", linthresh=1)
        panel.set(visible=True, yscale="log", xlim=(0, 100), xlabel="quietest on the left, frozen", ylabel="MAE")
        panel.set_title(label, fontsize=10)
    axes[1, 0].legend(title="error on the")
    return figure
