"""What the demo does and draws. It uses only the public client."""

from pathlib import Path

import pandas as pd
import typer
from matplotlib.figure import Figure

from chaoscast import Client, Forecast
from chaoscast.cli import output
from chaoscast.cli.models import print_model
from chaoscast.plots import INK, TEAL, draw_variable

_DT, _SAMPLES, _NOISE = 0.01, 10_000, 0.01
_HISTORY, _STEPS = 200, 1500
_ROLLOUT_STEPS, _DRAWN_STEPS = 1_000_000, 10_000


def tour(service: Client, picture: Path, budget: float) -> None:
    _step(f"Simulating Lorenz 63: {_SAMPLES:,} samples with {_NOISE * 100:g} % noise")
    data = service.simulate("lorenz63", _SAMPLES, _DT, noise=_NOISE, seed=1)

    _step(f"Training and selecting for up to {budget:g} s, from the samples alone")
    model = service.train("lorenz", data, budget_seconds=budget)
    print_model(model, as_json=False)

    _step("Forecasting a run that the model has never seen")
    measured, truth = (
        service.simulate("lorenz63", _DRAWN_STEPS, _DT, noise=n, seed=2).to_pandas() for n in (_NOISE, 0)
    )
    forecast = model.forecast(measured.iloc[:_HISTORY], _STEPS)
    future = truth.iloc[_HISTORY : _HISTORY + _STEPS]
    errors = (((forecast.states - future) / truth.std()) ** 2).mean(axis="columns") ** 0.5
    valid = int((errors <= 0.4).cummin().sum())
    typer.echo(
        f"It says to trust {forecast.trusted_steps:,} steps, and stays within 0.4 standard deviations for {valid:,}."
    )

    _step(f"Rolling out {_ROLLOUT_STEPS:,} steps")
    run = model.rollout(measured.iloc[:_HISTORY], _ROLLOUT_STEPS)
    seen = data.to_pandas()
    climate = run.climate.assign(data_mean=seen.mean(), data_std=seen.std())
    output.print_table(output.rows_of(climate, "variable"), ("variable", "mean", "data_mean", "std", "data_std"))

    _draw(truth, run.to_pandas(-_DRAWN_STEPS), forecast, future, model.family).savefig(picture, dpi=100)
    _step(f"Saved {picture}")


def _step(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def _draw(truth: pd.DataFrame, run: pd.DataFrame, forecast: Forecast, future: pd.DataFrame, family: str) -> Figure:
    figure = Figure(figsize=(10, 6.2), layout="constrained")
    panels = figure.subplot_mosaic([["truth", "run"], ["forecast", "forecast"]], height_ratios=[2, 1])
    panels["run"].sharex(panels["truth"])
    panels["run"].sharey(panels["truth"])
    for name, states, colour, title in (
        ("truth", truth, INK, "Lorenz 63"),
        ("run", run, TEAL, f"The emulator ({family}), after a million steps"),
    ):
        panels[name].plot(states["x"], states["z"], color=colour, linewidth=0.35)
        panels[name].set(xlabel="x", ylabel="z")
        panels[name].set_title(title, loc="left")
    ahead = panels["forecast"]
    draw_variable(
        ahead, forecast, forecast.history.to_numpy(), forecast.history.index.append(forecast.index), "x", future["x"]
    )
    ahead.set(xlabel="time", ylabel="x", xmargin=0)
    ahead.set_title("A forecast from noisy samples", loc="left")
    ahead.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=4, frameon=False, fontsize="small")
    for axes in panels.values():
        axes.spines[["top", "right"]].set_visible(False)
    return figure
