"""An ensemble Kalman smoother over any `Stepper`, for the families that have no filter of their own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chaoscast_emulators.assimilation.autoregression import Autoregressions
from chaoscast_emulators.assimilation.estimate import Estimate
from chaoscast_emulators.assimilation.noise import MEMORY
from chaoscast_emulators.base import Flags, Floats
from chaoscast_emulators.kernels.stepper import Stepper

MEMBERS = 96
LAG = 24
"""How many earlier rows a measurement corrects. Further back, an ensemble's correlations are mostly chance."""
_FADING = np.minimum(1, 2 * np.arange(1, 1 + LAG) / LAG)[:, None]
_LOST = 30.0  # standard deviations
_LEAST_VARIANCE = 1e-16
_SURPRISE, _QUICKNESS = 3.0, 0.3
_RADIUS = 6.0  # sites of a ring, over which a measurement's reach falls to a third


@dataclass(frozen=True, eq=False)
class EnsembleSmoother:
    stepper: Stepper
    needed: int
    lookback: int
    """The fewest rows that start the stepper, and the most that make a difference to it."""
    errors: Callable[[np.random.Generator, int], Floats]
    """Draws (member, variable) of the model's error in one step."""
    observation_noise: Floats
    """The variance of each variable's measurement, beyond what those errors allow for."""
    on_ring: bool = False
    nearest: Callable[[Floats, Floats | float], Floats] = lambda states, others: states
    """Turns any angles among the states to within half a turn of the others."""

    def smooth(self, observed: Floats, forcing: Floats) -> Estimate:
        """The mean over the members, for the rows of one fragment. It draws the same numbers at each call."""
        rng, (rows, width) = np.random.default_rng(0), observed.shape
        complete = int(np.argmin(np.append(np.isfinite(observed).all(axis=1), False)))
        first = min(max(self.needed, min(complete, self.lookback) * (not self.observation_noise.any())), rows)
        past = self._first_guess(observed, first, rng)
        if rows < self.needed:
            return Estimate(past.mean(axis=0), past[:, -1].std(axis=0))
        carry, kept = self._start(past, forcing[:first]), max(self.needed, LAG)
        states, inflation = np.empty((rows, width)), 1.0
        states[:first] = past.mean(axis=0)
        with np.errstate(all="ignore"):
            for row in range(first, rows):
                kicks = self.errors(rng, MEMBERS)
                inflation = float(np.clip(inflation, 1, max(1, 1 / (kicks.var() + _LEAST_VARIANCE))))
                kicks = (kicks - kicks.mean(axis=0)) * np.sqrt(inflation)
                carry, ahead = self.stepper.advance(carry, _tiled(forcing[row - 1 : row]), kicks[:, None].copy())
                past = np.concatenate([past[:, -kept:], self.nearest(ahead, past[:, -1:])], axis=1)
                carry, past = self._revived(carry, past, observed[row], forcing[row + 1 - self.needed : row + 1], rng)
                if (seen := np.isfinite(observed[row])).any():
                    surprise = self._observe(carry, past, self.nearest(observed[row], past[0, -1]), seen, kicks, rng)
                    inflation *= (surprise / _SURPRISE) ** _QUICKNESS if surprise > _SURPRISE else 0.9
                    if self.lookback == self.needed:
                        carry = self._start(past, forcing[row + 1 - self.needed : row + 1])
                states[row + 1 - past.shape[1] : row + 1] = past.mean(axis=0)
        return Estimate(states, past[:, -1].std(axis=0))

    def _start(self, past: Floats, forcing: Floats) -> Floats:
        """From as many of the last rows as `forcing` has."""
        return self.stepper.start(np.ascontiguousarray(self.nearest(past[:, -len(forcing) :], 0.0)), _tiled(forcing))

    def _first_guess(self, observed: Floats, rows: int, rng: np.random.Generator) -> Floats:
        """The model cannot predict the rows that start it, so their holes are first guessed from their own column."""
        past = _tiled(observed[:rows])
        if (holed := np.isnan(observed[:rows]).any(axis=0)).any():
            near = observed[: rows + MEMORY, holed]
            bounds = np.array([0, len(near)])
            past[..., holed] = Autoregressions.fit(near, bounds, rng).filled(near, bounds, rng, MEMBERS)[:, :rows]
        return past + _centred(rng, past.shape) * np.sqrt(self.observation_noise)

    def _revived(
        self, carry: Floats, past: Floats, observed: Floats, forcing: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Members that diverged become copies of others. If most did, all start afresh from what was measured."""
        expected = np.nan_to_num(observed)
        alive = (np.abs(self.nearest(past[:, -1], expected) - expected) < _LOST).all(axis=1) & np.isfinite(carry).all(
            axis=1
        )
        if alive.all():
            return carry, past
        if alive.mean() > 0.5:
            parents = np.where(alive, np.arange(MEMBERS), rng.choice(np.flatnonzero(alive), MEMBERS))
            return carry[parents], past[parents]
        past[:, -1] = np.where(np.isnan(observed), _centred(rng, past[:, -1].shape), observed)
        return self._start(past, forcing), past

    def _observe(
        self, carry: Floats, past: Floats, observed: Floats, seen: Flags, kicks: Floats, rng: np.random.Generator
    ) -> float:
        """Corrects the members in place. Returns the mean squared innovation, in its expected variance."""
        predicted, noise = past[:, -1, seen], self.observation_noise[seen] + _LEAST_VARIANCE
        spread = (predicted - predicted.mean(axis=0)) / np.sqrt(MEMBERS - 1)
        misses = observed[seen] + _centred(rng, predicted.shape) * np.sqrt(noise) - predicted
        variances = (spread**2).sum(axis=0)
        # With many measurements, most of the model's error lies in directions that no member took.
        unsampled = kicks[:, seen].var(axis=0) * (seen.sum() > MEMBERS / 2 and not self.on_ring)
        total = noise + unsampled + 1e-6 * variances
        taper = _taper(seen) if self.on_ring else None
        if taper is None and seen.sum() > MEMBERS:
            weighted = spread / total
            mixing = np.linalg.solve(np.eye(MEMBERS) + weighted @ spread.T, weighted @ misses.T).T
            weights = (misses - mixing @ spread) / total
        else:
            covariance = spread.T @ spread * (1 if taper is None else taper[:, seen])
            weights = np.linalg.solve(covariance + np.diag(total), misses.T).T
        past[:, -LAG:] += _change(past[:, -LAG:], spread, weights, taper) * _FADING[-past.shape[1] :]
        past[:, -1, seen] += weights * (total - noise)
        if self.lookback > self.needed:
            is_state = carry.shape[1] == len(seen)
            carry += _change(carry[:, None], spread, weights, taper if is_state else None)[:, 0]
        return float(np.mean(misses.mean(axis=0) ** 2 / (variances + total)))


def _change(members: Floats, spread: Floats, weights: Floats, taper: Floats | None) -> Floats:
    """The Kalman update of (member, row, column), by its covariance with the predictions."""
    flat = (members - members.mean(axis=0)).reshape(MEMBERS, -1) / np.sqrt(MEMBERS - 1)
    if taper is None:
        return np.asarray(np.linalg.multi_dot([weights, spread.T, flat]).reshape(members.shape))
    return np.asarray((weights @ (spread.T @ flat * np.tile(taper, members.shape[1]))).reshape(members.shape))


def _taper(seen: Flags) -> Floats:
    """(seen site, site): correlations between distant sites are chance. The chord keeps the taper a covariance."""
    sites = np.arange(len(seen))
    chords = len(seen) / np.pi * np.sin(np.pi * np.subtract.outer(sites[seen], sites) / len(seen))
    return np.asarray(np.exp(-((chords / _RADIUS) ** 2)))


def _centred(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    draws = rng.standard_normal(shape)
    return np.asarray(draws - draws.mean(axis=0))


def _tiled(table: Floats) -> Floats:
    return np.tile(table, (MEMBERS, 1, 1))
