"""Commands that make and manage reports."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

import typer

from chaoscast.cli import common, output
from chaoscast.cli.common import AsJson, NoWait, Ref, connect
from chaoscast.options import given

if TYPE_CHECKING:
    from chaoscast.resources.reports import Report

commands = typer.Typer(help="List, show and delete reports.", no_args_is_help=True)

Folder: TypeAlias = Annotated[
    Path | None, typer.Option("--output", "-o", file_okay=False, help="A folder for its tables and figures.")
]
Figures: TypeAlias = Annotated[Literal["png", "svg"], typer.Option(help="The format of the saved figures.")]


def report(
    context: typer.Context,
    ref: Ref,
    data: common.DataArgument,
    leads: Annotated[str | None, typer.Option(help="Steps ahead, such as 1,10,100.")] = None,
    region: Annotated[list[str] | None, typer.Option(metavar="JSON", help="A region to report on.")] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=JSON", help="Any other field, such as members=20.")
    ] = None,
    time: common.TimeColumn = None,
    read: common.Reading = None,
    folder: Folder = None,
    figures: Figures = "png",
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Measure a model's errors by region and lead, and its climate."""
    if no_wait and folder:
        raise typer.BadParameter("--output needs the result, so it cannot go with --no-wait.")
    regions = [common.parse_json(text, "--region") for text in region or ()]
    options = given(leads=common.numbers(leads, "--leads", int), regions=regions or None)
    options["read"] = common.reading(read, time=time)
    client = connect(context)
    job = client.model(ref).start_report(
        common.source(client, data), **options | common.json_values(option, "--option")
    )
    if no_wait:
        output.print_job(job, as_json)
    else:
        _present(job.see_through(), folder, figures, as_json)


def _present(found: "Report", folder: Path | None, figures: Literal["png", "svg"], as_json: bool) -> None:
    if as_json:
        output.print_json(found.info)
    else:
        output.say(f"Report {found.id}. Errors are in standard deviations.")
        fields = ("region", "lead", "count", "rmse", "persistence_rmse", "climatology_rmse", "correlation", "coverage")
        output.print_table(found.info["rows"], fields)
    if folder:
        found.save(folder, figures)


@commands.command("list")
def list_reports(
    context: typer.Context,
    model: Annotated[str | None, typer.Option(help="Only those on this model.")] = None,
    limit: common.Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the reports."""
    fields = ("id", "model", "version", "dataset", "created_at")
    output.print_list(connect(context).reports(model, limit), fields, as_json, "There are no reports.")


@commands.command()
def show(
    context: typer.Context, id: str, folder: Folder = None, figures: Figures = "png", as_json: AsJson = False
) -> None:
    """Show a report's errors, and save its tables and figures."""
    _present(connect(context).report(id), folder, figures, as_json)


@commands.command()
def delete(context: typer.Context, id: str, as_json: AsJson = False) -> None:
    """Delete a report."""
    connect(context).report(id).delete()
    output.print_done(f"Deleted the report {id}.", {"deleted": id}, as_json)
