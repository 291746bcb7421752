"""A pasture that collapses under grazing (May, 1977). Models learn only from pressures at which it always recovers."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.integrate import odeint

from chaoscast import Model
from studies import drawing
from studies.lab import SEARCH, Lab, Record, report

_CAPACITY, _DT, _ROWS, _NOISE = 10.0, 0.1, 120, 0.01
_SAFE = (0.4, 0.8, 1.2, 1.6)  # below 1.79 the lush state is the only one
_STARTS = (0.5, 12.0)
_LUSH = 3.0  # the lush state ends at a biomass of 4.8, and the bare one stays below 1.2


def growth(biomass: Any, time: float, grazing: float) -> Any:
    return biomass * (1 - biomass / _CAPACITY) - grazing * biomass**2 / (1 + biomass**2)


def recoveries() -> pd.DataFrame:
    rng, runs = np.random.default_rng(0), []
    for run, (grazing, start) in enumerate((grazing, start) for grazing in _SAFE for start in _STARTS):
        biomass = odeint(growth, start, np.arange(_ROWS) * _DT, (grazing,), rtol=1e-10)[:, 0]
        runs.append(pd.DataFrame({"run": run, "biomass": biomass, "grazing": grazing}))
    table = pd.concat(runs, ignore_index=True)
    return table.assign(biomass=table["biomass"] + _NOISE * table["biomass"].std() * rng.normal(size=len(table)))


def measure(lab: Lab) -> Record:
    data = lab.service.upload(recoveries(), trajectory="run", forcings=["grazing"], dt=_DT)
    values = lab.pick([2.5, 2.7], *[np.arange(0.4, 4.01, 0.05).round(2).tolist()] * 2)
    models = {SEARCH: lab.search(data, stand_in="equations")}
    if lab.size != "smoke":
        models |= {family: lab.train(data, {"family": family})[0] for family in ("polynomial", "features")}

    def analysed(label: str, model: Model) -> Record:
        sweep = report(model, data, climate_steps=500, sweep={"forcing": "grazing", "values": values}).info["sweep"]
        points = [
            {"grazing": row["value"], "biomass": point["state"][0], "stable": point["stability"] == "stable"}
            for row in sweep["rows"]
            for point in row["fixed_points"] or ()
        ]
        lush = {point["grazing"] for point in points if point["stable"] and point["biomass"] > _LUSH}
        tipped = next((value for value in values if value not in lush), None)
        safe = max((value for value in lush if tipped is None or value < tipped), default=None)
        return {
            "model": label,
            "equations": model.equations,
            "points": points,
            "last_safe": safe,
            "first_tipped": tipped,
        }

    biomass = np.linspace(0.2, 9.9, 1000)
    balanced = (1 - biomass / _CAPACITY) * (1 + biomass**2) / biomass
    return {
        "models": [analysed(label, model) for label, model in models.items()],
        "truth": {"biomass": biomass, "grazing": balanced},
        "true_tipping": float(balanced[biomass > _LUSH].max()),
    }


def draw(numbers: Record) -> Figure:
    figure, [panels] = drawing.panels(1, len(numbers["models"]), sharey=True)
    for axes, found in zip(panels, numbers["models"], strict=True):
        axes.axvspan(min(_SAFE), max(_SAFE), color="0.9", label="in training")
        axes.plot(numbers["truth"]["grazing"], numbers["truth"]["biomass"], color="C1", label="truth")
        for stable, label, fill in (True, "stable", "black"), (False, "unstable", "none"):
            points = [(each["grazing"], each["biomass"]) for each in found["points"] if each["stable"] == stable]
            axes.plot(*np.reshape(points, (-1, 2)).T, "o", color="black", mfc=fill, markersize=3, label=label)
        axes.set(xlim=(0.3, 4.1), ylim=(-0.5, 10.5), xlabel="grazing")
        axes.set_title(found["model"], fontsize=10)
    panels[0].set_ylabel("biomass at rest")
    panels[0].legend(fontsize=8)
    return figure
