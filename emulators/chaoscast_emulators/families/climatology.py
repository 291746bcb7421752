"""The forecast that knows nothing but its transforms."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from chaoscast_emulators.base import Floats, InputError, NamedArrays
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.families.spec import Spec
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.training.task import Task


class ClimatologySpec(Spec):
    """The mean. With `anomalies` it is the seasonal climatology, and with `level` exponential smoothing."""

    family: Literal["climatology"] = "climatology"

    def parameter_count(self, schema: Schema) -> int:
        return 0

    def work(self, schema: Schema, rows: int) -> float:
        return 0

    def fit(self, task: Task) -> NamedArrays:
        return {}

    def stepper(self, weights: NamedArrays, schema: Schema) -> Stepper:
        return MeanStepper()

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        if weights:
            raise InputError("The model is damaged: a climatology has no weights.")


@dataclass(frozen=True)
class MeanStepper:
    """Zero, which is the mean in standard units. The carry is a row of it."""

    def start(self, histories: Floats, forcing: Floats) -> Floats:
        return np.zeros_like(histories[:, -1])

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        return carry, np.repeat(carry[:, None], forcing.shape[1], axis=1) + (0 if noise is None else noise)
