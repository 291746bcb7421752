"""Options that several commands have, and what they turn into."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import typer

from chaoscast.errors import NotFound
from chaoscast.options import given, ramp

if TYPE_CHECKING:
    from chaoscast.client import Client
    from chaoscast.resources.datasets import Dataset

_READING = "Reading a file"

AsJson: TypeAlias = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
NoWait: TypeAlias = Annotated[bool, typer.Option("--no-wait", help="Print the job and leave it running.")]
Limit: TypeAlias = Annotated[int, typer.Option(min=1, help="How many to list, newest first.")]
Ref: TypeAlias = Annotated[str, typer.Argument(metavar="MODEL", help="name, name@3 or name@alias.")]
DataArgument: TypeAlias = Annotated[str, typer.Argument(metavar="DATA", help="A file, or the id of a dataset.")]
Seed: TypeAlias = Annotated[int | None, typer.Option(help="The same seed gives the same result.")]
Saved: TypeAlias = Annotated[
    Path | None, typer.Option("--output", "-o", dir_okay=False, help="Also save it as .csv, .parquet, .nc or .npy.")
]
Forcings: TypeAlias = Annotated[
    list[str] | None,
    typer.Option("--forcing", metavar="NAME=VALUE", help="A number, a ramp such as 10:12, or a list such as 1,2,3."),
]

Variables: TypeAlias = Annotated[str | None, typer.Option(help="The columns to forecast, with commas between.")]
ForcingColumns: TypeAlias = Annotated[str | None, typer.Option("--forcings", help="The columns that drive them.")]
TimeColumn: TypeAlias = Annotated[str | None, typer.Option(help="The column of times.", rich_help_panel=_READING)]
Dt: TypeAlias = Annotated[float | None, typer.Option(help="The time between rows.", rich_help_panel=_READING)]
Layout: TypeAlias = Annotated[
    Literal["vector", "sites", "ring", "grid"] | None,
    typer.Option(help="What the columns are.", rich_help_panel=_READING),
]
Reading: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--read",
        metavar="OPTION=VALUE",
        help="Any other option of an upload: trajectory, periodic, header, skip, footer, missing, not_missing, "
        "decimal, date_format, time_zone, calendar, sheet, encoding.",
        rich_help_panel=_READING,
    ),
]


def connect(context: typer.Context) -> "Client":
    from chaoscast.client import Client

    return context.with_resource(Client(context.find_root().params["url"]))


def source(client: "Client", data: str) -> "Path | Dataset":
    if Path(data).is_file():
        return Path(data)
    try:
        return client.dataset(data)
    except NotFound:
        raise NotFound(f"{data!r} is neither a file nor the id of a dataset.") from None


def by_name(info: dict[str, Any]) -> dict[str, list[str]]:
    """The variables and forcings to print: a gridded one by its name, and not cell by cell."""
    from chaoscast.grids import quantities

    return {role: quantities(info, role) for role in ("variables", "forcings")}


def numbers(text: str | None, option: str, kind: type[int] | type[float] = float) -> list[float] | None:
    try:
        return None if text is None else [kind(part) for part in text.split(",")]
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a list of numbers.", param_hint=option) from None


def pairs(settings: list[str] | None, option: str) -> dict[str, Any]:
    found = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not equals or name in found:
            raise typer.BadParameter(f"{setting!r} must be NAME=VALUE, once for each name.", param_hint=option)
        found[name] = value
    return found


def reading(read: list[str] | None, **named: Any) -> dict[str, Any]:
    """The options of an upload: those with a flag of their own, and the rest."""
    return given(**named) | pairs(read, "--read")


def forcing_values(settings: list[str] | None) -> dict[str, Any]:
    def parsed(text: str) -> Any:
        values = numbers(text.replace(":", ",", 1), "--forcing") or []
        if ":" not in text:
            return values if len(values) > 1 else values[0]
        if len(values) != 2:
            raise typer.BadParameter(f"{text!r} is not a ramp such as 10:12.", param_hint="--forcing")
        return ramp(*values)

    return {name: parsed(text) for name, text in pairs(settings, "--forcing").items()}


def json_values(settings: list[str] | None, option: str) -> dict[str, Any]:
    """Each value as JSON; a bare word is text."""
    return {
        name: text if text.isidentifier() and text not in ("true", "false", "null") else parse_json(text, option)
        for name, text in pairs(settings, option).items()
    }


def parse_json(text: str, option: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise typer.BadParameter(f"{text!r} is not JSON: {error}.", param_hint=option) from None


def check_target(path: Path | None, *suffixes: str) -> None:
    """Before the work, so that none is lost to a slip in a file's name."""
    if path is not None and path.suffix.lower() not in suffixes:
        raise typer.BadParameter(f"{path.name!r} must end in one of {', '.join(suffixes)}.")
    if path is not None and not path.parent.is_dir():
        raise typer.BadParameter(f"There is no folder {str(path.parent)!r}.")


DATA_SUFFIXES = (".csv", ".parquet", ".nc", ".npy")
