"""Time and peak memory of reading a large CSV file, beside pandas. Usage: python benchmarks/uploads.py [megabytes]"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from chaoscast_emulators import Trajectories
from chaoscast_emulators.data.readers import read
from chaoscast_emulators.data.writers import write_trajectories

BYTES_PER_ROW = 68
READERS = {"chaoscast": read, "pandas": pd.read_csv}


def make(path: Path, rows: int) -> None:
    data = Trajectories.of(np.random.default_rng(0).standard_normal((rows, 3)), dt=0.01)
    with path.open("wb") as file:
        file.writelines(write_trajectories("csv", data))


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(name: str, small: Path, large: Path) -> tuple[float, float]:
    READERS[name](small)  # so that imports are not counted
    memory, began = peak_megabytes(), time.process_time()
    READERS[name](large)
    return time.process_time() - began, peak_megabytes() - memory


def main(megabytes: int) -> None:
    rows = megabytes * 10**6 // BYTES_PER_ROW
    with tempfile.TemporaryDirectory() as folder, multiprocessing.Pool(1, maxtasksperchild=1) as fresh:
        small, large = Path(folder) / "small.csv", Path(folder) / "large.csv"
        make(small, 100)
        fresh.apply(make, (large, rows))
        numbers = rows * 4 * 8 / 1e6
        print(f"{large.stat().st_size / 1e6:.0f} MB of text, {numbers:.0f} MB as float64")
        for name in READERS:
            seconds, memory = fresh.apply(measure, (name, small, large))
            print(f"{name}: {seconds:.1f} CPU s, {memory:.0f} MB more at the peak ({memory / numbers:.1f} times)")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
