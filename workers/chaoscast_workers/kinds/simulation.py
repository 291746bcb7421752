"""A known system, integrated into a dataset."""

from chaoscast_emulators.systems import simulate
from chaoscast_registry.work import SimulationWork
from chaoscast_workers.attempt import Attempt


def run(attempt: Attempt) -> None:
    simulation = SimulationWork.of_job(attempt.registry, attempt.claim.id).simulation
    data = simulate(simulation, attempt.progress(0, 0.9))
    # A listed forcing is as long as the dataset, which holds it already.
    source = simulation.model_dump(mode="json", exclude={"forcing"})
    attempt.succeed_with_dataset(data, name=simulation.system, source=source)
