"""Rows of text cells, from a text file or a sheet, into a table."""

import itertools
import re
from array import array
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers.header import Header, Record, find_header, kind_of
from chaoscast_emulators.data.readers.numbers import ColumnBuilder, DecimalMark
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import Allowance, Column, Table, check_width, loosely, names_and_units

_HEAD_ROWS, _HEAD_CELLS = 400, 20_000
_BLOCK_CELLS, _BLOCK_ROWS = 100_000, 64
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average)\s*:?", re.IGNORECASE)


def tabulate(
    records: Iterator[Record], word: str, mark: DecimalMark, options: ReadOptions, allowance: Allowance, aligned: bool
) -> Table:
    """`word` is what the file's rows are called. Rows `aligned` by spaces cannot show which cell is missing."""
    head = _head(records)
    header = find_header(head, word)
    check_width(header.width)
    columns = _empty_columns(header)
    builders = [ColumnBuilder(allowance, keeps_text(column, options)) for column in columns]
    body = _Body(header, word, aligned)
    for cells in body.blocks(itertools.chain(head, records)):
        block = pc.utf8_trim_whitespace(pa.array(cells, pa.string()))
        mark.learn(block, body.place_in_block)
        by_column = block.take(np.arange(len(block)).reshape(-1, header.width).T.ravel())
        rows = len(block) // header.width
        for at, builder in enumerate(builders):
            builder.add(by_column[at * rows : (at + 1) * rows], mark.mark)
    for column, builder in zip(columns, builders, strict=True):
        column.values = builder.finish()
    # Blank lines between all rows are double spacing, not gaps.
    breaks = body.breaks if len(body.breaks) < len(body.lines) - 1 else []
    return Table(columns, body.place, header.notes, np.array(breaks, dtype=np.int64))


def keeps_text(column: Column, options: ReadOptions) -> bool:
    """As numbers, the labels 1.1 and 1.10 would be one, and the date 010203 would lose a digit."""
    exact = [options.trajectory, options.time if options.date_format else None]
    return any(name and loosely(name) == loosely(column.name) for name in exact)


def _head(records: Iterator[Record]) -> list[Record]:
    head: list[Record] = []
    rows = cells = 0
    for record in records:
        if record.cells:
            head.append(record)
            check_width(len(record.cells))
            rows, cells = rows + (not record.is_comment), cells + len(record.cells)
        elif head and head[-1].cells:
            head.append(record)
        if rows >= _HEAD_ROWS or (rows >= 20 and cells >= _HEAD_CELLS) or len(head) > 100 * _HEAD_ROWS:
            break
    return head


def _empty_columns(header: Header) -> list[Column]:
    blanks = [""] * header.width
    headings = [" ".join(name.split()) for name in (header.names + blanks)[: header.width]]
    units = ["" if kind_of(unit) == "missing" else unit for unit in (header.units + blanks)[: header.width]]
    return [
        Column(name, np.empty(0), unit or unit_below, aliases=(heading,))
        for heading, (name, unit), unit_below in zip(headings, names_and_units(headings), units, strict=True)
    ]


class _Body:
    """The rows under the header, and the line that each came from."""

    def __init__(self, header: Header, word: str, aligned: bool) -> None:
        self._header, self._word, self._aligned = header, word, aligned
        self.lines, self.breaks = array("q"), array("q")
        self._block_start = 0

    def place(self, row: int) -> str:
        return f"{self._word} {self.lines[row]}"

    def place_in_block(self, cell: int) -> str:
        return self.place(self._block_start + cell // self._header.width)

    def blocks(self, records: Iterable[Record]) -> Iterator[list[str]]:
        """Whole rows, laid end to end."""
        width, first_line, lines = self._header.width, self._header.first_line, self.lines
        full = max(_BLOCK_CELLS, _BLOCK_ROWS * width)
        block: list[str] = []
        after_gap = False
        for line, cells, is_comment in records:
            if line < first_line:
                continue
            if is_comment:
                # A row that was commented out is a missing row.
                after_gap = after_gap or (len(cells) == width and kind_of(cells[-1]) == "value")
                continue
            if not (cells and (cells[0].strip() or any(map(str.strip, cells)))):
                after_gap = True
                continue
            if len(block) >= full:
                yield block
                block, self._block_start = [], len(lines)
            if after_gap and lines:
                self.breaks.append(len(lines))
            after_gap = False
            block += cells if len(cells) == width else self._fitted(line, cells)
            lines.append(line)
        if block and any(_SUMMARY.fullmatch(cell.strip()) for cell in block[-width:]):
            self._header.notes.append(f"The summary on {self._word} {lines.pop()} was left out.")
            del block[-width:]
        if block:
            yield block

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = self._header.width
        if self._aligned or any(map(str.strip, cells[width:])):
            raise InputError(
                f"file: {self._word} {line} has {len(cells)} cells, where the table has {width} columns: "
                f"{' | '.join(cells)[:80]!r}."
            )
        return cells[:width] + [""] * (width - len(cells))
