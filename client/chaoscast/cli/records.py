"""Commands that put a model to work on a whole record."""

from pathlib import Path
from typing import Annotated

import typer

from chaoscast.cli import common, output
from chaoscast.cli.common import AsJson, NoWait, Ref, connect
from chaoscast.options import given


def reconstruct(
    context: typer.Context,
    ref: Ref,
    data: common.DataArgument,
    even: Annotated[bool, typer.Option("--even", help="A row for every step of the model.")] = False,
    time: common.TimeColumn = None,
    read: common.Reading = None,
    file: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="A .csv, .npy, .parquet or .nc file.")
    ] = None,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Smooth a record and fill its holes, as a new dataset."""
    from chaoscast.resources.datasets import format_of

    if no_wait and file:
        raise typer.BadParameter("--output needs the result, so it cannot go with --no-wait.")
    if file:
        format_of(file)
    client, options = connect(context), given(even=even, read=common.reading(read, time=time))
    job = client.model(ref).start_reconstruction(common.source(client, data), **options)
    if no_wait:
        return output.print_job(job, as_json)
    made = job.see_through()
    output.remark("note", made.notes)
    if file:
        made.save(file)
    return output.print_done(f"The reconstruction is the dataset {made.id}.", made.info, as_json)


def backtest(
    context: typer.Context,
    ref: Ref,
    data: common.DataArgument,
    origins: Annotated[str | None, typer.Option(help="How many refits; or their rows, such as 800,900.")] = None,
    leads: Annotated[str | None, typer.Option(help="Steps ahead, such as 1,10,100.")] = None,
    starts: Annotated[int | None, typer.Option(help="The most forecasts that each refit makes.")] = None,
    window: Annotated[int | None, typer.Option(help="Refit on only so many of the latest rows.")] = None,
    time: common.TimeColumn = None,
    read: common.Reading = None,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Refit a model at several points of a record, and score its forecasts of what followed."""
    rows = common.numbers(origins, "--origins", int)
    options = given(origins=rows[0] if rows and len(rows) == 1 else rows, leads=common.numbers(leads, "--leads", int))
    options |= given(starts=starts, window=window, read=common.reading(read, time=time))
    client = connect(context)
    job = client.model(ref).start_backtest(common.source(client, data), **options)
    if no_wait:
        return output.print_job(job, as_json)
    output.remark("note", job.see_through().notes)
    if as_json:
        return output.print_json(job.info["result"])
    output.say("Errors are in standard deviations.")
    fields = ("origin", "time", "lead", "count", "rmse", "persistence_rmse", "coverage")
    return output.print_table(job.info["result"]["rows"], fields)
