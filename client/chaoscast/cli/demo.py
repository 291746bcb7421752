"""`chaoscast demo`: the whole product in one command."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from chaoscast.cli import common
from chaoscast.extras import require


def demo(
    picture: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="The picture.")] = Path(
        "chaoscast-demo.png"
    ),
    budget: Annotated[float, typer.Option(min=1, help="Seconds to search for a model.")] = 20,
) -> None:
    """Learn the Lorenz attractor on a temporary service, and draw truth beside emulator."""
    require("server", "chaoscast demo")
    common.check_target(picture, ".png", ".svg", ".pdf")
    from chaoscast.cli.tour import tour
    from chaoscast.own_service import embedded

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the service stops too
    typer.echo("Starting a service. The first start compiles its kernels, which takes a minute or two.")
    with embedded() as service:
        tour(service, picture, budget)
    typer.echo(
        "\nFor your own data: `chaoscast serve`, then open http://127.0.0.1:8000 or run `chaoscast train --help`."
    )
