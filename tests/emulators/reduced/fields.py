"""Small fields whose laws are known."""

import numpy as np
from scipy.signal import lfilter

from chaoscast_emulators import Emulator
from chaoscast_emulators.data.grids import gridded
from chaoscast_emulators.families import SPECS

AXES = {"lat": np.linspace(-80, 80, 9), "lon": np.arange(0.0, 360, 30)}
LAT, LON = np.deg2rad(np.meshgrid(*AXES.values(), indexing="ij"))


def fitted(data, **spec):
    return Emulator.fit(SPECS.validate_python({"family": "inverse"} | spec), data)


def eofs(count):
    return {"kind": "eofs", "count": count}


def red_noise(memory, *shape, seed=0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).standard_normal(shape), axis=0)


def waves(rows, speeds=(0.3, 0.7)):
    time = np.arange(rows)[:, None, None]
    return sum(np.sin(k * LON + LAT - speed * time) / k for k, speed in enumerate(speeds, 1))


def on_grid(values, forcing=None, **schema):
    return gridded({"t": values}, AXES, forcing, **schema)


def lagging(forcing, scale):
    """A box that relaxes towards the forcing, from equilibrium."""
    kept = np.exp(-1 / scale)
    return forcing[0] + lfilter([1 - kept], [1, -kept], forcing - forcing[0])


def warming(forcing):
    """Two boxes, and a pattern that is strongest at the poles."""
    return (lagging(forcing, 2) + lagging(forcing, 32))[:, None, None] * (1 + LAT**2) / 2


def run(model, data, start, steps, history=1):
    """The forecast from a row of the data, in their units."""
    states, _ = model.hindcast(model.standardise(data), np.array([start]), history).until(steps)
    return model.scaling.restore(states[0])
