"""Finds the names and units above a table's first row of data, among titles, comments and metadata."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers.inference import FEWEST_TO_TELL, is_time_name
from chaoscast_emulators.data.readers.numbers import MISSING, NUMBER
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import UNIT, counted, loosely, names_and_units

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}[-/.]\d{{1,4}}(?:[-/.]\d{{1,4}})?|\d{{4}}-?[qm]\d\d?|\d{{8}}(?=t)|\d+:\d\d|\d+ days"
    rf"|(?:\d{{1,4}}[-/ .]*)?{_MONTH}[-/ ]*\d{{1,4}}(?:,? \d{{4}})?)"
    r"(?:[t ]?\d{1,6}:?\d\d(?::\d\d)?|:\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+]\d\d:?(?:\d\d)?))?",
    re.IGNORECASE,
)
_BRACKETED = re.compile(r"[\[(](.*)[\])]")
Kind: TypeAlias = Literal["value", "missing", "text"]


class CellRow(NamedTuple):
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


def find_header(head: list[CellRow], word: str, options: ReadOptions) -> Header:
    """`head` is the start of the file, and `word` what its rows are called."""
    lines = [_trimmed(row) for row in head if any(map(str.strip, row.cells))]
    rows = [row for row in lines if not row.is_comment and row.line != options.header]
    body = rows[len(rows) // 2 :]
    if not (columns := _value_columns(body)):
        shown = f"; {word} {rows[-1].line} reads {' | '.join(rows[-1].cells)[:80]!r}" if rows else ""
        raise InputError(f"file: it has no rows of numbers{shown}. If they begin far down, set header or skip.")
    first, width = _first_clean_row(rows, columns), _usual_width(body)
    if options.header == 0:
        return Header(width, rows[0].line)
    if options.header is not None and lines[0].line != options.header:
        raise InputError(f"header: {word} {options.header} is empty or skipped.")
    above = [row for row in lines if row.line < rows[first].line]
    if above and len(above[-1].cells) == len(rows[first].cells) - 1 and _counts_rows(rows[first:]):
        # R and pandas print no name above their row numbers.
        above[-1].cells.insert(0, "")
    names = lines[0] if options.header else _names_row([row for row in above if not row.is_comment], columns, options)
    if names is None and _is_numbered(rows[first], rows[first + 1 :], word):
        names = rows[first]
    if names is None:
        start = _first_unnamed_row(rows, first, columns, word)
        # NumPy and gnuplot write the names as a comment.
        comments = [row for row in above if row.is_comment and row.line < start]
        last_ones = list(itertools.takewhile(lambda row: len(row.cells) == width, comments[::-1]))[::-1]
        if (names := _names_row(last_ones, columns, options)) is None:
            notes = [f"The data begin on {word} {start}; what stands above was skipped."] * (start > rows[0].line)
            return Header(width, start, notes=notes)
    below = [row for row in above if row.line > names.line and (names.is_comment or not row.is_comment)]
    described = list(itertools.takewhile(lambda row: _describes_columns(row, columns), below))
    header = Header(max(len(names.cells), width), [names, *described][-1].line + 1, names.cells)
    if _unit_share(units := max(described, key=_unit_share, default=CellRow(0, []))):
        header.units = [_BRACKETED.sub(r"\1", unit) for unit in units.cells]
    if options.header is None and names is rows[first]:
        header.notes.append(f"The numbers on {word} {names.line} were taken as the names of the columns.")
    elif options.header is None and (names.line > rows[0].line or len(described) > bool(header.units)):
        header.notes.append(f"The names are on {word} {names.line}; the other text above the data was skipped.")
    return header


def _trimmed(record: CellRow) -> CellRow:
    cells = [cell.strip() for cell in record.cells]
    while cells and not cells[-1]:
        cells.pop()
    return record._replace(cells=cells)


def _usual_width(rows: list[CellRow]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _value_columns(body: list[CellRow]) -> list[int]:
    """The positions that hold numbers or dates in a fair share of the rows, and more often than text."""
    width = _usual_width(body) if body else 0
    counts = Counter((at, kind_of(cell)) for row in body for at, cell in enumerate(row.cells[:width]))
    return sorted(
        at
        for (at, kind), count in counts.items()
        if kind == "value" and count >= max(counts[at, "text"], len(body) / 10)
    )


def _kinds(row: CellRow, columns: list[int]) -> list[Kind]:
    return [kind_of(row.cells[at]) if at < len(row.cells) else "missing" for at in columns]


def _first_clean_row(rows: list[CellRow], columns: list[int]) -> int:
    """The first row with values and no text where they belong. A bare count above the names does not count."""
    for at, row in enumerate(rows):
        kinds = _kinds(row, columns)
        if "value" in kinds and "text" not in kinds and not (len(row.cells) == 1 and columns[-1] and at == 0):
            return at
    return len(rows) - 1


def _names_row(above: list[CellRow], columns: list[int], options: ReadOptions) -> CellRow | None:
    """Among the last lines that have a word for each column of values: groups, names, units, codes of formats."""
    # An index has no name, so the first column may be blank.
    needed = [at for at in columns if at] or [0]
    full = [row for row in above if all(at < len(row.cells) and row.cells[at] for at in needed)]
    worded = [row for row in full if _describes_columns(row, columns)]
    if not worded:
        return full[-1] if full and full[-1] is above[-1] and _has_numbers_as_names(full[-1].cells) else None
    if _unit_share(worded[-1]) > 0.5:
        # Above units, the names may be numbers.
        worded[-1:-1] = [row for row in full[-2:-1] if is_time_name(row.cells[0]) and row not in worded[-2:]]
    adjacent = {row.line for row in above if _describes_columns(row, columns)} | {row.line for row in worded}
    top = next(line for line in itertools.count(worded[-1].line, -1) if line - 1 not in adjacent)
    asked = {*map(loosely, (*(options.variables or ()), *(options.forcings or ()), *filter(None, [options.time])))}

    def merit(row: CellRow) -> tuple[bool, ...]:
        names = [loosely(name) for name, _ in names_and_units(row.cells) if name]
        has_time = any(is_time_name(name) or name in ("t", "year") for name in names)
        is_coded = _unit_share(row) > 0.5 or all(name[0].isdigit() for name in names if name)
        return not asked.isdisjoint(names), has_time or not is_coded, has_time, len({*row.cells}) == len(row.cells)

    block = [row for row in worded if row.line >= top]
    most = max(map(merit, block))
    *others, best = (row for row in block if merit(row) == most)
    # Above two columns with no unit a setting looks like names too, and so does any comment of the right length.
    is_told = best.is_comment or len(best.cells) < (2 if _unit_share(best) else 3)
    if others and len(others[-1].cells) == len(best.cells) and not is_told:
        shown = " or ".join(f"{row.line} for {' | '.join(row.cells)[:60]!r}" for row in (others[-1], best))
        raise InputError(f"header: more than one line could hold the names. Set header to {shown}.")
    return best


def _describes_columns(row: CellRow, columns: list[int]) -> bool:
    """Words where the values belong, and no value but a 1 among units."""
    kinds = _kinds(row, columns)
    values = {row.cells[at] for at, kind in zip(columns, kinds, strict=True) if kind == "value"}
    return "text" in kinds and (not values or (values == {"1"} and _unit_share(row) > 0))


def _has_numbers_as_names(cells: list[str]) -> bool:
    """Such as depths after `time`, as against a row of data with a bad cell."""
    if all(kind_of(cell) == "missing" for cell in cells):
        return False
    return kind_of(cells[0]) != "value" or all(cell.isdigit() or kind_of(cell) == "text" for cell in cells)


def _unit_share(row: CellRow) -> float:
    filled = [cell for cell in row.cells if kind_of(cell) != "missing"]
    return sum(bool(_BRACKETED.fullmatch(cell) or UNIT.fullmatch(cell)) for cell in filled) / max(len(filled), 1)


def _is_numbered(row: CellRow, below: list[CellRow], word: str) -> bool:
    """Whether whole numbers are names: pandas' 0, 1, 2, …, or those of stations, which are unlike the rows below."""
    skipped = int(row.cells[0] == "")
    numbers = row.cells[skipped:]
    if not all(cell.isdecimal() for cell in numbers) or len({*numbers}) < len(numbers):
        return False
    cells = [cell.replace(",", ".") for other in below for cell in other.cells[skipped:]]
    whole = [cell.lstrip("-").isdigit() for cell in cells]
    # A short row such as 0,1 is data if other numbers are written without a point as well.
    if numbers == [str(at) for at in range(len(numbers))]:
        return bool(skipped) or not (all(whole) if len(numbers) > 2 else any(whole))
    full = [other.cells[skipped:] for other in [row, *below] if len(other.cells) == len(row.cells)]
    values = pd.to_numeric(np.char.replace(full, ",", ".").ravel(), errors="coerce").reshape(len(full), -1) * 1.0
    if len(values := values[np.isfinite(values).all(axis=1)]) <= FEWEST_TO_TELL:
        return False
    first_step, *steps = np.abs(np.diff(values, axis=0))
    if (first_step > 3 * np.ptp(values[1:], axis=0)).all():
        return True
    leaps, is_smooth = first_step > 2 * np.max(steps, axis=0), 2 * np.max(steps, axis=0) < np.ptp(values, axis=0)
    fits_in = (~leaps).any() if any(whole) else (is_smooth & ~leaps).all()
    if fits_in:
        return False
    if not any(whole) and any(re.search(r"\.\d*0$", cell) for cell in cells):
        return True  # Whatever wrote 2.50 would not write 101.
    raise InputError(
        f"header: {' | '.join(row.cells)[:60]!r} on {word} {row.line} could be names or the first values. "
        f"Set header to {row.line} if they are names, or to 0."
    )


def _counts_rows(rows: list[CellRow]) -> bool:
    firsts = [row.cells[0] for row in rows]
    return any(firsts == [str(start + at) for at in range(len(rows))] for start in (0, 1))


def _first_unnamed_row(rows: list[CellRow], first: int, columns: list[int], word: str) -> int:
    """The line on which a table with no names begins."""
    width = _usual_width(rows[len(rows) // 2 :])
    # Rows with a bad cell, or with only missing values, are data too.
    while first and len(rows[first - 1].cells) == width and not _describes_columns(rows[first - 1], columns):
        first -= 1
    above = rows[first - 1]
    # One name at the far end is no title: pandas writes none above the levels of an index.
    if first and ((names := sum(map(bool, above.cells))) > 1 or len(above.cells) == width > 1 + columns[0]):
        raise InputError(
            f"file: {word} {above.line} has {counted(names, 'name')}, and the rows below have {width} values. "
            f"Give each column one name, or set skip to 1-{above.line} to call them x0, x1 and so on."
        )
    return rows[first].line
