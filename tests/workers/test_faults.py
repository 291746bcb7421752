"""Every accepted job ends exactly once, and leaves nothing behind, whatever dies or freezes."""

import signal
import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import pytest
from sqlalchemy import select, update

from chaoscast_registry.database import Now
from chaoscast_registry.tables import jobs
from tests.support.service import Service
from tests.support.stacks import HISTORY, running, signal_all
from tests.support.waiting import until

pytestmark = pytest.mark.slow

KINDS = ["simulation", "upload", "training", "trial", "rollout", "report"]
on_both = pytest.mark.parametrize("stack", ["embedded", "team"], indirect=True)
on_team = pytest.mark.parametrize("stack", ["team"], indirect=True)


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    """Starts each stack when it is first asked for."""
    with ExitStack() as contexts:

        @cache
        def start(name):
            service = Service(tmp_path_factory.mktemp(name), {"CHAOSCAST_LEASE_SECONDS": "3"})
            stack = contexts.enter_context(running(service, team=name == "team"))
            assert stack.model
            return stack

        yield start


@pytest.fixture
def stack(request, stacks):
    stack = stacks(request.param)
    yield stack
    stack.wait_until_tidy()


def freeze(stack, kind):
    """Stop the process of a job of this kind and its worker, if there is one now. Returns both."""
    # Holding SQLite's one write lock here means that no process is frozen with it.
    with stack.registry.db.write() as connection:
        found = stack.job_processes()
        leased = select(jobs.c.id, jobs.c.attempt).filter_by(stage="leased", kind=kind)
        if len(found) != 1 or not (before := connection.execute(leased).all()):
            return None
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            signal_all(found[0], signal.SIGSTOP)
            until(lambda: found[0][0].status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE), "it to stop")
            unlocked = leased.with_for_update(skip_locked=True)
            if is_frozen_at_work(found[0][0]) and connection.execute(unlocked).all() == before:
                return found[0]
        signal_all(found[0], signal.SIGCONT)
    return None


def is_frozen_at_work(child):
    """One that was stopped just after its fork has not yet asked to end with its parent. It does that before this."""
    return child.status() == psutil.STATUS_STOPPED and Path(f"/proc/{child.pid}/oom_score_adj").read_text() == "1000\n"


def catch(stack, kind):
    """A job of this kind, frozen at its work: the job, its process and its worker."""
    for _ in range(20):
        job = stack.submit(kind)
        while stack.row(job).stage is not None:
            if caught := freeze(stack, kind):
                return job, *caught
            time.sleep(0.01)
    raise AssertionError(f"Each {kind} ended before it could be frozen.")


def lapse(stack):
    """End the caught job's lease now, to save the wait. The tests of a restart let leases run out by themselves."""
    with stack.registry.db.write() as connection:
        connection.execute(update(jobs).filter_by(stage="leased").values(lease_until=Now()))


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def assert_ends_once(stack, job):
    result = stack.service.result(job)
    assert stack.products(job) == 1
    return result


@on_both
@pytest.mark.parametrize("kind", KINDS)
def test_a_killed_worker_takes_its_child_along_and_loses_nothing(stack, kind):
    job, child, worker = catch(stack, kind)
    worker.kill()
    lapse(stack)
    until(lambda: is_gone(child), "the child to end with its worker")
    assert_ends_once(stack, job)


@on_both
@pytest.mark.parametrize("kind", KINDS)
def test_a_frozen_worker_that_wakes_cannot_make_a_second_result(stack, kind):
    job, child, worker = catch(stack, kind)
    try:
        lapse(stack)
        result = assert_ends_once(stack, job)
        child.resume()  # alone, so that it runs to its end and meets the fence
        until(lambda: is_gone(child), "the late child to end")
    finally:
        signal_all([child, worker], signal.SIGCONT)
    assert assert_ends_once(stack, job) == result
    if "dataset" in result:
        undisturbed = stack.service.result(stack.submit(kind))["dataset"]
        np.testing.assert_array_equal(stack.service.download(result["dataset"]), stack.service.download(undisturbed))


@on_both
def test_a_rollout_resumes_from_its_checkpoint_with_the_same_numbers(stack):
    service, path = stack.service, f"/v1/models/{stack.model}/rollouts"
    body = {"history": HISTORY, "steps": 10**6, "stride": 100}
    whole = service.result(service.submit(path, **body))
    job = service.submit(path, **body)
    ((child, _),) = until(stack.job_processes, "the rollout to begin")
    # Time passes for a stopped process too, so it saves a checkpoint without having to run for long.
    while (saved := stack.registry.leases.checkpoint(job["id"])) is None:
        assert stack.row(job).stage == "leased"
        with stack.registry.db.write():
            child.suspend()
        time.sleep(0.4)
        child.resume()
        time.sleep(0.02)
    child.kill()
    resumed = assert_ends_once(stack, job)
    np.testing.assert_array_equal(service.download(resumed["dataset"]), service.download(whole["dataset"]))
    assert resumed | {"dataset": None} == whole | {"dataset": None}
    resumptions = [line for line in service.log_lines() if line["event"] == "rollout resumed"]
    assert resumptions[-1]["job_id"] == job["id"]
    assert resumptions[-1]["rows"] >= saved.position["rows"] > 0


@on_both
def test_cancelling_ends_the_process_and_leaves_no_dataset(stack):
    job = stack.service.submit(f"/v1/models/{stack.model}/rollouts", history=HISTORY, steps=10**9, stride=1000)
    until(lambda: stack.row(job).progress > 0, "the rollout to make progress")
    ((child, _),) = stack.job_processes()
    assert stack.service.call("POST", f"/v1/jobs/{job['id']}/cancel").json()["state"] == "cancelled"
    until(lambda: is_gone(child), "the rollout to stop")
    assert stack.products(job) == 0


@on_both
def test_a_killed_api_is_replaced_and_its_jobs_go_on(stack):
    job, *frozen = catch(stack, "simulation")
    api = stack.process("api")
    api.kill()
    signal_all(frozen, signal.SIGCONT)
    until(lambda: is_gone(api), "the API to die")
    stack.service.wait_until_ready()
    assert_ends_once(stack, job)


@pytest.mark.parametrize(
    ("stack", "how"),
    [("embedded", signal.SIGINT), ("embedded", signal.SIGKILL), ("team", signal.SIGKILL)],
    indirect=["stack"],
)
def test_a_service_that_stops_in_a_job_finishes_it_after_a_restart(stack, how):
    service = stack.service
    job, _, worker = catch(stack, "trial")
    worker.resume()
    family = psutil.Process(service.process.pid).children(recursive=True)
    if how == signal.SIGKILL:
        service.process.kill()  # only the supervisor: the rest must follow by themselves
        service.process.wait()
    else:
        assert service.stop(how) == 0
        assert stack.query(select(jobs.c.stage, jobs.c.lost_attempts).filter_by(parent_id=job["id"])) == [("ready", 0)]
    until(lambda: all(map(is_gone, family)), "every process to end")
    service.start()
    assert assert_ends_once(stack, job)["version"] == 1


@on_team
def test_jobs_outlive_a_wiped_redis(stack):
    workers = [stack.process(name) for name in ("worker 1", "worker 2", "sweeper")]
    signal_all(workers, signal.SIGSTOP)
    try:
        waiting = [stack.submit("simulation") for _ in range(3)]
        stack.redis.wipe()
    finally:
        signal_all(workers, signal.SIGCONT)
    for job in waiting:
        assert_ends_once(stack, job)


@on_team
@pytest.mark.parametrize("fault", ["down", "frozen"])
def test_without_redis_forecasts_work_and_jobs_wait(stack, fault):
    redis = stack.redis
    redis.stop() if fault == "down" else redis.process.send_signal(signal.SIGSTOP)
    try:
        job = stack.submit("simulation")
        assert stack.forecast().status_code == stack.service.http.get("/v2/health/ready").status_code == 200
    finally:
        redis.start() if fault == "down" else redis.process.send_signal(signal.SIGCONT)
    assert_ends_once(stack, job)


@on_team
def test_without_postgres_the_answer_is_503_and_running_work_is_kept(stack):
    job, child, worker = catch(stack, "rollout")
    stack.postgres.stop()
    try:
        signal_all([child, worker], signal.SIGCONT)
        answer = stack.forecast()
        assert answer.status_code == stack.service.http.get("/v2/health/ready").status_code == 503
        assert stack.service.http.get("/v2/health/live").status_code == 200
        assert str(stack.postgres.port) not in answer.json()["detail"]
    finally:
        stack.postgres.start()
    stack.service.wait_until_ready()
    assert_ends_once(stack, job)
    assert stack.forecast().status_code == 200


@on_both
def test_logs_tie_a_job_to_its_request_and_hold_no_secret_path_or_traceback(stack):
    job = stack.submit("simulation")
    stack.service.result(job)
    about = [line for line in stack.service.log_lines() if line.get("job_id") == job["id"]]
    assert {"job submitted", "attempt began"} <= {line["event"] for line in about}
    assert {line["request_id"] for line in about} == {stack.row(job).request_id}
    secrets = [server.password for server in (stack.postgres, stack.redis) if server]
    for forbidden in (*secrets, "Traceback", str(stack.service.home), "site-packages"):
        assert forbidden not in stack.service.log()
