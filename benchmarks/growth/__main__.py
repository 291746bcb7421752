"""Prints the table of growth: python -m benchmarks.growth [GROUP ...]"""

import importlib
import os

from threadpoolctl import threadpool_limits

from benchmarks.groups import chosen_groups
from benchmarks.growth import registry, science
from benchmarks.growth.cost import Cost
from chaoscast_workers.preload import preload

GROUPS = {
    "samples": ("Lorenz 63, 10⁶ → 10⁷ samples", science.long_record, 10**6),
    "ring": ("Lorenz 96, 2,000 samples, 40 → 400 sites", science.ring, 40),
    "sites": ("Kuramoto, 2,000 samples, 100 → 1,000 shared sites", science.shared_sites, 100),
    "grid": ("Ginzburg-Landau, 300 samples, 2,000 → 20,000 values", science.grid, 2000),
    "pde": ("Kuramoto-Sivashinsky, 500 samples, 64 → 640 sites", science.pde, 64),
    "plant": ("A driven plant, 10⁴ → 10⁵ samples", science.plant, 10**4),
    "registry": ("SQLite, 10⁴ → 10⁵ jobs and 100 → 1,000 models", registry.costs, 10**4),
}


def main() -> None:
    groups = chosen_groups(__doc__, GROUPS)
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    preload()
    importlib.import_module("torch")
    threadpool_limits(1)
    print("| Work | CPU time, tenfold | Times the usual | Added memory, tenfold | Times the usual |")
    print("|---|---|---|---|---|")
    for group in groups:
        title, costs, size = GROUPS[group]
        print(f"| **{title}** | | | | |")
        usual = dict(costs(size))
        for work, cost in costs(10 * size):
            print(f"| {work} | {_cells(usual[work], cost)} |", flush=True)


def _cells(usual: Cost, large: Cost) -> str:
    time = f"{large.seconds:.1f} s" if large.seconds >= 1 else f"{1e3 * large.seconds:.3g} ms"
    memory = f"{large.bytes / 1e6:,.0f} MB | {large.bytes / usual.bytes:.1f}" if usual.bytes else " | "
    return f"{time} | {large.seconds / usual.seconds:.1f} | {memory}"


if __name__ == "__main__":
    main()
