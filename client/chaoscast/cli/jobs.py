"""Commands that follow and manage jobs."""

from typing import Annotated, Literal

import typer

from chaoscast.cli import common, output
from chaoscast.cli.common import AsJson, connect

commands = typer.Typer(help="List, follow, cancel and delete jobs.", no_args_is_help=True)


@commands.command("list")
def list_jobs(
    context: typer.Context,
    state: Annotated[
        Literal["queued", "running", "succeeded", "failed", "cancelled"] | None, typer.Option(help="Only these.")
    ] = None,
    limit: common.Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the jobs."""
    records = (job.info for job in connect(context).jobs(state, limit=limit))
    output.print_list(records, ("id", "kind", "state", "subject", "created_at"), as_json, "There are no such jobs.")


@commands.command()
def show(context: typer.Context, id: str, as_json: AsJson = False) -> None:
    """Show a job as it is now."""
    output.print_job(connect(context).job(id), as_json)


@commands.command()
def wait(
    context: typer.Context,
    id: str,
    timeout: Annotated[float | None, typer.Option(min=0, help="Give up after this many seconds.")] = None,
    as_json: AsJson = False,
) -> None:
    """Wait for a job. The exit status is 0 only if it succeeds."""
    job = connect(context).job(id)
    try:
        job.wait(timeout)
    finally:
        output.print_job(job, as_json)


@commands.command()
def cancel(context: typer.Context, id: str, as_json: AsJson = False) -> None:
    """Stop a job. One that has ended stays as it is."""
    output.print_job(connect(context).job(id).cancel(), as_json)


@commands.command()
def delete(context: typer.Context, id: str, as_json: AsJson = False) -> None:
    """Forget a job that has ended. What it made stays."""
    connect(context).job(id).delete()
    output.print_done(f"Deleted the job {id}.", {"deleted": id}, as_json)
