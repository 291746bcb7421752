"""Following, cancelling and deleting jobs."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse
from pydantic import Field

from chaoscast_api.service import Service, Serving
from chaoscast_api.shapes.common import Listing, Paging
from chaoscast_emulators.base import Strict
from chaoscast_registry.errors import RegistryError
from chaoscast_registry.jobs import Job, Kind, State

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25


class JobFilter(Paging):
    kind: Kind | None = None
    state: State | None = None


class Waiting(Strict):
    wait: float = Field(0, ge=0, le=3600)
    """Answer as soon as the job ends, or after this many seconds."""


def _job(id: str, service: Serving) -> Job:
    return service.registry.jobs.get(id)


async def _poll(service: Service, job: Job, seconds: float = float("inf")) -> AsyncIterator[Job]:
    """Yield the job repeatedly until it ends. The pauses grow, so a long job costs few queries."""
    began = time.monotonic()
    yield job
    while not (job.has_ended or service.is_stopping) and (waited := time.monotonic() - began) < seconds:
        await asyncio.sleep(min(max(waited / 20, _SHORTEST_PAUSE), _LONGEST_PAUSE, seconds - waited))
        yield (job := await run_in_threadpool(service.registry.jobs.get, job.id))


@router.get("")
def list_jobs(wanted: Annotated[JobFilter, Query()], service: Serving) -> Listing[Job]:
    page = service.registry.jobs.list(wanted.limit, wanted.cursor, kind=wanted.kind, state=wanted.state)
    return Listing(items=page.items, next=page.next)


@router.get("/{id}")
async def get_job(
    job: Annotated[Job, Depends(_job)], waiting: Annotated[Waiting, Query()], service: Serving, request: Request
) -> Job:
    async for latest in _poll(service, job, waiting.wait):
        job = latest
        if await request.is_disconnected():
            break
    return job


@router.get("/{id}/events", response_class=EventSourceResponse)
async def follow_job(job: Annotated[Job, Depends(_job)], service: Serving) -> AsyncIterator[Job]:
    """An event for each change, with the job as its data. If the stream closes before the job ends, connect again."""
    told = None
    try:
        async for latest in _poll(service, job):
            if latest != told:
                yield (told := latest)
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
