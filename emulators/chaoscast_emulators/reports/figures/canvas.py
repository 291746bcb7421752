"""What all figures share: a style, labels that stay plain text, and one drawing at a time."""

import io
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.schema import Schema, positions
from chaoscast_emulators.reports.figures import FORMATS
from chaoscast_emulators.reports.findings import Findings
from chaoscast_emulators.reports.request import EVERYWHERE

DATA, MODEL, FAINT = "#222222", "#d55e00", "#999999"
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a5195", "#8c8c00")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.use_mathtext": False,
    "figure.titlesize": 11,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "chaoscast",
}
_LOCK = threading.Lock()  # matplotlib's settings and caches are global
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def drawn(draw: Callable[[], Figure], format: str) -> bytes:
    positions([format], list(FORMATS), "format")
    file = io.BytesIO()
    with _LOCK, matplotlib.rc_context(_STYLE):
        draw().savefig(file, format=format, dpi=130, metadata={"Date": None} if format == "svg" else None)
    return file.getvalue()


def panels(rows: int, columns: int, size: tuple[float, float] = (3.9, 3.3), **sharing: Any) -> tuple[Figure, Any]:
    """A figure and its axes as (row, column); `size` is one panel's, in inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows + 0.5), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, gridspec_kw={"wspace": 0.06}, **sharing)


def plain(name: str, longest: int = 32) -> str:
    """A user's name on one line, and short enough to leave room for the plot."""
    text = "".join(character if character.isprintable() else " " for character in name)
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def labelled(coordinate: str | int, units: Mapping[str, str]) -> str:
    if isinstance(coordinate, int):
        return f"amplitude of wave {coordinate}"
    return plain(coordinate) + (f" ({plain(units[coordinate], 16)})" if coordinate in units else "")


def label_plane(row: Sequence[Axes], plane: tuple[str | int, str | int], units: Mapping[str, str]) -> None:
    x, y = plane
    for axes in row:
        axes.set_xlabel(labelled(x, units))
    row[0].set_ylabel(labelled(y, units) + (", one step before" if x == y else ""))


def time_unit(source: Findings | Schema) -> str:
    """That of the dates or, for plain numbers, the one that the file stated. It may be empty."""
    return source.time_unit or plain(source.units.get("time", ""), 16)


def timed(label: str, source: Findings | Schema) -> str:
    return f"{label} ({unit})" if (unit := time_unit(source)) else label


def floats(values: Sequence[Any]) -> Floats:
    """Missing numbers become NaN, which matplotlib leaves blank."""
    return np.array(values, dtype=np.float64)


def region_colours(findings: Findings) -> dict[str, str]:
    """For the whole, and as many regions as can be told apart."""
    return {EVERYWHERE: DATA} | dict(zip((region.name for region in findings.regions), PALETTE, strict=False))


def legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    if not entries:
        return
    columns = max(1, int(figure.get_figwidth() / (0.7 + 0.075 * max(len(plain(name, 48)) for name in entries))))
    figure.legend(entries.values(), [plain(name, 48) for name in entries], loc="outside lower center", ncols=columns)


def log_y(axes: Axes) -> None:
    """Where anything drawn is positive."""
    if axes.dataLim.ymax > 0:
        axes.set_yscale("log", nonpositive="mask")
        log_ticks(axes.yaxis)


def log_x(axes: Axes) -> None:
    axes.set_xscale("log", nonpositive="mask")
    log_ticks(axes.xaxis)


def log_ticks(axis: Axis) -> None:
    """matplotlib's own are mathtext."""
    low, high = sorted(axis.get_view_interval())
    if high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _power(value)))
    axis.set_minor_formatter(NullFormatter())


def _power(value: float) -> str:
    if 1e-3 <= value <= 1e3:
        return f"{value:g}"
    mantissa, exponent = f"{value:.2e}".split("e")
    return f"{float(mantissa):g}·".removeprefix("1·") + "10" + str(int(exponent)).translate(_RAISED)


def log_colours(tables: Iterable[Floats]) -> LogNorm:
    values = np.concatenate([table[table > 0] for table in tables])
    high = values.max() if len(values) else 1.0
    return LogNorm(min(np.quantile(values, 0.01) if len(values) else high, high / 4), high, clip=True)


def colour_bar(figure: Figure, shown: ScalarMappable, axes: Any, label: str) -> None:
    bar = figure.colorbar(shown, ax=axes, label=label, aspect=25, pad=0.02)
    bar.outline.set_visible(False)
    if isinstance(shown.norm, LogNorm):
        log_ticks(bar.ax.yaxis)


def near(view: tuple[float, float], values: Floats) -> tuple[float, float]:
    """The view, cut to the surroundings of `values`, so that a run which blows up does not shrink them to a dot."""
    room = np.ptp(values) or np.inf
    return max(view[0], values.min() - room), min(view[1], values.max() + room)


def some_columns(width: int, most: int = 6) -> list[int]:
    """Evenly spread, from the first to the last."""
    return sorted({round(place) for place in np.linspace(0, width - 1, most)})


def site_ticks(axis: Axis, names: Sequence[str]) -> None:
    places = range(0, len(names), -(-len(names) // 8))
    axis.set_ticks(places, [plain(names[place], 12) for place in places])
