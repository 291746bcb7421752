"""Networks with random weights, and the same networks in plain float64 torch."""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch.nn import functional

from chaoscast_emulators.training.network import Layer, Network

ACTIVATIONS = {
    "relu": torch.relu,
    "silu": functional.silu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "gelu": partial(functional.gelu, approximate="tanh"),
}


def random_network(widths, activation="silu", taps=1, ring=False, increments=False, seed=0):
    rng = np.random.default_rng(seed)
    *hidden, readout = (
        Layer(
            (rng.normal(size=(taps, inputs, units)) / np.sqrt(taps * inputs)).astype(np.float32),
            rng.normal(0, 0.3, units).astype(np.float32),
        )
        for inputs, units in pairwise(widths)
    )
    return Network(tuple(hidden), Layer(*(part.astype(float) for part in readout)), activation, increments, ring)


def forward(network, inputs, levels=None):
    """The output and the hidden activations of (window, channel, site) inputs, by torch's own convolution."""
    values, hidden = torch.tensor(inputs, dtype=torch.float64), []
    for index, (weights, bias) in enumerate((*network.hidden, network.readout)):
        taps, sites = len(weights), values.shape[2]
        padded = values[:, :, np.arange(-(taps // 2), sites + (taps - 1) // 2) % sites]
        values = functional.conv1d(padded, torch.tensor(weights.T.astype(float)), torch.tensor(bias.astype(float)))
        if index < len(network.hidden):
            values = ACTIVATIONS[network.activation](values)
            if levels:
                level = torch.tensor(levels[index])[:, None]
                values = torch.where(level.isnan(), values, level)
            hidden.append(values.numpy())
    return values.numpy(), hidden


def closed_loop(network, lags, history, forcing, noise):
    """`forcing` covers the history and the steps; `noise` is (member, step, variable)."""
    states = list(history.transpose(1, 0, 2))
    members, _, width = history.shape
    for step in range(noise.shape[1]):
        now = len(states) - 1
        rows = [(states[now - lag], forcing[:, now - lag]) for lag in lags]
        if network.ring:
            parts = [part for x, u in rows for part in (x[:, None], np.repeat(u[:, :, None], width, axis=2))]
        else:
            parts = [part[:, :, None] for row in rows for part in row]
        output = forward(network, np.concatenate(parts, axis=1))[0].reshape(members, width)
        states.append(output + network.increments * states[-1] + noise[:, step])
    return np.stack(states[history.shape[1] :], axis=1)
