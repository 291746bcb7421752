"""Fitting a state-space model to the error of its free runs, by Levenberg-Marquardt.

Noise does not bias such a fit, and a model that is not quite right is made the best one for long runs.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from chaoscast_emulators.base import Floats
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.kernels.state_space import differentiate, simulate
from chaoscast_emulators.training.task import Task

_PROBE = 0.1  # of a step: where the curvature along it is measured
_MOST_BEND = 0.75  # Transtrum and Sethna's limit on the acceleration, as a share of the step
_FIRST_DAMPING, _LEAST_DAMPING, _TRIES = 1e-2, 1e-13, 10
_EVEN_DAMPING = 0.01  # of the mean curvature: idle units have none of their own
_PATIENCE, _STALLED = 10, 0.004  # steps, and the gain in log(mean squared error) that they must bring
_SLOWEST = 1 - 1e-6
_ROUNDING = 1e-26


@dataclass(frozen=True, eq=False)
class Plant:
    """The arrays of `kernels/state_space.py`, and the first state of each fragment that they are fitted to."""

    readout: Floats
    units: Floats
    firsts: Floats

    @property
    def order(self) -> int:
        return int(self.firsts.shape[1])

    @property
    def parameters(self) -> Floats:
        return np.concatenate([self.readout.ravel(), self.units.ravel(), self.firsts.ravel()])

    def stabilised(self, radius: float = _SLOWEST) -> Self:
        """With its linear part's poles within `radius`. The units are bounded, so then no run can diverge."""
        poles, modes = np.linalg.eig(self.readout[: self.order, : self.order])
        if (sizes := np.abs(poles)).max() <= radius:
            return self
        readout, change = self.readout.copy(), poles * (radius / np.maximum(sizes, radius) - 1)
        readout[: self.order, : self.order] += (modes * change @ np.linalg.pinv(modes)).real
        return replace(self, readout=readout)

    def moved(self, step: Floats) -> Self:
        parts = np.split(self.parameters + step, np.cumsum([self.readout.size, self.units.size]))
        return type(self)(*(part.reshape(like.shape) for part, like in zip(parts, vars(self).values(), strict=True)))


@dataclass(frozen=True, eq=False)
class SimulationError:
    """Each fragment of the data is one free run. Its rows but the first are scored."""

    data: Trajectories
    pace: Floats | None = None
    """If the outputs are increments, their scale. Each run's level is then free."""

    @cached_property
    def _runs(self) -> list[tuple[Floats, Floats]]:
        """The forcing (step, column) and the targets (output, step) of each."""
        return [(self.data.forcing[rows][:-1].copy(), self.data.states[rows][1:].T) for rows in self.data.fragments()]

    def results(self, plant: Plant) -> list[Floats]:
        """(step, state + output) of each run."""
        runs = zip(plant.firsts, self._runs, strict=True)
        return [simulate(plant.units, plant.readout, first, forcing) for first, (forcing, _) in runs]

    def residuals(self, plant: Plant) -> list[Floats]:
        """(output, step) of each run."""
        runs = zip(self.results(plant), self._runs, strict=True)
        return [self._centred(targets - self._summed(run[:, plant.order :].T)) for run, (_, targets) in runs]

    def misfit(self, plant: Plant) -> float:
        return float(np.log(autocovariance(self.residuals(plant))).mean())

    def jacobians(self, plant: Plant) -> list[Floats]:
        """(output, step, parameter) of each run, by the shared parameters and then its own first state."""
        found, count = [], plant.readout.size + plant.units.size + plant.order
        for first, (forcing, targets) in zip(plant.firsts, self._runs, strict=True):
            differentiate(plant.units, plant.readout, first, forcing, jacobian := np.empty((*targets.shape, count)))
            found.append(self._centred(self._summed(jacobian)))
        return found

    def _summed(self, values: Floats) -> Floats:
        return values if self.pace is None else np.asarray((np.cumsum(values, axis=1).T * self.pace).T)

    def _centred(self, values: Floats) -> Floats:
        return values if self.pace is None else np.asarray(values - values.mean(axis=1, keepdims=True))


def autocovariance(residuals: list[Floats], lag: int = 0) -> Floats:
    """Of each output, about zero. At no lag it is the mean squared error."""
    products = np.hstack([run[:, lag:] * run[:, : run.shape[1] - lag] for run in residuals])
    return np.asarray(products.mean(axis=1) + _ROUNDING)


def minimise(error: SimulationError, plant: Plant, precision: Floats, iterations: int, task: Task) -> Plant:
    """Lowers the sum over the outputs of n·log(mean squared error), plus `precision` · (change in the parameters)².

    Here n is the number of independent residuals, so the prior holds a short or noisy fit firmly, and an exact one
    hardly at all. Steps follow the valley's curve (geodesic acceleration), which saves most of them.
    """
    centre, damping, losses = plant.parameters, _FIRST_DAMPING, []
    with np.errstate(all="ignore"):
        residuals = error.residuals(plant)
        for iteration in range(iterations):
            losses.append(np.log(autocovariance(residuals)).mean())
            stalled = len(losses) > _PATIENCE and losses[-1] > losses[-1 - _PATIENCE] - _STALLED
            if stalled or task.overdue or not math.isfinite(losses[-1]):
                break
            linearised = _Linearised(error, plant, residuals, precision, centre)
            for _ in range(_TRIES):
                if better := linearised.step(damping):
                    break
                damping *= 4
            else:
                break
            (plant, residuals), damping = better, max(damping / 5, _LEAST_DAMPING)
            task.progress((iteration + 1) / iterations)
    return plant


class _Linearised:
    """The loss about one plant."""

    def __init__(
        self, error: SimulationError, plant: Plant, residuals: list[Floats], precision: Floats, centre: Floats
    ) -> None:
        self.error, self.plant, self.residuals = error, plant, residuals
        self.precision, self.centre = precision, centre
        rows = sum(run.shape[1] for run in residuals)
        correlation = np.clip(autocovariance(residuals, 1) / autocovariance(residuals), 0, 1)
        self.counts = np.maximum(rows * (1 - correlation) / (1 + correlation), min(rows, 10))
        self.weights = self.counts / rows / autocovariance(residuals)
        self.jacobians, shared = error.jacobians(plant), len(centre) - plant.firsts.size
        owns = np.arange(shared, len(centre)).reshape(plant.firsts.shape)
        self.columns = [np.append(np.arange(shared), own) for own in owns]
        self.gram = np.diag(precision)
        for columns, jacobian in zip(self.columns, self.jacobians, strict=True):
            outputs = zip(self.weights, jacobian, strict=True)
            self.gram[np.ix_(columns, columns)] += sum(weight * (each.T @ each) for weight, each in outputs)
        self.gradient = self._projected(residuals) - precision * (plant.parameters - centre)
        diagonal = self.gram.diagonal()
        self.scale = diagonal + diagonal.mean() * _EVEN_DAMPING

    def step(self, damping: float) -> tuple[Plant, list[Floats]] | None:
        """A better plant and its residuals, if this much damping leads to one."""
        try:
            factor = cho_factor(self.gram + np.diag(damping * self.scale))
        except (LinAlgError, ValueError):
            return None
        velocity = cho_solve(factor, self.gradient)
        probed = self.error.residuals(self.plant.moved(_PROBE * velocity))
        runs = zip(probed, self.residuals, self.jacobians, self.columns, strict=True)
        bends = [2 / _PROBE * ((there - here) / _PROBE + jacobian @ velocity[at]) for there, here, jacobian, at in runs]
        acceleration = cho_solve(factor, self._projected(bends), check_finite=False)
        if not self.scale @ acceleration**2 <= _MOST_BEND**2 * (self.scale @ velocity**2):
            return None
        moved = self.plant.moved(velocity + acceleration / 2).stabilised()
        residuals = self.error.residuals(moved)
        return (moved, residuals) if self._loss(moved, residuals) < self._loss(self.plant, self.residuals) else None

    def _projected(self, residuals: list[Floats]) -> Floats:
        total = np.zeros(len(self.centre))
        for columns, jacobian, run in zip(self.columns, self.jacobians, residuals, strict=True):
            total[columns] += (self.weights[:, None] * run).ravel() @ jacobian.reshape(-1, len(columns))
        return total

    def _loss(self, plant: Plant, residuals: list[Floats]) -> float:
        misfit = self.counts @ np.log(autocovariance(residuals))
        return float(misfit + self.precision @ (plant.parameters - self.centre) ** 2)
