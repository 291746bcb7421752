"""ODEBench: learn from one run of a textbook system, and forecast another from its first row."""

import itertools
import time
import warnings

import numpy as np
import pysindy

from chaoscast_emulators import ForecastRequest, Trajectories, forecast, train

NOISES = (0, 0.01)
DT, GENERALISES = 10 / 511, 0.9
THRESHOLDS = (0.003, 0.01, 0.03, 0.1, 0.3)
FUNCTIONS = (
    np.sin,
    np.cos,
    np.tanh,
    lambda x: np.exp(-x),
    lambda x: np.log(np.abs(x) + 1e-12),
    lambda x: np.sqrt(np.abs(x)),
    lambda x: 1 / (1 + np.abs(x)),
    lambda x: 1 / (1 + x**2),
)


def measure(name, runs, noise, seed):
    run, test = runs
    seen = run + noise * run.std(axis=0) * np.random.default_rng(seed + int(name)).standard_normal(run.shape)
    began = time.process_time()
    emulator = train(Trajectories.of(seen, dt=DT), max_history=1, seed=seed).emulator
    seconds = time.process_time() - began
    ours = forecast(emulator, ForecastRequest(history=test[:1], steps=len(test) - 1)).states
    with warnings.catch_warnings(action="ignore"):
        tuned, every = sindy_forecasts(seen, test[0])
        right = {"chaoscast": [ours], "PySINDy": [tuned], "PySINDy, best on the test": every}
        right = {key: any(explained(each, test[1:]) > GENERALISES for each in found) for key, found in right.items()}
    return {"system": name, "noise": noise, **right, "chaoscast's CPU seconds": seconds}


def explained(states, truth):
    return 1 - ((states - truth) ** 2).sum() / ((truth - truth.mean(axis=0)) ** 2).sum()


class Library:
    """Monomials up to a cube; each function of each variable, alone and times a variable; sines of two variables."""

    def __init__(self, width):
        self.powers = pysindy.PolynomialLibrary(3).fit(np.zeros((1, width))).powers_
        self.pairs = np.array(list(itertools.permutations(range(width), 2)), dtype=int).reshape(-1, 2).T
        count, degrees = len(FUNCTIONS) * width, self.powers.sum(axis=1)
        sizes = [len(degrees), count, 2 * self.pairs.shape[1], count * width]
        kinds, degrees = np.repeat(range(4), sizes), np.pad(degrees, (0, sum(sizes[1:])))
        self.choices = [(kinds <= kind) & (degrees <= degree) for kind in (0, 2, 3) for degree in (1, 2, 3)]

    def __call__(self, x):
        functions, (left, right) = np.hstack([function(x) for function in FUNCTIONS]), x.T[self.pairs]
        waves = np.vstack([np.sin(left - right), np.sin(left) * np.cos(right)]).T
        products = (functions[:, :, None] * x[:, None]).reshape(len(x), -1)
        return np.hstack([(x[:, None] ** self.powers).prod(axis=2), functions, waves, products])


def sindy_forecasts(seen, start):
    """That of the setting whose run fits the training data best by the Bayesian information criterion, and all."""
    library, models = Library(seen.shape[1]), []
    for derivative in pysindy.FiniteDifference(order=6), pysindy.SmoothedFiniteDifference():
        rates = derivative(seen, DT)
        terms = library(getattr(derivative, "smoothed_x_", seen))
        for chosen, threshold in itertools.product(library.choices, THRESHOLDS):
            model = np.zeros((seen.shape[1], len(chosen)))
            if np.isfinite(terms[:, chosen]).all():
                model[:, chosen] = pysindy.STLSQ(threshold, alpha=1e-6).fit(terms[:, chosen], rates).coef_
            models.append(model)
    models = np.array(models * 2)
    starts = np.repeat([seen[0], start], len(models) // 2, axis=0)
    fits, tests = np.split(integrate(library, models, starts, len(seen) - 1), 2)
    errors = np.nan_to_num((((fits - seen[1:]) / seen.std(axis=0)) ** 2).mean(axis=(1, 2)), nan=np.inf)
    # The errors of a run are far from independent, so they count as a tenth as many.
    scores = len(seen) / 10 * np.log(errors + 1e-10) + np.log(len(seen)) * np.count_nonzero(
        models[: len(fits)], axis=(1, 2)
    )
    return tests[scores.argmin()], tests


def integrate(library, models, states, steps, substeps=2):
    """Every model at once, by RK4."""
    h, rows = DT / substeps, []

    def field(x):
        return np.einsum("mot,mt->mo", models, np.nan_to_num(library(x), nan=0, posinf=0, neginf=0))

    for _ in range(steps * substeps):
        a = field(states)
        b = field(states + h / 2 * a)
        c = field(states + h / 2 * b)
        rows.append(states := states + h / 6 * (a + 2 * b + 2 * c + field(states + h * c)))
    return np.stack(rows[substeps - 1 :: substeps], axis=1)
