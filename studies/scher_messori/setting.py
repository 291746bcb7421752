"""The paper's networks, and the runs of Lorenz 63 that several studies use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaoscast import Dataset, Model
from studies.lab import Lab, Record

NETWORK = "paper's network"
LEFT: Record = {"name": "left", "box": {"x": [None, 0]}}
RIGHT: Record = {"name": "right", "box": {"x": [0, None]}}
HISTORY = 200
"""Rows that suffice for any winner of the default search."""

_RULES = {"activation": "relu", "target": "state", "validation": 0.1, "patience": 4, "refit": False}
_STEADY = {"batch_size": 32, "schedule": "constant"}
_POINTS = 4000


def dense(lab: Lab, *, forced: bool = False) -> Record:
    """For Lorenz 63. The quick size takes far fewer and larger batches, at a higher rate that then decays."""
    training: Record = lab.pick(
        {"hidden": [16, 16], "updates": 150, "learning_rate": 0.02},
        {"updates": 1200 if forced else 2500, "batch_size": 128, "learning_rate": 0.003},
        _STEADY | ({"epochs": 30, "learning_rate": 1e-3} if forced else {"epochs": 100, "learning_rate": 3e-5}),
    )
    return {"family": "mlp", "hidden": [128, 128]} | _RULES | training


def convolutional(lab: Lab, *, forced: bool = False) -> Record:
    """For Lorenz 96. The quick size takes far fewer batches of 4 states, which are 160 sites."""
    training: Record = lab.pick(
        {"channels": [8], "updates": 60, "batch_size": 4, "learning_rate": 0.03},
        {"updates": 600, "batch_size": 4, "learning_rate": 0.003},
        _STEADY | {"epochs": 30, "learning_rate": 1e-3 if forced else 0.003},
    )
    return {"family": "cnn", "channels": [128, 128], "kernel": 5} | _RULES | training


def without(*regions: Record) -> Record:
    """The paper standardises a whole run, and only then cuts regions out."""
    return {"exclude": regions, "standardise": "all"}


def lorenz63(lab: Lab) -> tuple[Dataset, Dataset]:
    """A run to train on, and another to test on."""
    samples = lab.pick(4000, 100_000, 1_000_000)
    return lab.simulate("lorenz63", samples, 0.01), lab.simulate("lorenz63", samples, 0.01, seed=1)


def run_steps(lab: Lab) -> int:
    return lab.pick(1000, 100_000, 1_000_000)


def thinned(states: NDArray[Any]) -> NDArray[Any]:
    """As many points as a picture needs."""
    return np.round(states[:: 1 + len(states) // _POINTS], 2)


def long_run(lab: Lab, model: Model, test: Dataset) -> NDArray[Any]:
    return thinned(model.forecast(test.to_numpy(stop=HISTORY), run_steps(lab)).states)
