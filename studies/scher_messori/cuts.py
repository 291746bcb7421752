"""Lorenz 63 with a wing, or the tip of one, cut out of the training data (their figures 2, 5 and C1)."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from chaoscast import Dataset, Model
from studies import drawing
from studies.lab import SEARCH, Lab, Record, described, mae, report
from studies.scher_messori.setting import HISTORY, dense, long_run, lorenz63, run_steps, without

TARGETS = {"state": "state", "tendency": "increment"}
STARTS, STEPS = 50, 300
MARGIN = 0.4  # standard deviations of x: a run this near the seen part has returned to it


def measure(lab: Lab) -> Record:
    data, test = lorenz63(lab)
    x = data.to_numpy()[:, 0]
    edges = {"right wing": [0, None], "left wing": [None, 0], "tip": [x.mean() + 1.5 * x.std(), None]}
    rows, pictures = [], {}
    for cut in list(edges)[: lab.pick(1, 3, 3)]:
        region = {"name": "cut", "box": {"x": edges[cut]}}
        trained = {
            label: lab.train(data, dense(lab) | {"target": target}, lab.seeds(3), rule="density", **without(region))
            for label, target in TARGETS.items()
        }
        for label, models in (trained | {SEARCH: [lab.search(data, exclude=[region])]}).items():
            scores, shown = zip(*(_examine(lab, model, test, edges[cut]) for model in models), strict=True)
            chosen = _choices(pd.DataFrame(scores)) if label in TARGETS else {"skill": 0}
            for index, (model, found) in enumerate(zip(models, scores, strict=True)):
                rules = [rule for rule in chosen if chosen[rule] == index]
                rows.append({"cut": cut} | described(label, model) | found | {"chosen_by": rules})
            runs = {rule: long_run(lab, models[index], test) for rule, index in chosen.items()}
            pictures[f"{cut}/{label}"] = shown[0] | {"runs": runs}
    return {"rows": rows, "pictures": pictures}


def _examine(lab: Lab, model: Model, test: Dataset, edges: list[Any]) -> tuple[Record, Record]:
    """Its scores, and what there is to draw."""
    regions = [{"name": "cut", "box": {"x": edges}}, {"name": "seen", "box": {"x": edges[::-1]}}]
    starts = lab.pick(200, 5000, None)
    found = report(model, test, regions=regions, plane=("x", "z"), starts=starts, climate_steps=run_steps(lab))
    card, climate = model.leaderboard().iloc[0], found.info["climate"]

    truth = test.to_numpy(stop=20_000)
    margin = MARGIN * truth[:, 0].std()
    inside = np.flatnonzero(_depth(truth[HISTORY:-STEPS], edges) > margin) + HISTORY
    rows = np.random.default_rng(0).choice(inside, STARTS)
    forecasts = model.forecast_many([truth[row + 1 - HISTORY : row + 1] for row in rows], STEPS)
    runs = np.array([forecast.states for forecast in forecasts])
    bounded = (np.abs(runs) < 2 * np.abs(truth).max()).all(axis=2)
    scores = {
        "seen_mae": mae(found, "seen"),
        "cut_mae": mae(found, "cut"),
        "score": card["score"],
        "training_density_rmse": card["density_rmse"],
        "density_rmse": climate["density_rmse"],
        "diverged": climate["diverged_at"] is not None,
        "repeated_points": climate["repeated_points"],
        "time_in_cut": climate["model"]["time_in_region"]["cut"] if climate["diverged_at"] is None else None,
        "true_time_in_cut": climate["data"]["time_in_region"]["cut"],
        "steps_to_return": _steps_while((_depth(runs, edges) > margin) | ~bounded),
        "true_steps_to_return": _steps_while(_depth(truth[rows[:, None] + 1 + np.arange(STEPS)], edges) > margin),
        "ran_away": np.mean(~bounded.all(axis=1)),
    }
    return scores, {"map": found.info["error_map"], "inside": np.hstack([truth[rows, None], runs])[:8, :40].round(2)}


def _depth(states: NDArray[Any], edges: list[Any]) -> NDArray[Any]:
    """How far inside the cut each state is."""
    low, high = edges
    return np.asarray(high - states[..., 0] if low is None else states[..., 0] - low)


def _steps_while(holds: NDArray[np.bool_]) -> float:
    """The median over the runs; `STEPS` for those in which it holds throughout."""
    return float(np.median(holds.cumprod(axis=1).sum(axis=1)))


def _choices(scores: pd.DataFrame) -> dict[str, int]:
    """The paper's three rules. A training applies only one, and all three are to judge the same networks."""
    lasting = scores[~scores["diverged"]]
    faults = {
        "density": lasting["training_density_rmse"].dropna(),
        "reference_density": lasting["density_rmse"],
        "no_repeats": -lasting["score"][~lasting["repeated_points"]],
    }
    return {rule: int(fault.index[int(fault.argmin())]) for rule, fault in faults.items() if len(fault)}


def draw(numbers: Record) -> Figure:
    cuts = list(dict.fromkeys(row["cut"] for row in numbers["rows"]))
    figure, axes = drawing.panels(len(cuts), 7, sharex=True, sharey=True)
    for cut, panels in zip(cuts, axes, strict=True):
        state, tendency, search = (numbers["pictures"][f"{cut}/{label}"] for label in (*TARGETS, SEARCH))
        panels[0].set_ylabel(f"{cut} cut out\nz")
        drawing.error_map(panels[0], state["map"], "MAE, state target", (1e-4, 1))
        mesh = drawing.error_map(panels[1], tendency["map"], "MAE, tendency target", (1e-4, 1))
        for panel, rule in zip(panels[2:], ("density", "reference_density", "no_repeats"), strict=False):
            drawing.butterfly(panel, state["runs"].get(rule), f"rule {rule}")
        for run in np.array(state["inside"], dtype=float):
            panels[5].plot(run[:, 0], run[:, 2], ".-", color="C1", linewidth=0.6, markersize=2)
            panels[5].plot(run[0, 0], run[0, 2], "k.")
        panels[5].set_title("40 steps from inside", fontsize=10)
        drawing.butterfly(panels[6], search["runs"]["skill"], SEARCH)
    figure.colorbar(mesh, ax=axes[:, :2], location="bottom", aspect=30, pad=0.01)
    figure.supxlabel("x")
    return figure
