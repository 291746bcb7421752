"""Bodies that may hold large arrays. The routes read these themselves, away from the event loop."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json
from starlette.requests import Request

from chaoscast_api.encoding import JSON, NPY
from chaoscast_api.errors import Refusal
from chaoscast_emulators.base import InputError


@dataclass(frozen=True)
class Received:
    """JSON, or one array as `.npy` with the other fields in the query."""

    content: bytes
    is_array: bool
    query: Mapping[str, str]

    @classmethod
    async def of(cls, request: Request, *reserved: str) -> Self:
        """The query parameters that are `reserved` are the route's own, and no fields."""
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in (JSON, NPY):
            raise Refusal(415, f"Content-Type: send the body as {JSON}, or its array as {NPY}.")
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


def parse_json(content: bytes) -> Any:
    """NaN is let through, so that validation can name the field that holds it."""
    try:
        return from_json(content, allow_inf_nan=True)
    except ValueError as error:
        raise InputError(f"body: this is not JSON ({error}).") from None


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
