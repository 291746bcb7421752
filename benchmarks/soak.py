"""Small jobs from several keys under random kills. Nothing may be lost or doubled, and no job may wait long.

Beside them run forecasts and alias moves, and from time to time another key fills the queue with long jobs.

Run `python -m benchmarks.soak`, and with `--team` for PostgreSQL and Redis. The exit status is 1 on any fault.
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import httpx
import numpy as np
import psutil
from sqlalchemy import func, select, update

from chaoscast_registry import tables
from chaoscast_registry.database import Now
from tests.support.service import Service
from tests.support.stacks import HISTORY, Stack, running, signal_all

KINDS = ("simulation", "upload", "training", "rollout", "report")
MIX = KINDS + ("simulation", "upload", "rollout") * 5
USERS = ("ada", "bob", "cy")
LEASE_SECONDS = 4
CROWDED_SECONDS, UNCROWDED_SECONDS = 15, 60
IN_FLIGHT = 6
FORECAST = {"history": HISTORY, "steps": 20}


class Soak:
    def __init__(self, stack: Stack, seed: int) -> None:
        self.stack, self.service = stack, stack.service
        self.random = random.Random(seed)
        self.done = threading.Event()
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []
        self.restarts: list[tuple[float, float]] = []
        keys = {name: stack.registry.keys.create(name, "write") for name in (*USERS, "hog")}
        self.keys = {name: {"Authorization": f"Bearer {key}"} for name, key in keys.items()}
        self.service.http.headers.update(self.keys["ada"])
        self.undisturbed = {kind: self.product(self.service.result(stack.submit(kind))) for kind in KINDS}
        for candidate in ({"family": "linear"}, {"family": "polynomial"}):
            self.service.train(stack.dataset, candidate, model="served")
        self.forecasts = {version: self.forecast(f"served@{version}")["states"] for version in (1, 2)}
        self.jobs_before = self.job_count()

    def insist(self, method: str, url: str, **request: object) -> httpx.Response:
        """Repeat a request until the service is there to answer it."""
        deadline = time.monotonic() + 600
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                answer = self.service.http.request(method, url, **request)
                if answer.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                    return answer.raise_for_status()
            time.sleep(0.2)
        raise TimeoutError(f"{method} {url} went unanswered.")

    def forecast(self, ref: str) -> dict:
        return self.insist("POST", f"/v1/models/{ref}/forecast", json=FORECAST).json()

    def product(self, result: dict) -> object:
        """What a job made, in a form that is equal for equal jobs."""
        if "dataset" in result:
            return self.insist("GET", f"/v1/datasets/{result['dataset']}/data?format=npy").content
        if "report" in result:
            return self.insist("GET", f"/v1/reports/{result['report']}").json()["rows"]
        return result["version"], np.round(self.forecast(result["model"])["states"], 9).tolist()

    def job_count(self) -> int:
        return self.stack.query(
            select(func.count()).where(tables.jobs.c.parent_id.is_(None), tables.jobs.c.owner != "hog")
        )[0][0]

    def run_job(self, number: int) -> dict:
        turn, user = divmod(number, len(USERS))
        kind, headers = MIX[number % len(MIX)], self.keys[USERS[user]] | {"Idempotency-Key": str(turn)}
        job = self.insist("POST", **self.stack.request(kind), headers=headers).json()
        deadline = time.monotonic() + 1200
        while job["state"] in ("queued", "running") and time.monotonic() < deadline:
            job = self.insist("GET", f"/v1/jobs/{job['id']}?wait=5").json()
        if job["state"] == "succeeded":
            if self.product(job["result"]) != self.undisturbed[kind]:
                self.faults.append(f"The {kind} {job['id']} differs from an undisturbed one.")
        elif "tried 3 times" not in (job["error"] or ""):
            self.faults.append(f"The {kind} {job['id']} is {job['state']}: {job['error']}")
        if number % 250 == 249:
            print(f"{number + 1} jobs, {len(self.faults)} faults, load {os.getloadavg()[0]:.1f}", file=sys.stderr)
        return job | {"load": os.getloadavg()[0]}

    def crowd(self) -> None:
        rollout = {"history": HISTORY, "steps": 10**9, "stride": 10**6}
        sweep = {"model": "sweep", "dataset": self.stack.dataset, "candidates": [{"family": "linear"}], "repeats": 500}
        requests = [(f"/v1/models/{self.stack.model}/rollouts", rollout)] * 8 + [("/v1/trainings", sweep)]
        while not self.done.wait(UNCROWDED_SECONDS):
            jobs = [
                self.insist("POST", path, json=body, headers=self.keys["hog"] | {"Idempotency-Key": uuid.uuid4().hex})
                for path, body in requests
            ]
            self.counts["crowds of eight endless rollouts and a sweep of 500"] += 1
            self.done.wait(CROWDED_SECONDS)
            for job in jobs:
                self.insist("POST", f"/v1/jobs/{job.json()['id']}/cancel")

    def move_and_forecast(self) -> None:
        while not self.done.wait(0.5):
            version = self.random.choice([1, 2])
            self.insist("PUT", "/v1/models/served/aliases/champion", json={"version": version})
            answer = self.forecast("served")
            self.counts["alias moves, each with a forecast"] += 1
            if (answer["version"], answer["states"]) != (version, self.forecasts[version]):
                self.faults.append(f"A forecast after a move to version {version} was not that version's.")

    def disturb(self, period: float) -> None:
        harms = [self.kill_job, self.kill_worker] * 3 + [self.kill_api, self.kill_sweeper, self.kill_service]
        if self.stack.postgres:
            harms += [self.freeze_worker, self.wipe_redis, self.restart_redis, self.restart_postgres]
        while not self.done.wait(self.random.expovariate(1 / period)):
            harm = self.random.choice(harms)
            with suppress(psutil.NoSuchProcess, IndexError):  # there was nothing to harm
                harm()
                self.counts[harm.__name__.replace("_", " ")] += 1

    def kill_job(self) -> None:
        self.random.choice(self.stack.job_processes())[0].kill()

    def kill_worker(self) -> None:
        self.random.choice(self.stack.job_processes())[1].kill()

    def freeze_worker(self) -> None:
        """Not on SQLite, where a process that is frozen with the one write lock stops all the others."""
        processes = self.random.choice(self.stack.job_processes())
        signal_all(processes, signal.SIGSTOP)
        time.sleep(2 * LEASE_SECONDS)
        signal_all(processes, signal.SIGCONT)

    def kill_api(self) -> None:
        self.stack.process("api").kill()

    def kill_sweeper(self) -> None:
        self.stack.process("sweeper").kill()

    def kill_service(self) -> None:
        began = time.time()
        self.service.stop(signal.SIGKILL)
        self.service.start()
        self.restarts.append((began, time.time()))

    def wipe_redis(self) -> None:
        self.stack.redis.wipe()

    def restart_redis(self) -> None:
        self.stack.redis.stop()
        self.stack.redis.start()

    def restart_postgres(self) -> None:
        self.stack.postgres.stop()
        self.stack.postgres.start()

    def run(self, count: int, period: float) -> list[dict]:
        with ThreadPoolExecutor(3) as sides, ThreadPoolExecutor(IN_FLIGHT) as users:
            beside = [
                sides.submit(self.disturb, period),
                sides.submit(self.move_and_forecast),
                sides.submit(self.crowd),
            ]
            try:
                jobs = list(users.map(self.run_job, range(count)))
            finally:
                self.done.set()
        for side in beside:
            side.result()
        self.check_tidy()
        self.counts.update(f"jobs {job['state']}" for job in jobs)
        for job in jobs:
            if (made := self.stack.products(job)) != (job["state"] == "succeeded"):
                self.faults.append(f"The {job['kind']} {job['id']} {job['state']} with {made} results.")
        if (stored := self.job_count() - self.jobs_before) != count:
            self.faults.append(f"{count} requests made {stored} jobs.")
        return jobs

    def check_tidy(self) -> None:
        """An upload whose API died before it had a job is kept for hours. Those hours are skipped."""
        waiting = update(tables.garbage).where(tables.garbage.c.keep_until > Now()).values(keep_until=Now())
        with self.stack.registry.db.write() as connection:
            self.counts["uploads that a kill left without a job"] = connection.execute(waiting).rowcount
        try:
            self.stack.wait_until_tidy()
        except AssertionError:
            self.faults.append(f"Left behind: {self.stack.leftovers()}")

    def waits(self, jobs: list[dict], until: str) -> str:
        """From submission, less any time for which the whole service was down."""

        def seconds(job: dict) -> float:
            began, ended = (datetime.fromisoformat(job[field]).timestamp() for field in ("created_at", until))
            return ended - began - sum(max(0, min(ended, up) - max(began, down)) for down, up in self.restarts)

        median, most = np.percentile([*map(seconds, jobs)], [50, 99])
        worst = max(jobs, key=seconds)
        return (
            f"median {median:.2f} s, 99th percentile {most:.1f} s, "
            f"longest {seconds(worst):.1f} s (kind {worst['kind']}, load average {worst['load']:.1f})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--team", action="store_true", help="use PostgreSQL and Redis")
    parser.add_argument("--period", type=float, default=2, help="mean seconds between kills")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        service = Service(Path(folder), {"CHAOSCAST_LEASE_SECONDS": str(LEASE_SECONDS)})
        with running(service, team=options.team) as stack:
            soak = Soak(stack, options.seed)
            jobs = soak.run(options.jobs, options.period)
    for what, count in sorted(soak.counts.items()):
        print(f"{count:6}  {what}")
    print(f"Until a worker took the job: {soak.waits(jobs, 'started_at')}")
    print(f"Until it had ended: {soak.waits(jobs, 'finished_at')}")
    print("\n".join(soak.faults) or "Nothing was lost, doubled or left behind.")
    sys.exit(bool(soak.faults))


if __name__ == "__main__":
    main()
