"""Figures of reports and datasets. matplotlib is loaded by the first drawing, not by this import."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.schema import positions
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.forecasting.estimation import estimation_work
from chaoscast_emulators.forecasting.reconstruction import reconstruct
from chaoscast_emulators.reports.context import Context
from chaoscast_emulators.reports.long_runs import as_trajectories, climate_legs
from chaoscast_emulators.reports.report import Report, ReportRequest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Format: TypeAlias = Literal["png", "svg"]
FORMATS: dict[str, str] = {"png": "image/png", "svg": "image/svg+xml"}
PREVIEW_ROWS = 5000
_RECONSTRUCTED_ROWS, _RECONSTRUCTION_WORK = 2000, 2 * 10**10  # stand in for data that have no long complete stretch
_LARGEST_DRAWN = 1e300  # an axis needs room beyond its values, and overflows without it


def render(report: Report, name: str, format: Format = "png") -> bytes:
    """One of `report.figures`."""
    from chaoscast_emulators.reports.figures import climate, maps, neurons, phase_space, runs, skill
    from chaoscast_emulators.reports.figures.canvas import drawn

    positions([name], report.figures, "figure")
    figure = {
        "error_map": phase_space.error_map,
        "attractors": phase_space.attractors,
        "skill": skill.by_lead,
        "skill_maps": maps.skill,
        "forecast_maps": maps.forecasts,
        "indices": maps.indices,
        "climate_maps": maps.climate,
        "sites": skill.by_site,
        "bands": skill.bands,
        "forecast": runs.forecast,
        "space_time": runs.space_time,
        "climate": climate.statistics,
        "climate_by_forcing": climate.by_forcing,
        "bifurcation": climate.bifurcation,
        "neurons": neurons.activations,
        "freezing": neurons.freezing,
    }[name]
    return drawn(lambda: figure(report), format)


def draw_model(emulator: Emulator, data: Observations | None, format: Format = "png") -> bytes:
    """A short free run of the model beside the data."""
    from chaoscast_emulators.reports.figures.canvas import drawn
    from chaoscast_emulators.reports.figures.previews import free_run

    if data is None:
        raise InputError("The model came without its training data, so there is nothing to start a run from.")
    if data.may_have_holes and data.complete().lengths.max(initial=0) < min(_RECONSTRUCTED_ROWS, len(data)) // 4:
        rows = _RECONSTRUCTION_WORK // estimation_work(emulator, 1, data.width, is_even=False)
        data = reconstruct(
            emulator, data.window(0, int(np.clip(rows, emulator.context, _RECONSTRUCTED_ROWS))), even=True
        )
    context = Context(emulator, data.complete(), ReportRequest(regions=()), None)
    legs, compared = climate_legs(context, min(PREVIEW_ROWS, context.budget.run_steps // 4))
    run = as_trajectories(legs, [leg.states() for leg in legs])
    return drawn(
        lambda: free_run(context, context.data.keep(compared), run, diverged=len(run) < sum(map(len, legs))), format
    )


def draw_dataset(data: Observations, format: Format = "png", samples: int | None = None) -> bytes:
    """A look at the first rows, which says so. `samples` is the length of a dataset that `data` only begins."""
    from chaoscast_emulators.reports.figures.previews import dataset

    shown = data.states[:PREVIEW_ROWS], data.forcing[:PREVIEW_ROWS], data.start_times
    return draw(lambda: dataset(data, PREVIEW_ROWS, samples or len(data)), format, *shown)


def draw(figure: "Callable[[], Figure]", format: Format, *tables: Floats | None) -> bytes:
    """Any figure of these tables, in the reports' style."""
    from chaoscast_emulators.reports.figures.canvas import drawn

    if any(table is not None and (np.abs(table) > _LARGEST_DRAWN).any() for table in tables):
        raise InputError(f"format: values beyond ±{_LARGEST_DRAWN:g} cannot be drawn; ask for them as numbers.")
    return drawn(figure, format)
