"""The queries of a registry that has been in use for long."""

import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.growth.cost import Cost
from chaoscast_emulators import Artifact
from chaoscast_emulators.systems import Simulation
from chaoscast_migrations import migrate
from chaoscast_registry import Registry, tables
from chaoscast_registry.settings import Settings
from chaoscast_registry.work import SimulationWork
from chaoscast_workers.sweeper import Sweeper

_JOBS_PER_MODEL = 100
_WORK = SimulationWork(simulation=Simulation(system="lorenz63", samples=100, dt=0.01))


def costs(jobs: int) -> Iterator[tuple[str, Cost]]:
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=Path(home), database_url=None, broker_url=None, arrays_url=None)
        migrate(settings)
        with closing(Registry(settings)) as registry:
            _fill(registry, jobs)
            for name, query in _queries(registry).items():
                yield name, Cost(min(timeit.repeat(query, timer=time.process_time, number=1, repeat=20)))


def _fill(registry: Registry, jobs: int) -> None:
    ended = {"kind": "simulation", "state": "succeeded", "turn": 0, "started_at": 0, "finished_at": 1, "result": {}}
    ids = [tables.new_id() for _ in range(jobs)]
    with registry.db.write() as connection:
        connection.execute(tables.jobs.insert().values(ended), [{"id": each} for each in ids])
        connection.execute(tables.payloads.insert().values(content={}), [{"job_id": each} for each in ids])
        for number in range(jobs // _JOBS_PER_MODEL):
            artifact = Artifact({"spec": {"family": "mlp"}}, {"weights": np.full(10_000, number)})
            registry.models.add(connection, f"model{number}", artifact, plan=None, summary=None)


def _queries(registry: Registry) -> dict[str, Callable[[], object]]:
    jobs, leases, models, sweeper = registry.jobs, registry.leases, registry.models, Sweeper(registry)

    def life_of_a_job() -> None:
        job, claim = _WORK.submit(registry), leases.claim()
        assert claim is not None
        leases.renew(claim, leases.seconds_running(job.id))
        with leases.fenced(claim) as connection:
            leases.succeed(connection, claim, {})
        jobs.delete(job.id)

    return {
        "a job submitted, claimed, ended and deleted": life_of_a_job,
        "the first page of jobs, and one near the end": lambda: (jobs.list(), jobs.list(cursor="100")),
        "jobs by a state or kind that none has": lambda: (
            jobs.list(state="failed"),
            jobs.list(kind="report"),
            jobs.list(kind="simulation", state="failed"),
        ),
        "the sweeper's round": lambda: (leases.expire(), sweeper.notify(), sweeper.collect_garbage()),
        "a page of models": lambda: registry.aliases.of(each.model for each in models.list().items),
        "finding and loading a model": lambda: models.artifact(models.resolve("model7")),
        "counting all jobs for `/metrics`": jobs.tallies,
    }
