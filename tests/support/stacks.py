"""A running service with a view of its insides: its processes, its tables and its array store."""

import io
import uuid
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

import numpy as np
import psutil
from sqlalchemy import func, select

from chaoscast_registry import tables
from tests.support.servers import Postgres, Redis
from tests.support.stores import open_registry
from tests.support.waiting import until

HISTORY = [[1.0, 1.0, 20.0]]
CHEAP_MODEL = {"family": "polynomial"}


class Stack:
    def __init__(self, service, registry, postgres=None, redis=None):
        self.service, self.registry, self.postgres, self.redis = service, registry, postgres, redis

    @cached_property
    def dataset(self):
        return self.service.simulate(samples=1000)

    @cached_property
    def model(self):
        return self.service.train(self.dataset, CHEAP_MODEL)

    def request(self, kind):
        """The arguments of the POST for a small job, whose outcome is the same each time."""
        if kind == "simulation":
            return {"url": "/v1/simulations", "json": {"system": "lorenz63", "samples": 5000, "dt": 0.01}}
        if kind == "upload":
            np.save(content := io.BytesIO(), np.random.default_rng(0).normal(size=(5000, 2)))
            return {"url": "/v1/datasets", "files": {"file": ("data.npy", content.getvalue())}}
        if kind == "rollout":
            return {"url": f"/v1/models/{self.model}/rollouts", "json": {"history": HISTORY, "steps": 5000}}
        if kind == "report":
            body = {"dataset": self.dataset, "leads": [1], "climate_steps": 0}
            return {"url": f"/v1/models/{self.model}/reports", "json": body}
        body = {"model": f"m{uuid.uuid4().hex}", "dataset": self.dataset, "candidates": [{"family": "linear"}]}
        return {"url": "/v1/trainings", "json": body}

    def submit(self, kind):
        request = self.request(kind)
        return self.service.call("POST", request.pop("url"), **request).json()

    def forecast(self):
        return self.service.http.post(f"/v1/models/{self.model}/forecast", json={"history": HISTORY, "steps": 10})

    def query(self, statement):
        with self.registry.db.read() as connection:
            return connection.execute(statement).all()

    def row(self, job):
        return self.query(select(tables.jobs).filter_by(id=job["id"]))[0]

    def products(self, job):
        """How many datasets, versions and reports the job has made."""
        made = (tables.datasets, tables.versions, tables.reports)
        return sum(self.query(select(func.count()).where(table.c.job_id == job["id"]))[0][0] for table in made)

    def job_processes(self):
        """Each job's process, with its worker. The fork server stands between them."""
        with suppress(psutil.NoSuchProcess):
            workers = psutil.Process(self.service.process.pid).children()
            return [(job, worker) for worker in workers for server in worker.children() for job in server.children()]
        return []

    def process(self, name):
        """The newest of that name that the supervisor has started."""
        started = [line for line in self.service.log_lines() if line.get("process") == name and "pid" in line]
        return psutil.Process(started[-1]["pid"])

    def leftovers(self):
        """What is still running or stored, other than the datasets."""
        paths = self.registry.files.paths("datasets") + self.registry.files.paths("uploads")
        owned = {row.place for row in self.query(select(tables.datasets.c.place))}
        found = {
            "processes": self.job_processes(),
            "places": {"/".join(path.split("/")[:2]) for path in paths} ^ owned,
            "holds": self.query(select(tables.holds)),
            "checkpoints": self.query(select(tables.checkpoints.c.job_id)),
            "scratch": list(self.registry.settings.scratch.glob("*")),
        }
        return {kind: each for kind, each in found.items() if each}

    def wait_until_tidy(self):
        until(lambda: not self.leftovers(), "the garbage to be collected")


@contextmanager
def running(service, *, team=False):
    """A `team` gets a PostgreSQL and a Redis of its own, which may be broken."""
    with ExitStack() as contexts:
        servers, urls = [], {}
        if team:
            postgres, redis = servers = [contexts.enter_context(server()) for server in (Postgres, Redis)]
            urls = {"database_url": postgres.url(), "broker_url": redis.url}
        service.env |= {f"CHAOSCAST_{name.upper()}": url for name, url in urls.items()}
        service.env["CHAOSCAST_LOG_FORMAT"] = "json"
        contexts.enter_context(service)
        yield Stack(service, contexts.enter_context(open_registry(home=service.home, **urls)), *servers)


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
