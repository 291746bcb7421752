"""The random perturbations that make an ensemble."""

import math
from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.stepper import Stepper
from chaoscast_emulators.uncertainty.predictors import EXTREME, LEVEL, Norms, Runs

_HARDEST = 10.0  # times the usual errors; what a site's inflation has beyond this is put down to its starting state


@dataclass(frozen=True, eq=False)
class Noise:
    """Draws like the model's one-step residuals, whose covariance is of low rank plus diagonal."""

    patterns: Floats
    """(rank, variable)"""
    diagonal: Floats
    """(variable or 1): the standard deviation of what the patterns leave."""
    slopes: Floats
    centres: Floats
    """(predictor, variable or 1): how the logarithm of its size depends on the state and the season."""
    gains: Floats
    """(context, 3), in residuals: the uncertainty of the state, the model's error each step, and the observation's."""
    persistence: float
    """The correlation of the model's error from one step to the next."""

    def residuals(self, rng: np.random.Generator, *shape: int) -> Floats:
        from chaoscast_emulators.kernels.draws import normal_draws
        from chaoscast_emulators.kernels.product import product

        rank, scales = len(self.patterns), np.full(shape[-1], self.diagonal) if self.diagonal.any() else np.empty(0)
        weights, own = normal_draws(rng, math.prod(shape[:-1]), rank, scales)
        if not len(scales):
            return product(weights, self.patterns).reshape(shape)
        if rank:
            own += product(weights, self.patterns)
        return own.reshape(shape)

    def size(self, states: Floats, years: Floats | None, norms: Norms) -> Floats:
        """Of the noise on the steps after `states` (member, step, variable), over its usual size."""
        if not self.slopes.any():
            return np.ones(())
        within = np.clip(states, norms.low, norms.high)
        runs, logs = Runs(within, within, years=years), np.zeros(())
        for index in np.flatnonzero(self.slopes.any(axis=1)).tolist():
            if (values := runs.predictor(index, norms)) is not None:
                logs = logs + self.slopes[index] * (values - self.centres[index])
        return np.asarray(np.exp(logs))


@dataclass(frozen=True, eq=False)
class Perturbation:
    """Runs members with noise. It is drawn step by step, so the members do not depend on how a run is cut."""

    noise: Noise
    norms: Norms
    gains: Floats
    inflation: Floats
    """(member or 1, site or 1)"""
    shared: bool
    """Whether an inflation is put down to a harder site, which stays so, and not to a noisier history."""
    rng: np.random.Generator
    latest: Floats
    present: Floats
    """(member, variable): the model's error at the last step, and the state. `advance` keeps both up to date."""

    def advance(
        self, stepper: Stepper, carry: Floats, forcing: Floats, years: Floats | None, elapsed: int
    ) -> tuple[Floats, Floats, Floats]:
        """The new carry, the members' states, and those states as they would be observed."""
        from chaoscast_emulators.kernels.running import redden

        noise, shape, steps, (state, model, observation) = self.noise, self.latest.shape, forcing.shape[1], self.gains
        if elapsed == 0:
            offset, self.latest[:] = noise.residuals(self.rng, 2, *shape)
        draws = noise.residuals(self.rng, steps, 1 + (observation > 0), *shape).transpose(1, 2, 0, 3)
        hardness = np.minimum(self.inflation, _HARDEST if self.shared else 1)
        kicks = redden(draws[0], self.latest, noise.persistence)
        kicks *= model * hardness[:, None]
        if elapsed == 0:
            kicks[:, 0] += np.sqrt((state * hardness) ** 2 + (self.inflation**2 - hardness**2)) * offset
        size, blocks = 1 if noise.slopes[[LEVEL, EXTREME]].any() else steps, []
        for first in range(0, steps, size):
            now = np.s_[:, first : first + size]
            if noise.slopes.any():
                kicks[now] *= noise.size(self.present[:, None], None if years is None else years[now], self.norms)
            carry, states = stepper.advance(carry, np.ascontiguousarray(forcing[now]), kicks[now])
            self.present[:] = states[:, -1]
            blocks.append(states)
        states = np.concatenate(blocks, axis=1) if blocks[1:] else states
        return carry, states, states + draws[1] * (observation * hardness[:, None]) if observation else states
