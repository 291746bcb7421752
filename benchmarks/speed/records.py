"""A fit and a forecast on measured records, which lie below the folder that `RECORDS` names."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from benchmarks.records import cases, forecasters
from benchmarks.speed.race import Row, fastest
from chaoscast_emulators import Emulator, ForecastRequest, Trajectories, forecast, train
from chaoscast_emulators.families.state_space import StateSpaceSpec

_GOAL = 0.4  # mV
_PLANT = StateSpaceSpec(order=3, dead_time=(0,))
_PATIENCE = 60  # times our own time, after which Adam is stopped
_BATCH, _WINDOW, _WASHOUT, _RATE, _DECAY = 64, 300, 150, 2e-3, 0.9985


def rows() -> Iterator[Row]:
    if folder := os.environ.get("RECORDS"):
        yield _silverbox(cases.load("Silverbox", Path(folder)))
        if find_spec("chronos"):
            yield _loads(cases.load("ETTh1", Path(folder)))


def _silverbox(case: cases.Case) -> Row:
    """Ours is the first fit that is good enough, with the iterations doubling. Adam starts from our linear fit."""
    data = Trajectories.of(case.train["output"], case.train["input"], variables=["output"], forcings=["input"])
    linear = Emulator.fit(_PLANT.model_copy(update={"tanh_units": 0}), data)
    for iterations in 5 * 2 ** np.arange(8):
        began = time.process_time()
        emulator = Emulator.fit(_PLANT.model_copy(update={"iterations": int(iterations)}), data)
        ours = time.process_time() - began
        if case.rmse(forecasters.answers(emulator, case)) <= _GOAL:
            break
    errors = []
    for theirs, weights in _adam(linear, data):
        errors.append(case.rmse(forecasters.answers(replace(emulator, weights=emulator.weights | weights), case)))
        if errors[-1] <= _GOAL or theirs > _PATIENCE * ours:
            break
    peer = "the same model by Adam in torch" + (f", stopped at {min(errors):.2f} mV" if errors[-1] > _GOAL else "")
    return Row(f"fitting Silverbox to {_GOAL} mV", peer, ours, theirs, target=20)


def _adam(linear: Emulator, data: Trajectories) -> Iterator[tuple[float, dict]]:
    """The CPU seconds so far and the weights, every 50 updates. Runs start at rest, and count after a washout."""
    torch.manual_seed(0)
    standard, order = linear.scaling.apply(data), _PLANT.order
    outputs, inputs = (torch.tensor(table, dtype=torch.float32) for table in (standard.states, standard.forcing))
    readout = torch.tensor(np.pad(linear.weights["readout"][0], ((0, 0), (0, _PLANT.tanh_units))), dtype=torch.float32)
    units = 0.4 * torch.randn(_PLANT.tanh_units, order + 2)
    optimiser, seconds = torch.optim.Adam([readout.requires_grad_(), units.requires_grad_()], _RATE), 0.0
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, _DECAY)
    while True:
        began = time.process_time()
        for _ in range(50):
            rows = torch.randint(len(data) - _WINDOW, (_BATCH,)) + torch.arange(_WINDOW)[:, None]
            state, results = torch.zeros(_BATCH, order), []
            for drive in torch.nn.functional.pad(inputs[rows], (0, 1), value=1.0):
                terms = torch.cat([state, drive], dim=1)
                results.append(torch.cat([terms, torch.tanh(terms @ units.T)], dim=1) @ readout.T)
                state = results[-1][:, :order]
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(
                torch.stack(results[_WASHOUT:])[..., order:], outputs[rows[_WASHOUT:]]
            ).backward()
            optimiser.step()
            schedule.step()
        seconds += time.process_time() - began
        yield (
            seconds,
            {"readout": readout.detach().double().numpy()[None], "units": units.detach().double().numpy()[None]},
        )


def _loads(case: cases.Case) -> Row:
    """Both give bands. Two models cannot agree closely, so our error must be about as low."""
    emulator = train(forecasters.uploaded(case)).emulator
    history, future = next(case.forecasts())
    request = ForecastRequest(history=history.to_numpy(), steps=case.steps, time=history.index[-1].isoformat())
    given = [history.to_numpy(np.float32).T.copy()]
    works = {
        "ours": lambda: forecast(emulator, request).states,
        "Chronos-2": lambda: forecasters.chronos_pipeline().predict_quantiles(given, case.steps)[1][0].numpy().T,
    }
    ours, theirs = (np.sqrt(np.mean((work() - future.to_numpy()) ** 2)) for work in works.values())
    assert ours < 1.2 * theirs, f"Our error is {ours:.3f}, and that of Chronos-2 is {theirs:.3f}."
    work = f"a forecast of hourly loads, {len(case.outputs)} columns, {case.steps} steps"
    return Row(work, "Chronos-2", *fastest(works, rounds=5).values(), target=50)
