"""What every format's reader gives: columns as the file has them, with no meaning attached yet."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from chaoscast_emulators.base import InputError, Integers
from chaoscast_emulators.data.schema import listing
from chaoscast_emulators.data.spreadsheet import original_cell
from chaoscast_emulators.domains import Layout
from chaoscast_emulators.domains.geometry import Geometry, GriddedVariable

Role: TypeAlias = Literal["variable", "forcing", "time", "index", "trajectory"]
MOST_COLUMNS, MOST_GRID_COLUMNS, _SHOWN_COLUMNS = 100_000, 1_000_000, 14
NOT_DATA = "If that line is not data, set header, skip or footer."

_SYMBOL = (
    r"(?:[kMGhdcmµμun]?(?:m|s|g|Pa|W|V|A|Hz|J|N|L|mol|bar|Ω)|K|[°º]\s?[CFNE]?|deg(?:rees?)?[ _]?[A-Za-z]*|rad|%|‰"
    r"|pp[mb]v?|psu|dB|rpm|min(?:ute)?s?|h|hr|hours?|secs?|seconds?|days?|months?|yr|years?"
    r"|a\.u\.|UTC|kWh|USD|EUR|ft|cfs|mph|psi|nmi|[Vv]olts)"
    r"(?:\^?-?[1-4]|[²³])?"
)
UNIT = re.compile(rf"(?:1/)?{_SYMBOL}(?:[ /*·.]{_SYMBOL})*")
_WITH_UNIT = re.compile(r"(.*?\S)(\s*)(?:\[([^\[\]]+)\]|[(（]([^()（）]+)[)）])", re.DOTALL)


@dataclass(frozen=True)
class Text:
    """The cells of a column that is not all numbers."""

    cells: pa.ChunkedArray
    """Null where empty."""
    first_stray: int
    """The first row that is not a number."""
    meant_as_numbers: bool
    """Whether most cells are numbers, perhaps with a unit or a sign such as <."""

    def __len__(self) -> int:
        return len(self.cells)

    def at(self, row: int) -> str:
        return str(self.cells[int(row)].as_py())[:60]


@dataclass(eq=False)
class Column:
    name: str
    """Empty if the file gives none."""
    values: NDArray[Any] | Text
    """Numbers with NaN, or dates with NaT, where a value is missing; or text."""
    unit: str = ""
    role: Role | None = None
    """The role that the file itself gives it."""
    aliases: tuple[str, ...] = ()
    """Other names that pick it: its whole heading, or the gridded variable that it is a cell of."""
    calendar: str = "standard"
    zone: str = ""
    """Dates that have one are in UTC."""
    cells: GriddedVariable | None = None
    """If it is a gridded variable, whose values are (row, cell)."""

    @property
    def numbers(self) -> NDArray[Any] | None:
        return None if isinstance(self.values, Text) or self.values.dtype.kind == "M" else self.values


@dataclass
class Table:
    columns: list[Column]
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    """Where a row stands in the file, for messages."""
    notes: list[str] = field(default_factory=list)
    breaks: Integers = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    """The rows that follow an empty line."""
    layout: Layout = "vector"
    serial_origin: str = "1899-12-30"
    """The day that a spreadsheet counts from."""
    grid: Geometry | None = None
    """The axes and coordinates of the gridded variables."""

    def __len__(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    def find(self, names: Sequence[str], option: str) -> list[Column]:
        """The columns of these names. An exact spelling wins over one in another case."""
        index: dict[tuple[bool, str], list[Column]] = {}
        for column in self.columns:
            spellings = [column.name, *column.aliases]
            for key in {(True, s) for s in spellings} | {(False, loosely(s)) for s in spellings}:
                index.setdefault(key, []).append(column)
        found = []
        for name in self._rejoined(names, option):
            matches = index.get((True, name)) or index.get((False, loosely(name)))
            if not matches:
                choices = listing([column.name for column in self.columns if column.name])
                raise InputError(f"{option}: the file has no column {name!r}; it has {choices}.")
            if sum(loosely(column.name) == loosely(name) for column in matches) > 1:
                raise InputError(f"{option}: {len(matches)} columns are named {name!r}; rename them to differ.")
            found += matches
        return found

    def find_one(self, name: str, option: str) -> Column:
        first, *others = self.find([name], option)
        if others:
            raise InputError(f"{option}: {name!r} is {len(others) + 1} columns, not one.")
        return first

    def _rejoined(self, names: Sequence[str], option: str) -> Sequence[str]:
        """An option is split at commas, and with it a lone name such as `Temp, air`."""
        if len(names) < 2:
            return names
        parts = [loosely(name) for name in names]
        spellings = [spelling for column in self.columns for spelling in (column.name, *column.aliases)]
        whole = [s for s in spellings if "," in s and [loosely(part) for part in s.split(",")] == parts]
        if whole and {*parts} <= {*map(loosely, spellings)}:
            raise InputError(f"{option}: {whole[0]!r} could be one column or {len(parts)}; rename that column.")
        return whole[:1] or names


class Allowance:
    """The bytes that a file may expand to. Readers spend them before they allocate."""

    def __init__(self, limit: int) -> None:
        self.limit, self._spent = limit, 0

    def spend(self, size: int) -> None:
        self.check(self._spent + size)
        self._spent += size

    def check(self, size: int) -> None:
        if size > self.limit:
            raise InputError(f"file: its content expands past the limit of {self.limit:,} bytes; send less of it.")


def check_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"file: it has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Time must run down the rows."
        )


def with_preview(error: InputError, columns: Sequence[Column], start: str) -> InputError:
    """The refusal, and the first rows as they were understood, since the fault may lie in that."""
    lines = [f"{error}\nFrom {start} on, the file was read as:"]
    for at, column in enumerate(columns[:_SHOWN_COLUMNS]):
        first = column.values.cells[:3].to_pylist() if isinstance(column.values, Text) else column.values[:3]
        first = first[:, 0] if column.cells else first
        shown = ", ".join("(empty)" if cell is None else str(cell).removesuffix(".0")[:26] for cell in first)
        lines.append(f"  {column.name[:40] or f'x{at}'}: {shown}")
    more = len(columns) - _SHOWN_COLUMNS
    return InputError("\n".join(lines + [f"  and {counted(more, 'more column')}"] * (more > 0)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def names_and_units(headings: Sequence[str]) -> list[tuple[str, str]]:
    """Splits `x [m]` and `x (m)`. Brackets that are part of a name stay: `sin(x)`, or `T (in)` beside `T (out)`."""
    whole = [original_cell(heading) for heading in headings]
    parts = [_split(heading) for heading in whole]
    counts = Counter(name for name, _ in parts)
    return [part if counts[part[0]] == 1 else (heading, "") for part, heading in zip(parts, whole, strict=True)]


def _split(heading: str) -> tuple[str, str]:
    if len(heading) < 200 and (match := _WITH_UNIT.fullmatch(heading)):
        unit = (match[3] or match[4]).strip()
        if match[2] or UNIT.fullmatch(unit):
            return match[1], unit
    return heading, ""
