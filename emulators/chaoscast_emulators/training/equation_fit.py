"""Finding a system's equations. A weak form proposes laws; the integrator and the filter fit them, and choose."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chaoscast_emulators.assimilation.kalman import Filter
from chaoscast_emulators.assimilation.noise import noise_level
from chaoscast_emulators.base import Floats, Law
from chaoscast_emulators.terms.dynamics import Dynamics
from chaoscast_emulators.training.fitting import FINEST, Fitting, integration_error, nanoseconds
from chaoscast_emulators.training.knowledge import Knowledge
from chaoscast_emulators.training.law_finder import LawFinder
from chaoscast_emulators.training.laws import CLEAN_EVIDENCE, SparseLaw, form_of, rung
from chaoscast_emulators.training.observed_states import Effort, fit_exact, fit_noisy, settle
from chaoscast_emulators.training.prediction_error import TAILS, Fit, Problem
from chaoscast_emulators.training.pruning import covariance_root
from chaoscast_emulators.training.task import Task

_BRIEF, _FINAL = Effort(0.01, 0.02, 6, 0), Effort(0.3, 0.001, 20, 2)
_LAWLESS = 0.1  # the model's error in a step, as a share of the step
_FREE_RUNNING = 0.05  # the same as a share of the noise: the filter then lets the model run free for tens of steps
_PROMISING = 0.2
_ROUNDING, _MOSTLY_NOISE = 1e-6, 0.5  # in standard units
_FIRST_MARGIN, _MARGIN = 250, 40  # in the weak form's score, which the noise in the first search's terms misleads
_LAGS, _COLOURED = 24, 72.0  # white noise passes this χ² once in a million times
_SIGNIFICANT = 3.0  # standard errors
_JUDGING = 1.5e9  # counted nanoseconds for all the rivals of one search
_RIVALS = 4
_RIVAL_STEPS = 5


class _Unpenalised(Fitting):
    """The few terms of a law need no prior, and one in standard units would favour some laws over others."""

    def prior(self, dynamics: Dynamics) -> Floats:
        return np.zeros(len(dynamics.parameters))


class _System(NamedTuple):
    laws: dict[int, SparseLaw]
    """By variable, for those whose equation was not given."""
    fit: Fit
    score: float


def fit_equations(
    task: Task, knowledge: Knowledge, degree: int, substeps: int | None, field: bool
) -> tuple[Filter, Law]:
    fitting, noise = _Unpenalised(task, substeps), noise_level(task.data)
    finder = LawFinder(fitting, knowledge, degree, noise, field)
    ranked = finder.rank_laws()
    laws = {output: each[0] for output, each in ranked.items()}
    problem, fit = _fit_filter(fitting, finder.dynamics(laws), noise, _BRIEF)
    task.progress(0.3)
    if not ranked or _law(fit.filter, fitting.speed) != "none":  # else more work would be wasted
        system = _Judge(finder, problem, fit).best(laws, ranked, _FIRST_MARGIN)
        if ranked and not fit.filter.is_exact and not task.overdue:
            problem = replace(problem, precision=fitting.prior(system.fit.filter.dynamics))
            fit = settle(fitting, problem, system.fit, rounds=3, tunings=0)
            system = _Judge(finder, problem, fit).best(system.laws, finder.rank_laws(fit.filter), _MARGIN)
        task.progress(0.8)
        laws, fit = system.laws, system.fit
        problem = replace(problem, precision=fitting.prior(fit.filter.dynamics))
        # A law that is still far from exact gains nothing from more rows.
        promising = fit.filter.process_noise.mean() < _PROMISING**2 * fit.filter.observation_noise.mean()
        if promising or fit.filter.is_exact or not ranked:
            problem, fit = _fit_filter(fitting, fit.filter.dynamics, noise, _FINAL)
            problem, fit = (problem, fit) if fit.filter.is_exact else _pruned(finder, laws, problem, fit)
    found = replace(fit.filter, dynamics=_with_errors(fit.filter, problem, finder.moments))
    law = _law(found, fitting.speed)
    return found, "approximate" if law == "exact" and not found.is_exact and _is_coloured(found, problem) else law


def _law(filter: Filter, speed: float) -> Law:
    """By the model's own error in a step. Data that are mostly noise follow a trivial law, which does not count."""
    error, noise = (math.sqrt(each.mean()) for each in (filter.process_noise, filter.observation_noise))
    if not (error < _LAWLESS * speed and noise < _MOSTLY_NOISE):
        return "none"
    return "exact" if error < max(_FREE_RUNNING * noise, _ROUNDING) else "approximate"


def _is_coloured(filter: Filter, problem: Problem) -> bool:
    """Whether what the filter takes for noise has a pattern in time, by the Box-Pierce test."""
    track = filter.track(problem.record)
    standard = np.tanh((track.innovations / np.sqrt(track.variances))[problem.scored[:, 0]] / 3)
    products = np.array(
        [(standard[lag:] * standard[: -lag or None]).sum(axis=0) for lag in range(min(_LAGS + 1, len(standard)))]
    )
    return bool((len(standard) * (products[1:] ** 2).sum(axis=0) > _COLOURED * products[0] ** 2).any())


def _rivals(laws: list[SparseLaw], margin: float, most: int) -> list[SparseLaw]:
    """The best few, and the best of each size and kind that no plainer law beats, within a margin; dearest first."""
    near = [law for law in laws if law.score < laws[0].score + margin]
    leaders = {rung(law.terms): law for law in reversed(near) if law.parameters <= laws[0].parameters}.items()
    front = [
        law
        for (_, kind), law in leaders
        if not any(
            other.price < law.price and other.score < law.score and plain <= kind for (_, plain), other in leaders
        )
    ]
    best = sorted(front, key=lambda law: law.score)[: 2 * _RIVALS]
    return sorted(list(dict.fromkeys([near[0], *best, *near[:_RIVALS]]))[:most], key=lambda law: -law.price)


def _fit_filter(fitting: Fitting, dynamics: Dynamics, noise: Floats, effort: Effort) -> tuple[Problem, Fit]:
    """Noisy rows are never taken as exact on the way: that would spoil the weak form's unbiased start."""
    dynamics = fitting.refined(dynamics, max(0.01 * fitting.speed, effort.tolerance * noise.mean()))
    exact = Filter(dynamics, np.zeros(dynamics.size), np.ones(dynamics.size), np.empty(0))
    if noise.any():
        scaled = fitting.problem(fitting.stretches(1000, 100), exact).score(exact).filter
        if found := fit_noisy(fitting, scaled, noise > 0, effort):
            return found
    problem, fit = fit_exact(fitting, exact, TAILS, effort.seconds / 2)
    return (None if noise.any() else fit_noisy(fitting, fit.filter, noise > 0, effort)) or (problem, fit)


def _pruned(finder: LawFinder, laws: dict[int, SparseLaw], problem: Problem, fit: Fit) -> tuple[Problem, Fit]:
    """Terms that the first few rows supported by chance fade on many. The weakest of each equation may then go."""
    dynamics, shorter = _with_errors(fit.filter, problem, finder.moments), dict(laws)
    if dynamics.standard_errors is None:
        return problem, fit
    values = dynamics.coefficients @ dynamics.terms.shifted(-finder.moments[0] / finder.moments[1])
    errors = dynamics.standard_errors[: values.size].reshape(values.shape)
    for output, columns in finder.columns(laws, dynamics.terms.monomials).items():
        law, first = laws[output], len(finder.knowledge.included.get(output, ()))
        scores = np.abs(values[output, columns[first:]]) / (errors[output, columns[first:]] + 1e-300)
        if len(scores) and scores.min() < _SIGNIFICANT:
            at = first + int(scores.argmin())
            shorter[output] = replace(
                law, terms=law.terms[:at] + law.terms[at + 1 :], coefficients=np.delete(law.coefficients, at)
            )
    if shorter == laws:
        return problem, fit
    dynamics = replace(finder.dynamics(shorter), substeps=dynamics.substeps)
    fewer = replace(problem, precision=np.zeros(len(dynamics.parameters)))
    trial = settle(finder.fitting, fewer, fewer.score(replace(fit.filter, dynamics=dynamics)), rounds=6, tunings=0)
    dropped = sum(shorter[output] is not law for output, law in laws.items())
    return (fewer, trial) if problem.count * (trial.loss - fit.loss) < dropped * _SIGNIFICANT**2 else (problem, fit)


def _with_errors(filter: Filter, problem: Problem, moments: Floats) -> Dynamics:
    dynamics, directions = filter.dynamics, filter.dynamics.directions
    assert directions is not None
    precision = directions.T @ problem.normal_equations(filter)[0] @ directions
    if not (precision.size and np.isfinite(precision).all() and (precision.diagonal() > 0).all()):
        return dynamics
    root, count = directions @ covariance_root(precision), dynamics.coefficients.size
    to_users = dynamics.terms.shifted(-moments[0] / moments[1])
    root[:count] = (to_users.T @ root[:count].reshape(*dynamics.coefficients.shape, -1)).reshape(count, -1)
    return replace(dynamics, standard_errors=np.linalg.norm(root, axis=1))


class _Judge:
    """Compares systems on the same rows, by their filters' likelihood and their laws' prices."""

    def __init__(self, finder: LawFinder, problem: Problem, fit: Fit) -> None:
        self.finder, self.problem, self.fit = finder, problem, fit
        row = 3 * nanoseconds(fit.filter, len(fit.filter.dynamics.parameters)) + 6 * nanoseconds(fit.filter, 0)
        self.affordable = int(_JUDGING / (row * len(problem.scored)))
        # Terms that only make up for the integrator's error are no part of the equations.
        self.floor = float(np.clip(3 * integration_error(fit.filter.dynamics, *finder.fitting.probes), FINEST, 1e-6))

    def best(self, laws: dict[int, SparseLaw], ranked: dict[int, list[SparseLaw]], margin: float) -> _System:
        """Tries other laws for one equation at a time."""
        system, most = self.scored(laws, self.fit), max(self.affordable // max(len(ranked), 1), 3)
        rivals = [(output, law) for output, found in ranked.items() for law in _rivals(found, margin, most)]
        for output, law in rivals:
            system = self.better(system, output, law)
        # On clean data one equation's errors hide the others' gains, so plainer laws get another turn.
        for output, law in rivals if self.fit.filter.is_exact else ():
            if law.price < system.laws[output].price:
                system = self.better(system, output, law)
        return system

    def better(self, system: _System, output: int, law: SparseLaw) -> _System:
        if form_of(law.terms) == form_of(system.laws[output].terms) or self.finder.fitting.task.overdue:
            return system
        return min(system, self.tried(system, output, law), key=lambda system: system.score)

    def tried(self, system: _System, output: int, law: SparseLaw) -> _System:
        laws, present = system.laws | {output: law}, system.fit.filter
        dynamics = replace(self.finder.dynamics(laws), substeps=present.dynamics.substeps)
        problem = replace(self.problem, precision=np.zeros(len(dynamics.parameters)))
        rival = self.scored(laws, problem.score(replace(present, dynamics=dynamics)))
        for _ in range(_RIVAL_STEPS if math.isfinite(rival.score) else 0):
            before, rival = rival, self.scored(laws, problem.step(rival.fit))
            if before.score - rival.score < max(0.3, (rival.score - system.score) / 3):
                break
        return rival

    def scored(self, laws: dict[int, SparseLaw], fit: Fit) -> _System:
        price = sum(law.price for law in laws.values())
        if not (fit.filter.is_exact and math.isfinite(fit.loss)):
            return _System(laws, fit, price + self.problem.count * fit.loss)
        # Each variable has its own variance, so that an equation with no law does not hide the errors of the others.
        innovations = fit.filter.track(self.problem.record).innovations[self.problem.scored[:, 0]]
        evidence = len(innovations) if self.finder.weak.noise.any() else CLEAN_EVIDENCE
        return _System(laws, fit, price + evidence * float(np.log((innovations**2).mean(axis=0) + self.floor**2).sum()))
