"""The `chaoscast` command. Commands import what is heavy when they run, so that `--help` is quick."""

import sys

import typer

from chaoscast import operate
from chaoscast.errors import ChaoscastError

app = typer.Typer(
    help="Learn emulators of dynamical systems from time series, and forecast with them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(operate.commands)


def main() -> None:
    try:
        app(prog_name="chaoscast")
    except ChaoscastError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(1)
