"""Uploaded files on their way from the API to a worker, which may be on another machine."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from chaoscast_registry import garbage_collection
from chaoscast_registry.database import Database
from chaoscast_registry.files import Files, storage_errors
from chaoscast_registry.tables import new_id

_UNCLAIMED_SECONDS = 6 * 3600


class UploadStore:
    def __init__(self, db: Database, files: Files) -> None:
        self._db = db
        self._files = files

    def stage(self, *contents: BinaryIO | Iterable[bytes]) -> str:
        """Store files in flat memory. Returns the `upload` of `JobStore.submit`; with no job, it is swept later."""
        place = f"uploads/{new_id()}"
        with self._db.write() as connection:
            garbage_collection.mark(connection, place, keep_seconds=_UNCLAIMED_SECONDS)
        try:
            with storage_errors():
                for at, content in enumerate(contents):
                    self._files.store.put(f"{place}/{_name(at)}", content, max_concurrency=4)
            self._files.make_durable(place)
        except BaseException:
            self.discard(place)
            raise
        return place

    def discard(self, upload: str) -> None:
        self._files.delete(upload)
        with self._db.write() as connection:
            garbage_collection.unmark(connection, upload)

    def fetch(self, upload: str, scratch: Path, at: int = 0) -> Path:
        """One of the files on this machine: where it lies, or a copy in the folder `scratch`."""
        if self._files.folder is not None:
            return self._files.folder / upload / _name(at)
        scratch.mkdir(parents=True, exist_ok=True)
        copy = scratch / _name(at)
        with storage_errors(), copy.open("wb") as file:
            file.writelines(self._files.read(f"{upload}/{_name(at)}"))
        return copy


def _name(at: int) -> str:
    return f"file{at or ''}"
