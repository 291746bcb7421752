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

from chaoscast_registry.errors import Damaged, Misconfigured, StorageFull, Unavailable

if TYPE_CHECKING:
    from obstore.store import RetryConfig

log = structlog.get_logger()

_PIECE_BYTES = 8 * 2**20
_REFUSED_KEY = (
    "The array store refuses the service's key. Its operator must check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY "
    "and the key's permissions."
)
_NO_BUCKET = "The array store has no such bucket. The service's operator must check CHAOSCAST_ARRAYS_URL."
_READ_ONLY = "The service may not use the folder of its arrays. Its operator must check the folder's permissions."
# obstore passes on the system's errors and S3's codes only as text.
_FULL = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))
_MISCONFIGURATIONS = {
    "<Code>NoSuchBucket</Code>": _NO_BUCKET,
    "status code: 401": _REFUSED_KEY,
    "status code: 403": _REFUSED_KEY,
    os.strerror(errno.EACCES): _READ_ONLY,
    os.strerror(errno.EROFS): _READ_ONLY,
}


class Files:
    """A request to S3 that meets a 5xx or a broken connection is tried again for `patience` seconds."""

    def __init__(self, url: str, patience: float = 2) -> None:
        self.folder = Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None
        self._url = url.rstrip("/")
        self._retries: RetryConfig = {
            "max_retries": 1_000_000,
            "retry_timeout": timedelta(seconds=patience),
            "backoff": {"max_backoff": timedelta(seconds=min(patience / 2, 2))},
        }

    @cached_property
    def store(self) -> LocalStore | S3Store:
        return self.at("", create=True)

    def at(self, place: str, *, create: bool = False) -> LocalStore | S3Store:
        if self.folder is not None:
            return LocalStore(self.folder / place, mkdir=create)
        return S3Store.from_url(f"{self._url}/{place}", retry_config=self._retries)

    def check(self) -> None:
        """Raise `Unavailable` unless the bucket can be listed now. A folder needs no check."""
        if self.folder is None:
            with storage_errors():
                self._impatient_store.list("probe").collect()

    @cached_property
    def _impatient_store(self) -> S3Store:
        # Any `client_options` here would replace those of the environment, such as AWS_ALLOW_HTTP.
        return S3Store.from_url(self._url, retry_config={"max_retries": 0})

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
        explained = _explained(error)
        log.warning("array store unavailable", cause=type(error).__name__, reason=str(explained))
        raise explained from error


def _explained(error: Exception) -> Unavailable:
    text = str(error)
    if any(words in text for words in _FULL):
        return StorageFull()
    for words, sentence in _MISCONFIGURATIONS.items():
        if words in text:
            return Misconfigured(sentence)
    if isinstance(error, FileNotFoundError) or os.strerror(errno.ENOENT) in text:
        return Damaged()
    return Unavailable("The array store is not available. Try again shortly.")
