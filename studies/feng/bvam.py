"""A reaction-diffusion system: a joint machine against shared ones that saw a few of 32 nodes (their figure 4)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from studies import drawing
from studies.feng.sites import Trial, machine, named
from studies.lab import SEARCH, Lab, Record

BLOCK = list(range(9, 17))
NODES = {"9-16": BLOCK, "1, 3, 5, 7, 9": [1, 3, 5, 7, 9], "1, 5, 9": [1, 5, 9], "9": [9]}
BOUNDS = {"mu": 0.02, "nu": 1, "beta": 0.5, "b": 30}


def measure(lab: Lab) -> Record:
    samples, more = lab.pick((800, 500), (20_000, 4000), (20_000, 4000))
    # The test follows on directly. Now and then the stripes shift, and after that no node would count as seen.
    data, longer = lab.simulate("bvam", samples, 0.1), lab.simulate("bvam", samples + more, 0.1)
    trial = Trial(longer, history=300, steps=30, starts=lab.pick(2, 30, 200), first=samples)
    papers = machine(lab, 300, 1000, BOUNDS)
    adam = {"family": "tdm", "trainer": "adam", "units": 128, "delays": 40, "target": "increment", "input_noise": 0.01}
    trainers = {
        "Monte Carlo, 300 delays": (papers, lab.seeds(1)),
        "Monte Carlo, 40 delays": (machine(lab, 40, 1000, BOUNDS), lab.seeds(smoke=0)),
        "Adam, 40 delays": (adam | {"updates": lab.pick(50, 4000, 50_000)}, lab.seeds(smoke=0)),
    }
    cases = [("joint, 9-16", False, BLOCK), *((f"shared, {name}", True, nodes) for name, nodes in NODES.items())]
    rows = []
    for trainer, (candidate, seeds) in trainers.items():
        for label, shared, nodes in cases[: lab.pick(2, None, None)]:
            models = lab.train(data, candidate | {"shared": shared}, seeds, variables=named(data, nodes))
            rows += [trial.score(label, model) | {"trainer": trainer} for model in models]
    [linear] = lab.train(data, {"family": "linear", "shared": True, "delays": 40}, variables=named(data, BLOCK))
    others = {"linear": linear, SEARCH: lab.search(data, shared=True, variables=named(data, BLOCK))}
    if lab.size == "quick":  # whether the paper's machine only lacks training
        patient = papers | {"shared": True, "tries": 10 * papers["tries"]}
        [others["300 delays, 10 × tries"]] = lab.train(data, patient, variables=named(data, BLOCK))
    rows += [trial.score(label, model) | {"trainer": "others"} for label, model in others.items()]
    return {"rows": rows}


def draw(numbers: Record) -> Figure:
    rows = pd.DataFrame(numbers["rows"])
    figure, axes = drawing.panels(2, 4)
    for (trainer, group), panel in zip(rows.groupby("trainer", sort=False), axes[0], strict=False):
        drawing.dots(panel, group["model"], group[["seen", "unseen"]])
        panel.set(xlabel="RMS error over 30 steps", xlim=(0, 1.1 * rows[["seen", "unseen"]].to_numpy().max()))
        panel.set_title(trainer, fontsize=10)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    latest = rows.drop_duplicates("model", keep="last").set_index("model")
    truth = np.array(rows["truth"].iloc[0])
    drawing.space_time(axes[1, 0], truth, "BVAM", (truth.min(), truth.max()))
    for label, panel in zip(("joint, 9-16", "shared, 9-16", SEARCH), axes[1, 1:], strict=True):
        title = label if label == SEARCH else f"{label}, by {latest['trainer'][label].partition(',')[0]}"
        drawing.space_time(panel, latest["forecast"][label], title, (truth.min(), truth.max()))
    return figure
