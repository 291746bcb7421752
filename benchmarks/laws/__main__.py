"""Laws that are found from one run: python -m benchmarks.laws [--odebench FOLDER] [--no-pdes]

Prints Markdown tables. Each case runs on one core.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.laws import odebench, pdes


def measured(measure, case):
    threadpool_limits(1)
    row = measure(*case)
    print(row, file=sys.stderr, flush=True)
    return row


def print_table(table):
    print("| " + " | ".join(table.columns) + " |\n" + "|---" * table.shape[1] + "|")
    for row in table.itertuples(index=False):
        print("| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--odebench", type=Path, help="a folder with runs.npz, as docs/skill.md describes it")
    parser.add_argument("--no-pdes", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with ProcessPoolExecutor(options.processes) as pool:
        if options.odebench:
            systems = np.load(options.odebench / "runs.npz").items()
            cases = [(name, runs, noise, options.seed) for name, runs in systems for noise in odebench.NOISES]
            found = pd.DataFrame(pool.map(partial(measured, odebench.measure), cases))
            print_table(found.drop(columns="system").groupby("noise").sum().reset_index())
        if not options.no_pdes:
            cases = [(name, noise, options.seed) for name in pdes.SYSTEMS for noise in pdes.NOISES]
            print_table(pd.DataFrame(pool.map(partial(measured, pdes.measure), cases)))


if __name__ == "__main__":
    main()
