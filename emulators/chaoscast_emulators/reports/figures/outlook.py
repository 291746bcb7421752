"""A served forecast, with how far to trust it."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from chaoscast_emulators.base import Floats
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.forecast import Forecast
from chaoscast_emulators.reports.figures.canvas import DATA, MODEL, labelled, legend, near, panels, some_columns, timed

_MOST_ROWS, _MOST_MEMBERS = 4000, 20


def outlook(emulator: Emulator, history: Floats, forecast: Forecast) -> Figure:
    schema = emulator.schema
    usual = emulator.scaling.restore(np.outer([-2, 2], np.ones(history.shape[1])))
    steps, columns = len(forecast.states), some_columns(len(forecast.variables))
    history, shown = history[-min(_MOST_ROWS, max(20, steps // 2)) :], slice(None, None, 1 + steps // _MOST_ROWS)
    past, ahead = np.arange(1 - len(history), 1) * schema.dt, np.arange(steps + 1)[shown] * schema.dt
    figure, grid = panels(len(columns), 1, (9, max(1.4, 3.2 / len(columns))), sharex=True)
    entries: dict[str, Artist] = {}
    ensemble = {"members": forecast.members, "quantiles": forecast.quantiles}
    for axes, column in zip(grid[:, 0], columns, strict=True):

        def line(table: Floats, column: int = column) -> Floats:
            return np.append(history[-1, column], table[:, column])[shown]

        (entries["history"],) = axes.plot(past, history[:, column], "o-", color=DATA, markevery=[-1], zorder=3)
        (entries["forecast"],) = axes.plot(ahead, line(forecast.states), color=MODEL, zorder=3)
        if np.isfinite(forecast.lower).any():
            edges = line(forecast.lower), line(forecast.upper)
            entries["90 % band"] = axes.fill_between(ahead, *edges, color=MODEL, alpha=0.2, linewidth=0)
        for label, runs in ensemble.items():
            for run in () if runs is None else runs[:_MOST_MEMBERS]:
                (entries[label],) = axes.plot(ahead, line(run), color=MODEL, linewidth=0.5, alpha=0.35)
        horizon = axes.axvline(forecast.trusted_steps * schema.dt, color=DATA, linestyle="--", linewidth=1)
        entries[f"trusted for {forecast.trusted_steps:,} steps"] = horizon
        for alert in forecast.warnings:
            mark = axes.axvline(alert.step * schema.dt, color="red", linestyle=":")
            entries[f"{alert.code} at step {alert.step:,}"] = mark
        if np.isnan(forecast.states[-1]).any():
            axes.set_ylim(near(axes.get_ylim(), np.append(history[:, column], usual[:, column])))
        axes.set_ylabel(labelled(forecast.variables[column], schema.units))
    grid[-1, 0].set_xlabel(timed("time ahead", schema))
    figure.align_ylabels()
    legend(figure, entries)
    return figure
