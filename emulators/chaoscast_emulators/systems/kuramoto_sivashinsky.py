"""The Kuramoto-Sivashinsky equation."""

import math
from functools import partial
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import Floats, InputError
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
        from chaoscast_emulators.kernels.spectral import run_spectral

        # At the usual sizes, a product with the Fourier matrix costs less than a call to an FFT.
        waves = np.arange(1.0, (self.size + 1) // 2)
        angles = np.outer(waves, 2 * np.pi * np.arange(self.size) / self.size)
        cosines, sines = np.sqrt(2 / self.size) * np.cos(angles), np.sqrt(2 / self.size) * np.sin(angles)
        to_modes = np.vstack([cosines, sines])
        to_slope_modes = np.vstack([waves[:, None] * sines, -waves[:, None] * cosines])
        return partial(run_spectral, np.tile(waves, 2), to_modes, to_modes.T.copy(), to_slope_modes)

    def step_cost(self) -> float:
        return self.size**2 / 2
