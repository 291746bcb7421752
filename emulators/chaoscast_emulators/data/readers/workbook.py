"""Excel workbooks. Formulas are never run: a cell gives the value that was last saved for it."""

import itertools
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import openpyxl

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers.cells import RowSource, tabulate
from chaoscast_emulators.data.readers.header import CellRow, kind_of
from chaoscast_emulators.data.readers.numbers import DecimalMark
from chaoscast_emulators.data.readers.options import ReadOptions
from chaoscast_emulators.data.readers.table import Allowance, Table, loosely
from chaoscast_emulators.data.schema import listing

_SHEET_ROWS = 2**20


def read_table(path: Path, options: ReadOptions, allowance: Allowance) -> Table:
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("file: it is an archive, but not an xlsx workbook; send the table or array inside it.")
        # No member is ever unpacked past its declared size.
        allowance.check(sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that it drops
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            sheet = _chosen_sheet(book.worksheets, options.sheet, allowance)
            filled = (row.line for row in _records(sheet, allowance, None) if row.cells)
            skipped = options.skipped(max(filled, default=0) if options.footer else 0)
            every = _records(sheet, allowance, options.decimal)
            records = (CellRow(row.line, []) if any(row.line in span for span in skipped) else row for row in every)
            source = RowSource("row", records, lambda width: records)
            table = tabulate(source, DecimalMark(options.decimal), options, allowance)
            table.serial_origin = book.epoch.date().isoformat()
            if len(book.worksheets) > 1:
                table.notes.append(f"The data are those of the sheet {sheet.title!r}.")
            return table


def _chosen_sheet(sheets: list[Any], wanted: str | None, allowance: Allowance) -> Any:
    if wanted is not None:
        for sheet in sheets:
            if loosely(sheet.title) == loosely(wanted):
                return sheet
        raise InputError(f"sheet: there is no {wanted!r}; the choices are {listing([s.title for s in sheets])}.")
    tables = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _holds_numbers(sheet, allowance)]
    if len(tables) > 1:
        raise InputError(f"sheet: several hold numbers, so name one of {listing([s.title for s in tables])}.")
    return (tables or sheets)[0]


def _holds_numbers(sheet: Any, allowance: Allowance) -> bool:
    records = itertools.islice(_records(sheet, Allowance(allowance.limit), None), 200)
    with_numbers = (record for record in records if "value" in map(kind_of, record.cells))
    return len(list(itertools.islice(with_numbers, 3))) == 3


def _records(sheet: Any, allowance: Allowance, decimal: str | None) -> Iterator[CellRow]:
    # Some programs declare a wrong size, which would cut rows off or pad them without end.
    sheet.reset_dimensions()
    characters = 0
    for number, row in enumerate(itertools.islice(sheet.iter_rows(values_only=True), _SHEET_ROWS), 1):
        cells = [_text(value, decimal) for value in row]
        # Many cells can share one long string, and one far cell pads its whole row.
        characters += len(cells) + sum(map(len, cells))
        allowance.check(characters)
        while cells and not cells[-1]:
            cells.pop()
        is_comment = bool(cells) and cells[0].startswith("# ")
        yield CellRow(number, [cells[0][2:], *cells[1:]] if is_comment else cells, is_comment)


def _text(value: object, decimal: str | None) -> str:
    if isinstance(value, datetime):
        # A sheet has no plain dates, and one that stands beside a time of day must not bring its own.
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        # A fourth decimal keeps 1.234 from being taken for a thousand.
        text = repr(value)
        return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", decimal or ".")
    return "" if value is None else str(value)
