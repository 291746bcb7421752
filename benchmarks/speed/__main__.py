"""Prints the tables of speeds: python -m benchmarks.speed [GROUP ...]"""

import os
from collections.abc import Sequence

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.groups import chosen_groups
from benchmarks.speed import families, fields, jobs, networks, pde, rates, reading, records, serving, training
from benchmarks.speed.race import Rate, Row, peak_rate
from chaoscast_emulators.kernels.threads import CORES

GROUPS = {
    "networks": networks.rows,
    "families": families.rows,
    "pde": pde.rows,
    "fields": fields.rows,
    "records": records.rows,
    "reading": reading.rows,
    "training": training.rows,
    "serving": serving.rows,
    "jobs": jobs.rows,
    "memory": jobs.memory_rows,
    "threads": networks.thread_rows,
    "rates": rates.rows,
}


def main() -> None:
    groups = chosen_groups(__doc__, GROUPS)
    torch.set_num_threads(1)
    threadpool_limits(1)
    CORES.limit = 1
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")  # for the servers
    print("| Work | Peer | Measure | Ours | Peer | Peer / ours | Target |\n|---|---|---|---|---|---|---|")
    found = []
    for group in groups:
        for row in GROUPS[group]():
            if isinstance(row, Rate):
                found.append(row)
            else:
                print(_line(row), flush=True)
    if found:
        _print_rates(found)


def _line(row: Row) -> str:
    ratio = row.theirs / row.ours
    amounts = [f"{x / 1e6:.0f} MB" if row.measure == "memory" else _duration(x) for x in (row.ours, row.theirs)]
    target = "" if row.target is None else f"{row.target:,g}" + (", missed" if ratio < row.target else "")
    return f"| {' | '.join([row.work, row.peer, row.measure, *amounts, _number(ratio), target])} |"


def _print_rates(found: Sequence[Rate]) -> None:
    peaks = {precision: peak_rate(precision) for precision in (np.float32, np.float64)}
    single, double = (f"{2e-9 * peak:.0f}" for peak in peaks.values())
    print(f"\nA large matrix product reaches {single} GFLOP/s in float32, and {double} in float64.\n")
    print("| Kernel | Step of one member | Precision | GFLOP/s | Share of peak |\n|---|---|---|---|---|")
    for rate in found:
        speed = rate.multiplications / rate.seconds
        cells = _duration(rate.seconds), rate.precision.__name__, _number(2e-9 * speed)
        print(f"| {rate.work} | {' | '.join(cells)} | {100 * speed / peaks[rate.precision]:.0f} % |")


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{_number(seconds * scale)} {unit}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    main()
