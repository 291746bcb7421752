"""HTTP to the service: keys, retries, and errors turned into sentences."""

import io
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from time import sleep
from typing import Any, TypeAlias
from urllib.parse import quote

import httpx
import numpy as np

from chaoscast.errors import ChaoscastError, Conflict, NotAuthorized, NotFound, Refused, Unavailable
from chaoscast.options import given

Record: TypeAlias = dict[str, Any]
"""A JSON object, as the service sent it."""

DEFAULT_URL = "http://127.0.0.1:8000"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_TRANSIENT = (429, 502, 503, 504)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0
_PAGE = 100


def route(*segments: str) -> str:
    """A path under `/v1`. Each segment stays one segment: a server reads even an escaped slash as a slash."""
    for segment in segments:
        if segment in ("", ".", "..") or "/" in segment:
            raise NotFound(f"{segment!r} is not a name or an id.")
    return "/".join(["/v1", *(quote(segment, safe="@") for segment in segments)])


class Transport:
    """A request that meets a broken connection or a busy service is retried."""

    def __init__(self, url: str | None, key: str | None, timeout: float, retries: int) -> None:
        self.url = (url or os.environ.get("CHAOSCAST_URL") or DEFAULT_URL).rstrip("/")
        self._key = (os.environ.get("CHAOSCAST_KEY", "") if key is None else key).strip()
        self._retries = max(retries, 0)
        if not (self._key.isascii() and self._key.isprintable()):
            raise NotAuthorized("The key holds characters that no chaoscast key has; copy it again.")
        address = _address(self.url)
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else None,
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
            trust_env=address.host not in _LOOPBACK,  # a proxy cannot reach this machine's loopback
        )

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: Any) -> Any:
        return self._json(self.send("GET", path, params=given(**query)))

    def call(self, method: str, path: str, body: Mapping[str, Any] | None = None, **request: Any) -> Any:
        """A change or a computation. Its retries carry one idempotency key, so they start one job between them."""
        headers = {"Idempotency-Key": uuid.uuid4().hex}
        if body is not None:
            headers["Content-Type"] = "application/json"
            request["content"] = _encoded(body)
        return self._json(self.send(method, path, headers=headers, **request))

    def arrays(self, path: str, body: Mapping[str, Any]) -> Record:
        """A computation whose answer is arrays and a summary. As JSON, large ones would take far longer."""
        headers = {"Content-Type": "application/json"}
        response = self.send("POST", path, content=_encoded(body), headers=headers, params={"format": "npz"})
        with np.load(io.BytesIO(response.content)) as archive:
            arrays = dict(archive)
        return {**json.loads(arrays.pop("summary").item()), **arrays}

    def pages(self, path: str, limit: int | None, **query: Any) -> Iterator[Record]:
        """The items of a list, newest first."""
        cursor, count = None, 0
        while limit is None or count < limit:
            page = self.get(path, limit=_PAGE if limit is None else min(_PAGE, limit - count), cursor=cursor, **query)
            yield from page["items"]
            cursor, count = page["next"], count + len(page["items"])
            if cursor is None:
                return

    def save(self, path: str, target: str | os.PathLike[str], **query: Any) -> Path:
        """Stream an answer to a file. A broken download leaves an earlier file as it was."""
        if (target := Path(target).expanduser()).is_dir():
            raise Refused(f"{target} is a folder; name a file to save.")
        partial = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}.part")
        if not target.parent.is_dir():
            raise Refused(f"There is no folder {target.parent} to save {target.name} in.")
        try:
            self.send("GET", path, params=given(**query), into=partial)
            return partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def send(self, method: str, path: str, *, into: Path | None = None, **request: Any) -> httpx.Response:
        may_have_landed = False
        for attempt in range(self._retries + 1):
            pause = _FIRST_PAUSE * 2**attempt
            try:
                response = self._send_once(method, path, into, request)
            except httpx.TransportError as error:
                failure: ChaoscastError = Unavailable(self._explain(error))
                may_have_landed |= not isinstance(error, httpx.ConnectError)
            else:
                already_deleted = method == "DELETE" and may_have_landed and response.status_code == 404
                if response.is_success or already_deleted:
                    return response
                failure = self._error(response)
                if response.status_code not in _TRANSIENT:
                    break
                may_have_landed |= response.status_code in (502, 504)
                asked = response.headers.get("Retry-After", "")
                pause = max(pause, int(asked)) if asked.isdecimal() else pause
            if attempt == self._retries:
                break
            sleep(min(pause, _LONGEST_PAUSE))
        raise failure

    def _send_once(self, method: str, path: str, into: Path | None, request: Record) -> httpx.Response:
        with self._http.stream(method, path, **request) as response:
            if into is None or not response.is_success:
                response.read()
            else:
                with into.open("wb") as file:
                    file.writelines(response.iter_bytes())
        return response

    def _json(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise Unavailable(f"What answers at {self.url} is not a chaoscast service: it sent no JSON.") from None

    def _explain(self, error: httpx.TransportError) -> str:
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return (
                f"No chaoscast service answers at {self.url} ({error}). "
                "Start one with `chaoscast serve`, or set CHAOSCAST_URL to where it runs."
            )
        if isinstance(error, httpx.TimeoutException):
            return f"The service at {self.url} did not answer within {self._http.timeout.read:g} s."
        return f"The connection to the service at {self.url} broke: {error}"

    def _error(self, response: httpx.Response) -> ChaoscastError:
        status = response.status_code
        if status == 401:
            fault = "does not accept this key" if self._key else "needs a key"
            return NotAuthorized(f"The service at {self.url} {fault}. Set CHAOSCAST_KEY, or pass `key`.")
        if not response.headers.get("Content-Type", "").startswith("application/problem+json"):
            return Unavailable(
                f"{self.url} answered {status} {response.reason_phrase}, and not as a chaoscast service does. "
                "Check the address, and any proxy in between."
            )
        kinds = {403: NotAuthorized, 404: NotFound, 409: Conflict, 429: Unavailable}
        kind: type[ChaoscastError] = kinds.get(status, Unavailable if status >= 500 else Refused)
        return kind(response.json()["detail"])


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
        if address.scheme in ("http", "https") and address.host:
            return address
    except httpx.InvalidURL:
        pass
    raise Refused(f"{url!r} is not the address of a service; it should look like {DEFAULT_URL}.")


def _encoded(body: Mapping[str, Any]) -> bytes:
    """JSON from the values that scientists hold: numpy numbers, arrays, ranges and dates."""
    members = []
    for field, value in body.items():
        try:
            members.append(f"{json.dumps(field)}:{json.dumps(value, allow_nan=False, default=_plain)}")
        except ValueError:
            raise Refused(f"{field}: NaN and infinity cannot be sent. An open bound is None.") from None
        except TypeError as error:
            raise Refused(f"{field}: {error}.") from None
    return f"{{{','.join(members)}}}".encode()


def _plain(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        return str(value)
    if hasattr(value := getattr(value, "start_time", value), "isoformat"):  # a period stands for its start
        return value.isoformat()
    if isinstance(value, range):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be sent")
