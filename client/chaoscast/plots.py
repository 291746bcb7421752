"""Quick looks at results, with matplotlib. The service draws its picture of a forecast with this code too."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from chaoscast.errors import Refused
from chaoscast.extras import require

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, TEAL, ORANGE = "#16272b", "#0b8a8a", "#c86a10"
_MOST_PANELS = 6
_MOST_MEMBERS = 30
_MOST_POINTS = 4000


def draw_series(frame: "pd.DataFrame", variables: Sequence[str] | None, units: Mapping[str, str]) -> "Figure":
    figure, panels = _panels(list(frame.columns), variables, units)
    if frame.index.get_level_values(-1).inferred_type == "string":
        frame = frame.reset_index(drop=True)  # dates on a model's calendar, each of which would get a tick
    fragments = [part for _, part in frame.groupby(level=0)] if frame.index.nlevels > 1 else [frame]
    for name, axes in panels.items():
        for fragment in fragments:
            axes.plot(fragment.index.get_level_values(-1), fragment[name], color=INK, linewidth=0.8)
    _shorten_dates(axes, frame.index.get_level_values(-1))
    return figure


def draw_forecast(
    forecast: Any,
    history: Any,
    times: Any,
    units: Mapping[str, str],
    across: str,
    new: "Callable[..., Figure] | None" = None,
    variables: Sequence[str] | None = None,
    truth: "pd.DataFrame | None" = None,
) -> "Figure":
    """`forecast` is the client's or the library's. `times` are those of the history's rows and then of the steps."""
    figure, panels = _panels(forecast.variables, variables, units, across, new=new)
    for name, axes in panels.items():
        draw_variable(axes, forecast, history, times, name, None if truth is None else truth[name])
    _shorten_dates(axes, times)
    _add_legend(figure, axes)
    return figure


def draw_variable(
    axes: "Axes", forecast: Any, history: Any, times: Any, name: str, truth: "pd.Series[Any] | None"
) -> None:
    """One variable's history, forecast, band, trusted horizon and warnings."""
    column, steps, trusted = forecast.variables.index(name), len(forecast.states), forecast.trusted_steps
    past, ahead = history[-np.clip(steps // 2, 20, _MOST_POINTS) :, column], times[-steps - 1 :]
    shown = slice(None, None, 1 + steps // _MOST_POINTS)

    def line(table: Any) -> Any:
        return np.insert(table[..., column], 0, past[-1], axis=-1)[..., shown].T

    axes.plot(times[-steps - len(past) : -steps], past, "o-", color=INK, linewidth=1, markevery=[-1], markersize=3)
    if forecast.lower is not None:
        band, label = (line(forecast.lower), line(forecast.upper)), f"{100 * forecast.level:g} % band"
        axes.fill_between(ahead[shown], *band, color=TEAL, alpha=0.18, linewidth=0, label=label)
    for kind, runs in (("members", forecast.members), ("quantiles", forecast.quantiles)):
        if runs is not None:
            axes.plot(ahead[shown], line(runs[:_MOST_MEMBERS]), color=TEAL, alpha=0.35, linewidth=0.5)[0].set_label(
                kind
            )
    axes.plot(ahead[shown], line(forecast.states), color=TEAL, linewidth=2, label="forecast")
    if truth is not None:
        axes.plot(truth.index, truth, color=INK, linewidth=0.9, label="truth")
    if trusted is not None:
        axes.axvline(ahead[trusted], color=ORANGE, linestyle="--", label=f"trusted for {trusted:,} steps")
    for warning in forecast.warnings:
        label = f"{warning.code} at step {warning.step:,}"
        axes.axvline(ahead[np.clip(warning.step, 0, steps)], color="red", linestyle=":", label=label)
        if warning.code == "diverged":  # a run that blows up must not flatten the rest of the picture
            sane = np.append(past, forecast.states[: trusted or 0, column])
            margin = np.ptp(sane) or abs(sane[0]) or 1
            axes.set_ylim(sane.min() - margin, sane.max() + margin)


def draw_errors(errors: "pd.DataFrame", regions: Sequence[str] | None) -> "Figure":
    """`errors` is indexed by region and lead."""
    figure, panels = _panels(list(errors.index.unique("region")), regions, {}, "lead (steps)", "regions")
    for region, axes in panels.items():
        rows = errors.loc[region]
        axes.plot(rows["rmse"], "o-", color=TEAL, markersize=3, label="model")
        for name, style in {"persistence": "o--", "damped persistence": ".-.", "climatology": ".:"}.items():
            if (errors_of := rows[f"{name.replace(' ', '_')}_rmse"]).notna().any():
                axes.plot(errors_of, style, color=INK, markersize=3, linewidth=0.9, label=name)
        axes.set(xscale="log", yscale="log" if (rows["rmse"] > 0).any() else "linear")
    figure.supylabel("RMSE (standard deviations)", fontsize="medium")
    _add_legend(figure, axes)
    return figure


def _add_legend(figure: "Figure", axes: "Axes") -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), 4), frameon=False)


def _shorten_dates(axes: "Axes", times: Any) -> None:
    from matplotlib.dates import ConciseDateFormatter

    if times.dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator(), times.tz))  # type: ignore[no-untyped-call]


def _panels(
    known: Sequence[str],
    chosen: Sequence[str] | None,
    units: Mapping[str, str],
    across: str = "time",
    argument: str = "variables",
    new: "Callable[..., Figure] | None" = None,
) -> "tuple[Figure, dict[str, Axes]]":
    require("plot", "Plotting")
    new = new or import_module("matplotlib.pyplot").figure
    names = [chosen] if isinstance(chosen, str) else list(chosen or known[:_MOST_PANELS])
    if unknown := [name for name in names if name not in known]:
        raise Refused(f"{argument}: there is no {unknown[0]!r}.")
    figure = new(figsize=(9, 0.9 + 1.7 * len(names)), layout="constrained")
    grid = figure.subplots(len(names), sharex=True, squeeze=False)
    for name, axes in zip(names, grid[:, 0], strict=True):
        label = f"{name[:32]} ({units[name][:16]})" if name in units else name[:32]
        axes.set_ylabel("".join(filter(str.isprintable, label)), parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.margins(x=0)
    axes.set_xlabel(across)
    return figure, dict(zip(names, grid[:, 0], strict=True))
