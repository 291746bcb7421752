"""The stored form of an emulator: a JSON manifest and named arrays, in one safetensors file."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import safetensors.numpy
from pydantic_core import from_json

from chaoscast_emulators.base import InputError, NamedArrays

FORMAT = 1
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Artifact:
    manifest: dict[str, Any]
    arrays: NamedArrays

    def to_bytes(self) -> bytes:
        """Equal artifacts give equal bytes, so `digest` can address them."""
        text = json.dumps({"format": FORMAT, **self.manifest}, sort_keys=True, allow_nan=False)
        arrays = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        return safetensors.numpy.save({**arrays, _MANIFEST: np.frombuffer(text.encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        try:
            # Copies are aligned and writable, as the kernels' signatures require.
            arrays = {name: array.copy() for name, array in safetensors.numpy.load(content).items()}
            manifest = from_json(arrays.pop(_MANIFEST).tobytes(), allow_inf_nan=False)
            stored_format = manifest.pop("format")
        except (safetensors.SafetensorError, KeyError, ValueError, TypeError, AttributeError) as error:
            raise InputError("The file is not a chaoscast model, or it is damaged.") from error
        if stored_format != FORMAT:
            raise InputError(f"The model has format {stored_format}; this chaoscast reads format {FORMAT}.")
        return cls(manifest, arrays)


def prefixed(prefix: str, arrays: NamedArrays) -> NamedArrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def section(arrays: NamedArrays, prefix: str) -> NamedArrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
