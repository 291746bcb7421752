"""Simulating, training, forecasting and reporting. Networks make few updates, which would hide the rest."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.signal import lfilter

from benchmarks.growth.cost import Cost, measured
from chaoscast_emulators import Artifact, Emulator, Observations, Trajectories, reconstruct, train
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.forecasting.forecast import forecast
from chaoscast_emulators.forecasting.request import ForecastRequest, RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_emulators.reports.report import make_report
from chaoscast_emulators.reports.request import ReportRequest
from chaoscast_emulators.systems import Simulation, simulate

Costs = Iterator[tuple[str, Cost]]
Candidate = Mapping[str, Any]


def long_record(samples: int) -> Costs:
    return _costs(
        Simulation(system="lorenz63", samples=samples, dt=0.01),
        {"family": "polynomial", "degree": 2},
        {"family": "linear", "delays": 10},
        {"family": "features", "units": 300, "delays": 10},
        {"family": "esn", "units": 300},
        {"family": "local", "delays": 10},
        {"family": "mlp", "delays": 100, "updates": 200, "input_noise": 0.01},
    )


def ring(sites: int) -> Costs:
    return _costs(
        Simulation(system="lorenz96", samples=2000, dt=0.05, parameters={"size": sites}),
        {"family": "cnn", "updates": 200},
        {"family": "polynomial", "degree": 2},
    )


def shared_sites(sites: int) -> Costs:
    return _costs(
        Simulation(system="kuramoto", samples=2000, dt=1, parameters={"size": sites}),
        {"family": "mlp", "shared": True, "delays": 200, "updates": 200},
        {"family": "tdm", "shared": True, "delays": 200, "tries": 20_000},
        {"family": "linear", "shared": True, "delays": 50},
    )


def grid(cells: int) -> Costs:
    return _costs(
        Simulation(system="ginzburg_landau", samples=300, dt=0.25, parameters={"size": round((cells / 2) ** 0.5)}),
        {"family": "inverse", "transforms": [{"kind": "eofs", "count": 40}]},
        {"family": "pde"},
    )


def pde(sites: int) -> Costs:
    parameters = {"size": sites, "L": 22 * sites / 64}
    return _costs(
        Simulation(system="kuramoto_sivashinsky", samples=500, dt=0.25, parameters=parameters), {"family": "pde"}
    )


def plant(samples: int) -> Costs:
    """A driven oscillator whose sensor saturates. A tenth of its values are then lost, and estimated."""
    rng = np.random.default_rng(0)
    drive = rng.standard_normal(samples)
    data = Trajectories.of(
        np.tanh(lfilter([0, 0.2], [1, -1.6, 0.8], drive)) + 0.01 * rng.standard_normal(samples), drive
    )
    cost, content = measured(lambda: _trained(data, {"family": "state_space", "order": 2}))
    yield "a whole training of `state_space`", cost
    holed = Observations.of(np.where(rng.random((samples, 1)) < 0.1, np.nan, data.states), drive)
    emulator = Emulator.from_artifact(Artifact.from_bytes(content))
    yield "its reconstruction", measured(lambda: reconstruct(emulator, holed))[0]


def _trained(data: Trajectories, candidate: Candidate) -> bytes:
    return train(data, candidates=[candidate]).emulator.to_artifact().to_bytes()


def _costs(simulation: Simulation, candidate: Candidate, *others: Candidate) -> Costs:
    """The candidate goes through a whole training, and is then used. The others are only fitted."""
    data = simulate(simulation)
    yield "simulating", measured(partial(simulate, simulation))[0]
    for other in others:
        yield f"fitting {_name(other)}", measured(partial(Emulator.fit, SPECS.validate_python(other), data))[0]
    cost, content = measured(lambda: _trained(data, candidate))
    yield f"a whole training of {_name(candidate)}", cost
    yield from _uses(Emulator.from_artifact(Artifact.from_bytes(content)), data)


def _uses(emulator: Emulator, data: Trajectories) -> Costs:
    yield "its report", measured(lambda: make_report(emulator, data, ReportRequest(), data))[0]
    if data.schema.layout != "vector":
        history = data.states[-emulator.context :]
        ensemble = ForecastRequest(history=history, steps=100, members=20)
        yield "20 members for 100 steps", measured(lambda: forecast(emulator, ensemble))[0]
        request = RolloutRequest(history=history, steps=500)
        yield "a rollout of 500 steps", measured(partial(_roll_out, emulator, request))[0]


def _roll_out(emulator: Emulator, request: RolloutRequest) -> None:
    if sum(block.states.shape[1] for block in Rollout(emulator, request)) < request.steps:
        raise RuntimeError("The rollout diverged, so its cost cannot be compared.")


def _name(candidate: Candidate) -> str:
    return f"`{candidate['family']}`" + (f", {candidate['delays']} delays" if "delays" in candidate else "")
