"""Training a network with Adam, in torch."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch.nn import functional
from torch.optim.adam import adam

from chaoscast_emulators.base import InputError, Integers
from chaoscast_emulators.training.examples import Examples
from chaoscast_emulators.training.network import Activation, Layer, Network, neighbours
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import batches

ACTIVATIONS: dict[Activation, Callable[[torch.Tensor], torch.Tensor]] = {
    "relu": torch.relu,
    "silu": functional.silu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "gelu": partial(functional.gelu, approximate="tanh"),
}
_WARM_UP = 0.02


@dataclass(frozen=True)
class AdamSettings:
    updates: int
    batch_size: int
    learning_rate: float
    cosine: bool
    check_every: int
    """Updates between two looks at the validation error."""
    patience: int | None
    """Looks without a new best that end the training."""

    def rate(self, update: int) -> float:
        if not self.cosine:
            return self.learning_rate
        warmth = min(1.0, (update + 1) / (_WARM_UP * self.updates))
        return self.learning_rate * warmth * (1 + math.cos(math.pi * update / self.updates)) / 2


def as_tensor(array: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32, copy=False)).to(device)


class Trainable(Protocol):
    parameters: list[torch.Tensor]
    rng: np.random.Generator

    def loss(self, rows: Integers) -> torch.Tensor: ...

    def error(self, rows: Integers) -> float: ...

    def network(self) -> Network: ...


class Trainee:
    """A network in torch. It predicts targets divided by their scale."""

    def __init__(
        self, examples: Examples, hidden: Sequence[int], taps: int, activation: Activation, *, device: str = "cpu"
    ) -> None:
        self.examples, self.taps, self.activation = examples, taps, activation
        self.device, self.rng = torch.device(device), examples.rng
        drawn = []
        for inputs, units in itertools.pairwise([examples.channels, *hidden, examples.outputs]):
            bound = 1 / math.sqrt(taps * inputs)
            drawn += [examples.rng.uniform(-bound, bound, shape) for shape in ((taps * inputs, units), (units,))]
        # Random weights on a forcing leave a response that the data never asked for, and that spoils extrapolation.
        drawn[0][np.tile(examples.is_forcing, taps)] = 0
        self.parameters = [as_tensor(array, self.device).requires_grad_() for array in drawn]
        self.size = sum(each.numel() for each in self.parameters)
        self._neighbours = torch.as_tensor(neighbours(examples.sites, taps).ravel(), device=self.device)

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        """From (window, site, channel) to (window × site, output)."""
        values = inputs.flatten(0, 1)
        for index in range(0, len(self.parameters), 2):
            if index:
                values = ACTIVATIONS[self.activation](values)
            if self.taps > 1:
                values = values.view(*inputs.shape[:2], -1).index_select(1, self._neighbours).view(len(values), -1)
            values = torch.addmm(self.parameters[index + 1], values, self.parameters[index])
        return values

    def loss(self, rows: Integers) -> torch.Tensor:
        inputs, targets = self.examples.batch(rows)
        scaled = targets.reshape(-1, self.examples.outputs) / self.examples.target_scale
        return functional.mse_loss(self(as_tensor(inputs, self.device)), as_tensor(scaled, self.device))

    @torch.no_grad()
    def error(self, rows: Integers) -> float:
        size = self.examples.batch_size(max(len(weights) for weights in self.parameters))
        return sum(self.loss(batch).item() * len(batch) for batch in batches(rows, size)) / len(rows)

    def network(self) -> Network:
        arrays = [parameter.detach().cpu().numpy().copy() for parameter in self.parameters]
        pairs = zip(arrays[::2], arrays[1::2], strict=True)
        *hidden, last = (Layer(weights.reshape(self.taps, -1, len(bias)), bias) for weights, bias in pairs)
        scale, examples = self.examples.target_scale, self.examples
        readout = Layer(last.weights * scale, last.bias * scale)
        return Network(tuple(hidden), readout, self.activation, examples.recipe.increments, examples.ring)


class _Adam:
    """torch's functional Adam. Its class imports torch's compiler, which takes longer than a small fit."""

    def __init__(self, parameters: list[torch.Tensor]) -> None:
        self.parameters = parameters
        self.means, self.squares = ([torch.zeros_like(each) for each in parameters] for _ in range(2))
        self.steps = [each.new_zeros(()) for each in parameters]

    def update(self, loss: torch.Tensor, rate: float) -> None:
        gradients = list(torch.autograd.grad(loss, self.parameters))
        with torch.no_grad():
            adam(
                *(self.parameters, gradients, self.means, self.squares, [], self.steps),
                lr=rate,
                beta1=0.9,
                beta2=0.99,
                eps=1e-8,
                weight_decay=0.0,
                amsgrad=False,
                maximize=False,
                fused=True,
            )


def descend(trainee: Trainable, fitted: Integers, held_out: Integers, descent: AdamSettings, task: Task) -> Network:
    """The network at its lowest error on the windows `held_out`."""
    optimiser, best, lowest, waited = _Adam(trainee.parameters), None, math.inf, 0
    for update, rows in enumerate(_shuffled(fitted, descent.batch_size, trainee.rng), 1):
        optimiser.update(trainee.loss(rows), descent.rate(update - 1))
        task.progress(update / descent.updates)
        ending = update == descent.updates or task.overdue
        if ending or update % descent.check_every == 0:
            error = trainee.error(held_out)
            best, lowest, waited = (trainee.network(), error, 0) if error < lowest else (best, lowest, waited + 1)
            if ending or waited == descent.patience or not math.isfinite(error):
                break
    if best is None:
        raise InputError("learning_rate: the training diverged; use a lower rate.")
    return best


def _shuffled(rows: Integers, size: int, rng: np.random.Generator) -> Iterator[Integers]:
    while True:
        yield from batches(rng.permutation(rows), size)
