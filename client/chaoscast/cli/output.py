"""Results go to standard output, for people or as JSON. All else goes to standard error."""

import io
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from chaoscast.resources.jobs import Job

_MOST_NAMES = 8


def use_unicode() -> None:
    """Windows gives a pipe or a file a code page, which lacks names such as σ. Uploads are read as UTF-8, too."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def plain(value: Any) -> str:
    """Short text in which no control character reaches the terminal."""
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{plain(name)}={plain(item)}" for name, item in value.items())
    if isinstance(value, list):
        more = f" and {len(value) - _MOST_NAMES} more" if len(value) > _MOST_NAMES else ""
        return ", ".join(map(plain, value[:_MOST_NAMES])) + more
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in str(value))


def say(text: str) -> None:
    typer.echo(plain(text))


def remark(kind: str, sentences: Iterable[object]) -> None:
    for sentence in sentences:
        typer.echo(f"{kind}: {plain(str(sentence))}", err=True)


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False))


def print_facts(record: Mapping[str, Any], fields: Sequence[str]) -> None:
    for field in fields:
        if text := plain(record[field]):
            typer.echo(f"{field + ':':<{max(map(len, fields)) + 2}}{text}")


def rows_of(frame: "pd.DataFrame", index: str) -> list[dict[str, Any]]:
    return [{index: label, **{str(name): value for name, value in row.items()}} for label, row in frame.iterrows()]


def print_table(records: Sequence[Mapping[str, Any]], fields: Sequence[str]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for field in fields:
        numeric = any(isinstance(record[field], int | float) for record in records)
        table.add_column(field, justify="right" if numeric else "left", overflow="fold", no_wrap=field == "id")
    for record in records:
        table.add_row(*(Text(_cell(field, record[field])) for field in fields))
    # A pipe has no width, and a folded line would be of no use to the next command.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def print_list(records: Iterable[Mapping[str, Any]], fields: Sequence[str], as_json: bool, when_empty: str) -> None:
    listed = list(records)
    if as_json:
        print_json(listed)
    elif listed:
        print_table(listed, fields)
    else:
        typer.echo(when_empty, err=True)


def print_job(job: "Job[Any]", as_json: bool) -> None:
    if as_json:
        print_json(job.info)
    else:
        print_facts(job.info, ("id", "kind", "subject", "state", "waiting_reason", "progress", "result", "error"))


def print_done(sentence: str, record: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(record)
    else:
        say(sentence)


def _cell(field: str, value: Any) -> str:
    return f"{value[:10]} {value[11:16]} UTC" if field == "created_at" else plain(value)
