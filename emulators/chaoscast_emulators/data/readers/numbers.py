"""Cells of text into numbers, a block of rows at a time."""

import re
from array import array
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.data.readers.table import UNIT, Allowance, Text

MISSING = frozenset(["", "na", "n/a", "nan", "-nan", "nat", "<na>", "null", "none", "#n/a", "missing", *"-–—?.", "--"])
_MISSING = pa.array(sorted(MISSING))
_SPACES = " \u00a0\u202f\u2009'’"
DOTTED_MONTH = r"^(?:(?:0[1-9]|1[0-2])\.[12][0-9]{3}|[12][0-9]{3}\.(?:0[1-9]|1[0-2]))$"
# Such as <0.1, 2.5E, 12 ft, 7kg or 5*, but not labels such as 2B or 3rd weir.
_LIKE_A_NUMBER = (
    r"^[\[(<>~≈]?\s*[-+−–]?\s*[$€£¥]?\s*(?:\p{Nd}*[.,]\p{Nd}|\p{Nd}[\p{Nd}\pZ.,'’]*"
    rf"(?:[eEdD][-+−]?\d+| \pL{{1,4}}|{UNIT.pattern})?[^\pL\p{{Nd}}]*$)"
)


def _number(mark: str) -> str:
    """The pattern of a number with this decimal mark, whose thousands may be set apart in any other way."""
    grouping = _SPACES + ("," if mark == "." else ".")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping}][0-9]{{3}})+)"
    return rf"^[-+−–]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eEdD][-+−]?[0-9]+)?$"


_NUMBERS = {mark: _number(mark) for mark in ".,"}
NUMBER = re.compile("|".join([*_NUMBERS.values(), r"(?i:^[-+]?inf(?:inity)?$)"]))


class DecimalMark:
    """A file's one decimal mark: the user's, or else the first that its numbers prove."""

    def __init__(self, given: str | None, customary: str = ".") -> None:
        self.mark: str | None = given
        self._customary = customary

    def learn(self, cells: pa.Array, place: Callable[[int], str]) -> None:
        """`place` says where a cell, by its position, stands in the file."""
        if self.mark:
            return
        marked = pc.match_substring_regex(cells, "[.,]")
        if not marked.true_count:
            return
        fits = {mark: pc.and_(marked, pc.match_substring_regex(cells, _NUMBERS[mark])) for mark in ".,"}
        either = pc.and_(fits["."], fits[","])
        if fits[","].true_count > either.true_count:
            # Among decimal commas, 03.2004 is a month.
            fits["."] = pc.and_not(fits["."], pc.match_substring_regex(cells, DOTTED_MONTH))
        if not any(fit.true_count for fit in fits.values()):
            return
        if max(fit.true_count for fit in fits.values()) > either.true_count:
            self.mark = max(fits, key=lambda mark: fits[mark].true_count)
            return
        doubtful = pc.and_(either, pc.invert(pc.match_substring(cells, self._customary)))
        if doubtful.true_count:
            at = pc.index(doubtful, True).as_py()
            raise InputError(
                f"decimal: {cells[at].as_py()!r} on {place(at)} could have a decimal mark or a thousands mark; "
                "set decimal to '.' or ','."
            )
        self.mark = self._customary


class ColumnBuilder:
    """Holds a column as numbers, and as text from the first block that is not all numbers."""

    def __init__(self, allowance: Allowance, keep_text: bool = False) -> None:
        self._allowance, self._keep_text = allowance, keep_text
        self._numbers = array("d")  # grows in place, where joining blocks would take twice the memory
        self._texts: list[pa.Array] = []
        self.rows = self._filled = self._like_numbers = 0
        self._first_stray: int | None = None

    def add(self, cells: pa.Array, mark: str | None) -> None:
        """`cells` are trimmed."""
        self._allowance.spend(8 * len(cells))
        numbers = None if self._keep_text or self._texts or mark == "," else _plain_numbers(cells)
        if numbers is None:
            cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), _MISSING), None, cells)
            numbers = self._spelled_numbers(cells, mark or ".")
        filled = len(cells) - cells.null_count
        self._like_numbers += pc.match_substring_regex(cells, _LIKE_A_NUMBER).true_count if numbers is None else filled
        if numbers is None or self._texts:
            self._allowance.spend(cells.nbytes)
            self._texts.append(cells)
        else:
            self._numbers.frombytes(numbers.data.cast("B"))
        self.rows += len(cells)
        self._filled += filled

    def finish(self) -> Floats | Text:
        numbers = np.frombuffer(self._numbers)
        if self._first_stray is None:
            return numbers
        texts = [pa.array(numbers, from_pandas=True).cast(pa.string()), *self._texts]
        return Text(pa.chunked_array(texts), self._first_stray, 2 * self._like_numbers >= self._filled)

    def _spelled_numbers(self, cells: pa.Array, mark: str) -> Floats | None:
        stray = 0 if self._keep_text else pc.index(pc.match_substring_regex(cells, _NUMBERS[mark]), False).as_py()
        if stray >= 0:
            if self._first_stray is None:
                self._first_stray = self.rows + stray
            return None
        grouping = _SPACES + ("," if mark == "." else ".")
        for old, new in ((f"[{grouping}+]", ""), (",", "."), ("[−–]", "-"), ("[dD]", "e")):
            cells = pc.replace_substring_regex(cells, old, new)
        return _plain_numbers(cells)


def _plain_numbers(cells: pa.Array) -> Floats | None:
    """Arrow rounds correctly, so the shortest text of a float64 gives that float64 back."""
    try:
        return np.asarray(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None
