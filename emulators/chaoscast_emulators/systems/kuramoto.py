"""Kuramoto's coupled oscillators, observed as in Feng et al."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.systems.system import Integrator, System, integrator_of

_LARGEST = 10_000


def equations(frequencies: Floats, parameters: Floats, state: Floats, rates: Floats) -> None:
    """The state is each phase's cosine, then each one's sine, which spares all trigonometric calls."""
    size = len(frequencies)
    cosines = sines = 0.0
    for i in range(size):
        cosines += state[i]
        sines += state[size + i]
    for i in range(size):
        cosine, sine = state[i], state[size + i]
        speed = frequencies[i] + parameters[0] / size * (sines * cosine - cosines * sine)
        # Zero on the unit circle, and a pull back to it: rounding cannot build up over a long run.
        pull = 0.1 * (1 - cosine * cosine - sine * sine)
        rates[i] = pull * cosine - speed * sine
        rates[size + i] = pull * sine + speed * cosine


class Kuramoto(System):
    """Oscillators coupled all to all, each observed as sin θ + cos θ."""

    layout = "sites"
    typical_dt = 1.0
    spin_up = 500.0
    step = 0.025

    K: float = 0.3
    """The coupling. The default gives weak chaos; 0.8 locks the phases."""
    size: int = Field(20, ge=1, le=_LARGEST)
    """The number of oscillators, unless frequencies are given."""
    frequencies: tuple[float, ...] | None = Field(None, min_length=1, max_length=_LARGEST)
    """Each oscillator's natural frequency. If left out, they are drawn evenly from 0 to 1."""
    frequency_seed: int = Field(0, ge=0)
    """Picks the drawn frequencies. The simulation's own seed picks only the starting phases."""

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.frequencies and "size" in self.model_fields_set and self.size != len(self.frequencies):
            raise InputError(f"size is {self.size}, but {len(self.frequencies)} frequencies are given")
        return self

    def natural_frequencies(self) -> Floats:
        if self.frequencies:
            return np.array(self.frequencies)
        return np.random.default_rng(self.frequency_seed).uniform(0, 1, self.size)

    def variables(self) -> list[str]:
        return [f"x{i}" for i in range(len(self.natural_frequencies()))]

    def start(self, rng: np.random.Generator) -> Floats:
        phases = rng.uniform(0, 2 * np.pi, len(self.natural_frequencies()))
        return np.append(np.cos(phases), np.sin(phases))

    def integrator(self) -> Integrator:
        return integrator_of(equations, self.natural_frequencies())

    def observe(self, tape: Floats) -> Floats:
        cosines, sines = np.hsplit(tape, 2)
        return cosines + sines
