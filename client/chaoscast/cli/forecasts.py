"""Commands that run a model."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from chaoscast.cli import common, output
from chaoscast.cli.common import AsJson, NoWait, Ref, connect
from chaoscast.cli.datasets import print_dataset
from chaoscast.errors import TrustWarning
from chaoscast.extras import require
from chaoscast.options import given

if TYPE_CHECKING:
    from chaoscast.client import Client
    from chaoscast.resources.forecasts import Forecast

DOUBTED = 3
"""The exit status under --strict, when the answer carries a warning."""

_ENSEMBLE = "An ensemble"
Steps: TypeAlias = Annotated[int, typer.Option(help="How many steps of the model's dt.")]
Row: TypeAlias = Annotated[
    int | None,
    typer.Option(help="The row that is the present, from 0. A forcing not given is read from the rows after it."),
]
Every: TypeAlias = Annotated[
    int | None, typer.Option(min=1, help="Take one row in this many, for a model with a lead.")
]
Scenario: TypeAlias = Annotated[
    str | None, typer.Option("--forcing-from", metavar="DATA", help="A file or dataset with a column for each forcing.")
]
Members: TypeAlias = Annotated[int | None, typer.Option(help="Its size.", rich_help_panel=_ENSEMBLE)]
Quantiles: TypeAlias = Annotated[
    str | None, typer.Option(help="Levels such as 0.1,0.5,0.9, in place of every member.", rich_help_panel=_ENSEMBLE)
]
Strict: TypeAlias = Annotated[bool, typer.Option("--strict", help=f"Exit with {DOUBTED} if there is a warning.")]


def forecast(
    context: typer.Context,
    ref: Ref,
    data: common.DataArgument,
    steps: Steps = 100,
    forcing: common.Forcings = None,
    scenario: Scenario = None,
    row: Row = None,
    every: Every = None,
    time: common.TimeColumn = None,
    read: common.Reading = None,
    level: Annotated[float | None, typer.Option(help="How often the band holds the truth; 0.9 by default.")] = None,
    trust: Annotated[bool, typer.Option(help="--no-trust gives the states alone, and sooner.")] = True,
    members: Members = None,
    quantiles: Quantiles = None,
    seed: common.Seed = None,
    target: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="A .csv or .nc file, in place of standard output."),
    ] = None,
    plot: Annotated[Path | None, typer.Option(dir_okay=False, help="Also draw it, as .png, .svg or .pdf.")] = None,
    strict: Strict = False,
    as_json: AsJson = False,
) -> None:
    """Forecast from the end of a file or a dataset, as CSV with its band."""
    common.check_target(target, ".csv", ".nc")
    common.check_target(plot, ".png", ".svg", ".pdf")
    if plot:
        require("plot", "--plot")
    if target and target.suffix.lower() == ".nc":
        require("xarray", "A NetCDF file")
    client = connect(context)
    options = _options(client, forcing, scenario, quantiles, members=members, seed=seed, level=level, trust=trust)
    options |= _start(row, every, time, read)
    model, source = client.model(ref), common.source(client, data)
    with _quietly():
        found = model.forecast(source, steps, **options)
    if target and target.suffix.lower() == ".nc":
        found.to_xarray().to_netcdf(target)
    elif target or not as_json:
        found.to_csv(target or sys.stdout)
    if as_json:
        output.print_json(_document(found))
    if plot:
        # What followed is a test of the forecast only under the forcing that was recorded with it.
        is_hindcast = row is not None and not (forcing or scenario or found.grid)
        truth = model.truth(source, steps, row or 0) if is_hindcast and not isinstance(source, Path) else None
        found.plot(truth=None if truth is None else truth.to_numpy()).savefig(plot, dpi=120)
    present = str(found.history.index[-1]).removesuffix(" 00:00:00")
    trusted = f"trust {found.trusted_steps:,} of " if trust else ""
    output.remark(f"{found.model}@{found.version}", [f"From {found.index.name} {present}, {trusted}{steps:,} steps."])
    output.remark("note", found.notes)
    _tell(found.warnings, strict)


def rollout(
    context: typer.Context,
    ref: Ref,
    data: common.DataArgument,
    steps: Steps = 100_000,
    stride: Annotated[int | None, typer.Option(help="Store one step in this many.")] = None,
    go_on: Annotated[bool, typer.Option("--continue", help="DATA is a rollout: go on exactly where it ended.")] = False,
    forcing: common.Forcings = None,
    scenario: Scenario = None,
    row: Row = None,
    every: Every = None,
    time: common.TimeColumn = None,
    read: common.Reading = None,
    members: Members = None,
    quantiles: Quantiles = None,
    seed: common.Seed = None,
    target: common.Saved = None,
    strict: Strict = False,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Make a long run, which the service stores as a dataset."""
    common.check_target(target, *common.DATA_SUFFIXES)
    if no_wait and (target or strict):
        raise typer.BadParameter("--output and --strict need the result, so they cannot go with --no-wait.")
    if go_on and given(row=row, every=every, time=time, read=read, members=members, seed=seed):
        raise typer.BadParameter("With --continue, the start, the members and the seed are the earlier rollout's.")
    client = connect(context)
    options = _options(client, forcing, scenario, quantiles, members=members, seed=seed, stride=stride)
    model = client.model(ref)
    if go_on:
        job = model.start_continuation(client.dataset(data), steps, **options)
    else:
        job = model.start_rollout(common.source(client, data), steps, **options | _start(row, every, time, read))
    if no_wait:
        output.print_job(job, as_json)
        return
    with _quietly():
        run = job.see_through()
    if as_json:
        output.print_json(run.info | run.result)
    else:
        print_dataset(run, as_json)
        output.print_facts(run.result["climate"], ("mean", "std"))
    if target:
        run.save(target)
    _tell(run.warnings, strict)


def _options(
    client: "Client", forcing: list[str] | None, scenario: str | None, quantiles: str | None, **others: Any
) -> dict[str, Any]:
    if forcing and scenario:
        raise typer.BadParameter("Give --forcing or --forcing-from, not both.")
    drive = common.source(client, scenario) if scenario else common.forcing_values(forcing)
    return given(forcing=drive, quantiles=common.numbers(quantiles, "--quantiles"), **others)


def _start(row: int | None, every: int | None, time: str | None, read: list[str] | None) -> dict[str, Any]:
    return given(row=row, every=every, read=common.reading(read, time=time))


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore", category=TrustWarning):
        yield


def _tell(doubts: list[TrustWarning], strict: bool) -> None:
    output.remark("warning", doubts)
    if doubts and strict:
        raise typer.Exit(DOUBTED)


def _document(found: "Forecast") -> dict[str, Any]:
    import numpy as np

    from chaoscast.resources.forecasts import TABLES

    tables = {name: table for name in TABLES if (table := getattr(found, name)) is not None}
    times = found.index.astype(str) if found.index.dtype.kind in "MO" else found.index
    return {
        **{name: getattr(found, name) for name in ("model", "version", "variables", "dt", "level", "trusted_steps")},
        "warnings": [{"code": each.code, "step": each.step, "detail": each.detail} for each in found.warnings],
        "times": times.tolist() if found.index.name == "time" else None,
        **{
            name: np.where(np.isfinite(table), table.astype(object), np.array(None)).tolist()
            for name, table in tables.items()
        },
    }
