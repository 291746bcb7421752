"""Sizing the perturbations of ensembles and twins, so that they spread as the model's errors grow.

A one-step residual mixes the error of the state, of the model and of the observation. Feeding all of it back each step
is right for a random process, and far too much for noisy observations of a smooth one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.model import Model
from chaoscast_emulators.metrics.autocorrelation import evenly
from chaoscast_emulators.uncertainty.hindcast_errors import LEADS, Forecasts
from chaoscast_emulators.uncertainty.noise import Noise
from chaoscast_emulators.uncertainty.predictors import LEVEL, PREDICTORS, TINY, Norms, Runs, regression
from chaoscast_emulators.uncertainty.twins import with_twins

MATCHED = 0.8
"""The quantile at which an ensemble matches the errors. Their tail is longer than its own, so the median is too low."""
INNOVATIONS = np.array([0.0, 1.0, 0.0])
"""The gains of a random process."""
_RANK = 64
_PROBE = 1e-4  # small enough to grow linearly, and large enough for single precision
_CLOSE = 0.15  # in the logarithm: errors that grow so nearly as innovations would make them are put down to chance
_CLEARLY = 0.1  # less misfit that lasting noise must have, since it would distort a random process's climate
_LINEAR = 0.5  # errors above this saturate
_UNEVEN = 0.1  # in the logarithm: noise whose size varies less is drawn at one size, which is much faster
_MOST, _STEPS, _VALUES = 128, (200, 1000), 2**21


@dataclass(frozen=True, eq=False)
class Residuals:
    """One-step errors (start, variable), with the states and the years at which they arose."""

    errors: Floats
    states: Floats
    years: Floats | None

    @classmethod
    def of(cls, folds: Sequence[Forecasts], shared: bool) -> Self:
        """Each site of a shared model is a sample of one variable."""
        width = 1 if shared else folds[0].data.width
        errors = [next(fold.blocks(1, np.empty((0, 1)), 1))[1].reshape(-1, width) for fold in folds]
        states = [fold.converted(fold.data.states[fold.starts]).reshape(-1, width) for fold in folds]
        if not folds[0].data.schema.has_dates:
            return cls(np.vstack(errors), np.vstack(states), None)
        years = [fold.years(np.ones(1, int)).repeat(fold.data.width // width, axis=0) for fold in folds]
        return cls(np.vstack(errors), np.vstack(states), np.vstack(years))

    @cached_property
    def noise(self) -> Noise:
        """The leading patterns keep their share of the covariance, and each variable keeps its variance."""
        errors, (count, width) = self.errors, self.errors.shape
        variances = np.mean(errors**2, axis=0) + TINY**2
        scaled = errors / np.sqrt(count * variances)
        values, vectors = np.linalg.eigh(scaled @ scaled.T if count < width else scaled.T @ scaled)
        rank = min(_RANK, count // 2, width) if width > 1 else 0
        values, vectors = values[::-1][:rank].clip(0), vectors[:, ::-1][:, :rank]
        patterns = vectors.T @ scaled if count < width else (vectors * np.sqrt(values)).T
        # The symmetric root gives like residuals like noise from the same draws, whatever the eigenvectors' signs.
        patterns = (vectors @ patterns if rank == width else patterns) * np.sqrt(variances)
        rest = np.sqrt(np.maximum(variances - (patterns**2).sum(axis=0), 0)) * (rank < width)
        even = np.zeros((len(PREDICTORS), 1))
        return Noise(np.ascontiguousarray(patterns), rest, even, even, INNOVATIONS[None], 0.0)

    def uneven_noise(self, norms: Norms, kept: Integers, pooled: bool) -> Noise:
        """The same, with a size that depends on the state and the season as far as the residuals show it."""
        kept = kept if self.errors.shape[1] > 1 else np.zeros(1, np.int64)
        states, errors = self.states[:, None], (self.errors / norms.error)[:, None, kept]
        runs = Runs(states[..., kept], states[..., kept], years=self.years)
        pooled = pooled or len(kept) < self.errors.shape[1]
        slopes, centres = (each[:, 0] for each in regression(runs, errors, norms.of_columns(kept), LEADS[:1], pooled))
        slopes[:LEVEL] = 0
        sizes = replace(self.noise, slopes=slopes, centres=centres).size(states, self.years, norms)
        if np.log(sizes).std() < _UNEVEN:
            return self.noise
        return replace(replace(self, errors=self.errors / sizes[:, 0]).noise, slopes=slopes, centres=centres)


@dataclass(frozen=True, eq=False)
class Responses:
    """How far runs move at the first of `LEADS`, in the `MATCHED` quantile, when residuals are added to them."""

    once: Floats
    white: Floats
    red: Floats
    observed: Floats
    """To one at the start, to a fresh one every step, to a lasting one, and to observing one."""
    persistence: float
    is_linear: bool
    """Whether one kick moves all starts alike."""
    wraps: bool
    """Whether some variable is an angle, whose errors saturate in a linear model too."""

    @classmethod
    def of(cls, model: Model, data: Trajectories, unit: Noise, memory: int, steps: int, work: float, seed: int) -> Self:
        """For about `steps` steps, from rows of standardised data that decorrelate in `memory` steps."""
        from chaoscast_emulators.kernels.running import redden

        affordable, rng = (
            min(work / (5 * model.step_cost(data.width)), _VALUES / data.width),
            np.random.default_rng(seed),
        )
        leads = LEADS[max(min(np.clip(steps, *_STEPS), affordable / 12), 10) >= LEADS]
        starts = evenly(data.starts(model.spec.history_needed), int(np.clip(affordable / leads[-1], 2, _MOST)))
        hindcast, persistence = model.hindcast(data, starts, context=1), float(np.exp(-2 / memory))
        noise = np.zeros((4, len(starts), leads[-1], data.width))
        noise[1] = unit.residuals(rng, *noise.shape[1:])
        noise[2] = redden(noise[1], unit.residuals(rng, len(starts), data.width), persistence)
        noise[0, :, 0], noise[3, :, 0] = noise[1, :, 0], noise[1, 0, 0]
        observed = np.sqrt((noise[1] ** 2).mean(axis=2))
        noise *= (scale := min(1.0, _PROBE / observed.mean()))
        blocks = with_twins(hindcast.stepper, hindcast.carry, hindcast.forcing(0, int(leads[-1])), noise)
        sizes = np.sqrt(np.concatenate([squares.mean(axis=3) for _, squares in blocks], axis=2)) / scale
        sizes = np.maximum(np.array([*sizes, observed])[..., leads - 1], TINY)
        once, white, red, _, seen = np.quantile(sizes, MATCHED, axis=1)
        is_linear = np.log(sizes[3, :, once > 0.3 * once[0]]).std(axis=1).max() < _UNEVEN
        return cls(once, white, red, seen, persistence, bool(is_linear), data.schema.has_angles)

    def gains(self, curves: Sequence[Floats]) -> tuple[Floats, float]:
        """And the noise's persistence. `curves` has, for each context, the errors' `MATCHED` quantile by lead."""
        curves = [self._comparable(curve) for curve in curves]
        if np.sqrt(np.mean(np.log(curves[-1] / self.white[: len(curves[-1])]) ** 2)) < _CLOSE:
            return np.tile(INNOVATIONS, (len(curves), 1)), 0.0
        fresh, slow = (np.column_stack([self.once, each, self.observed]) for each in (self.white, self.red))
        lasts = _gains(slow, curves[-1])[1] + _CLEARLY < _gains(fresh, curves[-1])[1]
        return np.array([_gains(slow if lasts else fresh, curve)[0] for curve in curves]), self.persistence * lasts

    def kicks(self, curve: Floats, errors: Floats, twins: int, seed: int) -> Floats:
        """(twin, variable), at right angles, of the size that grows as the errors do. None unless kicks can grow."""
        growth = self.once / self.once[0]
        if (growth[-1] < 3) if self.is_linear else (growth.max() < 1.5):
            return np.empty((0, len(errors)))
        curve = self._comparable(curve)
        at = self.once[: len(curve)].argmax()
        axes = np.linalg.qr(np.random.default_rng(seed).standard_normal((len(errors), twins)))[0].T
        kicks = np.minimum(errors * curve[at] / self.once[at], _LINEAR / 2) * axes * np.sqrt(len(errors))
        return np.asarray(np.vstack([kicks, -kicks])[:twins])

    def _comparable(self, curve: Floats) -> Floats:
        """The probes are small, so they stand for large errors only in a linear model."""
        is_whole = self.is_linear and not self.wraps
        count = len(curve) if is_whole else max(3, np.sum(np.maximum.accumulate(curve) < _LINEAR))
        return np.maximum(curve[: min(count, len(self.once))], TINY)


def _gains(responses: Floats, curve: Floats) -> tuple[Floats, float]:
    """The gains whose responses (lead, source), added as variances, best follow the curve; and their misfit."""
    design = (responses[: len(curve)] / curve[:, None]) ** 2
    norms = design.max(axis=0)
    design /= norms

    def misfit(shares: Floats) -> Floats:
        return np.asarray(np.log(design @ shares))

    fit = least_squares(misfit, np.full(3, 1 / 3), bounds=(0, np.inf), max_nfev=50)
    return np.sqrt(fit.x / norms), float(np.mean(fit.fun**2))
