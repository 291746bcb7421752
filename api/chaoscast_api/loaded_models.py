"""A cache of loaded emulators."""

import threading
from typing import NamedTuple

from cachetools import LRUCache, TTLCache, cached
from starlette.exceptions import HTTPException

from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.base import InputError
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_registry.models import ModelStore, Resolved
from chaoscast_registry.names import version_number

# A stepper may keep its own arrangement of the weights, and even the least model is many Python objects.
_COPIES = 2
_OVERHEAD_BYTES = 2**16
_MOST_NUMBERED, _NUMBERED_SECONDS = 1024, 1.0  # for so long, a version that another API has deleted may still answer


class _Entry(NamedTuple):
    emulator: Emulator
    bytes: int


class LoadedModels:
    """Entries are keyed by the artifact's hash, so none is ever stale."""

    def __init__(self, store: ModelStore, most_bytes: int) -> None:
        self._store = store
        self._lock = threading.Condition()  # with a condition, requests that miss together wait for one load
        self._entries: LRUCache[str, _Entry] = LRUCache(most_bytes, getsizeof=lambda entry: entry.bytes)
        self._numbered: TTLCache[str, Resolved] = TTLCache(_MOST_NUMBERED, _NUMBERED_SECONDS)
        self._entry = cached(self._entries, key=lambda resolved: resolved.digest, condition=self._lock)(self._load)

    def get(self, ref: str) -> tuple[Resolved, Emulator]:
        numbered = self._numbered  # taken first, so that what is deleted meanwhile lands in a cache that is dropped
        resolved = self._store.resolve(ref)
        if version_number(ref.partition("@")[2]) is not None:  # an alias may move, but no number is used again
            with self._lock:
                numbered[ref] = resolved
        return resolved, self._entry(resolved).emulator

    def at_hand(self, ref: str) -> tuple[Resolved, Emulator] | None:
        """The same without the database, if this version was asked for by its number a moment ago."""
        with self._lock:
            if (resolved := self._numbered.get(ref)) and (entry := self._entries.get(resolved.digest)):
                return resolved, entry.emulator
        return None

    def delete(self, name: str, version: int | None) -> None:
        self._store.delete(name, version)
        self._numbered = TTLCache(_MOST_NUMBERED, _NUMBERED_SECONDS)

    def _load(self, resolved: Resolved) -> _Entry:
        content = self._store.artifact(resolved)
        try:
            emulator = Emulator.from_artifact(Artifact.from_bytes(content))
        except InputError as error:  # what is stored is no fault of the request's
            raise HTTPException(500, f"The stored model {resolved} cannot be loaded. {error}") from error
        return _Entry(emulator, _COPIES * len(content) + _OVERHEAD_BYTES)
