"""The reservoir, the polynomial field and the simulator, each beside the usual library for it."""

from collections.abc import Iterator

import numpy as np
import pysindy
from reservoirpy.nodes import Reservoir
from scipy.integrate import odeint
from scipy.sparse import csr_array

from benchmarks.speed.race import Row, agree, fastest, race
from chaoscast_emulators import Emulator, Trajectories
from chaoscast_emulators.base import Floats
from chaoscast_emulators.families.esn import EsnSpec
from chaoscast_emulators.families.polynomial import PolynomialSpec
from chaoscast_emulators.systems import Simulation, simulate

_DT = 0.01


def rows() -> Iterator[Row]:
    data = _lorenz(10_000)
    yield _reservoir(data)
    yield from _field(data)
    yield _simulation(data.states)


def _lorenz(samples: int) -> Trajectories:
    return simulate(Simulation(system="lorenz63", samples=samples, dt=_DT))


def _reservoir(data: Trajectories, steps: int = 500) -> Row:
    """ReservoirPy gets the fitted weights. The read-out is one NumPy product, which is faster than its own node."""
    spec = EsnSpec(units=300, ridge=1e-6)
    emulator = Emulator.fit(spec, data)
    sources, links, gains, readout = (emulator.weights[name] for name in ("sources", "links", "gains", "readout"))
    recurrent = csr_array((links.ravel(), (np.indices(links.shape)[1].ravel(), sources.ravel())), (spec.units,) * 2)
    reservoir = Reservoir(W=recurrent, Win=gains[1:].T.copy(), bias=gains[0], lr=spec.leak)
    history = emulator.standardise(data).states[: spec.warmup]
    reservoir.run(history[:-1])
    warm = reservoir.state

    def theirs() -> Floats:
        reservoir.state, states = warm, [history[-1]]
        for _ in range(steps):
            state = states[-1]
            states.append(state + readout @ np.concatenate([[1], state, reservoir.step(state)]))
        return np.array(states[1:])

    stepper, forcing = emulator.stepper(3), np.empty((1, steps, 0))
    carry = stepper.start(history[None], np.empty((1, spec.warmup, 0)))
    times = race(lambda: stepper.advance(carry, forcing)[1][0], {"ReservoirPy": theirs}, tolerance=1e-6)
    return Row("`esn` of 300 units, a step", "ReservoirPy", times["ours"] / steps, times["ReservoirPy"] / steps, 5)


def _field(data: Trajectories, steps: int = 100) -> Iterator[Row]:
    """Each side learns its own quadratic field. PySINDy is given the true derivatives, so that the two agree."""
    emulator = Emulator.fit(PolynomialSpec(degree=2), data)
    model = pysindy.SINDy(feature_library=pysindy.PolynomialLibrary(degree=2))
    model.fit(data.states, t=_DT, x_dot=np.column_stack(_rates(data.states.T, 0)))
    start, times = data.states[0], np.arange(steps + 1) * _DT
    stepper, forcing = emulator.stepper(3), np.empty((1, steps, 0))

    def ours() -> Floats:
        carry = stepper.start(emulator.scaling.states(start)[None, None], forcing[:, :1])
        return emulator.scaling.restore(stepper.advance(carry, forcing)[1][0])

    loose = {"method": "LSODA", "rtol": 1e-8, "atol": 1e-8}
    peers = {
        "PySINDy's `simulate`": lambda: model.simulate(start, times)[1:],
        "the same, at a tolerance of 1e-8": lambda: model.simulate(start, times, integrator_kws=loose)[1:],
    }
    found = race(ours, peers, tolerance=1e-4, rounds=1) | fastest({"ours": ours})
    for peer in peers:
        yield Row("`polynomial` field, a step", peer, found["ours"] / steps, found[peer] / steps, 1000)


def _simulation(states: Floats, samples: int = 100_000) -> Row:
    """`odeint` gets the loosest tolerance, in half decades, at which its error in one sample is as small as ours."""
    error, times = _step_error(states), np.arange(samples) * _DT
    for tolerance in np.logspace(-6, -12, 13):
        if _step_error(found := _odeint(states[0], times[: len(states)], tolerance)) <= error:
            break
    agree("odeint", states[:200], found[:200], tolerance=1e-4)
    works = {"ours": lambda: _lorenz(samples), "odeint": lambda: _odeint(states[0], times, tolerance)}
    work = f"simulating 100,000 samples of Lorenz 63, each within {error:.0e} on average"
    return Row(work, f"SciPy's `odeint` at a tolerance of {tolerance:.0e}", *fastest(works, 3).values(), target=30)


def _rates(state: Floats, _: float) -> tuple[float, float, float]:
    x, y, z = state
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


def _odeint(start: Floats, times: Floats, tolerance: float) -> Floats:
    # Plain floats are faster than NumPy's scalars.
    return odeint(lambda state, time: _rates(state.tolist(), time), start, times, rtol=tolerance, atol=tolerance)


def _step_error(states: Floats) -> float:
    exact = [_odeint(state, np.array([0, _DT]), 1e-13)[1] for state in states[:-1:20]]
    return float(np.abs(exact - states[1::20]).max(axis=1).mean())
