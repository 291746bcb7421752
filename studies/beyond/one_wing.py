"""Training without the right wing of a butterfly, and testing on clean data from both."""

import pandas as pd
from matplotlib.axes import Axes

from studies import drawing
from studies.lab import SEARCH, Lab, Record, described, mae, report
from studies.scher_messori.setting import LEFT, RIGHT, run_steps, without


def compare(lab: Lab, system: str, candidates: dict[str, Record], noise: float = 0) -> list[Record]:
    samples = lab.pick(4000, 20_000, 1_000_000)
    data, test = lab.simulate(system, samples, 0.01, noise=noise), lab.simulate(system, samples, 0.01, seed=1)
    models = {
        label: lab.train(data, candidate, lab.seeds(), **without(RIGHT)) for label, candidate in candidates.items()
    }
    rows = []
    for label, group in (models | {SEARCH: [lab.search(data, exclude=[RIGHT])]}).items():
        for model in group:
            starts, steps = lab.pick(100, 500, 50_000), min(run_steps(lab), samples)
            found = report(model, test, regions=[LEFT, RIGHT], starts=starts, climate_steps=steps)
            errors = {"seen": mae(found, "left"), "unseen": mae(found, "right")}
            rows.append(described(label, model) | errors | {"density_rmse": found.info["climate"]["density_rmse"]})
    return rows


def draw_errors(axes: Axes, rows: list[Record], title: str) -> None:
    table = pd.DataFrame(rows)
    drawing.dots(axes, table["model"], table[["seen", "unseen"]])
    axes.set(xscale="log", xlabel="one-step MAE")
    axes.set_title(title, fontsize=10)
