"""Quick looks at results, drawn here with matplotlib or by the service."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from chaoscast.errors import Refused
from chaoscast.extras import require
from chaoscast.frames import Floats, Times
from chaoscast.transport import Transport

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from chaoscast.forecasts import Forecast

INK, TEAL, ORANGE = "#16272b", "#0b8a8a", "#c86a10"
_MOST_PANELS = 6
_MOST_MEMBERS = 30


class Picture:
    """A figure that the service draws. A notebook shows it."""

    def __init__(self, http: Transport, path: str) -> None:
        self._http, self._path = http, path

    @cached_property
    def png(self) -> bytes:
        return self._http.send("GET", self._path, params={"format": "png"}).content

    def save(self, path: str | os.PathLike[str]) -> Path:
        """As `.png` or `.svg`."""
        return self._http.save(self._path, path, format=Path(path).suffix.lower().removeprefix("."))

    def _repr_png_(self) -> bytes:
        return self.png


def draw_series(frame: pd.DataFrame, variables: Sequence[str] | None, units: Mapping[str, str]) -> "Figure":
    figure, panels = _panels(list(frame.columns), variables, units)
    fragments = [part for _, part in frame.groupby(level=0)] if frame.index.nlevels > 1 else [frame]
    for name, axes in panels.items():
        for fragment in fragments:
            axes.plot(fragment.index.get_level_values(-1), fragment[name], color=INK, linewidth=0.8)
    _shorten_dates(axes, frame.index.get_level_values(-1))
    return figure


def draw_forecast(
    forecast: "Forecast", variables: Sequence[str] | None, truth: pd.DataFrame | None, units: Mapping[str, str]
) -> "Figure":
    figure, panels = _panels(forecast.variables, variables, units, forecast.index.name)
    for name, axes in panels.items():
        draw_variable(axes, forecast, name, None if truth is None else truth[name])
    _shorten_dates(axes, forecast.index)
    _add_legend(figure, axes)
    return figure


def draw_variable(axes: "Axes", forecast: "Forecast", name: str, truth: "pd.Series[Any] | None") -> None:
    """One variable's history, forecast, band and trusted horizon."""
    column = forecast.variables.index(name)
    past = forecast.history.iloc[-max(len(forecast.index) // 2, 20) :, column]
    times = past.index[-1:].append(forecast.index)

    def from_the_present(table: Floats) -> Floats:
        return np.insert(table[..., column], 0, past.iloc[-1], axis=-1)

    axes.plot(past.index, past, color=INK, linewidth=1, marker="o", markevery=[-1], markersize=3)
    band = from_the_present(forecast.lower), from_the_present(forecast.upper)
    axes.fill_between(times, *band, color=TEAL, alpha=0.18, linewidth=0, label="90 % band")
    if any(warning.code == "diverged" for warning in forecast.warnings):
        _scale_to_trusted_part(axes, forecast, column)
    for kind, runs in (("members", forecast.members), ("quantiles", forecast.quantiles)):
        if runs is not None:
            lines = axes.plot(times, from_the_present(runs[:_MOST_MEMBERS]).T, color=TEAL, alpha=0.35, linewidth=0.5)
            lines[0].set_label(kind)
    axes.plot(times, from_the_present(forecast.states), color=TEAL, linewidth=2, label="forecast")
    if truth is not None:
        axes.plot(truth.index, truth, color=INK, linewidth=0.9, label="truth")
    trusted = forecast.trusted_steps
    axes.axvline(times[trusted], color=ORANGE, linestyle="--", label=f"trusted for {trusted:,} steps")


def draw_errors(errors: pd.DataFrame, regions: Sequence[str] | None) -> "Figure":
    """`errors` is indexed by region and lead."""
    figure, panels = _panels(list(errors.index.unique("region")), regions, {}, "lead (steps)", "regions")
    for region, axes in panels.items():
        rows = errors.loc[region]
        axes.plot(rows["rmse"], "o-", color=TEAL, markersize=3, label="model")
        axes.plot(rows["persistence_rmse"], "o--", color=INK, markersize=3, linewidth=0.9, label="persistence")
        axes.set(xscale="log", yscale="log" if (rows["rmse"] > 0).any() else "linear")
    figure.supylabel("RMSE (standard deviations)", fontsize="medium")
    _add_legend(figure, axes)
    return figure


def _add_legend(figure: "Figure", axes: "Axes") -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)


def _shorten_dates(axes: "Axes", times: Times) -> None:
    from matplotlib.dates import ConciseDateFormatter

    if isinstance(times, pd.DatetimeIndex):
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator(), times.tz))  # type: ignore[no-untyped-call]


def _scale_to_trusted_part(axes: "Axes", forecast: "Forecast", column: int) -> None:
    """A run that blows up must not flatten the rest of the picture."""
    trusted = forecast.states[: forecast.trusted_steps, column]
    sane = [*forecast.history.iloc[:, column], *trusted]
    margin = (max(sane) - min(sane)) or abs(sane[0]) or 1
    axes.set_ylim(min(sane) - margin, max(sane) + margin)


def _panels(
    known: Sequence[str],
    chosen: Sequence[str] | None,
    units: Mapping[str, str],
    across: object = "time",
    argument: str = "variables",
) -> "tuple[Figure, dict[str, Axes]]":
    require("plot", "Plotting")
    from matplotlib import pyplot

    names = [chosen] if isinstance(chosen, str) else list(chosen or known[:_MOST_PANELS])
    if unknown := [name for name in names if name not in known]:
        raise Refused(f"{argument}: there is no {unknown[0]!r}.")
    size = (9, 0.9 + 1.7 * len(names))
    figure, grid = pyplot.subplots(len(names), sharex=True, squeeze=False, figsize=size, layout="constrained")
    for name, axes in zip(names, grid[:, 0], strict=True):
        axes.set_ylabel(f"{name} ({units[name]})" if name in units else name, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.margins(x=0)
    axes.set_xlabel(str(across))
    return figure, dict(zip(names, grid[:, 0], strict=True))
