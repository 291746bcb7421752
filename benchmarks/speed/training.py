"""Training until the one-step error is that of Scher and Messori's recipe, written in plain torch."""

import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import nn

from benchmarks.speed.race import Row
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.cnn import CnnSpec
from chaoscast_emulators.families.mlp import MlpSpec
from chaoscast_emulators.families.spec import Spec
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.systems import Simulation, simulate
from chaoscast_emulators.transforms.scaling import Scaling

_BATCH, _EPOCHS, _PATIENCE = 32, 100, 4
_RATES = {"lorenz63": 3e-5, "lorenz96": 3e-3}


def rows() -> Iterator[Row]:
    torch.manual_seed(0)
    dense = nn.Sequential(nn.Linear(3, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 3))
    yield _race("lorenz63", 25_000, 0.01, dense, lambda updates: MlpSpec(updates=updates))
    first, second, last = (
        nn.Conv1d(*channels, 5, padding=2, padding_mode="circular") for channels in ((1, 128), (128, 128), (128, 1))
    )
    ring = nn.Sequential(nn.Unflatten(1, (1, -1)), first, nn.ReLU(), second, nn.ReLU(), last, nn.Flatten())
    yield _race("lorenz96", 5000, 0.1, ring, lambda updates: CnnSpec(updates=updates))


def _race(system: str, samples: int, dt: float, module: nn.Module, spec_of: Callable[[int], Spec]) -> Row:
    """Ours is the first fit that is as good on new data, with the updates doubling from one fit to the next."""
    data, test = (simulate(Simulation(system=system, samples=samples, dt=dt, seed=seed)) for seed in (0, 1))
    scaling = Scaling.of(data)
    seen, unseen = (torch.tensor(scaling.states(each.states), dtype=torch.float32) for each in (data, test))
    theirs = _train(module, seen, _RATES[system])
    with torch.no_grad():
        target = (module(unseen[:2000]) - unseen[1:2001]).abs().mean().item()
    Emulator.fit(spec_of(1), data)  # loads the kernels
    for updates in 25 * 2 ** np.arange(10):
        began = time.process_time()
        emulator = Emulator.fit(spec_of(int(updates)), data)
        ours = time.process_time() - began
        if (error := _error(emulator, test)) <= target:
            work = f"training on `{system}` to an MAE of {target:.1e} (ours {error:.1e})"
            return Row(work, "the paper's recipe in torch", ours, theirs, target=10)
    raise AssertionError(f"No fit on {system} reached the paper's error of {target:.1e}.")


def _error(emulator: Emulator, test: Trajectories) -> float:
    forecasts, truth = emulator.hindcast(emulator.standardise(test), np.arange(2000), 1).until(1)
    return float(np.abs(forecasts - truth).mean())


def _train(module: nn.Module, states: torch.Tensor, rate: float) -> float:
    """The CPU seconds that the recipe takes, not counting the optimiser's imports."""
    optimiser = torch.optim.Adam(module.parameters(), rate)
    began, cut, errors = time.process_time(), int(0.9 * len(states)), []
    for epoch in range(_EPOCHS):
        for batch in torch.randperm(cut).split(_BATCH):
            optimiser.zero_grad()
            nn.functional.mse_loss(module(states[batch]), states[batch + 1]).backward()
            optimiser.step()
        with torch.no_grad():
            errors.append(nn.functional.mse_loss(module(states[cut:-1]), states[cut + 1 :]).item())
        if epoch - np.argmin(errors) == _PATIENCE:
            break
    return time.process_time() - began
