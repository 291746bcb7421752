"""The default search beside peers, on measured records: python -m benchmarks.records FOLDER [RECORD ...]

Prints a Markdown table of RMS errors. The files may lie anywhere below the folder. It runs on one core.
"""

import argparse
import sys
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.records.cases import RECORDS, load
from benchmarks.records.forecasters import FORECASTERS


def measure(name, folder, forecasters, seed):
    case, errors = load(name, folder), {}
    for forecaster in forecasters:
        began = time.process_time()
        if (forecasts := FORECASTERS[forecaster](case, seed)) is not None:
            errors[forecaster] = case.rmse(forecasts)
            print(f"{name}, {forecaster}: {time.process_time() - began:.0f} CPU seconds", file=sys.stderr)
    best = min(errors.values(), default=None)
    marks = {each: "**" if error == best else "" for each, error in errors.items()}
    return [
        f"{name}, {case.unit}",
        *(f"{marks[each]}{errors[each]:.4g}{marks[each]}" if each in errors else "" for each in forecasters),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("records", nargs="*", metavar="RECORD", help=", ".join(RECORDS))
    parser.add_argument("--forecasters", nargs="+", choices=FORECASTERS, default=[*FORECASTERS])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.records) - set(RECORDS):
        parser.error(f"unknown records: {', '.join(sorted(unknown))}")
    threadpool_limits(1)
    print("| Record | " + " | ".join(options.forecasters) + " |\n" + "|---" * (1 + len(options.forecasters)) + "|")
    for name in options.records or RECORDS:
        print("| " + " | ".join(measure(name, options.folder, options.forecasters, options.seed)) + " |", flush=True)


if __name__ == "__main__":
    main()
