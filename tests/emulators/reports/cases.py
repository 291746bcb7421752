"""Series and models whose true behaviour is known."""

from functools import cache

import numpy as np
from scipy.integrate import odeint
from scipy.signal import lfilter

from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.linear import LinearSpec
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.reports.report import ReportRequest, make_report
from chaoscast_emulators.training.network import Layer, Network
from chaoscast_emulators.transforms.scaling import Scaling


@cache
def lorenz(samples, seed=0):
    def field(state, _):
        x, y, z = state
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    start = np.random.default_rng(seed).normal([1, 1, 20])
    states = odeint(field, start, np.arange(samples + 500) * 0.02)[500:]
    return Trajectories.of(states, variables=["x", "y", "z"], dt=0.02)


def autoregression(memory, samples, width=1, seed=0):
    """Independent columns of x' = memory · x + unit noise."""
    return lfilter([1], [1, -memory], np.random.default_rng(seed).standard_normal((samples, width)), axis=0)


def exact_linear(schema, matrix):
    """The model x' = matrix @ (variables, forcings)."""
    width, forcings = len(schema.variables), len(schema.forcings)
    readout = np.hstack([np.zeros((width, 1)), np.asarray(matrix) - np.eye(width, width + forcings)])
    scaling = Scaling(np.zeros(width), np.ones(width), np.zeros(forcings), np.ones(forcings))
    return Emulator(LinearSpec(), schema, scaling, {"readout": readout[:, None].copy()})


def report_on(model, data, training=None, **request):
    """With no climate, unless the request asks for one."""
    return make_report(model, data, ReportRequest(**{"climate_steps": 0} | request), training)


def rows_of(report):
    return {(row["region"], row["lead"]): row for row in report.document["rows"]}


def relu_network(spec, schema, layers):
    """A network with given (weights, bias) that predicts the state; weights are (tap, input, unit)."""
    *hidden, (weights, bias) = layers
    hidden = tuple(Layer(np.float32(weights), np.float32(bias)) for weights, bias in hidden)
    network = Network(hidden, Layer(np.float64(weights), np.float64(bias)), "relu", False, spec.ring)
    columns = 1 if spec.shared or spec.ring else len(schema.variables)
    return Emulator(
        spec, schema, Scaling(np.zeros(columns), np.ones(columns), np.zeros(0), np.ones(0)), network.to_arrays()
    )
