"""Submitting a job from a request: idempotency, the log line and the `Location` header."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import orjson
import structlog
from fastapi import Depends, Request, Response
from pydantic import BaseModel

from chaoscast_api.auth import owner_of
from chaoscast_api.service import Serving
from chaoscast_api.shapes.common import IdempotencyKey
from chaoscast_emulators.base import InputError
from chaoscast_registry import Registry
from chaoscast_registry.idempotency import Idempotency
from chaoscast_registry.jobs import Job
from chaoscast_registry.work import Work

log = structlog.get_logger()


@dataclass(frozen=True)
class Submitter:
    registry: Registry
    request: Request
    response: Response
    key: str | None

    def submit(self, body: BaseModel, prepare: Callable[[], Work], attached: Callable[[], bytes] = bytes) -> Job:
        """A retry finds its job before `prepare` checks anything: what the first try named may since be gone.

        `attached` gives a hash of whatever else the request carries.
        """
        described = _canonical(self.request.scope["path"], body)
        idempotency, owner = None, owner_of(self.request.scope)
        if self.key is not None:
            idempotency = Idempotency(self.key, hashlib.sha256(described + attached()).hexdigest(), owner)
        job = self.registry.jobs.replay(idempotency)
        if job is None:
            job = prepare().submit(self.registry, idempotency, self.request.scope["request_id"], owner)
            log.info("job submitted", job_id=job.id, kind=job.kind)
        self.response.headers["Location"] = f"/v1/jobs/{job.id}"
        return job


def _canonical(path: str, body: BaseModel) -> bytes:
    """Only what was given counts, so a retry matches even if an upgrade has changed a default."""
    try:
        return orjson.dumps([path, body.model_dump(mode="json", exclude_unset=True)], option=orjson.OPT_SORT_KEYS)
    except (TypeError, ValueError):
        raise InputError("body: it holds an integer of more than 64 bits, or text that is not Unicode.") from None


async def _submitter(service: Serving, request: Request, response: Response, key: IdempotencyKey = None) -> Submitter:
    return Submitter(service.registry, request, response, key)


Submitting: TypeAlias = Annotated[Submitter, Depends(_submitter)]
