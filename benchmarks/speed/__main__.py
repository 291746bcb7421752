"""Prints the table of speeds: python -m benchmarks.speed [GROUP ...]"""

import argparse

import torch
from threadpoolctl import threadpool_limits

from benchmarks.speed import stepping, training
from benchmarks.speed.race import peak_rate

GROUPS = {"stepping": stepping.rows, "training": training.rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; by default all")
    groups = parser.parse_args().groups or list(GROUPS)
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()!r}")
    torch.set_num_threads(1)
    threadpool_limits(1)
    peak = peak_rate()
    print(f"One thread, CPU time. The float32 matrix product peaks at {2e-9 * peak:.0f} GFLOP/s.\n")
    print("| Work | Peer | Ours, ms | Peer, ms | Times faster | Share of peak |\n|---|---|---|---|---|---|")
    for group in groups:
        for row in GROUPS[group]():
            share = f"{row.multiplications / row.ours / peak:.0%}" if row.multiplications else ""
            times = f"{1e3 * row.ours:,.1f} | {1e3 * row.theirs:,.1f} | {row.theirs / row.ours:.2f}"
            print(f"| {row.work} | {row.peer} | {times} | {share} |", flush=True)


if __name__ == "__main__":
    main()
