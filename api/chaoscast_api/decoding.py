"""Request bodies. Any may be large, so they are read here and away from the event loop, and not by FastAPI."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
from fastapi import Depends
from numpy.typing import NDArray
from pydantic import BaseModel
from pydantic_core import from_json
from starlette.requests import Request

from chaoscast_api.encoding import JSON, NPY
from chaoscast_api.errors import Refusal, validated
from chaoscast_api.service import Serving
from chaoscast_emulators.base import InputError

# Validation spends time and memory on each wrong item, except in these arrays and a forcing's, where it stops at one.
_ARRAYS = ("history", "histories", "data", "past", "values", "times")
_MOST_ITEMS = 500_000
# The parser holds the GIL throughout. This many values take it some tenths of a second, and a list takes as long as 3.
_MOST_VALUES, _VALUES_PER_LIST = 5_000_000, 3


@dataclass(frozen=True)
class Received:
    """JSON, or one array as `.npy` with the other fields in the query."""

    content: bytes
    is_array: bool
    query: Mapping[str, str]

    @classmethod
    async def of(cls, request: Request, *reserved: str, npy: bool = True) -> Self:
        """The query parameters that are `reserved` are the route's own, and no fields."""
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type != JSON and not (npy and media_type == NPY):
            raise Refusal(415, f"Content-Type: send the body as {JSON}" + (f", or its array as {NPY}." if npy else "."))
        query = {name: value for name, value in request.query_params.items() if name not in reserved}
        if query and media_type == JSON:
            raise InputError(f"{next(iter(query))}: there is no such query parameter; fields go in the JSON body.")
        return cls(await request.body(), media_type == NPY, query)

    def fields(self, array_field: str) -> Any:
        if not self.is_array:
            return parse_json(self.content)
        if array_field in self.query:
            raise InputError(f"{array_field}: the body is this array, so the query cannot give it too.")
        return {name: _query_value(text) for name, text in self.query.items()} | {array_field: _array(self.content)}


def json_body(model: type[BaseModel]) -> Any:
    """The annotation of a route's body. `openapi.own_body` documents it."""

    async def read(request: Request, service: Serving) -> BaseModel:
        received = await Received.of(request, npy=False)
        return await service.pools.read(lambda: validated(model, parse_json(received.content)), len(received.content))

    return Depends(read)


def parse_json(content: bytes) -> Any:
    """NaN is let through, so that validation can name the field that holds it."""
    if _VALUES_PER_LIST * len(content) > _MOST_VALUES and _count_values(content) > _MOST_VALUES:
        raise Refusal(
            413,
            f"body: JSON may hold {_MOST_VALUES:,} values, with each row counted as {_VALUES_PER_LIST} more. "
            f"Send a large history as {NPY}.",
        )
    try:
        document = from_json(content, allow_inf_nan=True)
    except ValueError as error:
        raise InputError(f"body: this is not JSON ({error}).") from None
    if len(content) > _MOST_ITEMS and any(islice(_items(document), _MOST_ITEMS, None)):
        raise InputError(f"body: apart from its histories and forcings, it may hold {_MOST_ITEMS:,} values at most.")
    return document


def _count_values(content: bytes) -> int:
    """Without parsing, so punctuation inside a string counts too. A string or a name costs as much as two lists."""
    return content.count(b",") + _VALUES_PER_LIST * sum(content.count(mark) for mark in (b"[", b"{", b'"'))


def _items(value: Any, field: str = "") -> Iterator[bool]:
    """True for each value that is validated by itself."""
    yield True
    if isinstance(value, list):
        for item in value:
            yield from _items(item, field)
    elif isinstance(value, dict):
        for name, item in value.items():
            is_array = isinstance(item, list) and (name in _ARRAYS or field == "forcing")
            if is_array and name == "histories":  # a labelled one has fields of its own
                yield from _items([each for each in item if isinstance(each, dict)])
            yield from _items(None if is_array else item, name)


def _query_value(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:
        return text


def _array(content: bytes) -> NDArray[Any]:
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception:  # numpy's reading of a damaged header fails in many ways
        raise InputError("body: this is not an .npy file of numbers, or it is cut short.") from None
    return array[:, None] if array.ndim == 1 else array
