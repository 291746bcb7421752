"""`chaoscast keys`: they work on the service's database directly, so they need no key themselves."""

import json
from typing import Annotated, Literal

import typer

from chaoscast.operate.opening import Home, opened, operating

commands = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


@commands.command()
def create(
    name: str,
    scope: Annotated[
        Literal["read", "write"], typer.Option(help="A read key may look, download and forecast.")
    ] = "read",
    home: Home = None,
) -> None:
    """Make a key and print it, this once. From then on, every request needs a key."""
    with operating("keys", home=home) as settings, opened(settings) as registry:
        typer.echo(registry.keys.create(name, scope))
    typer.echo(f"This {scope} key is not stored, and cannot be shown again.", err=True)


@commands.command("list")
def list_keys(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False, home: Home = None) -> None:
    """Show each key's name, scope and dates."""
    with operating("keys", home=home) as settings, opened(settings) as registry:
        keys = registry.keys.list()
    if as_json:
        typer.echo(json.dumps([key.model_dump(mode="json") for key in keys], indent=2))
        return
    for key in keys:
        revoked = f", revoked {key.revoked_at:%Y-%m-%d}" if key.revoked_at else ""
        typer.echo(f"{key.name}\t{key.scope}\tmade {key.created_at:%Y-%m-%d}{revoked}")


@commands.command()
def revoke(name: str, home: Home = None) -> None:
    """End a key's use. Revoking the last one does not open the service."""
    with operating("keys", home=home) as settings, opened(settings) as registry:
        registry.keys.revoke(name)
    typer.echo(f"The key {name} is revoked.")
