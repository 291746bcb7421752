"""The lines of a text file: one at a time, or whole chunks at once where nothing in them needs care."""

import io
import itertools
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import webencodings

from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.readers.cells import CellBlock
from chaoscast_emulators.data.readers.header import CellRow
from chaoscast_emulators.data.readers.options import ReadOptions

_CHUNK_BYTES = 2**20
_LONGEST_LINE = 2**22
_SPACES = " \t\r\v\f\x1c\x1d\x1e\x1f"


class Lines(Iterator[str]):
    def __init__(self, file: BinaryIO, options: ReadOptions) -> None:
        last_line = _last_line(file, options.encoding) if options.footer else 0
        self._chunks = _blanked(_chunks(file, options.encoding), options.skipped(last_line))
        self.waiting: deque[str] = deque()
        """Read, and not yet given out. At first, the start of the file."""
        self.number = 0
        """That of the last line given out."""
        while (start := "".join(itertools.islice(self._chunks, 2))).isspace():
            self.number += len(list(io.StringIO(start, newline="")))
        self._queue(start)

    def __next__(self) -> str:
        while not self.waiting:
            self._queue(next(self._chunks))
        self.number += 1
        return self.waiting.popleft()

    def in_bulk(self, records: Iterator[CellRow], delimiter: str, width: int) -> Iterator[CellRow | CellBlock]:
        """The rest of the file. `records`, which reads from these lines, gives what is not plain."""
        while True:
            while self.waiting:
                yield next(records)
            if (text := next(self._chunks, None)) is None:
                return
            if (cells := _plain_cells(text, delimiter, width)) is None:
                self._queue(text)
            else:
                yield CellBlock(self.number + 1, cells)
                self.number += len(cells) // width

    def _queue(self, text: str) -> None:
        self.waiting.extend(io.StringIO(text, newline=""))


def _last_line(file: BinaryIO, encoding: str) -> int:
    lines = (line for text in _chunks(file, encoding) for line in io.StringIO(text, newline=""))
    last = max((number for number, line in enumerate(lines, 1) if line.strip(" \t\r\n,;")), default=0)
    file.seek(0)
    return last


def _blanked(chunks: Iterator[str], skipped: list[range]) -> Iterator[str]:
    """With the skipped lines emptied, so that the others keep their numbers."""
    first = 1
    for text in chunks:
        if ahead := [span for span in skipped if span.stop > first]:
            lines = list(io.StringIO(text, newline=""))
            for span in ahead:
                rows = slice(max(span.start - first, 0), span.stop - first)
                lines[rows] = ["\r\n"] * len(lines[rows])
            first, text = first + len(lines), "".join(lines)
        yield text


def _chunks(file: BinaryIO, encoding: str) -> Iterator[str]:
    """Each holds whole lines."""
    if webencodings.lookup(encoding) is None:
        raise InputError(f"encoding: {encoding!r} is not known; examples are utf-8, windows-1252 and shift_jis.")
    text = ""
    try:
        for piece in webencodings.iter_decode(iter(partial(file.read, _CHUNK_BYTES), b""), encoding, "strict")[0]:
            if "\0" in piece:
                raise InputError("file: it holds NUL bytes, so it is not text, nor is it xlsx, Parquet, NPY or NetCDF.")
            text += piece
            # A CR at the very end may have its LF in the next piece.
            if end := 1 + max(text.rfind("\n"), text.rfind("\r", 0, -1)):
                yield text[:end]
                text = text[end:]
            if len(text) > _LONGEST_LINE:
                raise InputError(
                    f"file: a line is over {_LONGEST_LINE:,} characters long. Time must run down the rows."
                )
    except UnicodeDecodeError as error:
        raise InputError(
            f"encoding: the file is not {encoding} text near {error.object[max(error.start - 20, 0) : error.end]!r}. "
            "Save it as UTF-8, or set encoding; Excel on Windows writes windows-1252."
        ) from None
    yield text.rstrip("\x1a")


def _plain_cells(text: str, delimiter: str, width: int) -> pa.Array | None:
    """The trimmed cells, unless there may be quotes, comments, empty rows or rows of another width."""
    has_marks = any(mark in text for mark in '"#%([') or ("/" in text and "//" in text)
    has_lone_return = "\r" in text and text.count("\r") != text.count("\r\n")
    if has_marks or has_lone_return or not (text.isascii() and text.endswith("\n")):
        return None
    if delimiter == " ":
        rows = pc.ascii_split_whitespace(
            pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten()[:-1])
        )
        cells = rows.flatten() if (rows.value_lengths().to_numpy() == width).all() else None
    else:
        cells = _split(text.encode(), ord(delimiter), width)
    if cells is not None and any(space in text for space in _SPACES.replace(delimiter, "")):
        cells = pc.ascii_trim(cells, _SPACES)
    return cells if cells is not None and pc.binary_length(cells).to_numpy()[::width].all() else None


def _split(content: bytes, delimiter: int, width: int) -> pa.Array | None:
    """The cells, if every line has `width`. This is three times as fast as Arrow's own splitting."""
    letters = np.frombuffer(content, np.uint8)
    is_end = letters == ord("\n")
    ends = np.flatnonzero(is_end | (letters == delimiter))
    if len(ends) != width * np.count_nonzero(is_end) or not is_end[ends[width - 1 :: width]].all():
        return None
    offsets = np.zeros(2 * len(ends), np.int32)  # each cell, and then what parts it from the next
    offsets[1::2], offsets[2::2] = ends, ends[:-1] + 1
    pieces = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(content))
    return pieces.take(np.arange(0, len(pieces), 2))
