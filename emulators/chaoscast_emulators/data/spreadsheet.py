"""CSV text that a spreadsheet shows, and never runs."""

import re
from collections.abc import Iterable

_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")
_PLAIN = re.compile(r"[\w .\[\]()/%°-]*")


def safe_cell(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def original_cell(text: str) -> str:
    """The inverse of `safe_cell`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def csv_line(cells: Iterable[str | float | None]) -> str:
    """Text is escaped, numbers keep every digit, and `None` is an empty cell."""
    return ",".join(map(_field, cells)) + "\n"


def _field(cell: str | float | None) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else str(cell)
    text = safe_cell(cell)
    # Quoted beyond what commas need, since some locales split cells at semicolons or tabs.
    return text if _PLAIN.fullmatch(text) else '"' + text.replace('"', '""') + '"'
