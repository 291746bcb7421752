"""Training on a real GPU, held against the same training on the CPU."""

import numpy as np
import pytest
import torch

from chaoscast_emulators import Trajectories, train
from chaoscast_emulators.data.grids import gridded
from chaoscast_emulators.systems import Simulation, simulate

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def simulated(system):
    return simulate(Simulation(system=system, samples=2000, dt=0.02))


def drifting(*shape):
    values = np.random.default_rng(0).normal(size=(200, *shape))
    for row in range(1, len(values)):
        values[row] += 0.95 * np.roll(values[row - 1], 1, axis=-1)
    values.reshape(len(values), -1)[:, 3] = np.nan
    return gridded({"u": values}, dict.fromkeys("zyx"[-len(shape) :]), np.arange(200.0), periodic=["x"])


CASES = {
    "mlp": (lambda: simulated("lorenz63"), {"family": "mlp"}),
    "tdm": (lambda: simulated("lorenz63"), {"family": "tdm", "trainer": "adam", "delays": 4}),
    "ring": (lambda: simulated("lorenz96"), {"family": "cnn"}),
    "map": (lambda: drifting(12, 16), {"family": "cnn"}),
    "levels": (lambda: drifting(4, 6, 8), {"family": "cnn", "channels": [8]}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_gpu_repeats_itself_and_is_as_skilful_as_the_cpu(case, monkeypatch):
    data, candidates = CASES[case][0](), [CASES[case][1] | {"updates": 200}]
    on_cpu = train(data, candidates=candidates)
    monkeypatch.setenv("CHAOSCAST_DEVICE", "cuda")
    first, again = (train(data, candidates=candidates) for _ in range(2))
    assert not any("GPU" in note for note in first.summary.notes)
    assert first.emulator.digest == again.emulator.digest != on_cpu.emulator.digest
    errors = [each.summary.candidates[0].skill.one_step_rmse for each in (first, on_cpu)]
    assert errors[0] == pytest.approx(errors[1], rel=0.05)


def test_a_gpu_without_room_gives_way_to_the_cpu(monkeypatch):
    data = Trajectories.of(np.sin(0.3 * np.arange(500)[:, None] + np.arange(3)))
    candidates = [{"family": "mlp", "hidden": [2048, 2048], "updates": 3}]
    on_cpu = train(data, candidates=candidates)
    monkeypatch.setenv("CHAOSCAST_DEVICE", "cuda")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        outcome = train(data, candidates=candidates)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert any("ran out of memory" in note for note in outcome.summary.notes)
    assert outcome.emulator.digest == on_cpu.emulator.digest
