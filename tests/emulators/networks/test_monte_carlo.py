import numpy as np
import pytest

from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.tdm import TdmSpec
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.training.examples import Recipe
from chaoscast_emulators.training.monte_carlo import MonteCarlo
from chaoscast_emulators.training.windows import Windows
from tests.emulators.truth import lorenz

BOUNDS = (0.3, 2.0, 0.5, 3.0)


def formula(machine, inputs):
    mu, nu, beta, b = (
        bound * share.astype(float)
        for bound, share in zip(machine.bounds, (machine.mu, machine.nu, machine.beta, machine.b), strict=True)
    )
    return machine.scale * (np.tanh(beta * (inputs @ nu.T - b)) @ mu)


@pytest.mark.parametrize("levels", [None, (-1, -0.25, 0, 0.25, 1)])
@pytest.mark.parametrize(("variables", "increments"), [(1, False), (2, True)])
def test_the_cost_never_rises_and_the_bounds_hold(variables, increments, levels):
    series = (lorenz(400) - [0, 0, 25]) / 8
    windows = Windows(Trajectories.of(series[:, :variables], series[:, 2]), np.arange(3) * 2)
    rows = windows.rows[::3]
    trainer = MonteCarlo(windows, rows, Recipe(increments, 0), 12, BOUNDS, levels, np.random.default_rng(0))
    machine, costs = trainer.machine, []
    targets = windows.increments(rows) if increments else windows.next_states(rows)
    for _ in range(600):
        trainer.attempt(1)
        costs.append(np.mean(((formula(machine, windows.inputs(rows)) - targets) / machine.scale) ** 2))
        shares = np.concatenate([machine.mu.ravel(), machine.nu.ravel(), machine.beta, machine.b])
        assert np.isin(shares, levels).all() if levels else np.abs(shares).max() <= 1
    assert np.diff(costs).max() < 1e-7
    assert costs[-1] < costs[0] / 3
    assert trainer.cost == pytest.approx(costs[-1], rel=1e-4)

    stepper, history = machine.network().stepper(windows.lags), rows[:, None] + np.arange(-4, 1)
    data = windows.data
    _, states = stepper.advance(stepper.start(data.states[history], data.forcing[history]), data.forcing[rows, None])
    expected = formula(machine, windows.inputs(rows)) + increments * data.states[rows]
    np.testing.assert_allclose(states[:, 0], expected, atol=1e-5)


def test_the_size_of_the_paper_trains_and_runs():
    spec = TdmSpec(
        units=1000,
        delays=2000,
        shared=True,
        target="state",
        bounds={"mu": 0.03, "nu": 0.45, "beta": 0.05, "b": 40},
        tries=60_000,
        windows=500,
    )
    data = Trajectories.of(np.sin(0.1 * np.arange(2600)[:, None] * [0.5, 0.8]), layout="sites")
    emulator = Emulator.fit(spec, data)
    forecasts, truth = emulator.hindcast(emulator.standardise(data), np.array([2100, 2400]), 2000).until(50)
    assert np.abs(forecasts - truth).max() < 0.1
    assert emulator.weights["bounds"].tolist() == [0.03, 0.45, 0.05, 40]
