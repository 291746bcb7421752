"""Loads the settings and opens the registry, for the operator's commands."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from chaoscast import extras
from chaoscast.errors import ChaoscastError, Refused

if TYPE_CHECKING:
    from chaoscast_registry import Registry
    from chaoscast_registry.settings import Settings

Home: TypeAlias = Annotated[
    Path | None,
    typer.Option(help="The folder of the service's state.", file_okay=False, show_default="~/.chaoscast"),
]


@contextmanager
def operating(command: str, **options: Any) -> Iterator["Settings"]:
    """The settings from the environment and the given `options`. The server's errors become the command's."""
    extras.require("server", f"chaoscast {command}")
    from pydantic import ValidationError

    from chaoscast_emulators.base import InputError
    from chaoscast_registry.errors import RegistryError
    from chaoscast_registry.local_disk import require_local_home
    from chaoscast_registry.logs import configure_logging
    from chaoscast_registry.settings import Settings

    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        name = "__".join(map(str, problem["loc"])).upper()
        raise Refused(f"CHAOSCAST_{name}: {problem['msg'].removeprefix('Value error, ')}.") from None
    configure_logging(settings)
    try:
        if command != "backup":  # which is one way off such a disk
            require_local_home(settings)
        yield settings
    except (InputError, RegistryError, OSError) as error:
        raise ChaoscastError(str(error)) from None


@contextmanager
def opened(settings: "Settings") -> Iterator["Registry"]:
    from chaoscast_migrations import migrate
    from chaoscast_registry import Registry

    migrate(settings)
    with closing(Registry(settings)) as registry:
        yield registry
