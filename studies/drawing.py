"""The few kinds of panel that the studies' figures are made of."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from studies.lab import SEARCH, Record


def panels(rows: int, columns: int, **options: Any) -> tuple[Figure, Any]:
    """A figure and its axes, as (row, column)."""
    figure = Figure((max(7, min(3.3 * columns, 13)), 0.3 + 2.5 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def colours(labels: Iterable[str]) -> dict[str, str]:
    """The default search is black in every figure."""
    others = dict.fromkeys(label for label in labels if label != SEARCH)
    return {label: f"C{index}" for index, label in enumerate(others)} | {SEARCH: "black"}


def lines(axes: Axes, rows: pd.DataFrame, x: str, y: str, by: str = "model") -> None:
    """For each value of `by`, the median over seeds and their range."""
    palette = colours(rows[by])
    for label, group in rows.groupby(by, sort=False):
        spread, colour = group[y].astype(float).groupby(group[x]), palette[str(label)]
        median = spread.median()
        axes.plot(median.index, median, ".-", color=colour, label=label)
        axes.fill_between(median.index, spread.min(), spread.max(), color=colour, alpha=0.25, linewidth=0)
    axes.set(xlabel=x, ylabel=y)


def dots(axes: Axes, labels: Iterable[str], values: pd.DataFrame) -> None:
    """A line for each label, with a dot for each of its rows and a colour for each column."""
    places, names = pd.factorize(pd.Series(list(labels)))
    for index, column in enumerate(values):
        offset = 0.2 * (index - (values.shape[1] - 1) / 2)
        axes.plot(values[column].astype(float), places + offset, "o", markersize=5, alpha=0.8, label=column)
    axes.set_yticks(range(len(names)), list(names))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.3)


def error_map(axes: Axes, grid: Record, title: str, limits: tuple[float, float], values: Any = None) -> QuadMesh:
    """A report's `error_map`, or other `values` on its cells."""
    cells = np.array(grid["mae"] if values is None else values, dtype=float)
    axes.set_title(title, fontsize=10)
    return axes.pcolormesh(grid["x_edges"], grid["y_edges"], cells, norm=LogNorm(*limits))


def butterfly(axes: Axes, states: Any, title: str) -> None:
    """Points of Lorenz 63 in the plane of x and z, if there are any."""
    if states is None:
        axes.text(0, 26, "none passes", ha="center")
    else:
        x, _, z = np.array(states, dtype=float).T
        axes.plot(x, z, ".", markersize=1.5, color="C0")
    axes.set(xlim=(-22, 22), ylim=(0, 52))
    axes.set_title(title, fontsize=10)


def space_time(axes: Axes, states: Any, title: str, limits: tuple[float, float]) -> None:
    image = np.array(states, dtype=float).T
    axes.imshow(image, aspect="auto", origin="lower", cmap="RdBu_r", vmin=limits[0], vmax=limits[1])
    axes.set(xlabel="step", ylabel="site")
    axes.set_title(title, fontsize=10)
