"""The peers, each tuned on closed-loop skill over the last fifth of the training data, and then fitted to all of it.

The libraries build and fit the models. Their equations are stepped here, ten forecasts at once, as their own loops
would take hours. A forecaster takes histories, and yields one step of predictions at a time.
"""

import itertools
import warnings

import numpy as np
import pysindy
from reservoirpy.nodes import Reservoir, Ridge
from scipy.spatial import KDTree

from benchmarks.attractors.cases import Forecasts

TUNING_SHARE, TUNING_STEPS, WARMUP = 0.2, 1000, 100


def tuned(fit, settings, train):
    cut = int((1 - TUNING_SHARE) * len(train))
    tuning = Forecasts.spread_over(train[cut:], train[cut:], TUNING_STEPS)
    scores = {
        (setting, variant): tuning.valid_steps(forecaster(tuning.histories)).mean()
        for setting in settings
        for variant, forecaster in enumerate(fit(train[:cut], *setting))
    }
    setting, variant = max(scores, key=scores.get)
    return fit(train, *setting)[variant]


def fit_reservoirs(train, leak, radius, gain):
    reservoir = Reservoir(300, lr=leak, sr=radius, input_scaling=gain, input_connectivity=1.0, seed=0,
                          bias=np.random.default_rng(0).uniform(-1, 1, 300))  # fmt: skip
    states = reservoir.run(train[:-1])
    inputs = reservoir.Win.toarray() if hasattr(reservoir.Win, "toarray") else reservoir.Win

    def forecaster_of(readout):
        def forecaster(histories):
            state, rows = np.zeros((300, len(histories))), list(histories.transpose(1, 0, 2))
            for step in itertools.count():
                state += leak * (np.tanh(reservoir.W @ state + inputs @ rows[step].T + reservoir.bias[:, None]) - state)
                if step >= histories.shape[1] - 1:
                    rows.append(state.T @ readout.Wout + readout.bias)
                    yield rows[-1]

        return forecaster

    return [forecaster_of(Ridge(ridge).fit(states, train[1:], warmup=WARMUP)) for ridge in (1e-9, 1e-7, 1e-4)]


def fit_sindy(train, degree, smoothed):
    derivative = pysindy.SmoothedFiniteDifference() if smoothed else pysindy.FiniteDifference(order=6)
    model = pysindy.SINDy(pysindy.STLSQ(threshold=1e-4, alpha=1e-6), pysindy.PolynomialLibrary(degree), derivative)
    model.fit(train, t=1.0)
    powers, coefficients = model.feature_library.powers_, model.coefficients()

    def field(x):
        return (x[:, :, None] ** np.arange(degree + 1))[:, np.arange(x.shape[1]), powers].prod(axis=2) @ coefficients.T

    def forecaster(histories, h=0.25):
        x = histories[:, -1]
        while True:
            for _ in range(round(1 / h)):
                a = field(x)
                b = field(x + h / 2 * a)
                c = field(x + h / 2 * b)
                x = x + h / 6 * (a + 2 * b + 2 * c + field(x + h * c))
            yield x

    return [forecaster]


def fit_analogue(train, rows):
    """Follow the stretch of the training data that began most like the present."""
    windows = np.lib.stride_tricks.sliding_window_view(train[: -TUNING_STEPS // 2], rows, axis=0)
    tree = KDTree(windows.reshape(len(windows), -1))

    def forecaster(histories):
        present = histories[:, -rows:]
        while True:
            first = tree.query(present.transpose(0, 2, 1).reshape(len(present), -1))[1] + rows
            followed = train[first[:, None] + np.arange(TUNING_STEPS // 2)]
            yield from followed.transpose(1, 0, 2)
            present = followed[:, -rows:]

    return [forecaster]


def tuned_peers(train):
    with warnings.catch_warnings(action="ignore"):
        return {
            "reservoirpy": tuned(fit_reservoirs, list(itertools.product((0.3, 1.0), (0.5, 0.9), (0.1, 0.4))), train),
            "pysindy": tuned(fit_sindy, list(itertools.product((2, 3, 4), (False, True))), train),
            "analogue": tuned(fit_analogue, [(1,), (8,), (32,)], train),
        }
