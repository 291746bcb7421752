"""A job that hangs, crashes or takes too much costs nothing but itself."""

import sys

import pytest
from sqlalchemy import update

from chaoscast_registry import scheduling
from chaoscast_registry.tables import jobs
from tests.support import unruly
from tests.support.service import Service
from tests.support.stacks import running
from tests.support.waiting import until

pytestmark = pytest.mark.slow

SOUND = 1


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    settings = {"LIMITS__JOB_SECONDS": "20", "LIMITS__JOB_MEMORY_BYTES": "700MiB", "THREADS": "1"}
    env = {f"CHAOSCAST_{name}": value for name, value in settings.items()}
    service = Service(tmp_path_factory.mktemp("unruly"), env | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"})
    service.program = (sys.executable, "-P", unruly.__file__)
    with running(service) as stack:
        yield stack
        assert not [line for line in service.log_lines() if line["event"] == "process ended"]


def submit(stack, *behaviours, **options):
    candidates = [{"family": "linear", "delays": delays} for delays in behaviours]
    return stack.service.submit("/v1/trainings", model="m", dataset=stack.dataset, candidates=candidates, **options)


def failures(stack, job):
    version = stack.service.result(job)["version"]
    return [card["failure"] for card in stack.service.get(f"/v1/models/m@{version}")["candidates"]]


def test_each_bad_trial_costs_only_its_own_row(stack):
    reasons = {
        unruly.HANGS: "the limit job_seconds",
        unruly.CRASHES: "tried 3 times",
        unruly.HOARDS: "job_memory_bytes is 700",
        unruly.OVERREACHES: "ran out of memory",
        unruly.RAISES: "KeyError",
    }
    *bad, sound = failures(stack, submit(stack, *reasons, SOUND))
    assert sound is None
    for failure, reason in zip(bad, reasons.values(), strict=True):
        assert reason in failure
    assert "/a/secret/path" not in "".join(bad) + stack.service.log()


def test_a_training_with_no_sound_trial_fails_with_the_reason(stack):
    job = stack.service.wait(submit(stack, unruly.OVERREACHES))
    assert (job["state"], stack.products(job)) == ("failed", 0)
    assert "ran out of memory" in job["error"]


def test_a_job_has_its_share_of_the_cores_and_no_torch(stack):
    assert failures(stack, submit(stack, unruly.COUNTS_THREADS, SOUND))[0] == "{1} False"


def test_a_trial_that_overruns_the_budget_is_stopped_once_another_has_finished(stack):
    hung, sound = failures(stack, submit(stack, unruly.HANGS, SOUND, budget_seconds=0.5))
    assert ("budget" in hung, sound) == (True, None)


def test_one_trial_finishes_however_small_the_budget(stack):
    rows = failures(stack, submit(stack, unruly.SLOW, repeats=30, budget_seconds=1e-6))
    assert 1 <= rows.count(None) <= 2
    # On a slow machine, a trial that began beside the first overruns its grace.
    overrun = "It was stopped for overrunning its share of the budget."
    assert set(rows) - {overrun} == {None, "The budget ran out before its turn."}


def test_the_spare_worker_drops_a_long_job_and_runs_a_brief_one_while_trials_hang(stack):
    def edit(where, **values):
        with stack.registry.db.write() as connection:
            connection.execute(update(jobs).where(where).values(values))

    def states(job):
        return [part.state for part in stack.registry.jobs.parts(job["id"])]

    blockers = submit(stack, unruly.HANGS, unruly.HANGS)
    until(lambda: states(blockers) == ["running"] * 2, "a trial on each worker")
    long = stack.service.submit("/v1/simulations", system="lorenz63", samples=10**6, dt=10)
    brief = stack.submit("simulation")
    edit(jobs.c.id == long["id"], seconds=scheduling.SPARE_SECONDS - 0.01)
    edit(jobs.c.stage == "leased", claimed_at=jobs.c.claimed_at - 60)
    stack.service.result(brief)
    assert (states(blockers), stack.row(long).stage, stack.row(long).attempt) == (["running"] * 2, "ready", 1)
    for job in (long, blockers):
        stack.registry.jobs.cancel(job["id"])


def test_time_in_the_queue_is_free(stack):
    blockers = submit(stack, unruly.HANGS, unruly.HANGS)
    parts = stack.registry.jobs.parts
    until(lambda: [part.state for part in parts(blockers["id"])] == ["running"] * 2, "a trial on each worker")
    job = submit(stack, SOUND, repeats=3, budget_seconds=15)
    with stack.registry.db.write() as connection:
        connection.execute(update(jobs).filter_by(id=job["id"]).values(created_at=jobs.c.created_at - 3600))
    assert stack.registry.leases.seconds_running(job["id"]) == 0
    stack.registry.jobs.cancel(blockers["id"])
    assert failures(stack, job) == [None] * 3
