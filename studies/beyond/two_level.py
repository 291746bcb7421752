"""The slow ring of two-level Lorenz 96: emulators against the equations with the fast variables left out."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from studies import drawing
from studies.lab import SEARCH, Lab, Record, described, report
from studies.scher_messori.setting import NETWORK, convolutional

DT = 0.05


def measure(lab: Lab) -> Record:
    samples, seeds = lab.pick(400, 3000, 100_000), lab.seeds()
    data, test = (lab.simulate("lorenz96_two_level", samples, DT, seed=seed) for seed in (0, 1))
    # The truncated equations are one-level Lorenz 96. A quadratic field learns them exactly, and stands for them.
    one_level = lab.simulate("lorenz96", 400, DT, parameters={"F": 10, "size": len(data.variables)})
    [truncated] = lab.train(one_level, {"family": "polynomial", "degree": 2})
    models = {
        "truncated equations": [truncated],
        NETWORK: lab.train(data, convolutional(lab), seeds),
        SEARCH: [lab.search(data)],
    }
    options = {"leads": [1, 2, 5, 10, 20, 30, 40], "starts": lab.pick(10, 60, 2000), "climate_steps": samples // 2}
    rows, climates = [], []
    for label, group in models.items():
        for model in group:
            found, head = report(model, test, **options), described(label, model)
            rows += [head | {"time": row["lead"] * DT, "rmse": row["rmse"]} for row in found.info["rows"]]
            climate = found.info["climate"]
            climates.append(head | _climate(climate, "model") | {"equations": model.equations})
    truth, error = _climate(climate, "data"), truncated.leaderboard()["one_step_rmse"].iloc[0]
    return {"rows": rows, "climates": climates, "true_climate": truth, "error_of_truncated_fit": error}


def _climate(climate: Record, side: str) -> Record:
    found = climate[side]
    density = {"density": found["density"][0], "edges": climate["density_edges"][0]}
    return {"mean": np.mean(found["mean"]), "std": np.mean(found["std"])} | density


def draw(numbers: Record) -> Figure:
    figure, [(skill, density)] = drawing.panels(1, 2)
    rows, truth = pd.DataFrame(numbers["rows"]), numbers["true_climate"]
    drawing.lines(skill, rows, "time", "rmse")
    skill.set(xlabel="lead, in time units", ylabel="RMSE")
    skill.legend(fontsize=8)
    density.stairs(truth["density"], truth["edges"], fill=True, color="0.85", label="truth")
    for climate in numbers["climates"]:
        density.stairs(climate["density"], climate["edges"], color=drawing.colours(rows["model"])[climate["model"]])
    density.set(xlabel="x", ylabel="density in a long run")
    density.legend(fontsize=8)
    return figure
