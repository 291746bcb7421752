"""A first look at a dataset, or at a model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.calendar import years_of
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.reports.error_map import plane_points
from chaoscast_emulators.reports.figures.canvas import DATA, PALETTE, colour_bar, label_plane, labelled, panels, timed
from chaoscast_emulators.reports.figures.phase_space import cloud, run_cloud
from chaoscast_emulators.reports.figures.runs import field
from chaoscast_emulators.reports.partition import telling_variables

_MOST_SERIES, _MOST_FORCINGS, _FIELD_ROWS = 5, 2, 1000


def dataset(data: Trajectories, rows: int) -> Figure:
    schema = data.schema
    spatial = schema.domain.is_spatial
    data = data.keep(np.arange(len(data)) < (_FIELD_ROWS if spatial else rows))
    names = [*(() if spatial else schema.variables[:_MOST_SERIES]), *schema.forcings[:_MOST_FORCINGS]]
    heights = [3] * spatial + [1] * len(names)
    figure = Figure(figsize=(11, max(3.2, 0.5 + sum(heights))), layout="constrained")
    cells = figure.add_gridspec(
        len(heights), 1 if spatial else 2, height_ratios=heights, width_ratios=[1] if spatial else [2.3, 1]
    )
    column = [figure.add_subplot(cells[0, 0])]
    column += [figure.add_subplot(cells[row, 0], sharex=column[0]) for row in range(1, len(heights))]
    places, label = _clock(data, by_row=spatial)
    if spatial:
        shown = field(column[0], places, data.states, list(schema.variables), Normalize())
        colour_bar(figure, shown, column[0], "value")
    else:
        _portrait(figure.add_subplot(cells[:, 1]), data)
    for axes, name in zip(column[spatial:], names, strict=True):
        # A blank after each fragment keeps lines from crossing the gaps.
        cuts = data.bounds[1:-1]
        values = np.insert(data.columns([name])[:, 0], cuts, np.nan)
        axes.plot(np.insert(places, cuts, places[cuts]), values, color=PALETTE[name in schema.forcings], linewidth=0.8)
        axes.set_ylabel(labelled(name, schema.units))
        axes.margins(x=0)
    for axes in column[:-1]:
        axes.tick_params(labelbottom=False)
    column[-1].set_xlabel(label)
    figure.align_ylabels(column)
    return figure


def _clock(data: Trajectories, by_row: bool) -> tuple[Floats, str]:
    """Time where it runs forward throughout, and for an image without gaps; otherwise the rows' numbers."""
    times = data.times()
    if (by_row and len(data.lengths) > 1) or (np.diff(times) <= 0).any():
        return np.arange(len(data), dtype=np.float64), "sample"
    origin = data.schema.origin
    if origin is None:
        return times, timed("time", data.schema)
    if np.ptp(years := years_of(data.schema, times)) > 5:
        return years, "year"
    return times, timed(f"time since {origin.isoformat(' ').removesuffix(' 00:00:00')}", data.schema)


def _portrait(axes: Axes, data: Trajectories) -> None:
    names = list(telling_variables(data)) or [data.schema.variables[0]]
    x, y = data.columns([names[0], names[-1]]).T
    later = data.starts(2, 0)
    cloud(axes, *((x, y) if len(names) == 2 else (x[later], x[later - 1])), PALETTE[0])
    label_plane([axes], (names[0], names[-1]), data.schema.units)


def free_run(context: Context, data: Trajectories, run: Trajectories, diverged: bool) -> Figure:
    if data.schema.domain.is_spatial:
        figure, ((first,), (second,)) = panels(2, 1, (11, 2), sharex=True, sharey=True)
        rows, sites = min(_FIELD_ROWS, len(data)), list(data.schema.variables)
        norm, steps = Normalize(data.states.min(), data.states.max()), np.arange(rows, dtype=np.float64)
        padded = np.vstack([run.states[:rows], np.full((max(0, rows - len(run)), data.width), np.nan)])
        field(first, steps, data.states[:rows], sites, norm)
        colour_bar(figure, field(second, steps, padded, sites, norm), [first, second], "value")
        second.set_xlabel("step")
    else:
        figure, ((first, second),) = panels(1, 2, (5, 3.8), sharex=True, sharey=True)
        observed, made = (np.column_stack(plane_points(context, side) or ()) for side in (data, run))
        cloud(first, observed[:, 0], observed[:, 1], DATA)
        run_cloud(second, made, observed, diverged)
        label_plane([first, second], context.plane, data.schema.units)
    first.set_title("Data")
    second.set_title("Model, running free" + (" until it diverged" if diverged else ""))
    return figure
