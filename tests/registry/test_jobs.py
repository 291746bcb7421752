from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event, update

from chaoscast_emulators.base import InputError
from chaoscast_registry.database import Now
from chaoscast_registry.errors import InUse, LeaseLost, NotFound, QueueFull
from chaoscast_registry.idempotency import Idempotency
from chaoscast_registry.jobs import Dependencies
from chaoscast_registry.leases import Checkpoint, JobPart
from chaoscast_registry.tables import jobs
from tests.support.stores import open_registry, submit, succeed


def edit(registry, job_id, **values):
    with registry.db.write() as connection:
        connection.execute(update(jobs).where(jobs.c.id == job_id).values(values))


def go_silent(registry, claim):
    edit(registry, claim.id, lease_until=Now() - 1)
    assert registry.leases.expire() == [claim]


def split(registry, count):
    job = submit(registry)
    registry.leases.split(registry.leases.claim(), [JobPart("trial", {"index": i}, 1 / count) for i in range(count)])
    return job


def test_a_job_from_submission_to_deletion(registry):
    job = submit(registry)
    assert (job.state, job.progress, job.started_at) == ("queued", 0, None)
    claim = registry.leases.claim()
    assert (claim.id, registry.leases.claim(), registry.leases.expire()) == (job.id, None, [])
    assert registry.jobs.payload(job.id) == {"asked": "training"}
    registry.leases.renew(claim, 0.4)
    registry.leases.renew(claim, 0.1)
    assert registry.jobs.get(job.id).progress == 0.4
    with pytest.raises(InUse, match="still running"):
        registry.jobs.delete(job.id)
    succeed(registry, claim, answer=0.1 + 0.2)
    done = registry.jobs.cancel(job.id)
    assert (done.state, done.progress, done.result) == ("succeeded", 1, {"answer": 0.1 + 0.2})
    assert done.created_at <= done.started_at <= done.finished_at
    registry.jobs.delete(job.id)
    with pytest.raises(NotFound):
        registry.jobs.get(job.id)


def test_a_payload_comes_back_exactly(registry):
    payload = {"seed": 10**30 + 1, "z": [5e-324, 0.1 + 0.2, 1.7976931348623157e308], "a": "a\0σ"}
    job = registry.jobs.submit("simulation", payload, {}, Dependencies())
    assert list(registry.jobs.payload(job.id).items()) == list(payload.items())


def test_racing_workers_claim_each_job_once(registry):
    submitted = [submit(registry).id for _ in range(30)]
    with ThreadPoolExecutor(6) as pool:
        claimed = pool.map(lambda _: [claim.id for claim in iter(registry.leases.claim, None)], range(6))
    assert sorted(job for batch in claimed for job in batch) == sorted(submitted)


def test_brief_jobs_pass_long_ones_but_cannot_starve_them(registry):
    old, training, upload = submit(registry), submit(registry), submit(registry, "upload")
    edit(registry, old.id, turn=Now() - 3600)
    assert [claim.id for claim in iter(registry.leases.claim, None)] == [old.id, upload.id, training.id]


def test_an_attempt_that_lost_its_lease_can_write_nothing(registry):
    job = submit(registry)
    first = registry.leases.claim()
    go_silent(registry, first)
    second = registry.leases.claim()
    assert first.place != second.place
    leases = registry.leases
    for write in (
        lambda: leases.renew(first, 0.5),
        lambda: succeed(registry, first),
        lambda: leases.fail(first, "No."),
        lambda: leases.release(first),
        lambda: leases.split(first, [JobPart("trial", {}, 1)]),
    ):
        with pytest.raises(LeaseLost):
            write()
    succeed(registry, second, by="second")
    assert registry.jobs.get(job.id).result == {"by": "second"}


def test_three_lost_attempts_fail_a_job_but_released_ones_are_free(registry):
    job = submit(registry)
    for _ in range(4):
        registry.leases.release(registry.leases.claim())
    for _ in range(3):
        assert registry.jobs.get(job.id).state == "running"
        go_silent(registry, registry.leases.claim())
    failed = registry.jobs.get(job.id)
    assert (failed.state, registry.leases.claim()) == ("failed", None)
    assert "3 times" in failed.error


def test_racing_retries_make_one_job(registry):
    key = Idempotency("once", "this body")
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: submit(registry, idempotency=key).id, range(8)))) == 1
    assert len(registry.jobs.list().items) == 1
    with pytest.raises(InputError, match="Idempotency-Key"):
        submit(registry, idempotency=Idempotency("once", "another body"))


def test_a_full_queue_refuses_new_jobs_but_answers_retries(empty):
    with open_registry(**empty, limits={"queued_jobs": 2}) as registry:
        key = Idempotency("once", "body")
        first, _ = submit(registry, idempotency=key), submit(registry)
        with pytest.raises(QueueFull, match="queued_jobs"):
            submit(registry)
        assert submit(registry, idempotency=key).id == first.id
        registry.leases.claim()
        assert submit(registry).state == "queued"


def test_the_last_part_to_end_queues_its_parent_once(registry):
    job = split(registry, 8)
    claims = list(iter(registry.leases.claim, None))
    assert [registry.jobs.payload(claim.id)["index"] for claim in claims] == list(range(8))
    registry.leases.fail(claims[0], "It broke.")
    registry.leases.renew(claims[1], 0.5)
    assert registry.jobs.get(job.id).progress == 1.5 / 8
    assert registry.leases.claim() is None
    with ThreadPoolExecutor(7) as pool:
        list(pool.map(lambda claim: succeed(registry, claim), claims[1:]))
    assert [claim.id for claim in iter(registry.leases.claim, None)] == [job.id]
    assert [part.error for part in registry.jobs.parts(job.id)] == ["It broke."] + [None] * 7


def test_parts_are_hidden_and_end_with_a_cancelled_parent(registry):
    job = split(registry, 3)
    part = registry.leases.claim()
    assert [listed.id for listed in registry.jobs.list().items] == [job.id]
    assert [(tally.kind, tally.count) for tally in registry.jobs.tallies()] == [("training", 1)]
    with pytest.raises(NotFound):
        registry.jobs.cancel(part.id)
    assert registry.jobs.cancel(job.id).state == "cancelled"
    assert registry.leases.claim() is None
    with pytest.raises(LeaseLost):
        registry.leases.renew(part, 0)


def test_giving_up_spares_the_parts_that_have_begun(registry):
    job = split(registry, 4)
    first, second = registry.leases.claim(), registry.leases.claim()
    registry.leases.give_up_parts(second, "Too late.")
    assert (registry.leases.claim(), registry.leases.has_saved_part(job.id)) == (None, False)
    with registry.leases.fenced(first) as connection:
        registry.leases.save_checkpoint(connection, first, Checkpoint({}, b"\0model"))
        registry.leases.succeed(connection, first, {})
    assert registry.leases.has_saved_part(job.id)
    assert [part.error for part in registry.jobs.parts(job.id)] == [None] + ["Too late."] * 3
    assert registry.leases.checkpoint(first.id).content == b"\0model"
    succeed(registry, registry.leases.claim())
    assert registry.leases.checkpoint(first.id) is None


def test_a_budget_counts_overlapping_parts_once_and_waiting_not_at_all(registry):
    job = split(registry, 4)
    edit(registry, job.id, seconds=1)
    for part, (began, ended) in zip(registry.jobs.parts(job.id), [(100, 110), (102, 104), (200, 205)], strict=False):
        edit(registry, part.id, claimed_at=began, finished_at=ended)
    assert registry.leases.seconds_running(job.id) == 1 + 10 + 5
    died = registry.jobs.parts(job.id)[-1]
    edit(registry, died.id, claimed_at=300, lease_until=302 + registry.settings.lease_seconds)
    assert registry.leases.seconds_running(job.id) == 1 + 10 + 5 + (2 + 3)


def test_pages_hold_still_while_jobs_come_and_go(registry):
    ids = [submit(registry, kind).id for kind in ("upload", "training") * 3]
    first = registry.jobs.list(limit=4)
    submit(registry)
    registry.jobs.cancel(ids[2])
    registry.jobs.delete(ids[2])
    second = registry.jobs.list(limit=2, cursor=first.next)
    assert ([job.id for job in first.items + second.items], second.next) == (ids[::-1], None)
    assert [job.id for job in registry.jobs.list(kind="upload", state="queued").items] == [ids[4], ids[0]]
    for cursor in ("", "-1", "9" * 30, "٣"):
        with pytest.raises(InputError, match="cursor"):
            registry.jobs.list(cursor=cursor)


def test_no_query_of_a_jobs_life_reads_or_sorts_the_whole_table(tmp_path):
    with open_registry(home=tmp_path) as registry:
        queries = []

        @event.listens_for(registry.db.engine, "before_cursor_execute")
        def note(connection, cursor, statement, parameters, context, many):
            if statement.startswith(("SELECT", "UPDATE", "DELETE")):
                queries.append((statement, parameters))

        job = split(registry, 1)
        succeed(registry, registry.leases.claim())
        registry.leases.has_saved_part(job.id)
        succeed(registry, registry.leases.claim())
        registry.leases.expire()
        registry.jobs.queue_depth()
        for chosen in ({}, {"kind": "upload"}, {"state": "failed"}, {"cursor": "5"}):
            registry.jobs.list(**chosen)
        with registry.db.read() as connection:
            for statement, parameters in queries:
                plan = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters).all()
                steps = [step.detail for step in plan if step.detail != "SCAN CONSTANT ROW"]
                assert not [step for step in steps if "SCAN" in step or "TEMP B-TREE" in step], statement


@pytest.mark.parametrize("text", ["a\0b", "\ud800", "'; DROP TABLE jobs; --"])
def test_any_text_is_only_an_unknown_id(registry, text):
    for look_up in (registry.jobs.get, registry.datasets.get, registry.reports.get, registry.models.resolve):
        with pytest.raises(NotFound):
            look_up(text)
