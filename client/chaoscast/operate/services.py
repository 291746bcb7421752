"""The commands that run a service, whole or in parts. Each applies the migrations first."""

import gc
import socket
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from chaoscast.errors import ChaoscastError, Refused
from chaoscast.operate.opening import Home, operating

if TYPE_CHECKING:
    from chaoscast_registry.settings import Settings

Host: TypeAlias = Annotated[str, typer.Option(help="The address to listen on. Beyond loopback, requests need a key.")]
Port: TypeAlias = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]
Workers: TypeAlias = Annotated[
    int | None, typer.Option(min=1, help="How many jobs run at once.", show_default="one a core, up to 8")
]


def serve(home: Home = None, host: Host = "127.0.0.1", port: Port = 8000, workers: Workers = None) -> None:
    """Run the API and its workers, until Ctrl-C."""
    with _starting("serve", home=home, workers=workers) as settings:
        _check_address(host, port)
        _prepare(settings)
        from chaoscast_api.server import serve as serve_api
        from chaoscast_workers.supervisor import supervise

        typer.echo(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}", err=True)
        if not supervise(settings, api=partial(serve_api, settings, host, port)):
            raise ChaoscastError("The API stopped with an error; see the log above.")


def api(home: Home = None, host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the API alone."""
    with _starting("api", home=home) as settings:
        _check_address(host, port)
        _prepare(settings)
        from chaoscast_api.server import serve as serve_api

        serve_api(settings, host, port)


def worker(
    home: Home = None,
    workers: Workers = None,
    pulse: Annotated[
        Path | None, typer.Option(help="A file to touch while the stores can be used, for health checks.")
    ] = None,
) -> None:
    """Run workers alone."""
    with _starting("worker", home=home, workers=workers) as settings:
        _prepare(settings)
        from chaoscast_workers.supervisor import supervise

        supervise(settings, pulse=pulse)


def migrate(home: Home = None) -> None:
    """Bring the database to this version's schema."""
    with operating("migrate", home=home) as settings:
        import chaoscast_migrations

        chaoscast_migrations.migrate(settings)
    typer.echo("The database is up to date.")


def _starting(command: str, **options: Any) -> AbstractContextManager["Settings"]:
    gc.disable()  # until all is imported: collections would take a quarter of that time, and free nothing
    return operating(command, **options)


def _prepare(settings: "Settings") -> None:
    import chaoscast_migrations
    from chaoscast_emulators import kernels

    chaoscast_migrations.migrate(settings)
    typer.echo("Loading the kernels. The first start compiles them, which takes a minute or two.", err=True)
    gc.freeze()
    gc.enable()  # the compiler, if it has to run, makes much garbage
    kernels.warm()
    gc.disable()


def _check_address(host: str, port: int) -> None:
    """Say so now, and not after the kernels have loaded."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise Refused(f"Cannot listen on port {port} of {host}: {error.strerror}.") from None
