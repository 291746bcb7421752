"""The outermost middleware. It gives a request its id, answers unhandled errors, and writes metrics and the log."""

import re
import secrets
import time
from http import HTTPMethod

import structlog
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chaoscast_api import errors
from chaoscast_api.auth import is_reading
from chaoscast_api.metrics import Metrics

log = structlog.get_logger()

_VALID_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_SLOW_SECONDS = 1
_METHODS = frozenset(HTTPMethod)
# No data that the API sends, such as a figure in SVG, may run a script or load anything.
_POLICY = (
    b"content-security-policy",
    b"default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
)
_NO_SNIFFING = b"x-content-type-options", b"nosniff"


class RequestMiddleware:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 0
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = scope["request_id"] = given if _VALID_ID.fullmatch(given) else secrets.token_hex(8)
        structlog.contextvars.bind_contextvars(request_id=request_id)

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode()), _NO_SNIFFING]
                if scope["path"].startswith(("/v1", "/v2")):
                    message["headers"].append(_POLICY)
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except Exception as error:
            if status and isinstance(error, ClientDisconnect):
                log.warning("answer not read")
            elif status:
                # The server drops a connection whose answer is unfinished, so no client takes it for whole.
                log.error("answer cut short", exc_info=error)
            else:
                await errors.answer(error, scope)(scope, receive, send_with_headers)
        return self._record(scope, status, time.perf_counter() - began, is_traced=request_id == given)

    def _record(self, scope: Scope, status: int, seconds: float, is_traced: bool) -> None:
        """Only the route's pattern is kept: a path or query may hold anything, and would make labels without end."""
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.requests.labels(method, route, status).inc()
        self._metrics.request_seconds.labels(method, route).observe(seconds)
        # Polls, probes and quick forecasts would drown the rest, and a line costs a tenth of a short forecast.
        is_routine = status < 400 and is_reading(scope) and (method == "GET" or seconds < _SLOW_SECONDS)
        if is_traced or not is_routine:
            key = {"key": scope["key"].name} if scope.get("key") else {}
            log.info("request", method=method, route=route, status=status, ms=round(1000 * seconds, 1), **key)
