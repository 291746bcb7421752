"""A long run, streamed into a dataset. It takes turns with other jobs, going on each time from its last checkpoint."""

import time
from typing import Any

import numpy as np
import structlog
from sqlalchemy import Connection

from chaoscast_emulators.data.forcing import in_brief
from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_registry.arrays import ArrayWriter
from chaoscast_registry.errors import Unavailable
from chaoscast_registry.leases import Checkpoint
from chaoscast_registry.scheduling import TURN_SECONDS
from chaoscast_registry.work import RolloutWork
from chaoscast_workers.attempt import Attempt

log = structlog.get_logger()

_MOST_OVERHEAD = 0.1  # the share of a turn that may go to resuming
_LONGEST_TURN_SECONDS = 20  # as a slow start may also have been an outage
_LOOK_SECONDS = 0.25


def run(attempt: Attempt) -> None:
    registry, claim, began = attempt.registry, attempt.claim, time.monotonic()
    work = RolloutWork.of_job(registry, claim.id)
    saved = registry.leases.checkpoint(claim.id)
    after = registry.datasets.continuation(work.after) if work.after else None
    rollout = Rollout(attempt.emulator(work.model), work.request, saved.content if saved else None, after)
    flushed = saved.position["rows"] if saved and saved.position["place"] == claim.place else None
    writer = registry.datasets.writer(claim.place, claim.id, rollout.schema, rollout.rows, rollout.series, flushed)
    turn = float(np.clip((time.monotonic() - began) / _MOST_OVERHEAD, TURN_SECONDS, _LONGEST_TURN_SECONDS))
    if saved and flushed is None:
        # The attempt that wrote them was lost, and may still be writing there.
        writer.append_from(saved.position["place"], saved.position["rows"])
        log.info("rollout resumed", rows=writer.rows)
    if _stream(attempt, rollout, writer, turn):
        _finish(attempt, work, rollout, writer)


def _stream(attempt: Attempt, rollout: Rollout, writer: ArrayWriter, turn: float) -> bool:
    """Run to the end, or for at least `turn` seconds and until another job waits. Returns whether the run has ended."""
    # Losing a worker costs a lease of waiting anyway, so a checkpoint every half lease is often enough.
    interval = attempt.registry.settings.lease_seconds / 2
    progress, save_at, look_at = attempt.progress(), time.monotonic() + interval, time.monotonic() + turn
    for block in rollout:
        writer.append(block.states, block.forcing)
        progress(rollout.progress)
        if time.monotonic() > look_at:
            if _others_wait(attempt):
                _save(attempt, rollout, writer, ends_turn=True)
                return False
            look_at = time.monotonic() + _LOOK_SECONDS
        if time.monotonic() > save_at:
            _save(attempt, rollout, writer)
            save_at = time.monotonic() + interval
    return True


def _others_wait(attempt: Attempt) -> bool:
    try:
        return attempt.registry.jobs.queue_depth() > 0
    except Unavailable:
        return False


def _save(attempt: Attempt, rollout: Rollout, writer: ArrayWriter, *, ends_turn: bool = False) -> None:
    writer.flush()
    leases = attempt.registry.leases
    checkpoint = Checkpoint({"place": writer.place, "rows": writer.rows}, rollout.checkpoint())

    def store(connection: Connection) -> None:
        leases.save_checkpoint(connection, attempt.claim, checkpoint)
        if ends_turn:
            leases.end_turn(connection, attempt.claim)

    attempt.commit(store)


def _finish(attempt: Attempt, work: RolloutWork, rollout: Rollout, writer: ArrayWriter) -> None:
    fragments = writer.series if writer.rows else 0
    writer.close(np.arange(fragments + 1) * writer.rows, np.full(fragments, rollout.start_time))
    asked = work.request.model_dump(mode="json", exclude={"history", "notes", "doubt", "forcing"}, exclude_none=True)
    asked["forcing"] = in_brief(work.request.forcing)

    def store(connection: Connection) -> dict[str, Any]:
        dataset_id = attempt.registry.datasets.add(
            connection,
            writer,
            name=work.name or str(work.model),
            source={"kind": "rollout", **work.subject(), "after": work.after, **asked, "warnings": summary["warnings"]},
            job_id=attempt.claim.id,
            notes=rollout.notes,
            continuation=continuation,
        )
        return {"dataset": dataset_id, **summary}

    continuation, summary = rollout.checkpoint(), rollout.summary().model_dump(mode="json")
    attempt.succeed(store)
