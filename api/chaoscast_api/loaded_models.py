"""A cache of loaded emulators."""

import threading
from typing import NamedTuple

from cachetools import LRUCache, cached
from starlette.exceptions import HTTPException

from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.base import InputError
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_registry.models import ModelStore, Resolved

# A stepper may keep its own arrangement of the weights, and even the least model is many Python objects.
_COPIES = 2
_OVERHEAD_BYTES = 2**16


class _Entry(NamedTuple):
    emulator: Emulator
    bytes: int


class LoadedModels:
    """Entries are keyed by the artifact's hash, so none is ever stale. A reference is resolved on every call."""

    def __init__(self, store: ModelStore, most_bytes: int) -> None:
        self._store = store
        cache: LRUCache[str, _Entry] = LRUCache(most_bytes, getsizeof=lambda entry: entry.bytes)
        # With a condition, requests that miss together wait for one load.
        remembered = cached(cache, key=lambda resolved: resolved.digest, condition=threading.Condition())
        self._entry = remembered(self._load)

    def get(self, ref: str) -> tuple[Resolved, Emulator]:
        resolved = self._store.resolve(ref)
        return resolved, self._entry(resolved).emulator

    def _load(self, resolved: Resolved) -> _Entry:
        content = self._store.artifact(resolved)
        try:
            emulator = Emulator.from_artifact(Artifact.from_bytes(content))
        except InputError as error:  # what is stored is no fault of the request's
            raise HTTPException(500, f"The stored model {resolved} cannot be loaded. {error}") from error
        return _Entry(emulator, _COPIES * len(content) + _OVERHEAD_BYTES)
