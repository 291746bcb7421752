"""Follows jobs for all of a process's waiting requests and event streams, with one query between them."""

import asyncio
import contextvars
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from fastapi.concurrency import run_in_threadpool

from chaoscast_registry.jobs import Job, JobStore, no_job

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25
_PAUSE_PER_CPU_SECOND = 20  # however many listen, polling takes about a twentieth of a core at most


@dataclass(eq=False)
class _Listener:
    job: Job
    news: asyncio.Queue[Job | Exception | None] = field(default_factory=asyncio.Queue)


class JobWatch:
    def __init__(self, jobs: JobStore) -> None:
        self.is_stopping = False
        """Set when the process has been told to stop, so that waits and event streams end."""
        self._jobs = jobs
        self._listeners: set[_Listener] = set()
        self._poller: asyncio.Task[None] | None = None
        self._newest_since = 0.0

    async def changes(self, job: Job) -> AsyncGenerator[Job, None]:
        """Each later state of the job, until it has ended or the process stops."""
        listener, self._newest_since = _Listener(job), time.monotonic()
        self._listeners.add(listener)
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll(), context=contextvars.Context())
        try:
            while not job.has_ended and (news := await listener.news.get()) is not None:
                if isinstance(news, Exception):
                    raise news
                yield (job := news)
        finally:
            self._listeners.remove(listener)

    async def _poll(self) -> None:
        """Often just after a listener has come, so that a brief job is seen to end at once."""
        polled_at, cost = time.monotonic(), 0.0
        while self._listeners:
            await asyncio.sleep(_SHORTEST_PAUSE)
            pause = min((time.monotonic() - self._newest_since) / 20, _LONGEST_PAUSE)
            if self.is_stopping:
                for listener in self._listeners:
                    listener.news.put_nowait(None)
            elif time.monotonic() > polled_at + max(pause, _PAUSE_PER_CPU_SECOND * cost):
                cost, polled_at = await self._tell([*self._listeners]), time.monotonic()

    async def _tell(self, listeners: list[_Listener]) -> float:
        """Returns the CPU seconds that the query took."""
        try:
            found, cost = await run_in_threadpool(self._timed_query, {listener.job.id for listener in listeners})
        except Exception as error:
            for listener in listeners:
                listener.news.put_nowait(error)
            return 0.0
        for listener in listeners:
            job = found.get(listener.job.id)
            if job is None:
                listener.news.put_nowait(no_job(listener.job.id))
            elif job != listener.job:
                listener.job = job
                listener.news.put_nowait(job)
        return cost

    def _timed_query(self, job_ids: set[str]) -> tuple[dict[str, Job], float]:
        began = time.thread_time()
        return self._jobs.get_many(job_ids), time.thread_time() - began
