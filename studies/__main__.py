"""Run studies against the service at CHAOSCAST_URL, or else against one of their own."""

import argparse
import os
import sys
import time
import warnings
from pathlib import Path
from typing import get_args

import chaoscast
from studies.lab import Lab, Size
from studies.table import STUDIES, draw, measure


def main() -> int:
    parser = argparse.ArgumentParser("python -m studies", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(STUDIES)}")
    parser.add_argument("--size", choices=get_args(Size), default="quick", help="by default quick")
    parser.add_argument("--seeds", type=int, choices=range(1, 11), default=10, metavar="N", help="use at most so many")
    parser.add_argument("--output", type=Path, default=Path("study-results"), help="gets a folder for each size")
    parser.add_argument("--redraw", action="store_true", help="only draw the figures, from the saved numbers")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in STUDIES]:
        parser.error(f"there is no study {unknown[0]!r}; the choices are {', '.join(STUDIES)}")
    names, folder = options.names or list(STUDIES), options.output / options.size
    if options.redraw:
        if unsaved := [name for name in names if not (folder / f"{name}.json").is_file()]:
            parser.error(f"{folder} has no numbers of {', '.join(unsaved)}")
        for name in names:
            draw(name, folder)
        return 0
    warnings.simplefilter("ignore", chaoscast.TrustWarning)  # leaving the training data is the point
    with chaoscast.Client() if os.environ.get("CHAOSCAST_URL") else chaoscast.embedded() as service:
        lab = Lab(service, options.size, options.seeds)
        succeeded = [_run(name, lab, folder) for name in names]
    return 0 if all(succeeded) else 1


def _run(name: str, lab: Lab, folder: Path) -> bool:
    began = time.monotonic()
    try:
        measure(name, lab, folder)
    except chaoscast.ChaoscastError as error:
        print(f"{name} failed: {error}", file=sys.stderr)
        return False
    draw(name, folder)
    print(f"{folder / name}.json and .png, in {time.monotonic() - began:.0f} s", flush=True)
    return True


if __name__ == "__main__":
    sys.exit(main())
