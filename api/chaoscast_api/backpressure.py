"""Middleware that bounds what a client can make the API hold: large bodies, unread answers and stalled transfers."""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import ExitStack
from contextvars import ContextVar
from http import HTTPStatus
from typing import TypeVar

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chaoscast_api.auth import is_reading, owner_of
from chaoscast_api.errors import Refusal
from chaoscast_api.memory_budget import MemoryBudget
from chaoscast_registry.limits import Limits

Result = TypeVar("Result")

STREAM_BYTES = 12 * 2**20
"""What a streamed answer holds at a time: a block of rows, and its text."""
_UPLOADS = re.compile(r"/v1/datasets|/v1/models/[^/]+/versions")
_PIECE_BYTES = 2**18  # about what the server buffers for any connection, so less than this is not counted


class BackpressureMiddleware:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app = app
        self.limits = limits
        # Two budgets, or requests that held their bodies could all be waiting for room for their answers.
        self.bodies, self.answers = (MemoryBudget(limits.buffered_bytes, limits.stall_seconds / 2) for _ in range(2))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        with ExitStack() as held:
            transfer = Transfer(self, scope, receive, send, held)
            held.callback(TRANSFER.reset, TRANSFER.set(transfer))
            return await self._app(scope, transfer.receive, transfer.send)


class Transfer:
    """One request's traffic with its client. What it takes from the budgets is `held` until the request ends."""

    def __init__(
        self, shared: BackpressureMiddleware, scope: Scope, receive: Receive, send: Send, held: ExitStack
    ) -> None:
        self.owner = owner_of(scope)
        self._shared, self._scope, self._receive, self._send, self._held = shared, scope, receive, send, held
        headers = Headers(scope=scope)
        is_upload = _UPLOADS.fullmatch(scope["path"]) and headers.get("content-type", "").startswith("multipart/")
        self._limit = "upload_bytes" if is_upload else "request_bytes"
        self._allowed: int = getattr(shared.limits, self._limit)
        self._declared = int(headers.get("content-length", 0))
        self._received = self._reserved = 0
        self._is_admitted = bool(is_upload)  # an upload goes to the disk
        self._is_complete = False
        self._check_size(self._declared)

    async def reserve(self, size: int) -> None:
        """Wait for room for an answer of this many bytes, before it is made."""
        if size > _PIECE_BYTES:
            self._held.callback(await self._shared.answers.take(self.owner, size))
            self._reserved += size

    async def unless_disconnected(self, work: Awaitable[Result]) -> Result:
        """Cancel the work if the client leaves first. The body must have been read, or be of no use."""
        working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(self._disconnection())
        try:
            await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                leaving.result()
                raise ClientDisconnect
            return working.result()
        finally:
            working.cancel()
            leaving.cancel()

    async def receive(self) -> Message:
        if self._is_complete:
            return await self._receive()
        if not self._is_admitted and max(self._declared, self._received) > _PIECE_BYTES:
            self._held.callback(await self._shared.bodies.take(self.owner, self._declared or self._allowed))
            self._is_admitted = True
        seconds = self._shared.limits.stall_seconds
        try:
            async with asyncio.timeout(seconds):
                message = await self._receive()
        except TimeoutError:
            detail = f"body: none of it came for {seconds:g} seconds, which is the limit stall_seconds."
            raise Refusal(408, detail, {"Connection": "close"}) from None
        self._received += len(message.get("body", b""))
        self._check_size(self._received)
        self._is_complete = not message.get("more_body")
        return message

    async def send(self, message: Message) -> None:
        """The server waits for the client only between messages, so a large one is cut into pieces."""
        if message["type"] == "http.response.start" and message["status"] == HTTPStatus.OK:
            self._count_answer(Headers(raw=message["headers"]))
        body = message.get("body", b"")
        if len(body) <= _PIECE_BYTES:
            return await self._send_in_time(message)
        for start in range(0, len(body), _PIECE_BYTES):
            more = message.get("more_body", False) or start + _PIECE_BYTES < len(body)
            await self._send_in_time({**message, "body": body[start : start + _PIECE_BYTES], "more_body": more})
        return None

    async def _send_in_time(self, message: Message) -> None:
        try:
            async with asyncio.timeout(self._shared.limits.stall_seconds):
                await self._send(message)
        except TimeoutError:
            raise ClientDisconnect from None

    def _count_answer(self, headers: Headers) -> None:
        """A large answer for which no room was reserved. One that reports a change is sent whatever its size."""
        size = int(headers.get("content-length", STREAM_BYTES))
        is_events = headers.get("content-type", "").startswith("text/event-stream")
        if size > _PIECE_BYTES and not (self._reserved or is_events) and is_reading(self._scope):
            self._held.callback(self._shared.answers.take_now(self.owner, size))

    def _check_size(self, size: int) -> None:
        if size > self._allowed:
            allowed = Limits.spell(self._limit, self._allowed)
            raise Refusal(413, f"body: it is larger than {allowed}, the limit {self._limit}.")

    async def _disconnection(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass


TRANSFER: ContextVar[Transfer] = ContextVar("transfer")
"""That of the request being served."""


async def reserve_stream() -> None:
    """A dependency of the routes that stream their answer."""
    transfer = TRANSFER.get()
    await transfer.unless_disconnected(transfer.reserve(STREAM_BYTES))
