"""Small calibrated emulators, and the series that they are tried on."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.signal import lfilter

from chaoscast_emulators import Emulator, Trajectories, train
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.forecasting.forecast import forecast, forecast_batch
from chaoscast_emulators.forecasting.request import BatchRequest, ForecastRequest, RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_emulators.uncertainty.calibration import calibrate
from chaoscast_emulators.uncertainty.hindcast_errors import HeldOut
from tests.emulators.truth import driven, lorenz


def calibrated(data, family="linear", **settings):
    """Fitted on the first four fifths of the rows, and calibrated on the rest."""
    spec, rows = SPECS.validate_python({"family": family, **settings}), np.arange(len(data))
    cut = 4 * len(data) // 5
    emulator = Emulator.fit(spec, data.keep(rows < cut))
    held = held_out(emulator, data.keep(rows >= cut - spec.history_needed))
    return replace(emulator, trust=calibrate(emulator, data, [held], data.keep(rows < cut)))


def held_out(emulator, data):
    return HeldOut(emulator, data, np.arange(len(data)))


def trained(data, lead=1, **settings):
    return train(data, candidates=[{"family": "linear", **settings}], lead=lead).emulator


def calibrated_on_other_sites(states):
    """A shared autoregression, fitted without the first two sites and calibrated on them."""
    data = Trajectories.of(states, layout="sites")
    first, second, *rest = data.schema.variables
    spec = SPECS.validate_python({"family": "linear", "delays": 2, "shared": True})
    emulator = Emulator.fit(spec, data.pick(rest))
    return replace(emulator, trust=calibrate(emulator, data, [held_out(emulator, data.pick([first, second]))]))


def ask(emulator, history, steps, **fields):
    return forecast(emulator, ForecastRequest(history=history, steps=steps, **fields))


def tried(emulator, seen, truth, steps, rows=1, count=200):
    """Forecasts from across `seen`, what followed in `truth`, and the share of it within the bands at each step."""
    starts = np.linspace(rows, len(seen) - steps, count).astype(int)
    answers = forecast_batch(emulator, BatchRequest(histories=[seen[s - rows : s] for s in starts], steps=steps))
    future = np.array([truth[s : s + steps] for s in starts])
    lower, upper = np.array([(answer.lower, answer.upper) for answer in answers]).swapaxes(0, 1)
    return answers, future, ((lower <= future) & (future <= upper)).mean(axis=(0, 2))


def roll(emulator, after=None, block_steps=None, **fields):
    """The finished rollout, and its stored states (series, row, variable)."""
    rollout = Rollout(emulator, RolloutRequest(**fields), after=after, block_steps=block_steps)
    return rollout, np.concatenate([block.states for block in rollout], axis=1)


def steps_of(warnings):
    return {alert.code: alert.step for alert in warnings}


def red_noise(samples, seed=0, sites=1, persistence=0.9):
    """An autoregression with innovations of unit variance."""
    shocks = np.random.default_rng(seed).standard_normal((samples + 100, sites))
    return lfilter([1], [1, -persistence], shocks, axis=0)[100:]


def circle(samples, speed=0.0731):
    angles = speed * np.arange(samples)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def attractor():
    """Lorenz 63 every 0.02: 6,000 rows to train on, and 24,000 more."""
    return np.split(lorenz(30_000), [6000])


@cache
def chaotic():
    return calibrated(Trajectories.of(attractor()[0]), "features", units=60)


@cache
def random_process():
    return calibrated(Trajectories.of(red_noise(10_000)))


@cache
def forced():
    states, forcing = driven(1000)
    return calibrated(Trajectories.of(states, forcing, forcings=["u"], dt=0.5), delays=2)


@cache
def shared():
    return calibrated(Trajectories.of(red_noise(2000, sites=4), layout="sites"), delays=2, shared=True)


@cache
def explosive():
    """x → 1.5 x, with a little noise."""
    rng = np.random.default_rng(0)
    runs = rng.normal(size=(100, 1, 1)) * 1.5 ** np.arange(4)[:, None] + 1e-6 * rng.normal(size=(100, 4, 1))
    return calibrated(Trajectories.of(runs))
