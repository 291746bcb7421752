"""The grid searches, and the skill of Lorenz 96 networks trained at three leads (their appendices A and B)."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from chaoscast import Model
from studies import drawing
from studies.lab import Lab, Record, described, report
from studies.scher_messori.setting import convolutional, dense

DT = 0.01
HORIZONS = [10, 20, 50, 100, 150, 200, 300, 400]  # in samples


def measure(lab: Lab) -> Record:
    return {"dense_grid": _dense_grid(lab)} | _by_lead(lab)


def _dense_grid(lab: Lab) -> list[Record]:
    data = lab.simulate("lorenz63", lab.pick(4000, 100_000, 200_000), DT)
    grid: Record = lab.pick(
        {"hidden": [[4], [8]]},
        {"hidden": _stacks([1, 2], [8, 128]), "learning_rate": [3e-5, 3e-3]},
        {"hidden": _stacks(range(1, 11), [4, 8, 16, 32, 64, 128]), "learning_rate": [3e-5, 1e-4, 3e-4, 1e-3, 3e-3]},
    )
    [model] = lab.train(data, dense(lab), grid=grid, rule="density")
    return _board(model, grid)


def _by_lead(lab: Lab) -> Record:
    data, test = (lab.simulate("lorenz96", lab.pick(1500, 10_000, 10_000), DT, seed=seed) for seed in (0, 1))
    grid: Record = lab.pick(
        {"kernel": [3, 5]},
        {"channels": _stacks([1, 2, 5], [32])},
        {"channels": _stacks(range(1, 10), [32, 64, 128]), "kernel": [3, 5, 7, 9]}
        | {"learning_rate": [1e-5, 1e-4, 1e-3, 3e-3], "activation": ["relu", "sigmoid"]},
    )
    boards, models = [], []
    for lead in lab.pick([10], [1, 10, 100], [1, 10, 100]):
        for model in lab.train(data, convolutional(lab), lab.seeds(paper=2), lead=lead, grid=grid, rule="one_step"):
            boards += [row | {"lead": model.dt} for row in _board(model, grid)]
            models.append((f"trained at {model.dt:g}", lead, model))
    rows = []
    for label, lead, model in models:
        leads = [horizon // lead for horizon in HORIZONS if horizon % lead == 0]
        found = report(model, test, leads=leads, starts=lab.pick(20, 50, 2000))
        rows += [
            described(label, model) | {"time": row["lead"] * model.dt} | {s: row[s] for s in ("rmse", "correlation")}
            for row in found.info["rows"]
        ]
    return {"convolutional_grid": boards, "rows": rows}


def _stacks(depths: Any, widths: list[int]) -> list[list[int]]:
    return [[width] * depth for depth in depths for width in widths]


def _board(model: Model, grid: Record) -> list[Record]:
    return [
        {field: card["spec"][field] for field in grid}
        | {field: card[field] for field in ("chosen", "seed", "one_step_rmse", "density_rmse")}
        for _, card in model.leaderboard().dropna(subset="spec").iterrows()
    ]


def draw(numbers: Record) -> Figure:
    figure, [axes] = drawing.panels(1, 3)
    grid, rows = pd.DataFrame(numbers["dense_grid"]), pd.DataFrame(numbers["rows"])
    for chosen, group in grid.groupby("chosen"):
        axes[0].loglog(group["one_step_rmse"], group["density_rmse"], "*" if chosen else ".", markersize=9)
    axes[0].set(xlabel="one-step RMSE", ylabel="density RMSE", title="Lorenz 63: the grid and its winner")
    for score, panel in zip(("rmse", "correlation"), axes[1:], strict=True):
        drawing.lines(panel, rows, "time", score)
        panel.set(title="Lorenz 96", xlabel="lead, in time units")
    axes[1].set(ylim=(-0.05, 2), ylabel="RMSE")
    figure.legend(*axes[1].get_legend_handles_labels(), loc="outside lower right", ncols=3)
    return figure
