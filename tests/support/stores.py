"""Filling a registry by hand, as a worker would."""

from contextlib import closing, contextmanager

import numpy as np

from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_migrations import migrate
from chaoscast_registry import Registry
from chaoscast_registry.jobs import Dependencies
from chaoscast_registry.settings import Settings


@contextmanager
def open_registry(**settings):
    settings = Settings(**settings)
    migrate(settings)
    with closing(Registry(settings)) as registry:
        yield registry


def submit(registry, kind="training", idempotency=None, owner="", **needs):
    return registry.jobs.submit(kind, {"asked": kind}, {}, Dependencies(**needs), idempotency, owner=owner)


def succeed(registry, claim, **result):
    with registry.leases.fenced(claim) as connection:
        registry.leases.succeed(connection, claim, result)


def add_dataset(registry, data=None):
    """Returns its id. The queue must be empty."""
    data = data or Trajectories.of(np.arange(30.0).reshape(10, 3))
    submit(registry, "upload")
    claim = registry.leases.claim()
    writer = registry.datasets.writer(claim.place, claim.id, data.schema, len(data))
    writer.append(data.states, data.forcing)
    writer.close(data.bounds, data.start_times)
    with registry.leases.fenced(claim) as connection:
        dataset_id = registry.datasets.add(connection, writer, name="data", source={}, job_id=claim.id)
        registry.leases.succeed(connection, claim, {"dataset": dataset_id})
    return dataset_id


def add_version(registry, name="lorenz", weight=0.0, dataset_id=None):
    artifact = Artifact({"spec": {"family": "linear"}}, {"weight": np.array([weight])})
    with registry.db.write() as connection:
        return registry.models.add(connection, name, artifact, plan={}, summary={}, dataset_id=dataset_id)
