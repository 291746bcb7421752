"""Rows of text cells, from a text file or a sheet, into a table."""

import itertools
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers.header import CellRow, Header, find_header, kind_of
from chaoscast_emulators.data.readers.numbers import ColumnBuilder, DecimalMark
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import (
    Allowance,
    Column,
    Table,
    check_width,
    counted,
    loosely,
    names_and_units,
    with_preview,
)

_HEAD_ROWS, _HEAD_CELLS = 400, 20_000
_BLOCK_CELLS, _BLOCK_ROWS = 100_000, 64
_FOOTER_ROWS = 32
_SUMMARY = re.compile(
    r"(?i)((grand )?totals?|sum|count|mean|average|avg|median|min(imum)?|max(imum)?|sd|std|std?\.? ?dev)\.?\s*:?"
)


class CellBlock(NamedTuple):
    """Whole rows on consecutive lines, as trimmed cells laid end to end."""

    line: int
    cells: pa.Array


class RowSource(NamedTuple):
    word: str
    """What the file's rows are called."""
    records: Iterator[CellRow]
    rest: Callable[[int], Iterator[CellRow | CellBlock]]
    """Given the table's width, goes on from where `records` was left."""
    aligned: bool = False
    """Rows aligned by spaces cannot show which cell is missing."""


def tabulate(source: RowSource, mark: DecimalMark, options: ReadOptions, allowance: Allowance) -> Table:
    head = _head(source.records)
    header = find_header(head, source.word, options)
    check_width(header.width)
    columns = _empty_columns(header)
    builders = [ColumnBuilder(allowance, keeps_text(column, options)) for column in columns]
    body = _Body(header, source.word, source.aligned)
    try:
        for block in body.blocks(itertools.chain(head, source.rest(header.width))):
            mark.learn(block, body.place_in_block)
            by_column = block.take(np.arange(len(block)).reshape(-1, header.width).T.ravel())
            rows = len(block) // header.width
            for at, builder in enumerate(builders):
                builder.add(by_column[at * rows : (at + 1) * rows], mark.mark)
    except InputError as error:
        first = [row.cells for row in head if row.line >= header.first_line and row.cells and not row.is_comment][:3]
        for at, column in enumerate(columns):
            column.values = np.array([cells[at].strip() if at < len(cells) else None for cells in first], object)
        raise with_preview(error, columns, f"{source.word} {header.first_line}") from None
    for column, builder in zip(columns, builders, strict=True):
        column.values = builder.finish()
    # Blank lines between all rows are double spacing, not gaps.
    breaks = body.breaks if len(body.breaks) < body.rows - 1 else []
    return Table(columns, body.place, header.notes, np.array(breaks, dtype=np.int64))


def keeps_text(column: Column, options: ReadOptions) -> bool:
    """As numbers, the labels 1.1 and 1.10 would be one, and the date 010203 would lose a digit."""
    exact = [options.trajectory, *(options.trajectory or "").split(","), options.time if options.date_format else None]
    return any(name and loosely(name) == loosely(column.name) for name in exact)


def _head(records: Iterator[CellRow]) -> list[CellRow]:
    head: list[CellRow] = []
    rows = cells = 0
    for record in records:
        if any(map(str.strip, record.cells)):
            head.append(record)
            check_width(len(record.cells))
            rows, cells = rows + (not record.is_comment), cells + len(record.cells)
        elif head and head[-1].cells and not record.is_comment:
            head.append(CellRow(record.line, []))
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


def _is_footer(row: list[str], above: pa.Array) -> bool:
    """Totals, or words on their own. A word such as "mean" that a row above has too is a label."""
    is_remark = len(row) > 1 and kind_of(row[0]) == "text" and not any(row[1:])
    return is_remark or any(_SUMMARY.fullmatch(cell) and not pc.equal(above, cell).true_count for cell in row)


class _Body:
    """The rows under the header, and the line that each came from."""

    def __init__(self, header: Header, word: str, aligned: bool) -> None:
        self._header, self._word, self._aligned = header, word, aligned
        self.rows, self.breaks = 0, array("q")
        # The first row and line of each run of rows on consecutive lines.
        self._run_rows, self._run_lines = array("q"), array("q")
        self._next_line = self._block_start = 0
        self._pieces: list[pa.Array] = []
        self._loose: list[str] = []

    def place(self, row: int) -> str:
        run = bisect_right(self._run_rows, row) - 1
        return f"{self._word} {self._run_lines[run] + row - self._run_rows[run]}"

    def place_in_block(self, cell: int) -> str:
        return self.place(self._block_start + cell // self._header.width)

    def blocks(self, items: Iterable[CellRow | CellBlock]) -> Iterator[pa.Array]:
        """The trimmed cells of whole rows, laid end to end."""
        width = self._header.width
        full, after_gap = max(_BLOCK_CELLS // width, _BLOCK_ROWS), False
        for item in items:
            if isinstance(item, CellRow):
                line, cells, is_comment = item
                if line < self._header.first_line:
                    continue
                if is_comment or not (cells and (cells[0].strip() or any(map(str.strip, cells)))):
                    # A row that was commented out is a missing row.
                    after_gap |= not is_comment or (len(cells) == width and kind_of(cells[-1]) == "value")
                    continue
            if self.rows - self._block_start >= full:
                # The last rows wait for the next block, so that a footer is never cut in two.
                block, waiting = self._gathered(), _FOOTER_ROWS * width
                yield block[:-waiting]
                self._pieces, self._block_start = [block[-waiting:]], self.rows - _FOOTER_ROWS
            if after_gap and self.rows:
                self.breaks.append(self.rows)
            after_gap = False
            self._add(item)
        if len(block := self._without_footer(self._gathered())):
            yield block

    def _add(self, item: CellRow | CellBlock) -> None:
        if item.line != self._next_line:
            self._run_rows.append(self.rows)
            self._run_lines.append(item.line)
        if isinstance(item, CellRow):
            self._loose += item.cells if len(item.cells) == self._header.width else self._fitted(item.line, item.cells)
            count = 1
        else:
            self._pieces += [self._tightened(), item.cells]
            count = len(item.cells) // self._header.width
        self.rows, self._next_line = self.rows + count, item.line + count

    def _tightened(self) -> pa.Array:
        loose, self._loose = self._loose, []
        return pc.utf8_trim_whitespace(pa.array(loose, pa.string()))

    def _gathered(self) -> pa.Array:
        pieces, self._pieces = [*self._pieces, self._tightened()], []
        return pa.concat_arrays(pieces)

    def _without_footer(self, block: pa.Array) -> pa.Array:
        width, rows = self._header.width, self.rows
        while len(block) and _is_footer(block[-width:].to_pylist(), block[:-width]):
            block, self.rows = block[:-width], self.rows - 1
        if self.rows < rows:
            self._header.notes.append(f"The totals or remarks from {self.place(self.rows)} on were left out.")
        return block

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = self._header.width
        if self._aligned or any(map(str.strip, cells[width:])):
            is_worded = not self._header.names and "value" not in map(kind_of, cells)
            raise InputError(
                f"file: {self._word} {line} has {counted(len(cells), 'cell')}, where the table has {width} columns: "
                f"{' | '.join(cells).rstrip()[:80]!r}. "
                + f"If it holds the names, set header to {line}. " * is_worded
                + f"If it is not data, set skip to {line}, or to {line}- for all from there on."
            )
        return cells[:width] + [""] * (width - len(cells))
