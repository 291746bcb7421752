"""Known systems, and datasets simulated from them."""

from typing import Annotated

from fastapi import APIRouter

from chaoscast_api.decoding import json_body
from chaoscast_api.openapi import own_body
from chaoscast_api.service import Serving
from chaoscast_api.shapes.common import Answer
from chaoscast_api.shapes.datasets import Named
from chaoscast_api.submitting import Submitting
from chaoscast_emulators.systems import Simulation, SystemDescription, describe_systems
from chaoscast_registry.jobs import Job
from chaoscast_registry.work import SimulationWork

router = APIRouter(prefix="/v1", tags=["datasets"])


class SimulationBody(Named, Simulation):
    pass


_LORENZ = {"system": "lorenz63", "samples": 10_000, "dt": 0.01}
_BODY = own_body(
    SimulationBody, plain=_LORENZ, forced_and_noisy=_LORENZ | {"forcing": {"sigma": {"ramp": [7, 15]}}, "noise": 0.01}
)


class Systems(Answer):
    systems: list[SystemDescription]


@router.get("/systems")
def list_systems() -> Systems:
    return Systems(systems=describe_systems())


@router.post("/simulations", status_code=202, openapi_extra=_BODY)
def simulate(
    simulation: Annotated[SimulationBody, json_body(SimulationBody)], service: Serving, submitter: Submitting
) -> Job:
    """The job's result is `{"dataset": id}`."""

    def prepare() -> SimulationWork:
        simulation.check()
        advice = "ask for fewer samples or trajectories"
        service.limits.enforce("dataset_bytes", 8 * simulation.values(), "samples", advice)
        service.limits.enforce("simulation_work", simulation.work(), "samples, dt", f"{advice}, or a smaller dt")
        return SimulationWork(simulation=simulation, name=simulation.name)

    return submitter.submit(simulation, prepare)
