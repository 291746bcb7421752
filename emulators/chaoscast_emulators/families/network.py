"""What the network families share: their training options, and the choices that are left to the data."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import Floats, InputError, Integers, NamedArrays, Singles, stage
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import WindowedSpec, expect
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.metrics.skill import Validation
from chaoscast_emulators.training.device import on_device
from chaoscast_emulators.training.examples import Examples, Recipe
from chaoscast_emulators.training.holdout import last_share, spread_blocks
from chaoscast_emulators.training.network import Activation, Network, input_columns
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.windows import Windows

Widths: TypeAlias = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(min_length=1, max_length=64)]

_MOST_WEIGHTS = 50_000_000
MOST_VALUES = 250_000_000  # that a training keeps at once; 1 GB in float32
_MOST_REFIT_TERMS, _MOST_UNASKED_REFIT_TERMS = 5000, 1500
_NOISE_CHOICES, _SHARED_NOISE = (0.0, 0.02, 0.12, 0.5), 0.12  # as shares of the data's RMS step
_PROBE_EFFORT = 0.2
_FEWEST_UPDATES, _MOST_DEFAULT_EPOCHS, _LOOKS = 500, 500, 25
_WORK = 1.5e11  # multiplications in the forward passes of a default training
_UPDATE_OVERHEAD = 5e6  # what torch spends on an update of any size, in multiplications
_STARTS, _HORIZON = 32, 200


class Architecture(NamedTuple):
    hidden: tuple[int, ...]
    activation: Activation
    taps: int = 1


class NetworkSpec(WindowedSpec):
    ring: ClassVar[bool] = False
    size_field: ClassVar[str]
    default_updates: ClassVar[int] = 4000

    target: Literal["state", "increment"] | None = None
    """What the network predicts. By default the increment, unless the data move far in one step."""
    input_noise: float | None = Field(None, ge=0, le=10)
    """Noise on the windows in training, in standard deviations. It keeps long windows stable. By default, chosen."""
    updates: int | None = Field(None, ge=1, le=10**7)
    """How many batches Adam takes. By default some thousands, and fewer for large networks or short records."""
    epochs: int | None = Field(None, ge=1, le=10_000)
    """The same, counted in passes over the data."""
    batch_size: int | None = Field(None, ge=1, le=65_536)
    """Windows in a batch. By default 256 or, on a ring, enough to hold 256 sites."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """By default 0.01; less with delays or wide layers."""
    schedule: Literal["cosine", "constant"] = "cosine"
    validation: float | None = Field(None, gt=0, le=0.5)
    """The last share of the data, on which the best state of the training is picked. By default, blocks throughout."""
    patience: int | None = Field(None, ge=1, le=10_000)
    """Stop after this many epochs without a new lowest validation error."""
    refit: bool | None = None
    """Refit the last layer by least squares. By default the refit is kept if it forecasts better."""

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if self.updates and self.epochs:
            raise InputError("updates, epochs: give one of the two.")
        return self

    @property
    def uses_torch(self) -> bool:
        return True

    @property
    @abstractmethod
    def architecture(self) -> Architecture: ...

    def check(self, schema: Schema) -> None:
        super().check(schema)
        hidden, _, taps = self.architecture
        if (count := self.parameter_count(schema)) > _MOST_WEIGHTS:
            raise InputError(
                f"{self.size_field}, delays: the network would have {count:,} weights; the limit is {_MOST_WEIGHTS:,}."
            )
        sites = self._sites(schema)
        values = (self.batch_size or self._default_batch(sites)) * sites * taps * sum(self._widths(schema))
        if values > MOST_VALUES:
            raise InputError(
                f"batch_size, {self.size_field}: a batch would hold {values:,} values; the limit is {MOST_VALUES:,}."
            )
        if self.refit and taps * hidden[-1] > _MOST_REFIT_TERMS:
            raise InputError(
                f"refit: the last layer has {taps * hidden[-1]:,} inputs; the limit is {_MOST_REFIT_TERMS:,}."
            )

    def parameter_count(self, schema: Schema) -> int:
        return sum((self.architecture.taps * inputs + 1) * units for inputs, units in pairwise(self._widths(schema)))

    def work(self, schema: Schema, rows: int) -> float:
        sites = self._sites(schema)
        batch = min(self.batch_size or self._default_batch(sites), rows)
        cost = self.parameter_count(schema) * batch * sites
        probes = 0 if self.input_noise is not None or self.delays == 1 or self.shared else len(_NOISE_CHOICES)
        return (1 + _PROBE_EFFORT * probes) * self._length(math.ceil(rows / batch), cost) * (cost + _UPDATE_OVERHEAD)

    def step_cost(self, weights: NamedArrays, schema: Schema) -> int:
        return super().step_cost(weights, schema) * self._sites(schema)

    def network(self, weights: NamedArrays) -> Network:
        return Network.from_arrays(weights, self.architecture.activation, self.ring)

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        return self.network(weights).stepper(self.lags)

    def activations(self, weights: NamedArrays, inputs: Floats) -> list[Singles]:
        """Each hidden layer's (sample, neuron), for windows as `Windows.inputs` gives them.

        On a ring a neuron is a channel, and each window gives a sample for each site.
        """
        network = self.network(weights)
        arranged = inputs[:, None]
        if self.ring:
            forcings = network.hidden[0].weights.shape[1] // self.delays - 1
            sites = inputs.shape[1] // self.delays - forcings
            arranged = inputs[:, input_columns(self.delays, sites, forcings, ring=True)]
        return [layer.reshape(-1, layer.shape[2]) for layer in network.activations(arranged)]

    def frozen(self, weights: NamedArrays, levels: Sequence[Floats]) -> NamedArrays:
        """Weights in which neurons put out constants: `levels` has them for each layer, and NaN for a free neuron."""
        return self.network(weights).frozen(levels).to_arrays()

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        self.check_layers(weights, [(self.architecture.taps, *sizes) for sizes in pairwise(self._widths(schema))])

    @staticmethod
    def check_layers(weights: NamedArrays, shapes: Sequence[tuple[int, int, int]]) -> None:
        """`shapes` has the taps, inputs and units of each layer, the read-out last."""
        expect(weights, "increments", 1, dtype=np.bool_)
        for index, shape in enumerate(shapes):
            dtype = np.float32 if index < len(shapes) - 1 else np.float64
            expect(weights, f"weights{index}", *shape, dtype=dtype)
            expect(weights, f"bias{index}", shape[-1], dtype=dtype)
        if len(weights) != 2 * len(shapes) + 1:
            raise InputError("The model is damaged: it has more arrays than its layers need.")

    def fit(self, task: Task) -> NamedArrays:
        windows = Windows(task.data, self.lags)
        recipes = self.recipes(windows)
        rng = np.random.default_rng(task.seed)
        split = last_share(windows, self.validation) if self.validation else spread_blocks(windows, rng)
        if len(recipes) == 1:
            return self._trained(recipes[0], windows, *split, task, effort=1).to_arrays()
        probing = 1 - 1 / (1 + _PROBE_EFFORT * len(recipes))
        recipe, network = self._best_probe(recipes, windows, _part(task, 0, probing))
        if not task.overdue:
            network = self._trained(recipe, windows, *split, _part(task, probing, 1), effort=1)
        return network.to_arrays()

    def recipes(self, windows: Windows) -> list[Recipe]:
        """The targets and noise levels that are worth trying on these data."""
        step = float(np.sqrt(np.mean(windows.increments(windows.sample(2000, np.random.default_rng(0))) ** 2)))
        # An increment is easier to learn while it is smaller than the state. With delays it must be much smaller, as
        # it also has to cancel the noise on the present row.
        increments = self.target == "increment" if self.target else step < (1.0 if self.delays == 1 else 0.4)
        if self.input_noise is not None or self.delays == 1:
            return [Recipe(increments, self.input_noise or 0.0)]
        # Skill at the sites that were seen favours too little noise for those that were not.
        return [Recipe(increments, share * step) for share in ((_SHARED_NOISE,) if self.shared else _NOISE_CHOICES)]

    def _best_probe(self, recipes: list[Recipe], windows: Windows, task: Task) -> tuple[Recipe, Network]:
        """Of a short training for each recipe, the one that forecasts the end of the data best."""
        fitted, held_out = last_share(windows, 0.2)
        probes = []
        for index, recipe in enumerate(recipes):
            part = _part(task, index / len(recipes), (index + 1) / len(recipes))
            probes.append((recipe, self._trained(recipe, windows, fitted, held_out, part, _PROBE_EFFORT)))
            if task.overdue:
                break
        return self._forecasts(windows, held_out).best(probes, lambda probe: probe[1].stepper(self.lags))

    def _trained(
        self, recipe: Recipe, windows: Windows, fitted: Integers, held_out: Integers, task: Task, effort: float
    ) -> Network:
        return on_device(partial(self._trained_on, recipe, windows, fitted, held_out, task, effort))

    def _trained_on(
        self,
        recipe: Recipe,
        windows: Windows,
        fitted: Integers,
        held_out: Integers,
        task: Task,
        effort: float,
        device: str,
    ) -> Network:
        from chaoscast_emulators.training.adam import AdamSettings, Trainee, descend
        from chaoscast_emulators.training.refit import refitted

        hidden, activation, taps = self.architecture
        examples = Examples(windows, recipe, self.ring, np.random.default_rng([task.seed, 1]))
        trainee = Trainee(examples, hidden, taps, activation, device=device)
        batch_size = min(self.batch_size or self._default_batch(examples.sites), len(fitted))
        epoch = math.ceil(len(fitted) / batch_size)
        updates = math.ceil(effort * self._length(epoch, trainee.size * batch_size * examples.sites))
        rate = self.learning_rate or (0.01 if self.delays == 1 else 0.003) * min(1, 128 / max(hidden))
        look = epoch if self.patience else math.ceil(updates / _LOOKS)
        descent = AdamSettings(updates, batch_size, rate, self.schedule == "cosine", look, self.patience)
        network = descend(trainee, fitted, held_out, descent, task)
        if self.refit is False or (self.refit is None and taps * hidden[-1] > _MOST_UNASKED_REFIT_TERMS):
            return network
        refit = refitted(network, examples, fitted, held_out)
        if self.refit:
            return refit
        return self._forecasts(windows, held_out).best([refit, network], lambda each: each.stepper(self.lags))

    def _length(self, epoch: int, cost: int) -> int:
        """How many updates to make, when an epoch has `epoch` and each takes `cost` multiplications."""
        if self.epochs:
            return self.epochs * epoch
        affordable = max(_FEWEST_UPDATES, int(_WORK / cost))
        return self.updates or min(self.default_updates, affordable, _MOST_DEFAULT_EPOCHS * epoch)

    def _forecasts(self, windows: Windows, rows: Integers) -> Validation:
        return Validation.spread(windows.data, rows, self.span, _STARTS, _HORIZON)

    def _sites(self, schema: Schema) -> int:
        return len(schema.variables) if self.ring else 1

    def _widths(self, schema: Schema) -> list[int]:
        variables, forcings = self.shape(schema)
        outputs = 1 if self.ring else variables
        return [self.delays * (outputs + forcings), *self.architecture.hidden, outputs]

    @staticmethod
    def _default_batch(sites: int) -> int:
        return math.ceil(256 / sites)


def _part(task: Task, low: float, high: float) -> Task:
    """The task, for a stage that takes its progress from `low` to `high`."""
    return replace(task, progress=stage(task.progress, low, high))
