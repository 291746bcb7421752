"""Do the bands, trusted steps and warnings hold on fresh data, and what do they cost?

python benchmarks/trust.py [--seeds 1] [--record SERIES.npy ...] [CASE ...]
"""

import argparse
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import lfilter
from scipy.stats import spearmanr

from chaoscast_emulators import Trajectories, train
from chaoscast_emulators.base import Floats
from chaoscast_emulators.forecasting.forecast import forecast, forecast_batch
from chaoscast_emulators.forecasting.request import BatchRequest, ForecastRequest
from chaoscast_emulators.metrics.skill import VALID
from chaoscast_emulators.systems import Simulation, simulate

STARTS, LEVELS = 300, (0.5, 0.9, 0.99)


@dataclass(frozen=True)
class Case:
    data: Callable[[int], tuple[Trajectories, Floats]]
    """From a seed, the training data and fresh states."""
    candidates: list[dict[str, Any]]
    steps: int


def two_runs(system: str, samples: int, dt: float, noise: float = 0) -> Callable[[int], tuple[Trajectories, Floats]]:
    def data(seed: int) -> tuple[Trajectories, Floats]:
        known = Simulation(system=system, samples=samples, dt=dt, noise=noise, seed=seed)
        fresh = known.model_copy(update={"samples": int(600 / dt), "seed": seed + 1000})
        return simulate(known), simulate(fresh).states

    return data


def river(seed: int) -> tuple[Trajectories, Floats]:
    """The exponential of an autoregression, whose floods are the hardest to foresee."""
    flow = np.exp(lfilter([0.3], [1, -0.9], np.random.default_rng(seed).standard_normal(25_000)))[:, None]
    return Trajectories.of(flow[:5000]), flow[5000:]


def later_rows(path: Path) -> Case:
    series = np.load(path).astype(float)
    early, late = np.split(series.reshape(len(series), -1), [4 * len(series) // 5])
    candidates: list[dict[str, Any]] = [{"family": "linear", "delays": 10}, {"family": "features", "delays": 10}]
    return Case(lambda seed: (Trajectories.of(early), late), candidates, 50)


CASES = {
    "clean": Case(two_runs("lorenz63", 10_000, 0.01), [{"family": "features", "units": 100}], 2000),
    "noisy": Case(two_runs("lorenz63", 20_000, 0.01, 0.02), [{"family": "polynomial", "degree": 2}], 1000),
    "ring": Case(two_runs("lorenz96", 3000, 0.1), [{"family": "polynomial", "degree": 2}], 120),
    "river": Case(river, [{"family": "linear"}], 10),
}


def measure(case: Case, seed: int) -> dict[str, float]:
    known, fresh = case.data(seed)
    emulator = train(known, candidates=case.candidates, seed=seed).emulator
    rows, steps, figures = emulator.context, case.steps, {}
    starts = np.linspace(rows, len(fresh) - steps, STARTS).astype(int)
    histories = [fresh[start - rows : start] for start in starts]
    truth = np.array([fresh[start : start + steps] for start in starts])
    for level in LEVELS:
        answers = forecast_batch(emulator, BatchRequest(histories=histories, steps=steps, level=level))
        states, lower, upper = np.array([(a.states, a.lower, a.upper) for a in answers]).swapaxes(0, 1)
        held = (lower <= truth) & (truth <= upper)
        figures[f"held at {level}"] = held.mean()
        if level == 0.9:
            # At each step and for each variable, the forecasts are sorted by their own band's width.
            thirds = np.array_split(np.take_along_axis(held, np.argsort(upper - lower, axis=0), axis=0), 3)
            figures |= {name: third.mean() for name, third in zip(("narrow", "middle", "wide"), thirds, strict=True)}
    errors = emulator.schema.domain.rms((states - truth) / emulator.scaling.state_std)
    valid = np.logical_and.accumulate(errors <= VALID, axis=1).sum(axis=1)
    trusted = np.array([answer.trusted_steps for answer in answers])
    return figures | {
        "lost early": np.mean(valid < trusted),
        "trusted / valid": trusted.mean() / valid.mean(),
        "rank correlation": spearmanr(trusted, valid).statistic if np.ptp(trusted) else np.nan,
        "warned": np.mean([bool(answer.warnings) for answer in answers]),
    }


def report(name: str, case: Case, seeds: int) -> None:
    runs = [measure(case, seed) for seed in range(seeds)]
    print(name, *(f"{figure} {np.mean([run[figure] for run in runs]):.3f}" for figure in runs[0]), sep="; ", flush=True)


def report_cost() -> None:
    known, fresh = CASES["clean"].data(0)
    emulator = train(known, candidates=[{"family": "mlp", "updates": 1000}]).emulator
    for trust in True, False:
        run = partial(forecast, emulator, ForecastRequest(history=fresh[:1], steps=1000, trust=trust))
        seconds = min(timeit.repeat(run, timer=time.process_time, number=1, repeat=100))
        print(f"A 1,000-step forecast with trust {trust}: {1e3 * seconds:.2f} ms of CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} and cost; all by default")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--record", type=Path, nargs="+", default=[], help="measured series; the last fifth is fresh")
    arguments = parser.parse_args()
    names = arguments.cases or [*CASES, "cost"]
    if unknown := set(names) - {*CASES, "cost"}:
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    for name, case in CASES.items():
        if name in names:
            report(name, case, arguments.seeds)
    for path in arguments.record:
        report(path.name, later_rows(path), seeds=1)
    if "cost" in names:
        report_cost()


if __name__ == "__main__":
    main()
