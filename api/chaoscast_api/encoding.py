"""Answers that hold arrays or files."""

import io
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any
from urllib.parse import quote

import numpy as np
import orjson
from starlette.responses import Response, StreamingResponse

from chaoscast_emulators.base import Floats

JSON = "application/json"
NPY = "application/x-npy"
NPZ = "application/x-npz"
CSV = "text/csv"
BINARY = "application/octet-stream"

# orjson holds the GIL, so a large array is written a few milliseconds' worth at a time.
_BLOCK_VALUES = 2**16
_CHUNK_BYTES = 2**20


def json_response(document: Mapping[str, Any]) -> Response:
    return bytes_response(json_pieces(document), JSON)


def bytes_response(pieces: Iterable[bytes], media_type: str, headers: Mapping[str, str] | None = None) -> Response:
    """Whole if it is small, else streamed. An error in the first megabyte or so can still be a proper answer."""
    chunks = _gathered(pieces)
    first = next(chunks)
    if len(first) < _CHUNK_BYTES:
        return Response(first, headers=headers, media_type=media_type)
    return StreamingResponse(chain([first], chunks), headers=headers, media_type=media_type)


def attachment(filename: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(filename, safe='', errors='replace')}"}


def npy_bytes(array: Floats) -> bytes:
    np.save(content := io.BytesIO(), array, allow_pickle=False)
    return content.getvalue()


def npz_bytes(arrays: Mapping[str, Any]) -> bytes:
    np.savez(content := io.BytesIO(), allow_pickle=False, **arrays)
    return content.getvalue()


def json_pieces(value: Any) -> Iterator[bytes]:
    """JSON in which NaN is null, and so is a table's row that holds nothing else. An iterator is a list in blocks."""
    if isinstance(value, dict):
        yield b"{"
        for index, (name, item) in enumerate(value.items()):
            yield b"," * bool(index) + orjson.dumps(name) + b":"
            yield from json_pieces(item)
        yield b"}"
    elif isinstance(value, Iterator):
        yield from _list_pieces(value)
    elif isinstance(value, np.ndarray) and value.ndim <= 2:
        yield from _list_pieces([value])
    elif isinstance(value, np.ndarray) or (isinstance(value, list) and value and isinstance(value[0], dict)):
        yield b"["
        for index, item in enumerate(value):
            yield b"," * bool(index)
            yield from json_pieces(item)
        yield b"]"
    else:
        yield orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def _list_pieces(blocks: Iterable[Floats | list[str]]) -> Iterator[bytes]:
    yield b"["
    for index, text in enumerate(chain.from_iterable(map(_item_texts, blocks))):
        yield b"," * bool(index)
        yield text
    yield b"]"


def _item_texts(block: Floats | list[str]) -> Iterator[bytes]:
    """The block's items, some at a time, without the brackets around them."""
    width = block.shape[1] if isinstance(block, np.ndarray) and block.ndim == 2 else 0
    count = max(1, _BLOCK_VALUES // max(1, width))
    for first in range(0, len(block), count):
        items = block[first : first + count]
        items = np.ascontiguousarray(items) if isinstance(items, np.ndarray) else items
        text = orjson.dumps(items, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        yield text.replace(b"[" + b",".join([b"null"] * width) + b"]", b"null") if width and b"n" in text else text


def _gathered(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Each chunk costs a visit to a thread and a write, so only the last is short."""
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size >= _CHUNK_BYTES:
            yield b"".join(held)
            held, size = [], 0
    yield b"".join(held)
