"""CPU seconds on one core, for a made-up field."""

import warnings

import numpy as np
import xarray as xr
from scipy.signal import lfilter

from benchmarks.speed.race import fastest, race
from chaoscast_emulators import Emulator, Trajectories
from chaoscast_emulators.families import SPECS

EOFS, MEMBERS, STEPS, BLOCK = 40, 100, 1200, 4
SPEC = SPECS.validate_python({"family": "inverse", "transforms": [{"kind": "eofs", "count": EOFS}]})


def field(rows, cells):
    rng = np.random.default_rng(0)
    series = lfilter([1], [1, -0.9], rng.standard_normal((rows, EOFS)), axis=0)
    return series @ rng.standard_normal((EOFS, cells)) + rng.standard_normal((rows, cells))


def fit(rows=1000, cells=16_000):
    from pydmd import DMD
    from xeofs.single import POP

    table = field(rows, cells)
    data, labelled = Trajectories.of(table), xr.DataArray(table, {"time": range(rows), "cell": range(cells)})
    works = {
        "chaoscast": lambda: Emulator.fit(SPEC, data),
        "xeofs": lambda: POP(n_modes=EOFS, n_pca_modes=EOFS).fit(labelled, "time"),
        "PyDMD": lambda: DMD(svd_rank=EOFS).fit(table.T),
    }
    with warnings.catch_warnings(action="ignore"):
        return {name: [seconds] for name, seconds in fastest(works, rounds=2).items()}


def ensemble(cells=1000):
    """The steps alone, with the same noise on every cell, kept a block at a time as in a rollout."""
    model = Emulator.fit(SPEC, Trajectories.of(field(500, cells)))
    stepper, weights = model.stepper(cells), model.weights
    patterns, mean, decay = (weights[f"transforms/0/{name}"] for name in ("patterns", "mean", "decay"))
    constant, step, encoder = weights["readout"][:, 0], weights["readout"][:, 1:].T, np.linalg.pinv(patterns)
    noise, drive = np.random.default_rng(0).standard_normal((MEMBERS, BLOCK, cells)), np.empty((MEMBERS, BLOCK, 0))

    def ours():
        carry = stepper.start(np.tile(mean, (MEMBERS, 1, 1)), drive[:, :1])
        for _ in range(STEPS // BLOCK):
            carry, states = stepper.advance(carry, drive, noise)
        return states

    def with_numpy():
        series, left, states = np.zeros((MEMBERS, EOFS)), np.zeros((MEMBERS, cells)), np.empty_like(noise)
        for at in np.arange(STEPS) % BLOCK:
            kick = noise[:, at] @ encoder
            series, left = constant + series @ step + kick, decay * left + noise[:, at] - kick @ patterns
            states[:, at] = mean + series @ patterns + left
        return states

    seconds = race(ours, {"NumPy": with_numpy}, 1e-8, rounds=2)
    return {"chaoscast": [seconds["ours"]], "NumPy": [seconds["NumPy"]]}


def tables():
    yield "CPU seconds", [(f"Fit 16,000 cells × 1,000 rows, {EOFS} EOFs", fit())]
    yield "CPU seconds", [(f"{MEMBERS} members × {STEPS:,} steps, 1,000 cells", ensemble())]
