"""A run that decays must not end among the subnormal numbers, on which many processors are slow."""

from dataclasses import replace

import numpy as np
import pytest

from chaoscast_emulators import Emulator, Trajectories
from chaoscast_emulators.families import SPECS


@pytest.mark.parametrize(
    ("spec", "layout"),
    [
        ({"family": "linear", "shared": True}, "sites"),
        ({"family": "polynomial", "degree": 1}, "vector"),
        ({"family": "polynomial", "degree": 1, "radius": 1}, "ring"),
        ({"family": "polynomial", "degree": 1, "delays": 2}, "vector"),
    ],
)
def test_a_decaying_run_reaches_zero(spec, layout):
    runs = np.random.default_rng(0).normal(size=(30, 1, 4)) * 0.9 ** np.arange(10)[:, None]
    emulator = Emulator.fit(SPECS.validate_python(spec), Trajectories.of(np.concatenate([runs, -runs]), layout=layout))
    name = "readout" if spec["family"] == "linear" else "coefficients"
    without_constant = emulator.weights[name].copy()
    without_constant[..., 0] = 0
    stepper = replace(emulator, weights=emulator.weights | {name: without_constant}).stepper(4)
    _, states = stepper.advance(stepper.start(runs[:1, :2], np.empty((1, 2, 0))), np.empty((1, 10_000, 0)))
    assert np.abs(states[0, 1000]).min() > 0
    assert not states[0, -1].any()
