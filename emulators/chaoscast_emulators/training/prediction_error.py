"""Fitting a model by the likelihood of its filter's one-step predictions.

The filter carries what it has learnt from the past, so noise does not bias the fit, and hidden states need no
unknowns of their own. The less process noise it allows, the longer the forecasts that the likelihood judges.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, blas, cho_factor, cho_solve

from chaoscast_emulators.assimilation.kalman import Filter, Record
from chaoscast_emulators.base import Flags, Floats

TAILS = 30.0
_LEAST_DAMPING = 1e-14
_LEAST_VARIANCE = 1e-28  # rounding
_LEAST_PROCESS_NOISE = 1e-10  # as a share of the observation noise
_TRIES = 5


class Fit(NamedTuple):
    """A filter whose variances are scaled to its innovations."""

    filter: Filter
    loss: float
    """Twice the negative log posterior, for each observation."""
    damping: float = _LEAST_DAMPING


@dataclass(frozen=True, eq=False)
class Problem:
    record: Record
    scored: Flags
    """(row, variable): the predictions that count."""
    precision: Floats
    """Of each parameter's normal prior."""
    tails: float
    """The innovations follow Student's distribution with so many degrees of freedom, so a few wild ones do not rule."""

    @property
    def count(self) -> int:
        return int(self.scored.sum())

    def score(self, filter: Filter, damping: float = _LEAST_DAMPING) -> Fit:
        track = filter.track(self.record)
        variances = track.variances[self.scored]
        with np.errstate(all="ignore"):
            squares = track.innovations[self.scored] ** 2 / variances
            scale = self._scale(squares, _LEAST_VARIANCE / variances.mean())
            loss = np.log(variances * scale).mean() + (self.tails + 1) * np.log1p(squares / (self.tails * scale)).mean()
            loss += self.precision @ filter.dynamics.parameters**2 / len(squares)
        if not np.isfinite(loss):
            return Fit(filter, math.inf, damping)
        return Fit(filter.scaled(scale, scale), float(loss), damping)

    def _scale(self, squares: Floats, least: float) -> float:
        """The likeliest factor on the variances, by reweighting."""
        scale = max(float(np.quantile(squares[:: 1 + len(squares) // 2000], 0.9)), least)
        for _ in range(6):
            scale = max(float(np.mean(self._weights(squares / scale) * squares)), least)
        return scale

    def _weights(self, squares: Floats) -> Floats:
        return (self.tails + 1) / (self.tails + squares)

    def normal_equations(self, filter: Filter) -> tuple[Floats, Floats]:
        """The parameters' posterior precision, and the downhill gradient."""
        count, done = len(self.precision), 0
        gram, gradient = np.zeros((count, count), order="F"), -self.precision * filter.dynamics.parameters
        for track in filter.differentiate(self.record):
            scored = self.scored[done : done + len(track.innovations)].ravel()
            done += len(track.innovations)
            innovations, variances = np.where(scored, track.innovations.ravel(), 0.0), track.variances.ravel()
            roots = np.sqrt(scored * self._weights(innovations**2 / variances) / variances)
            design = track.design.reshape(-1, count)
            with np.errstate(all="ignore"):
                design *= roots[:, None]
                gradient += (innovations * roots) @ design
            gram = blas.dsyrk(1.0, design.T, 1.0, gram, overwrite_c=True)
        return gram + np.triu(gram, 1).T + np.diag(self.precision), gradient

    def step(self, fit: Fit) -> Fit:
        """One Levenberg-Marquardt step, or the same fit if none helps."""
        gram, gradient = self.normal_equations(fit.filter)
        dynamics, damping = fit.filter.dynamics, fit.damping
        if dynamics.directions is not None:
            gram, gradient = dynamics.directions.T @ gram @ dynamics.directions, gradient @ dynamics.directions
        for _ in range(_TRIES):
            move = _solve(gram, gradient, damping)
            if move is not None:
                parameters = dynamics.parameters + (move if dynamics.directions is None else dynamics.directions @ move)
                moved = replace(fit.filter, dynamics=dynamics.having(parameters))
                trial = self.score(moved, max(damping / 10, _LEAST_DAMPING))
                if trial.loss < fit.loss:
                    return trial
                if move @ gradient < 1:  # less than a standard error was left to gain
                    break
            damping = max(damping * 10, math.sqrt(damping) / 100)
        return fit._replace(damping=damping)

    def tune(self, fit: Fit, moves: Iterable[tuple[Floats | float, Floats | float]]) -> Fit:
        """A pattern search on the filter's variances. Each move multiplies, or divides, the two noises."""
        for observation, process in moves:
            onward = self._pursue(fit, observation, process)
            fit = self._pursue(fit, 1 / observation, 1 / process) if onward is fit else onward
        return fit

    def _pursue(self, fit: Fit, observation: Floats | float, process: Floats | float) -> Fit:
        for _ in range(2):
            moved = fit.filter.scaled(observation, process)
            least = _LEAST_PROCESS_NOISE * moved.observation_noise[: moved.width].max()
            trial = self.score(replace(moved, process_noise=np.maximum(moved.process_noise, least)), fit.damping)
            if trial.loss > fit.loss - 1 / self.count:
                break
            fit = trial
        return fit


def _solve(gram: Floats, gradient: Floats, damping: float) -> Floats | None:
    if not (np.isfinite(gram).all() and np.isfinite(gradient).all()):
        return None
    try:
        return np.asarray(cho_solve(cho_factor(gram + np.diag(damping * gram.diagonal())), gradient))
    except LinAlgError:
        return None
