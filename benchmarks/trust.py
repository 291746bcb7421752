"""Do the bands, horizons and warnings hold on fresh data, and what do they cost?

python benchmarks/trust.py [--seeds 3] [--record SERIES.npy] [CASE ...]
"""

import argparse
import timeit
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from chaoscast_emulators import Emulator, Trajectories, train
from chaoscast_emulators.base import Floats
from chaoscast_emulators.forecasting.forecast import forecast, forecast_batch
from chaoscast_emulators.forecasting.request import BatchRequest, ForecastRequest, RolloutRequest
from chaoscast_emulators.forecasting.rollout import Rollout
from chaoscast_emulators.systems import Simulation, simulate

STARTS, ENSEMBLES, MEMBERS = 200, 50, 19  # the range of 19 members should hold 90 %


@dataclass(frozen=True)
class Case:
    data: Callable[[int], tuple[Trajectories, Floats]]
    """From a seed, the training data and fresh states."""
    candidate: dict[str, Any] | None
    """The default search, if none."""
    leads: tuple[int, ...]


def two_runs(system: str, samples: int, dt: float, noise: float = 0) -> Callable[[int], tuple[Trajectories, Floats]]:
    def data(seed: int) -> tuple[Trajectories, Floats]:
        known = Simulation(system=system, samples=samples, dt=dt, noise=noise, seed=seed)
        fresh = known.model_copy(update={"samples": int(1000 / dt), "seed": seed + 1000})
        return simulate(known), simulate(fresh).states

    return data


def other_oscillators(seed: int) -> tuple[Trajectories, Floats]:
    run = simulate(Simulation(system="kuramoto", samples=6000, dt=1, seed=seed, parameters={"frequency_seed": seed}))
    return Trajectories.of(run.states[:2000, :10], layout="sites"), run.states[2000:, 10:]


def later_rows(path: Path) -> Case:
    series = np.load(path).astype(float)
    early, late = np.split(series.reshape(len(series), -1), [4 * len(series) // 5])
    return Case(lambda seed: (Trajectories.of(early), late), None, (1, 10, 50, 300))


CASES = {
    "clean": Case(two_runs("lorenz63", 10_000, 0.01), {"family": "features", "units": 300}, (1, 400, 1200, 2500)),
    "noisy": Case(two_runs("lorenz63", 30_000, 0.01, 0.02), {"family": "polynomial", "degree": 2}, (1, 100, 400, 1200)),
    "ring": Case(two_runs("lorenz96", 3000, 0.1), {"family": "polynomial", "degree": 2}, (1, 30, 80, 200)),
    "shared": Case(other_oscillators, {"family": "mlp", "delays": 200, "shared": True}, (1, 5, 20, 100)),
}


def measure(case: Case, seed: int) -> dict[str, Floats]:
    known, fresh = case.data(seed)
    emulator = train(known, candidates=[case.candidate] if case.candidate else None, seed=seed).emulator
    rows, steps, at = emulator.context, case.leads[-1], np.subtract(case.leads, 1)
    starts = np.linspace(rows, len(fresh) - steps, STARTS).astype(int)
    histories = [fresh[start - rows : start] for start in starts]
    truth = np.array([fresh[start : start + steps] for start in starts])
    answers = forecast_batch(emulator, BatchRequest(histories=histories, steps=steps))
    states, lower, upper = np.array([(a.states, a.lower, a.upper) for a in answers]).swapaxes(0, 1)
    scale = emulator.scaling.state_std
    valid = np.logical_and.accumulate(np.sqrt((((states - truth) / scale) ** 2).mean(axis=2)) <= 0.4, axis=1)
    some = range(0, STARTS, STARTS // ENSEMBLES)
    requests = (
        ForecastRequest(history=histories[n], steps=steps, members=MEMBERS, seed=n, quantiles=(0, 1)) for n in some
    )
    least, most = np.array([forecast(emulator, request).quantiles for request in requests]).swapaxes(0, 1)
    return {
        "coverage": ((lower <= truth) & (truth <= upper))[:, at].mean(axis=(0, 2)),
        "width": np.nanmedian(((upper - lower) / scale)[:, at], axis=(0, 2)),
        "ensemble coverage": ((least <= truth[some]) & (truth[some] <= most))[:, at].mean(axis=(0, 2)),
        "trusted / valid": np.median([a.trusted_steps for a in answers]) / np.median(valid.sum(axis=1)),
        "share warned": np.mean([bool(answer.warnings) for answer in answers]),
    }


def report(name: str, case: Case, seeds: int) -> None:
    runs = [measure(case, seed) for seed in range(seeds)]
    print(f"{name}, at steps {case.leads}: mean (least to most) over {seeds} seeds")
    for figure in runs[0]:
        columns = np.array([run[figure] for run in runs]).reshape(seeds, -1).T
        print(
            f"  {figure:18}",
            *(f"{c.mean():.2g} ({c.min():.2g} to {c.max():.2g})" for c in columns),
            sep="  ",
            flush=True,
        )


def report_cost() -> None:
    """The same network with and without its calibration, which leaves only the test for divergence."""
    known, fresh = CASES["clean"].data(0)
    calibrated = train(known, candidates=[{"family": "mlp"}]).emulator
    short = ForecastRequest(history=fresh[:50], steps=1000)
    long = RolloutRequest(history=fresh[:50], steps=200_000, stride=1000)
    jobs: dict[str, tuple[Callable[[Emulator], object], int]] = {
        "1,000-step forecast": (lambda emulator: forecast(emulator, short), 200),
        "200,000-step rollout": (lambda emulator: list(Rollout(emulator, long)), 5),
    }
    for name, (job, repeats) in jobs.items():
        full, bare = (
            min(timeit.repeat("job(emulator)", number=1, repeat=repeats, globals={"job": job, "emulator": emulator}))
            for emulator in (calibrated, replace(calibrated, trust=None))
        )
        print(f"{name}: {1e3 * full:.2f} ms, {full / bare:.2f} times that without bands and warnings")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} and cost; all by default")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--record", type=Path, help="a measured series, whose last fifth is the fresh data")
    arguments = parser.parse_args()
    names = arguments.cases or [*CASES, "cost"]
    if unknown := set(names) - {*CASES, "cost"}:
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    for name, case in CASES.items():
        if name in names:
            report(name, case, arguments.seeds)
    if arguments.record:
        report(arguments.record.name, later_rows(arguments.record), seeds=1)
    if "cost" in names:
        report_cost()


if __name__ == "__main__":
    main()
