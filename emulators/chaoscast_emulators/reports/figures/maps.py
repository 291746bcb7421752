"""Maps of a gridded dataset, and of a model's forecasts, skill and climate."""

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from chaoscast_emulators.base import Floats
from chaoscast_emulators.domains.domain import Domain
from chaoscast_emulators.reports.figures.canvas import DATA, MODEL, floats, legend, log_x, panels, plain, timed
from chaoscast_emulators.reports.figures.skill import baselines
from chaoscast_emulators.reports.findings import telling_leads
from chaoscast_emulators.reports.report import Report
from chaoscast_emulators.reports.request import EVERYWHERE
from chaoscast_maps.arrays import on_axes
from chaoscast_maps.drawing import colours_for
from chaoscast_maps.figures import MOST_VARIABLES, Maps, beside_truth, draw_maps, few, label_of

_MOST_INDICES = 4


def fields(domain: Domain, table: Floats) -> list[xr.DataArray]:
    """The first few gridded variables of a table (row, column), each as (row, *axes)."""
    found, grid = [], domain.gridded[0].geometry.model_dump()
    for cells in domain.gridded[:MOST_VARIABLES]:
        alone = grid | {"variables": [cells.variable.model_dump() | {"start": 0}]}
        own = table[:, cells.columns]
        found.append(on_axes(alone, [""] * own.shape[1], {}, {"": (("\0row",), own)})[cells.name])
    return found


def forecasts(report: Report) -> Figure:
    findings, samples = report.findings, report.samples
    leads, rows = samples["example/map_leads"].tolist(), []
    made, observed = (fields(findings.domain, samples[f"example/map_{side}"]) for side in ("forecast", "observed"))
    for forecast, truth in zip(made, observed, strict=True):
        shown = few(range(len(leads)), 3 if len(made) == 1 else 2)
        rows += beside_truth(
            {f"lead {leads[at]:,}": forecast[at] for at in shown},
            [truth[at] for at in shown],
            "anomaly" if findings.climatology == "seasonal" else "",
        )
    figure, _ = draw_maps(rows)
    figure.suptitle("One forecast, from a start drawn at random")
    return figure


def skill(report: Report) -> Figure:
    findings, rows = report.findings, []
    whole = [row for row in findings.rows if row.region == EVERYWHERE]
    tables = [fields(findings.domain, report.samples[f"cells/{name}"]) for name in ("rmse", "correlation", "skill")]
    for rmse, correlation, score in zip(*tables, strict=True):
        shown = few(telling_leads(findings.rows), 3 if len(tables[0]) == 1 else 2)
        errors = ScalarMappable(Normalize(0, colours_for([rmse[at] for at in shown]).get_clim()[1]), "magma_r")
        signed = ScalarMappable(Normalize(-1, 1), "BrBG")
        rows += [
            [
                Maps({f"RMSE at lead {whole[at].lead:,}": rmse[at]}, errors, label_of(rmse)),
                Maps({"Anomaly correlation": correlation[at], "Skill over climatology": score[at]}, signed, ""),
            ]
            for at in shown
        ]
    return draw_maps(rows)[0]


def climate(report: Report) -> Figure:
    findings, comparison = report.findings, report.findings.climate
    assert comparison is not None
    assert comparison.model is not None
    sides = comparison.model, comparison.data
    return climates(findings.domain, floats([side.mean for side in sides]), floats([side.std for side in sides]))


def climates(domain: Domain, means: Floats, spreads: Floats) -> Figure:
    """Each has a row for the model's run, and one for the data."""
    rows = []
    for mean, spread in zip(fields(domain, means), fields(domain, spreads), strict=True):
        for what, both in ("mean", mean), ("standard deviation", spread):
            sides, gap = {f"Model's {what}": both[0], f"Data's {what}": both[1]}, both[0] - both[1]
            shown = Maps(sides, colours_for([both[1]]), label_of(both))
            rows.append([shown, Maps({"Model minus data": gap}, colours_for([gap], centred=True), label_of(both))])
    return draw_maps(rows)[0]


def indices(report: Report) -> Figure:
    """Each area's mean beside its forecasts at one lead, and their error at every lead."""
    findings, samples = report.findings, report.samples
    leads = [row.lead for row in findings.rows if row.region == EVERYWHERE]
    observed, made = samples["indices/observed"], samples["indices/forecast"]
    years = samples.get("indices/years")
    times, label = (years, "year") if years is not None and np.ptp(years) > 2 else (np.arange(len(observed)), "row")
    telling = [at for at in telling_leads(findings.rows) if at < len(made)] or [0]
    at, count = telling[(len(telling) - 1) // 2], min(observed.shape[1], _MOST_INDICES)
    figure, grid = panels(count, 2, (5.5, 2.1), width_ratios=[2.6, 1], sharex="col")
    units = {cells.name: cells.variable.unit for cells in findings.domain.gridded}
    entries: dict[str, Artist] = {}
    for index, (series, errors) in enumerate(grid):
        rows = findings.index_rows[index * len(leads) : (index + 1) * len(leads)]
        (entries["data"],) = series.plot(times, observed[:, index], color=DATA, linewidth=0.9)
        style = "-" if np.isfinite(made[at, :, index]).mean() > 0.5 else "."
        (entries["model"],) = series.plot(times, made[at, :, index], style, color=MODEL, linewidth=0.9)
        name, unit = plain(rows[0].variable), units[rows[0].variable]
        series.set_ylabel(
            name + " anomaly" * (findings.climatology == "seasonal") + f" ({plain(unit, 16)})" * bool(unit)
        )
        series.set_title(f"Mean over {plain(rows[0].region, 48)}, and its forecasts at lead {leads[at]:,}", loc="left")
        series.margins(x=0)
        errors.plot(leads, floats([row.rmse for row in rows]), "o-", color=MODEL)
        entries |= baselines(errors, leads, rows)
        errors.set(title="RMSE", ylim=(0, None))
        if leads[-1] > 30 * leads[0]:
            log_x(errors)
    grid[-1, 0].set_xlabel(label)
    grid[-1, 1].set_xlabel(timed("lead", findings) if findings.dt == 1 else "lead (steps)")
    legend(figure, entries)
    return figure
