"""Following, cancelling and deleting jobs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.sse import EventSourceResponse
from pydantic import Field

from chaoscast_api.backpressure import TRANSFER
from chaoscast_api.service import Serving
from chaoscast_api.shapes.common import Listing, Paging
from chaoscast_emulators.base import Strict
from chaoscast_registry.errors import RegistryError
from chaoscast_registry.jobs import Job, Kind, State

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


class JobFilter(Paging):
    kind: Kind | None = None
    state: State | None = None


class Waiting(Strict):
    wait: float = Field(0, ge=0, le=3600)
    """Answer as soon as the job ends, or after this many seconds."""


def _job(id: str, service: Serving) -> Job:
    return service.registry.jobs.get(id)


@router.get("")
def list_jobs(wanted: Annotated[JobFilter, Query()], service: Serving) -> Listing[Job]:
    page = service.registry.jobs.list(wanted.limit, wanted.cursor, kind=wanted.kind, state=wanted.state)
    return Listing(items=page.items, next=page.next)


@router.get("/{id}")
async def get_job(job: Annotated[Job, Depends(_job)], waiting: Annotated[Waiting, Query()], service: Serving) -> Job:
    async def follow() -> Job:
        latest = job
        with suppress(TimeoutError):
            async with asyncio.timeout(waiting.wait):
                async for change in service.job_watch.changes(job):
                    latest = change
        return latest

    return await TRANSFER.get().unless_disconnected(follow()) if waiting.wait and not job.has_ended else job


@router.get("/{id}/events", response_class=EventSourceResponse)
async def follow_job(job: Annotated[Job, Depends(_job)], service: Serving) -> AsyncIterator[Job]:
    """An event for each change, with the job as its data. If the stream closes before the job ends, connect again."""
    yield job
    try:
        async with aclosing(service.job_watch.changes(job)) as changes:
            async for change in changes:
                yield change
    except RegistryError:
        return  # the status has been sent; the next connection is told the cause


@router.post("/{id}/cancel")
def cancel_job(id: str, service: Serving) -> Job:
    """Running work stops within moments. A job that has ended stays as it is."""
    return service.registry.jobs.cancel(id)


@router.delete("/{id}", status_code=204)
def delete_job(id: str, service: Serving) -> None:
    """Forget a job that has ended, and its idempotency key. What it made stays."""
    service.registry.jobs.delete(id)
