"""The random perturbations that make an ensemble."""

from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.stepper import Stepper

_HARDEST = 10.0  # times the usual errors; what a site's inflation has beyond this is put down to its starting state


@dataclass(frozen=True, eq=False)
class Spread:
    factor: Floats
    """A square root of the covariance of the one-step residuals; or one row, if they are drawn independently."""
    gains: Floats
    """(context, 3), in residuals: the uncertainty of the state, the model's error each step, and the observation's."""
    persistence: float
    """The correlation of the model's error from one step to the next."""
    per_site: bool
    """Whether an inflation is put down to a harder site, which stays so, and not to a noisier history."""

    def residuals(self, rng: np.random.Generator, *shape: int) -> Floats:
        from chaoscast_emulators.kernels.running import product

        draws = rng.standard_normal(shape)
        if len(self.factor) == 1:
            return np.asarray(draws * self.factor[0])
        return product(draws.reshape(-1, shape[-1]), self.factor).reshape(shape)


@dataclass(frozen=True, eq=False)
class Perturbation:
    """Runs members with noise. It is drawn step by step, so the members do not depend on how a run is cut."""

    spread: Spread
    tier: int
    inflation: Floats
    """(member or 1, site or 1)"""
    rng: np.random.Generator
    latest: Floats
    """(member, variable): the model's error at the last step, which `advance` keeps up to date."""

    def advance(self, stepper: Stepper, carry: Floats, forcing: Floats, elapsed: int) -> tuple[Floats, Floats, Floats]:
        """The new carry, the members' states, and those states as they would be observed."""
        from chaoscast_emulators.kernels.running import redden

        spread, shape = self.spread, self.latest.shape
        state, model, observation = spread.gains[self.tier]
        offset = np.zeros(shape)
        if elapsed == 0:
            offset, self.latest[:] = spread.residuals(self.rng, 2, *shape)
        kicks, errors = spread.residuals(self.rng, forcing.shape[1], 2, *shape).transpose(1, 2, 0, 3)
        hardness = np.minimum(self.inflation, _HARDEST if spread.per_site else 1)
        noise = redden(kicks, self.latest, spread.persistence) * (model * hardness[:, None])
        noise[:, 0] += np.sqrt((state * hardness) ** 2 + (self.inflation**2 - hardness**2)) * offset
        carry, states = stepper.advance(carry, forcing, noise)
        return carry, states, states + errors * (observation * hardness[:, None])


def quantiles_of(members: Floats, levels: tuple[float, ...]) -> Floats:
    """(level, step, variable), over the members (member, step, variable) that are not NaN."""
    ordered = np.sort(members, axis=0)
    places = np.multiply.outer(levels, np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0))
    below, above = (np.take_along_axis(ordered, at(places).astype(np.int64), axis=0) for at in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (places % 1))
