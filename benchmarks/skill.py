"""The default search beside tuned peers, on 27 attractors: python -m benchmarks.skill [SYSTEM ...]

Prints a Markdown table of valid times, in Lyapunov times. Each system runs on one core.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.attractors.cases import CONDITIONS, SYSTEMS, make_case
from benchmarks.attractors.peers import tuned_peers
from chaoscast_emulators import ForecastRequest, Trajectories, forecast, train

PEERS = ["reservoirpy", "pysindy", "analogue"]


def measure(system, budget, seed):
    threadpool_limits(1)
    rows = []
    for condition in CONDITIONS:
        case = make_case(system, condition, seed)
        emulator = train(Trajectories.of(case.train), budget_seconds=budget, seed=seed).emulator
        histories, steps = case.test.histories, case.test.futures.shape[1]
        answers = [forecast(emulator, ForecastRequest(history=history, steps=steps)).states for history in histories]
        row = {"system": system, "condition": condition, "family": emulator.spec.family}
        row["chaoscast"] = case.valid_time(np.stack(answers, axis=1))
        row |= {name: case.valid_time(peer(histories)) for name, peer in tuned_peers(case.train).items()}
        print(row, file=sys.stderr, flush=True)
        rows.append(row)
    return rows


def print_tables(found):
    found = found.assign(best=found[PEERS].max(axis=1))
    print("| Condition | chaoscast | ReservoirPy | PySINDy | Analogue | Best peer of each case | Ratio | Cases lost |")
    print("|---" * 8 + "|")
    for condition, cases in found.groupby("condition"):
        means = cases[["chaoscast", *PEERS, "best"]].mean()
        cells = [f"{mean:.1f}" for mean in means] + [f"{means['chaoscast'] / means['best']:.2f}"]
        print(f"| {condition} | {' | '.join(cells)} | {(cases['chaoscast'] < cases['best']).sum()} of {len(cases)} |")
    print("\n| System | " + " | ".join(CONDITIONS) + " |\n" + "|---" * 4 + "|")
    for system, cases in found.groupby("system"):
        cells = [
            f"{case.chaoscast:.1f} `{case.family}` / {case.best:.1f}" + " **lost**" * (case.chaoscast < case.best)
            for case in cases.itertuples()
        ]
        print(f"| {system} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", default=SYSTEMS, help="any autonomous flow of dysts")
    parser.add_argument("--budget", type=float, default=30, help="seconds for each search")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with ProcessPoolExecutor(options.processes) as pool:
        found = pool.map(partial(measure, budget=options.budget, seed=options.seed), options.systems)
        print_tables(pd.DataFrame([row for rows in found for row in rows]))


if __name__ == "__main__":
    main()
