"""Reading a large CSV file, in a fresh process each time."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.growth.cost import measured
from benchmarks.speed.race import Row, agree
from chaoscast_emulators import Trajectories
from chaoscast_emulators.data.readers import read
from chaoscast_emulators.data.writers import write_trajectories

_MEGABYTES, _BYTES_PER_ROW = 500, 68


def make(path: Path, rows: int) -> None:
    data = Trajectories.of(np.random.default_rng(0).standard_normal((rows, 3)), dt=0.01)
    with path.open("wb") as file:
        file.writelines(write_trajectories("csv", data))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        make(path := Path(folder, "record.csv"), 1000)
        agree("pandas", read(path).states, pd.read_csv(path).to_numpy()[:, 1:], tolerance=1e-14)
        make(path, _MEGABYTES * 10**6 // _BYTES_PER_ROW)
        turns = [[measured(lambda reader=reader: reader(path))[0] for reader in (read, pd.read_csv)] for _ in range(3)]
    seconds, sizes = np.min(turns, axis=0).T
    yield Row(f"reading a CSV file of {_MEGABYTES} MB", "`pandas.read_csv`", *seconds, target=1)
    yield Row("the same", "`pandas.read_csv`", *sizes, measure="memory")
