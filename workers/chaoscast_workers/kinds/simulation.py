"""A known system, integrated into a dataset."""

from chaoscast_emulators.data.forcing import in_brief
from chaoscast_emulators.systems import simulate
from chaoscast_registry.work import SimulationWork
from chaoscast_workers.attempt import Attempt


def run(attempt: Attempt) -> None:
    work = SimulationWork.of_job(attempt.registry, attempt.claim.id)
    simulation = work.simulation
    data = simulate(simulation, attempt.progress(0, 0.9))
    source = simulation.model_dump(mode="json", exclude={"forcing"}) | {"forcing": in_brief(simulation.forcing)}
    attempt.succeed_with_dataset(data, name=work.name or simulation.system, source=source)
