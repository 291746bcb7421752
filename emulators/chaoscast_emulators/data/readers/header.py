"""Finds the names and units above a table's first row of data, among titles, comments and metadata."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers.numbers import MISSING, NUMBER
from chaoscast_emulators.data.readers.table import UNIT, counted

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}[-/.]\d{{1,4}}(?:[-/.]\d{{1,4}})?|\d{{4}}-?[qm]\d\d?|\d{{8}}(?=t)|\d+:\d\d|\d+ days"
    rf"|(?:\d{{1,4}}[-/ .]*)?{_MONTH}[-/ ]*\d{{1,4}}(?:,? \d{{4}})?)"
    r"(?:[t ]?\d{1,6}:?\d\d(?::\d\d)?|:\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+]\d\d:?(?:\d\d)?))?",
    re.IGNORECASE,
)
_BRACKETED = re.compile(r"[\[(](.*)[\])]")
Kind: TypeAlias = Literal["value", "missing", "text"]


class Record(NamedTuple):
    line: int
    cells: list[str]
    is_comment: bool = False


@dataclass
class Header:
    width: int
    first_line: int
    """Where the data begin."""
    names: list[str] = field(default_factory=list)
    """Empty if the file has none."""
    units: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def kind_of(cell: str) -> Kind:
    text = cell.strip()
    if text.lower() in MISSING:
        return "missing"
    return "value" if len(text) < 400 and (NUMBER.fullmatch(text) or _DATE.fullmatch(text)) else "text"


def find_header(head: list[Record], word: str) -> Header:
    """`head` is the start of the file, and `word` what its rows are called."""
    rows = [_trimmed(record) for record in head if not record.is_comment and any(map(str.strip, record.cells))]
    body = rows[len(rows) // 2 :]
    columns = _value_columns(body)
    if not columns:
        shown = f"; {word} {rows[-1].line} reads {' | '.join(rows[-1].cells)[:80]!r}" if rows else ""
        raise InputError(f"file: it has no rows of numbers{shown}.")
    first = _first_clean_row(rows, columns)
    if first and len(rows[first - 1].cells) == len(rows[first].cells) - 1 and _counts_rows(rows[first:]):
        # R and pandas print no name above their row numbers.
        rows[first - 1] = rows[first - 1]._replace(cells=["", *rows[first - 1].cells])
    named = _names_row(rows, first, columns)
    if named is None:
        return _without_names(head, rows, first, columns, word)
    names, below = rows[named], rows[named + 1 :]
    units = below.pop(0).cells if named + 1 < first and _is_units(below[0], names) else []
    width = max(len(names.cells), _usual_width(body))
    header = Header(width, below[0].line if below else names.line + 1, names.cells)
    header.units = [_BRACKETED.sub(r"\1", unit) for unit in units]
    if named == first:
        header.notes.append(f"The numbers on {word} {names.line} were taken as the names of the columns.")
    if named:
        header.notes.append(f"The names are on {word} {names.line}; what stands above them was skipped.")
    return header


def _trimmed(record: Record) -> Record:
    cells = [cell.strip() for cell in record.cells]
    while cells and not cells[-1]:
        cells.pop()
    return record._replace(cells=cells)


def _usual_width(rows: list[Record]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _value_columns(body: list[Record]) -> list[int]:
    """The positions that hold numbers or dates in a fair share of the rows, and more often than text."""
    width = _usual_width(body) if body else 0
    counts = Counter((at, kind_of(cell)) for row in body for at, cell in enumerate(row.cells[:width]))
    return sorted(
        at
        for (at, kind), count in counts.items()
        if kind == "value" and count >= max(counts[at, "text"], len(body) / 10)
    )


def _kinds(row: Record, columns: list[int]) -> list[Kind]:
    return [kind_of(row.cells[at]) if at < len(row.cells) else "missing" for at in columns]


def _first_clean_row(rows: list[Record], columns: list[int]) -> int:
    """The first row with values and no text where they belong. A bare count above the names does not count."""
    for at, row in enumerate(rows):
        kinds = _kinds(row, columns)
        if "value" in kinds and "text" not in kinds and not (len(row.cells) == 1 and columns[-1] and at == 0):
            return at
    return len(rows) - 1


def _names_row(rows: list[Record], first: int, columns: list[int]) -> int | None:
    # An index has no name, so the first column may be blank.
    needed = [at for at in columns if at] or [0]
    full = [at for at in range(first) if all(c < len(rows[at].cells) and rows[at].cells[c] for c in needed)]
    worded = [at for at in full if "value" not in _kinds(rows[at], columns) and "text" in _kinds(rows[at], columns)]
    if first - 1 in full and first - 2 in worded and _is_units(rows[first - 1], rows[first - 2]):
        return first - 2
    if worded:
        return worded[-1]
    if first - 1 in full and _has_numbers_as_names(rows[first - 1].cells):
        return first - 1
    return first if _is_numbered(rows[first].cells, rows[first + 1 :]) else None


def _has_numbers_as_names(cells: list[str]) -> bool:
    """Such as depths after `time`, as against a row of data with a bad cell."""
    if all(kind_of(cell) == "missing" for cell in cells):
        return False
    return kind_of(cells[0]) != "value" or all(cell.isdigit() or kind_of(cell) == "text" for cell in cells)


def _is_units(row: Record, names: Record) -> bool:
    filled = [cell for cell in row.cells if kind_of(cell) != "missing"]
    known = sum(bool(_BRACKETED.fullmatch(cell) or UNIT.fullmatch(cell)) for cell in filled)
    measured = any(kind_of(cell) == "value" and cell != "1" for cell in filled)
    # One name in two may look like a unit, as in `time,V`, so an even count needs the names to look the part.
    enough = 2 * known + bool(re.match(r"(?i)t$|time|date", names.cells[0])) > len(filled)
    return row.line == names.line + 1 and known > 0 and enough and not measured


def _is_numbered(cells: list[str], below: list[Record]) -> bool:
    """Whether these are the names 0, 1, 2, … that pandas gives to an array's columns."""
    numbers = cells[1:] if cells[0] == "" else cells
    if numbers != [str(at) for at in range(len(numbers))]:
        return False
    # A short row such as 0,1 is data if other numbers are written without a point as well.
    whole = [cell.lstrip("-").isdigit() for row in below for cell in row.cells]
    return cells[0] == "" or not (all(whole) if len(numbers) > 2 else any(whole))


def _counts_rows(rows: list[Record]) -> bool:
    firsts = [row.cells[0] for row in rows]
    return any(firsts == [str(start + at) for at in range(len(rows))] for start in (0, 1))


def _is_data(kinds: list[Kind]) -> bool:
    return "value" in kinds or "text" not in kinds


def _without_names(head: list[Record], rows: list[Record], first: int, columns: list[int], word: str) -> Header:
    width = _usual_width(rows[len(rows) // 2 :])
    # Rows with a bad cell, or with only missing values, are data too.
    while first and len(rows[first - 1].cells) == width and _is_data(_kinds(rows[first - 1], columns)):
        first -= 1
    header = Header(width, rows[first].line)
    above = rows[first - 1]
    # One name at the far end is no title: pandas writes none above the levels of an index.
    if first and ((names := sum(map(bool, above.cells))) > 1 or len(above.cells) == width > 1 + columns[0]):
        raise InputError(
            f"file: {word} {above.line} has {counted(names, 'name')}, and the rows below have "
            f"{header.width} values. Give each column one name, or put # before a line that is no header."
        )
    if first:
        header.notes.append(f"The data begin on {word} {header.first_line}; what stands above was skipped.")
    # NumPy and gnuplot write the names as the last comment.
    comments = [_trimmed(record) for record in head if record.is_comment and record.line < header.first_line]
    if comments and len(comments[-1].cells) == header.width and "value" not in _kinds(comments[-1], columns):
        header.names = comments[-1].cells
    return header
