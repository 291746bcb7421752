"""A first look at a dataset, or at a model."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.alignment.cells import as_known
from chaoscast_emulators.data.calendar import has_calendar_dates, iso_dates, years_of
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.reports.error_map import plane_points
from chaoscast_emulators.reports.figures.canvas import DATA, PALETTE, colour_bar, label_plane, labelled, panels, timed
from chaoscast_emulators.reports.figures.maps import climates, fields
from chaoscast_emulators.reports.figures.phase_space import cloud, run_cloud
from chaoscast_emulators.reports.figures.runs import field
from chaoscast_emulators.reports.partition import telling_variables
from chaoscast_maps.figures import MOST_VARIABLES, draw_maps, overview

_MOST_SERIES, _MOST_FORCINGS, _FIELD_ROWS = 5, 2, 1000


def dataset(data: Observations, rows: int, samples: int) -> Figure:
    domain = data.schema.domain
    if domain.is_line:
        data = data.window(0, _FIELD_ROWS if domain.is_spatial else rows)
    figure = _in_time(data) if domain.is_line else _gridded(data)
    if len(data) < samples:
        figure.suptitle(f"The first {len(data):,} of {samples:,} rows")
    return figure


def _in_time(data: Observations) -> Figure:
    schema, spatial = data.schema, data.schema.domain.is_spatial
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
    elif len(whole := data.complete()) > 1:
        _portrait(figure.add_subplot(cells[:, 1]), whole)
    _series(column[spatial:], data, places, {name: data.columns([name])[:, 0] for name in names}, schema.units)
    for axes in column[:-1]:
        axes.tick_params(labelbottom=False)
    column[-1].set_xlabel(label)
    figure.align_ylabels(column)
    return figure


def _gridded(data: Observations) -> Figure:
    """Maps of each variable, and under them its mean over the grid and any forcing."""
    schema, time = data.schema, data.times()[:1]
    when = iso_dates(schema, time)[0].replace("T", " ") if has_calendar_dates(schema, time) else f"time {time[0]:g}"
    rows = [overview(each, str(each.dims[0]), when) for each in fields(schema.domain, data.states)]
    gridded = schema.domain.gridded[:MOST_VARIABLES]
    series = {f"mean {each.name}": data.states[:, each.columns] @ each.areas / len(each.areas) for each in gridded}
    plain = [*schema.quantities, *as_known(schema.forcings, schema.grid, schema.columns)]
    series |= {
        name: data.columns([name])[:, 0] for name in [*filter({*schema.columns}.__contains__, plain)][:_MOST_FORCINGS]
    }
    figure, column = draw_maps(rows, below=len(series))
    places, label = _clock(data, by_row=False)
    units = {f"mean {each.name}": each.variable.unit for each in gridded if each.variable.unit}
    _series(column, data, places, series, schema.units | units)
    column[-1].set_xlabel(label)
    return figure


def _series(
    column: Sequence[Axes], data: Observations, places: Floats, series: Mapping[str, Floats], units: Mapping[str, str]
) -> None:
    # A blank after each fragment keeps lines from crossing the gaps.
    cuts, marker = data.bounds[1:-1], "." if data.may_have_holes else ""  # a lone value makes no line
    for axes, (name, values) in zip(column, series.items(), strict=True):
        line = np.insert(places, cuts, places[cuts]), np.insert(values, cuts, np.nan)
        axes.plot(*line, color=PALETTE[name in data.schema.forcings], linewidth=0.8, marker=marker, markersize=2)
        axes.set_ylabel(labelled(name, units))
        axes.margins(x=0)


def _clock(data: Observations, by_row: bool) -> tuple[Floats, str]:
    """Time where it runs forward throughout, and for an image without gaps; otherwise the rows' numbers."""
    times = data.times()
    if (by_row and (len(data.lengths) > 1 or data.stamps is not None)) or (np.diff(times) <= 0).any():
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
    if not data.schema.domain.is_line:
        states = run.states if len(run) else np.full((1, data.width), np.nan)
        moments = (np.stack([each(states, axis=0), each(data.states, axis=0)]) for each in (np.mean, np.std))
        figure = climates(data.schema.domain, *moments)
        figure.suptitle(f"The model running free for {len(run):,} steps" + (", until it diverged" if diverged else ""))
        return figure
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
