"""A reduced model of a made-up field: its fit, and a stored ensemble."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr
import zarr
from scipy.signal import lfilter

from benchmarks.speed.race import Row, agree, fastest
from chaoscast_emulators import Emulator, Trajectories, train
from chaoscast_emulators.base import Floats
from chaoscast_emulators.families import SPECS
from chaoscast_emulators.forecasting.request import RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_registry.arrays import ArrayWriter
from chaoscast_registry.files import Files

_CELLS, _ROWS, _EOFS, _MEMBERS = 16_000, 1000, 40, 100
_STEPS = 60  # each takes as long as the next, and 1,200 would fill 15 GB
_SPEC = SPECS.validate_python({"family": "inverse", "transforms": [{"kind": "eofs", "count": _EOFS}]})


def field(rows: int, cells: int) -> Floats:
    rng = np.random.default_rng(0)
    series = lfilter([1], [1, -0.9], rng.standard_normal((rows, _EOFS)), axis=0)
    return series @ rng.standard_normal((_EOFS, cells)) + rng.standard_normal((rows, cells))


def rows() -> Iterator[Row]:
    table = field(_ROWS, _CELLS)
    yield from _fits(table)
    yield _ensemble(train(Trajectories.of(table), candidates=[_SPEC]).emulator, table[-1:])


def _fits(table: Floats) -> Iterator[Row]:
    from pydmd import DMD
    from xeofs.single import POP

    data, labelled = Trajectories.of(table), xr.DataArray(table, {"time": range(_ROWS), "cell": range(_CELLS)})
    works = {
        "ours": lambda: Emulator.fit(_SPEC, data),
        "xeofs": lambda: POP(n_modes=_EOFS, n_pca_modes=_EOFS).fit(labelled, "time"),
        "PyDMD": lambda: DMD(svd_rank=_EOFS).fit(table.T),
    }
    with warnings.catch_warnings(action="ignore"):
        ours = np.linalg.eigvals(works["ours"]().weights["readout"][:, 1:])
        for peer, rates in ("xeofs", works["xeofs"]().eigenvalues()), ("PyDMD", works["PyDMD"]().eigs):
            agree(peer, np.abs(ours).mean(), np.abs(np.asarray(rates)).mean(), tolerance=0.02)
        times = fastest(works, rounds=2)
    for peer in "xeofs", "PyDMD":
        yield Row(f"fitting {_EOFS} EOFs of {_CELLS:,} cells × {_ROWS:,} rows", peer, times["ours"], times[peer], 2)


def _ensemble(emulator: Emulator, history: Floats) -> Row:
    def ours(home: Path) -> Floats:
        rollout = Rollout(emulator, RolloutRequest(history=history, steps=_STEPS, members=_MEMBERS))
        files = Files(home.as_uri())
        writer = ArrayWriter(files, "datasets/run", rollout.schema, rollout.rows, rollout.series)
        for block in rollout:
            writer.append(block.states, block.forcing)
        writer.close(np.arange(_MEMBERS + 1) * _STEPS, np.zeros(_MEMBERS))
        return block.states[:, -1]

    def in_new_folder(work):
        with tempfile.TemporaryDirectory() as folder:
            found.append(work(Path(folder)).std(axis=0).mean())

    found: list[float] = []
    works = {"ours": lambda: in_new_folder(ours), "NumPy": lambda: in_new_folder(_in_numpy(emulator, history[0]))}
    times = fastest(works, rounds=2)
    agree("NumPy", found[0], found[1], tolerance=0.1 * found[0])
    work = f"{_MEMBERS} members of that model, a step, stored"
    return Row(work, "NumPy and Zarr", times["ours"] / _STEPS, times["NumPy"] / _STEPS, target=3)


def _in_numpy(emulator: Emulator, present: Floats):
    """The same model and the same law of its noise. It keeps no statistics, and watches for nothing."""
    weights, noise, scaling = emulator.weights, emulator.trust.noise, emulator.scaling
    patterns, mean, decay = (weights[f"transforms/0/{name}"] for name in ("patterns", "mean", "decay"))
    constant, step, encoder = weights["readout"][:, 0], weights["readout"][:, 1:].T, np.linalg.pinv(patterns)

    def run(folder: Path) -> Floats:
        rng, start = np.random.default_rng(0), np.tile(scaling.states(present) - mean, (_MEMBERS, 1))
        series = start @ encoder
        left = start - series @ patterns
        stored = zarr.create_array(
            folder, shape=(_STEPS, *start.shape), chunks=(1, *start.shape), dtype=float, compressors=None
        )
        for at in range(_STEPS):
            kicks = rng.standard_normal((_MEMBERS, len(noise.patterns))) @ noise.patterns
            kicks += noise.diagonal * rng.standard_normal(start.shape)
            inner = kicks @ encoder
            series, left = constant + series @ step + inner, decay * left + kicks - inner @ patterns
            stored[at] = states = scaling.restore(mean + series @ patterns + left)
        return states

    return run
