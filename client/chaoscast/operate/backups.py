"""Backup and restore. A backup is a folder laid out as the home of an embedded service."""

import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chaoscast.errors import Refused
from chaoscast.operate.opening import Home, opened, operating

if TYPE_CHECKING:
    from chaoscast_registry.settings import Settings


def backup(folder: Annotated[Path, typer.Argument(help="A folder to make.")], home: Home = None) -> None:
    """Copy all that the service stores into a new folder. The service may keep running."""
    with operating("backup", home=home) as settings, _cleaning_up_on_sigterm():
        from chaoscast_migrations import is_current
        from chaoscast_registry.backup import copy_registry

        if folder.exists():
            raise Refused(f"{folder} exists already; name a new folder.")
        if settings.database_url is None and not _database_file(settings).exists():
            raise Refused(f"There is no service's state in {settings.home}.")
        if not is_current(settings):
            raise Refused("The database is not at this version's schema. Back it up with the version that wrote it.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        # The folder gets its name only when it is whole.
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            partial = Path(scratch) / "backup"
            with opened(settings) as source, opened(_embedded(settings, partial)) as target:
                counts = copy_registry(source, target)
            partial.rename(folder)
    typer.echo(f"Saved {_contents(counts)} in {folder}.")


def restore(folder: Annotated[Path, typer.Argument(help="What `backup` made.")], home: Home = None) -> None:
    """Fill an empty service from a backup, before its first start."""
    with (
        operating("restore", home=home) as settings,
        _cleaning_up_on_sigterm(),
        tempfile.TemporaryDirectory() as scratch,
    ):
        from chaoscast_registry.backup import copy_registry

        saved = _embedded(settings, folder)
        if not _database_file(saved).is_file():
            raise Refused(f"{folder} is not a chaoscast backup.")
        # An older backup is migrated in a copy, so that it stays as it was.
        for file in folder.glob(f"{_database_file(saved).name}*"):
            shutil.copyfile(file, Path(scratch) / file.name)
        working = saved.model_copy(update={"home": Path(scratch), "arrays_url": saved.arrays})
        with opened(working) as source, opened(settings) as target:
            counts = copy_registry(source, target)
    typer.echo(f"Restored {_contents(counts)}.")


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends Python at once, and would leave a partial folder and a pause of garbage collection."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _embedded(settings: "Settings", home: Path) -> "Settings":
    return settings.model_copy(
        update={"home": home.resolve(), "database_url": None, "broker_url": None, "arrays_url": None}
    )


def _database_file(embedded: "Settings") -> Path:
    return Path(str(embedded.database.database))


def _contents(counts: dict[str, int]) -> str:
    return f"{counts['datasets']} datasets, {counts['versions']} model versions and {counts['reports']} reports"
