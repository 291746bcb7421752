"""CSV, TSV and space-aligned text."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers.cells import RowSource, tabulate
from chaoscast_emulators.data.readers.header import CellRow, kind_of
from chaoscast_emulators.data.readers.lines import Lines
from chaoscast_emulators.data.readers.numbers import DecimalMark
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import Allowance, Table

_DELIMITERS = "\t;|, "
_ONE_COLUMN = "\0"  # No text holds it, so nothing is split.
_COMMENT = re.compile(r"(?!#(?:N/A|[A-Z/0]+[!?]))(?:#+|%+|//)[ \t]?")
_WORD = re.compile(r'"([^"]*)"|(\S+(?: ?[\[(][^\[\]()]{0,80}[\])])?)')
_DATE_AND_HOUR = re.compile(r"^\d+[-/.]\d+[-/.]\d+ \d+:\S+")
_COMMA_NUMBER = re.compile(r"\s*[-+]?\d+(?:,\d+(?:[eE][-+]?\d+)?)?\s*")
_WHOLE_PAIR = re.compile(r"\s*(?!-0,)[-+]?\d+,(?:0|[1-9]\d*)\s*")  # 1,05 and -0,5 can only be one number


def read_table(path: Path, options: ReadOptions, allowance: Allowance) -> Table:
    with path.open("rb") as file:
        lines = Lines(file, options)
        start = list(lines.waiting)
        delimiter, width = _delimiter(start, options)
        if delimiter == " ":
            records = _aligned_records(lines, width, _has_one_name_for_date_and_hour(start, width))
        else:
            records = _delimited_records(lines, delimiter)
        source = RowSource("line", records, partial(lines.in_bulk, records, delimiter), aligned=delimiter == " ")
        return tabulate(source, DecimalMark(options.decimal, "," if delimiter == ";" else "."), options, allowance)


def _delimiter(start: list[str], options: ReadOptions) -> tuple[str, int]:
    """The first delimiter that cuts the rows most evenly and cleanly, and how many cells it gives."""
    lines = list(itertools.islice((line for line in start if line.strip() and not _COMMENT.match(line.lstrip())), 400))
    body = lines[len(lines) // 2 :][:50]
    # Rows such as 1,5 are one number under a single name, and two under two names or none.
    worded = [line for line in lines if not _COMMA_NUMBER.fullmatch(line)]
    one_name = (worded or options.decimal == ",") and not any("," in line for line in worded)
    if one_name and all(map(_COMMA_NUMBER.fullmatch, body)):
        if options.decimal is None and body and all(map(_WHOLE_PAIR.fullmatch, lines[len(worded) :])):
            raise InputError(
                f"decimal: a row such as {body[0].strip()!r} could be one number or two. "
                f"Set decimal if it is one, or put # before {worded[-1].strip()[:60]!r} if it is two."
            )
        return _ONE_COLUMN, 1
    trials = {delimiter: _trial(body, delimiter) for delimiter in _DELIMITERS}
    best = max(trials, key=lambda delimiter: trials[delimiter][0])
    if trials[best][0] == 0:
        # One column, unless the rows are so sparse or wordy that only the delimiter itself shows.
        return next((d for d in _DELIMITERS[:-1] if any(d in line for line in body)), _ONE_COLUMN), 1
    return best, trials[best][1]


def _trial(body: list[str], delimiter: str) -> tuple[float, int]:
    rows = [_words(line) if delimiter == " " else _cells(line, delimiter) for line in body]
    width, even = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    kinds = [(kind_of(cell), cell) for row in rows for cell in row[:200]]
    values = sum(kind == "value" for kind, _ in kinds)
    if width < 2 or not values:
        return 0, width
    # Spaces would split a tab-separated row with an empty cell just as well, but to the wrong columns.
    evenness = even / len(rows) if delimiter != "\t" or _is_padded(body) else 1
    return evenness * values / (
        values + sum(kind == "text" and _is_uncut(cell, delimiter) for kind, cell in kinds)
    ), width


def _is_uncut(cell: str, delimiter: str) -> bool:
    """Whether it holds a surer delimiter, or nothing but values. Other text, such as a site's name, is no fault."""
    has_surer = any(surer in cell for surer in _DELIMITERS.partition(delimiter)[0])
    return has_surer or "text" not in map(kind_of, re.split(f"[{_DELIMITERS}]", cell[:400]))


def _is_padded(body: list[str]) -> bool:
    """Whether tabs only line the columns up, which makes their number differ while that of the words does not."""
    return len({len(line.split()) for line in body}) == 1


def _cells(line: str, delimiter: str) -> list[str]:
    text = line.rstrip("\r\n")
    if '"' not in text or len(text) > csv.field_size_limit():
        return text.split(delimiter)
    return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))


def _words(line: str) -> list[str]:
    if '"' in line or "(" in line or "[" in line:
        return [quoted or word for quoted, word in _WORD.findall(line)]
    return line.split()


def _has_one_name_for_date_and_hour(start: list[str], width: int) -> bool:
    first = next((at for at, line in enumerate(start[:400]) if _DATE_AND_HOUR.match(line.strip())), 0)
    return first > 0 and len(_words(start[first - 1].lstrip("# "))) == width - 1


def _aligned_records(lines: Lines, width: int, joins_hour: bool) -> Iterator[CellRow]:
    for line in lines:
        text = line.strip()
        comment = _COMMENT.match(text)
        text = text[comment.end() :] if comment else text
        cells = _words(_DATE_AND_HOUR.sub(r'"\g<0>"', text) if joins_hour else text)
        # Names may hold single spaces, where wider ones part the columns.
        if len(cells) > width and len(spaced := re.split(r"\s{2,}|\t", text.strip())) == width:
            cells = spaced
        yield CellRow(lines.number, cells, bool(comment))


def _delimited_records(lines: Lines, delimiter: str) -> Iterator[CellRow]:
    for line in lines:
        if line[:1] in "#%/ " and (comment := _COMMENT.match(text := line.lstrip(" "))):
            yield CellRow(lines.number, _cells(text[comment.end() :], delimiter), True)
        elif '"' not in line:
            yield CellRow(lines.number, line.split(delimiter))
        else:
            yield _quoted_row(line, lines, delimiter)


def _quoted_row(line: str, rest: Lines, delimiter: str) -> CellRow:
    """A quoted cell may run over several lines."""
    # Strictness stops an open quote from swallowing the rows below it, but also refuses a space after a closed one.
    number, strict = rest.number, line.count('"') % 2 == 1
    reader = csv.reader(itertools.chain([line], rest), delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        return CellRow(number, next(reader))
    except csv.Error:
        raise InputError(f"file: a quotation mark on line {number} is not closed.") from None
