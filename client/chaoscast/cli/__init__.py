"""The `chaoscast` command. Commands import what is heavy when they run, so that `--help` is quick."""

import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from chaoscast import operate
from chaoscast.cli import datasets, demo, forecasts, jobs, models, output, records, reports, training
from chaoscast.errors import ChaoscastError, Unavailable

FAILED, UNAVAILABLE = 1, 4

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"chaoscast {version('chaoscast')}")
        raise typer.Exit


@app.callback()
def _root(
    url: Annotated[
        str | None, typer.Option(help="The service.", show_default="CHAOSCAST_URL, else http://127.0.0.1:8000")
    ] = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Learn emulators of dynamical systems from time series, and forecast with them.

    A service that needs a key is given the one in CHAOSCAST_KEY.
    """


for _command in (
    demo.demo,
    datasets.systems,
    datasets.simulate,
    datasets.upload,
    training.train,
    forecasts.forecast,
    forecasts.rollout,
    reports.report,
    records.reconstruct,
    records.backtest,
):
    app.command(rich_help_panel="Learn and forecast")(_command)
for _name, _group in {"datasets": datasets, "models": models, "reports": reports, "jobs": jobs}.items():
    app.add_typer(_group.commands, name=_name, rich_help_panel="Manage what is stored")
app.add_typer(operate.commands)


def main(arguments: Sequence[str] | None = None) -> None:
    output.use_unicode()
    try:
        app(arguments, prog_name="chaoscast")
    except (ChaoscastError, OSError) as error:
        output.remark("error", [error])
        sys.exit(UNAVAILABLE if isinstance(error, Unavailable) else FAILED)
