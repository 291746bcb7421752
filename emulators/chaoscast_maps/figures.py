"""Figures made of maps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import xarray as xr
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from chaoscast_maps.drawing import colours_for, draw_row, map_size

NewFigure: TypeAlias = Callable[..., Figure]
MOST_VARIABLES = 3
_LONGEST_NAME = 32


class Maps(NamedTuple):
    """Side by side, with one colour bar."""

    fields: dict[str, xr.DataArray]
    """By title."""
    colours: ScalarMappable
    label: str


def draw_maps(rows: Sequence[Sequence[Maps]], new: NewFigure = Figure, below: int = 0) -> tuple[Figure, Any]:
    """The figure, and `below` empty axes under the maps that are as wide as all of them."""
    sizes = [map_size(next(iter(row[0].fields.values()))) for row in rows]
    columns, heights = max(sum(len(maps.fields) for maps in row) for row in rows), [size[1] for size in sizes]
    heights += [1.3] * below
    figure = new(figsize=(max(sizes)[0] * columns + 0.6, sum(heights) + 0.5), layout="constrained")
    places = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    for at, row in enumerate(rows):
        free = iter(range(columns))
        for maps in row:
            draw_row(figure, [figure.add_subplot(places[at, next(free)]) for _ in maps.fields], *maps)
    return figure, [figure.add_subplot(places[len(rows) + at, :]) for at in range(below)]


def label_of(field: xr.DataArray, what: str = "") -> str:
    """Such as `sst error (K)`."""
    name = " ".join(filter(None, [str(field.name)[:_LONGEST_NAME], what]))
    return f"{name} ({field.attrs['units'][:_LONGEST_NAME]})" if field.attrs.get("units") else name


def overview(field: xr.DataArray, time: str, when: str) -> list[Maps]:
    """The first state of a record, its mean and its spread."""
    states = {when: field.isel({time: 0}, drop=True), "Mean": field.mean(time, skipna=False)}
    spread = field.std(time, skipna=False)
    return [
        Maps(states, colours_for([*states.values()]), label_of(field)),
        Maps({"Standard deviation": spread}, colours_for([spread]), label_of(field)),
    ]


def beside_truth(
    forecasts: Mapping[str, xr.DataArray], truths: Sequence[xr.DataArray], what: str = ""
) -> list[list[Maps]]:
    """A row for each of the forecasts, which are keyed by their time: the forecast, the truth and the error."""
    errors = [
        made.copy(data=made.to_numpy() - truth.to_numpy())
        for made, truth in zip(forecasts.values(), truths, strict=True)
    ]
    values, misses = colours_for(truths), colours_for(errors, centred=True)
    return [
        [
            Maps({f"Forecast, {when}": made, "Truth": truth}, values, label_of(made, what)),
            Maps({"Forecast minus truth": error}, misses, label_of(made, "error")),
        ]
        for (when, made), truth, error in zip(forecasts.items(), truths, errors, strict=True)
    ]


def forecast_maps(
    forecast: xr.Dataset,
    names: Sequence[str],
    steps: Sequence[int] | None,
    truth: Mapping[str, xr.DataArray],
    warnings: Sequence[Any],
    new: NewFigure = Figure,
    what: str = "",
) -> Figure:
    """At `steps`, counted from 1: beside the truth, which has the forecast's shape, or else beside the band's width."""
    along, rows = forecast[names[0]].dims[0], []
    for name in names:
        field, known = forecast[name], np.ones(forecast.sizes[along], dtype=bool)
        if name in truth:
            known = truth[name].notnull().any(field.dims[1:]).to_numpy()
        shown = [step - 1 for step in steps] if steps else few(np.flatnonzero(known), 3 if len(names) == 1 else 2)
        made = {_moment(field[along], at): field[at] for at in shown}
        if name in truth:
            rows += beside_truth(made, [truth[name][at] for at in shown], what)
            continue
        values = colours_for([*made.values()])
        maps = [[Maps({f"Forecast, {when}": each}, values, label_of(field, what))] for when, each in made.items()]
        if f"{name}_upper" in forecast:
            widths = [forecast[f"{name}_upper"][at] - forecast[f"{name}_lower"][at] for at in shown]
            scale = colours_for(widths)
            for row, width in zip(maps, widths, strict=False):
                row.append(
                    Maps({f"Width of the {100 * forecast.attrs['level']:g} % band": width}, scale, label_of(field))
                )
        rows += maps
    figure, _ = draw_maps(rows, new)
    doubts = [f"{warning.code} at step {warning.step:,}" for warning in warnings]
    trusted = f"{forecast.sizes[along]:,} steps"
    if "trusted_steps" in forecast.attrs:
        trusted = f"Trusted for {forecast.attrs['trusted_steps']:,} of {trusted}"
    figure.suptitle("; ".join([trusted, *doubts]), fontsize="medium")
    return figure


def mode_maps(modes: xr.Dataset, name: str) -> list[list[Maps]]:
    """A row for each mode: its pattern and, if it oscillates, what that turns into."""
    rows, unit = [], modes["period"].attrs.get("units", "")
    for at in range(modes.sizes["mode"]):
        mode = modes.isel(mode=at)
        period, decay, share = (float(mode[each]) for each in ("period", "decay_time", "variance_share"))
        title = f"Mode {at + 1}: {'grows' if decay < 0 else 'decays'} in {abs(decay):.3g} {unit}"
        fields = {f"EOF {at + 1}: {share:.1%} of the variance" if np.isfinite(share) else title: mode[name]}
        if np.isfinite(period):
            fields[f"After a quarter of {period:.3g} {unit}"] = mode[f"{name}_quadrature"]
        rows.append([Maps(fields, colours_for([*fields.values()], centred=True), label_of(mode[name]))])
    return rows


def few(choices: Any, most: int) -> list[int]:
    """Evenly spread, from the first to the last."""
    return [int(choices[at]) for at in np.unique(np.linspace(0, len(choices) - 1, most).round().astype(int))]


def moment(time: Any) -> str:
    return f"time {time:g}" if isinstance(time, int | float) else str(time)[:19].removesuffix(" 00:00:00")


def _moment(times: xr.DataArray, at: int) -> str:
    step = f"step {at + 1:,}"
    return step if times.name == "step" else f"{moment(times.to_index()[at : at + 1].tolist()[0])} ({step})"
