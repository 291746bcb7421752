"""A long run, streamed into a dataset. A new attempt goes on from the last checkpoint of the one before."""

import time
from typing import Any

import numpy as np
import structlog
from sqlalchemy import Connection

from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_registry.arrays import ArrayWriter
from chaoscast_registry.leases import Checkpoint
from chaoscast_registry.work import RolloutWork
from chaoscast_workers.attempt import Attempt

log = structlog.get_logger()


def run(attempt: Attempt) -> None:
    registry, claim = attempt.registry, attempt.claim
    work = RolloutWork.of_job(registry, claim.id)
    saved = registry.leases.checkpoint(claim.id)
    after = registry.datasets.continuation(work.after) if work.after else None
    rollout = Rollout(attempt.emulator(work.model), work.request, saved.content if saved else None, after)
    writer = registry.datasets.writer(claim.place, claim.id, rollout.schema, rollout.rows, rollout.series)
    if saved:
        # They are copied because the attempt that wrote them may still be alive.
        writer.append_from(saved.position["place"], saved.position["rows"])
        log.info("rollout resumed", rows=writer.rows)
    _stream(attempt, rollout, writer)
    _finish(attempt, work, rollout, writer)


def _stream(attempt: Attempt, rollout: Rollout, writer: ArrayWriter) -> None:
    # Losing a worker costs a lease of waiting anyway, so a checkpoint every half lease is often enough.
    interval = attempt.registry.settings.lease_seconds / 2
    progress, saved_at = attempt.progress(), time.monotonic()
    for block in rollout:
        writer.append(block.states, block.forcing)
        progress(rollout.progress)
        if time.monotonic() > saved_at + interval:
            _save(attempt, rollout, writer)
            saved_at = time.monotonic()


def _save(attempt: Attempt, rollout: Rollout, writer: ArrayWriter) -> None:
    writer.flush()
    checkpoint = Checkpoint({"place": writer.place, "rows": writer.rows}, rollout.checkpoint())
    attempt.commit(lambda connection: attempt.registry.leases.save_checkpoint(connection, attempt.claim, checkpoint))


def _finish(attempt: Attempt, work: RolloutWork, rollout: Rollout, writer: ArrayWriter) -> None:
    fragments = writer.series if writer.rows else 0
    writer.close(np.arange(fragments + 1) * writer.rows, np.full(fragments, rollout.start_time))
    asked = work.request.model_dump(mode="json", exclude={"history", "forcing"}, exclude_none=True)

    def store(connection: Connection) -> dict[str, Any]:
        dataset_id = attempt.registry.datasets.add(
            connection,
            writer,
            name=str(work.model),
            source={"kind": "rollout", **work.subject(), "after": work.after, **asked},
            job_id=attempt.claim.id,
            notes=rollout.notes,
            continuation=continuation,
        )
        return {"dataset": dataset_id, **summary}

    continuation, summary = rollout.checkpoint(), rollout.summary().model_dump(mode="json")
    attempt.succeed(store)
