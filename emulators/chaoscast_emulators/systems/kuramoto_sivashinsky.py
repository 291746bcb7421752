"""The Kuramoto-Sivashinsky equation."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import Floats, InputError
from chaoscast_emulators.kernels.stepper import NO_NOISE
from chaoscast_emulators.systems.system import Integrator, System


class KuramotoSivashinsky(System):
    """A flame front on a ring: u_t = -u u_x - u_xx - nu u_xxxx."""

    layout = "ring"
    typical_dt = 0.25
    spin_up = 250.0
    step = 0.01

    L: float = Field(22.0, ge=1e-3, le=1e6)
    """The length of the ring."""
    nu: float = Field(1.0, ge=1e-6)
    """The damping of short waves."""
    size: int = Field(64, ge=8, le=1024)
    """The number of grid points."""

    @model_validator(mode="after")
    def _is_resolved(self) -> Self:
        # The grid must reach about four times the shortest growing wave, or energy piles up at its end.
        needed = math.ceil(1.25 * self.L / math.sqrt(self.nu))
        if self.size < needed:
            raise InputError(f"L = {self.L:g} and nu = {self.nu:g} need a size of {needed} or more, not {self.size}")
        return self

    def variables(self) -> list[str]:
        return [f"u{i}" for i in range(self.size)]

    def start(self, rng: np.random.Generator) -> Floats:
        # The mean is conserved, and any but zero would carry the whole pattern round the ring.
        modes = np.fft.rfft(rng.standard_normal(self.size))
        modes[0] = modes[len(modes) // 4 + 1 :] = 0
        return np.fft.irfft(modes, self.size)

    def integrator(self) -> Integrator:
        from chaoscast_emulators.kernels.exponential import box_of, run_exponential

        # On a ring of length 2π. Three forcings, of which L and nu make the values, scale u_xx, u_xxxx and u u_x.
        box, waves = box_of(np.arange(self.size), np.arange(self.size)), np.arange(self.size // 2 + 1) + 0j
        linear = np.array([0 * waves, waves**2, -(waves**4), 0 * waves])[:, None, None].copy()
        slope, only = 1j * waves * (2 * waves.real < self.size), np.zeros(1, np.int64)
        squared = np.array([0, 0, 1, 2]), np.array([0, 0, 0, 3]), np.array([[0, 0, 0, -0.5]])
        sources = only, np.ones_like(waves)[None], *squared, only, slope[None]

        def advance(tape: Floats, parameters: Floats, step: float, substeps: int) -> None:
            length, viscosity = parameters[np.minimum(np.arange(len(tape) - 1), len(parameters) - 1)].T
            scale = 2 * np.pi / length
            forcing = step * substeps * np.column_stack([scale**2, viscosity * scale**4, scale])
            run_exponential(box, sources, linear, substeps, tape[:1].copy(), forcing[None], NO_NOISE, tape[None, 1:])

        return advance

    def step_cost(self) -> float:
        return 16 * self.size
