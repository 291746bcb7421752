"""A reaction-diffusion system: a joint machine against shared ones that saw a few of 32 nodes (their figure 4)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from studies import drawing
from studies.feng.sites import Trial, machine, named
from studies.lab import SEARCH, Lab, Record

BLOCK = list(range(9, 17))
NODES = {"9-16": BLOCK, "1, 3, 5, 7, 9": [1, 3, 5, 7, 9], "1, 5, 9": [1, 5, 9], "9": [9]}


def measure(lab: Lab) -> Record:
    samples = lab.pick(800, 5000, 50_000)
    data, test = (lab.simulate("bvam", samples, 0.1, seed=seed) for seed in (0, 1))
    trial = Trial(test, history=300, steps=30, starts=lab.pick(2, 10, 200))
    adam = {"family": "tdm", "trainer": "adam", "units": 128, "delays": 40, "target": "increment", "input_noise": 0.01}
    trainers = {
        "Monte Carlo": (machine(lab, 300, 1000, {"mu": 0.02, "nu": 1, "beta": 0.5, "b": 30}), lab.pick(1, 1, 10)),
        "Adam": (adam | {"updates": lab.pick(50, 2000, 50_000)}, lab.pick(0, 2, 10)),
    }
    cases = [("joint, 9-16", False, BLOCK), *((f"shared, {name}", True, nodes) for name, nodes in NODES.items())]
    rows = []
    for trainer, (candidate, seeds) in trainers.items():
        for label, shared, nodes in cases[: lab.pick(2, None, None)]:
            models = lab.train(data, candidate | {"shared": shared}, seeds, variables=named(data, nodes))
            rows += [trial.score(label, model) | {"trainer": trainer} for model in models]
    [linear] = lab.train(data, {"family": "linear", "shared": True, "delays": 40}, variables=named(data, BLOCK))
    others = {"linear": linear, SEARCH: lab.search(data, shared=True, variables=named(data, BLOCK))}
    rows += [trial.score(label, model) | {"trainer": "others"} for label, model in others.items()]
    return {"rows": rows}


def draw(numbers: Record) -> Figure:
    rows = pd.DataFrame(numbers["rows"])
    figure, axes = drawing.panels(2, 3)
    for (trainer, group), panel in zip(rows.groupby("trainer", sort=False), axes[0], strict=False):
        drawing.dots(panel, group["model"], group[["seen", "unseen"]])
        panel.set(xlabel="RMS error over 30 steps", xlim=(0, 1.1 * rows[["seen", "unseen"]].to_numpy().max()))
        panel.set_title(trainer, fontsize=10)
    axes[0, 2].legend(*axes[0, 0].get_legend_handles_labels())
    latest = rows.drop_duplicates("model", keep="last").set_index("model")
    truth = np.array(rows["truth"].iloc[0])
    drawing.space_time(axes[1, 0], truth, "BVAM", (truth.min(), truth.max()))
    for label, panel in zip(("joint, 9-16", "shared, 9-16"), axes[1, 1:], strict=True):
        title = f"{label}, {latest['trainer'][label]}"
        drawing.space_time(panel, latest["forecast"][label], title, (truth.min(), truth.max()))
    return figure
