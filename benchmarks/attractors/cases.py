"""Chaotic flows from William Gilpin's `dysts` collection, integrated here, and how forecasts of them are scored."""

from dataclasses import dataclass
from functools import cache

import numba
import numpy as np
from dysts import flows
from numba.np.unsafe.ndarray import to_fixed_tuple

SYSTEMS = """
Arneodo Blasius Chen Chua Coullet Finance GlycolyticOscillation Halvorsen HindmarshRose HyperPang HyperYan Laser
LorenzBounded LorenzStenflo MooreSpiegel NuclearQuadrupole Qi RabinovichFabrikant RikitakeDynamo Rucklidge SaltonSea
ShimizuMorioka SprottF SprottJerk Thomas WindmiReduced ZhouChen
""".split()  # noqa: SIM905
CONDITIONS = ("clean", "noisy", "partial")
SAMPLES, PER_PERIOD, SPIN_UP = 10_000, 50, 2000
HISTORY, FORECASTS = 200, 10
NOISE, VALID, LONGEST = 0.02, 0.4, 15


@dataclass(frozen=True)
class Forecasts:
    """Histories (forecast, row, variable) and what followed them, in standard deviations of the training data."""

    histories: np.ndarray
    futures: np.ndarray

    @classmethod
    def spread_over(cls, observed, truth, steps):
        ends = np.linspace(HISTORY, len(truth) - steps, FORECASTS).astype(int)[:, None]
        return cls(observed[ends + np.arange(-HISTORY, 0)], truth[ends + np.arange(steps)])

    def valid_steps(self, predictions):
        """Of each forecast. `predictions` yields a (forecast, variable) array a step, for as long as one is valid."""
        valid, counts = np.ones(FORECASTS, dtype=bool), np.zeros(FORECASTS)
        with np.errstate(all="ignore"):
            for truth, predicted in zip(self.futures.transpose(1, 0, 2), predictions, strict=False):
                valid &= np.sqrt(np.mean((predicted - truth) ** 2, axis=1)) <= VALID
                counts += valid
                if not valid.any():
                    break
        return counts


@dataclass(frozen=True)
class Case:
    train: np.ndarray
    test: Forecasts
    lyapunov_per_step: float

    def valid_time(self, predictions):
        return float(np.median(self.test.valid_steps(predictions))) * self.lyapunov_per_step


def make_case(system, condition, seed):
    run, exponent = integrate(system, seed)
    truth = run[:, :1] if condition == "partial" else run
    truth = (truth - truth[:SAMPLES].mean(axis=0)) / truth[:SAMPLES].std(axis=0)
    observed = truth + (condition == "noisy") * NOISE * np.random.default_rng(seed).standard_normal(truth.shape)
    # A flow that is barely chaotic is followed for as long as the data allow, which then counts as LONGEST.
    exponent = max(exponent, LONGEST / (0.9 * SAMPLES))
    test = Forecasts.spread_over(observed[SAMPLES:], truth[SAMPLES:], int(LONGEST / exponent))
    return Case(observed[:SAMPLES], test, exponent)


@cache
def integrate(system, seed):
    """A run by RK4, and its largest Lyapunov exponent per sample, from a twin that is pulled back at each one."""
    flow = getattr(flows, system)()
    dt, rhs, parameters = flow.period / PER_PERIOD, flow._rhs, tuple(map(float, flow.param_list))
    substeps = int(np.clip(dt / flow.dt, 32, 128))
    h, width = dt / substeps, len(flow.ic)

    @numba.njit
    def field(x):
        return np.array(rhs(*to_fixed_tuple(x, width), 0.0, *parameters))

    @numba.njit
    def advance(x):
        for _ in range(substeps):
            a = field(x)
            b = field(x + h / 2 * a)
            c = field(x + h / 2 * b)
            x = x + h / 6 * (a + 2 * b + 2 * c + field(x + h * c))
        return x

    gap = 1e-8 * np.linalg.norm(flow.std)
    state = flow.ic + 1e-4 * flow.std * np.random.default_rng(seed).standard_normal(width)
    twin, rows, growth = state + gap, [], []
    for _ in range(SPIN_UP + 2 * SAMPLES):
        state, twin = advance(state), advance(twin)
        stretch = np.linalg.norm(twin - state) / gap
        twin = state + (twin - state) / stretch
        rows.append(state)
        growth.append(np.log(stretch))
    return np.array(rows[SPIN_UP:]), float(np.mean(growth[SPIN_UP:]))
