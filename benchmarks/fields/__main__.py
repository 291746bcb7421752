"""Reduced models beside their peers, on the NetCDF files of a folder: python -m benchmarks.fields FOLDER"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.fields import skill


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="dated fields; those with a forcing are scenarios")
    parser.add_argument("--budget", type=float, help="seconds for each search")
    options = parser.parse_args()
    threadpool_limits(1)
    for heading, rows in skill.tables(options.folder, options.budget):
        for number, (name, found) in enumerate(rows):
            if not number:
                print(f"\n| {heading} | {' | '.join(found)} |\n" + "|---" * (1 + len(found)) + "|")
            cells = (", ".join(f"{value:.3g}" for value in values) for values in found.values())
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
