"""Authentication and authorisation, checked before the body is read."""

import asyncio
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from chaoscast_api.errors import Refusal
from chaoscast_registry.errors import Unavailable
from chaoscast_registry.keys import Key, Keyring, KeyStore

# Pages that hold no data, and probes.
_PUBLIC = re.compile(r"/|/docs|/openapi\.json|/(console|docs)/.*|/v2/health/(live|ready)")
_COMPUTATIONS = re.compile(r"/v1/models/[^/]+/forecasts?|/v2/models/[^/]+(/versions/[^/]+)?/infer")
_PROXY_HEADER = re.compile(rb"(x-)?forwarded.*|via|x-real-ip|(true|x)-client-ip|cf-connecting-ip")
_MAKE_A_KEY = "Its operator can make one with `chaoscast keys create NAME --scope write`."
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::[0-9]+)?")
_KEYRING_SECONDS = 0.1
_DATABASE_SECONDS = 5


class KeyCache:
    """The API keys, cached for a moment. Every request reads them, so this is where a silent database gives 503."""

    def __init__(self, store: KeyStore) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1, "keys")
        self._keyring = Keyring({})
        self._read_at = -float("inf")

    async def keyring(self, max_age: float = _KEYRING_SECONDS) -> Keyring:
        oldest = time.monotonic() - max_age
        if self._read_at < oldest:
            try:
                async with asyncio.timeout(_DATABASE_SECONDS):
                    await asyncio.get_running_loop().run_in_executor(self._thread, self._refresh, oldest)
            except TimeoutError:
                raise Unavailable("The database does not answer. Try again shortly.") from None
        return self._keyring

    def _refresh(self, oldest: float) -> None:
        if self._read_at < oldest:
            began = time.monotonic()
            self._keyring, self._read_at = self._store.keyring(), began


class AuthMiddleware:
    def __init__(self, app: ASGIApp, keys: KeyCache, is_exposed: bool) -> None:
        self._app = app
        self._is_exposed = is_exposed
        self._keys = keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["key"] = await self._admit(scope, Headers(scope=scope))
        await self._app(scope, receive, send)

    async def _admit(self, scope: Scope, headers: Headers) -> Key | None:
        """The request's key, if it needs one."""
        is_public = _PUBLIC.fullmatch(scope["path"])
        is_remote = self._is_exposed or not is_loopback(scope["server"][0])
        foreign = _foreign(headers)
        if is_public and (is_remote or not foreign):
            return None
        keyring = await self._keys.keyring()
        if not (is_remote or keyring.in_force):
            if foreign:
                raise Refusal(403, f"{foreign}: without keys, the service answers only this machine's own requests.")
            if not is_public and (sign := _forwarded(scope)):
                raise Refusal(
                    403, f"{sign}: the request seems to come through a proxy, so the service needs keys. {_MAKE_A_KEY}"
                )
            return None
        return None if is_public else await self._authorise(scope, headers, keyring)

    async def _authorise(self, scope: Scope, headers: Headers, keyring: Keyring) -> Key:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if not keyring.in_force and not (await self._keys.keyring(max_age=0)).in_force:
            raise Refusal(
                401, f"Authorization: other machines can reach this service, and it has no key yet. {_MAKE_A_KEY}"
            )
        if scheme.lower() != "bearer":
            raise Refusal(401, "Authorization: this service needs a key, sent as `Bearer KEY`.")
        secret = secret.strip()
        key = keyring.find(secret) or (await self._keys.keyring(max_age=0)).find(secret)
        if key is None:
            raise Refusal(401, "Authorization: the key is unknown or revoked.")
        if key.scope != "write" and not is_reading(scope):
            raise Refusal(403, "Authorization: this key may only read and forecast; the request needs a write key.")
        return key


def owner_of(scope: Scope) -> str:
    """The name of the request's key, by which work is shared out. It is empty without keys."""
    return str(scope["key"].name) if scope.get("key") else ""


def is_reading(scope: Scope) -> bool:
    """Whether the request changes nothing."""
    if scope["method"] == "POST":
        return bool(_COMPUTATIONS.fullmatch(scope["path"]))
    return scope["method"] in ("GET", "HEAD")


def _foreign(headers: Headers) -> str | None:
    """The header, if any, which shows that a web page from elsewhere made the request."""
    host = headers.get("host", "")
    parts = _HOST.fullmatch(host)
    if parts is None or not is_loopback(parts[1] or parts[2]):
        return "Host"
    return None if headers.get("origin") in (None, f"http://{host}") else "Origin"


def _forwarded(scope: Scope) -> str | None:
    """What shows, if anything, that a proxy passed the request on. A bare nginx adds no header, but speaks HTTP/1.0."""
    if scope.get("http_version") == "1.0":
        return "HTTP/1.0"
    return next((name.decode("latin-1").title() for name, _ in scope["headers"] if _PROXY_HEADER.fullmatch(name)), None)


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    """No name is looked up: whoever owns one can point it at this machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
