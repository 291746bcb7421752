"""The folder or bucket that holds arrays and uploads. A place is a folder in it."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

import structlog
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from chaoscast_registry.errors import StorageFull, Unavailable

if TYPE_CHECKING:
    from obstore.store import RetryConfig

log = structlog.get_logger()

_PIECE_BYTES = 8 * 2**20
_PATIENCE: "RetryConfig" = {"max_retries": 5, "retry_timeout": timedelta(seconds=30)}


class Files:
    def __init__(self, url: str) -> None:
        self.folder = Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None
        self._url = url.rstrip("/")

    @cached_property
    def store(self) -> LocalStore | S3Store:
        return self.at("", create=True)

    def at(self, place: str, *, create: bool = False) -> LocalStore | S3Store:
        if self.folder is not None:
            return LocalStore(self.folder / place, mkdir=create)
        return S3Store.from_url(f"{self._url}/{place}", retry_config=_PATIENCE)

    def paths(self, place: str) -> list[str]:
        with storage_errors():
            return [entry["path"] for entry in self.store.list(place).collect()]

    def read(self, path: str) -> Iterator[bytes]:
        """A file in pieces, each a request of its own, so that no size of file meets the store's timeout."""
        with storage_errors():
            size = self.store.head(path)["size"]
            for start in range(0, size, _PIECE_BYTES):
                yield bytes(self.store.get_range(path, start=start, end=min(start + _PIECE_BYTES, size)))

    def make_durable(self, place: str, parts: Iterable[str] = ("",)) -> None:
        """Put a place on the disk before SQL points to it, so that a power cut cannot leave a row without arrays.

        `parts` are the files or folders in it that are new, if not all of it is.
        """
        if self.folder is None:
            return
        with storage_errors():
            paths: set[Path] = set()
            for part in parts:
                inside = Path(place, part)
                top = self.folder / inside
                paths.update([top, *top.rglob("*")], (self.folder / above for above in inside.parents))
            for path in paths:
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def delete(self, place: str) -> None:
        with storage_errors():
            if self.folder is None:
                self.store.delete(self.paths(place))
            else:
                # Unlike the store's own delete, this also takes empty folders and half-written files.
                while (self.folder / place).exists():
                    with suppress(FileNotFoundError):  # another replica's sweeper is at it too
                        shutil.rmtree(self.folder / place)


@contextmanager
def storage_errors() -> Iterator[None]:
    """Turn the store's errors, which name paths and hosts, into sentences that do not."""
    try:
        yield
    except (BaseError, OSError) as error:
        log.warning("array store unavailable", cause=type(error).__name__)
        # obstore passes on the system's error only as text.
        if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
            raise StorageFull from error
        raise Unavailable("The array store is not available. Try again shortly.") from error
