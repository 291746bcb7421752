"""A training: rounds of trials, each of which may run anywhere, and then the choice."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from chaoscast_emulators.base import Floats, InputError, Progress, ignore_progress
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.spec import Spec
from chaoscast_emulators.forecasting.calibration import calibrate
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.selection import default_search
from chaoscast_emulators.selection.baselines import baseline_errors
from chaoscast_emulators.selection.choice import Finisher, beats, choose, finishers
from chaoscast_emulators.selection.long_run import judge
from chaoscast_emulators.selection.plan import Plan, Trial
from chaoscast_emulators.selection.profile import Profile
from chaoscast_emulators.selection.scorecard import Scorecard, Skill, Summary
from chaoscast_emulators.selection.split import Fold, Split
from chaoscast_emulators.training.closed_loop import Errors, Validation

MOST_PARAMETERS = 50_000_000
_STARTS = 48
_VERDICTS = ("sound", "wrong_climate", "diverged")


@dataclass(frozen=True, eq=False)
class Outcome:
    emulator: Emulator
    summary: Summary


class Search:
    """Cheap to build and free of state, so that each worker can have its own."""

    def __init__(
        self,
        data: Trajectories,
        plan: Plan,
        reference: Trajectories | None = None,
        max_parameters: int = MOST_PARAMETERS,
    ) -> None:
        plan.check(data.schema, len(data))
        self.plan, self.max_parameters = plan, max_parameters
        self.split = Split.of(data, plan)
        self.data = self.split.data
        self.reference = reference.pick(self.data.schema.variables, ()) if reference else None

    @cached_property
    def _context(self) -> int:
        """The rows of history that every candidate is given, so that all make the same forecasts."""
        needs = [trial.spec.history_needed for trial in self.plan.trials()]
        return self.split.context(max([self.plan.max_history, *needs]))

    def next_round(self, scorecards: Sequence[Scorecard]) -> list[Trial]:
        """The trials to run next, the most promising first. None are left when it is time to conclude."""
        if self.plan.candidates:
            return [] if scorecards else self.plan.trials()
        profile = Profile.of(self.split, self.plan, self._context)
        return self.plan.repeated(
            default_search.next_round(profile, scorecards, self.plan.repeats), first=len(scorecards)
        )

    def run(
        self, trial: Trial, deadline: float = math.inf, progress: Progress = ignore_progress
    ) -> tuple[Scorecard, Emulator | None]:
        began = time.monotonic()
        try:
            emulator, errors = self._cross_validate(trial, deadline, progress)
        except InputError as refusal:
            return Scorecard.failed(trial, str(refusal)), None
        except (np.linalg.LinAlgError, FloatingPointError):
            return Scorecard.failed(trial, "The fit broke down numerically."), None
        card = Scorecard.of(
            trial,
            skill=Skill.of(errors),
            long_run=judge(emulator, self.data, self.plan, self.reference),
            parameters=sum(int(np.count_nonzero(array)) for array in emulator.weights.values()),
            seconds=round(time.monotonic() - began, 3),
        )
        return card, emulator

    def _cross_validate(self, trial: Trial, deadline: float, progress: Progress) -> tuple[Emulator, Errors]:
        """The model of the first fold, and the errors of all."""
        spec, schema = trial.spec, self.data.schema
        spec.check(schema)
        if (count := spec.parameter_count(schema)) > self.max_parameters:
            raise InputError(f"The model would have {count:,} parameters; the limit is {self.max_parameters:,}.")
        folds = self._folds(spec)
        emulators, errors = [], []
        for number, fold in enumerate(folds):
            own_deadline = time.monotonic() + (deadline - time.monotonic()) / (len(folds) - number)
            emulator = _fit(spec, fold.train, trial.seed, own_deadline, _part(progress, number, len(folds)))
            validation = self._validation(fold, emulator.standardise(fold.held), spec.history_needed, len(folds))
            weights = emulator.scaling.state_std / self._spread(fold)
            errors.append(validation.errors(emulator.stepper(fold.held.width), weights))
            emulators.append(emulator)
        return replace(emulators[0], schema=schema), Errors.joined(errors)

    def _folds(self, spec: Spec | None) -> list[Fold]:
        history = max(spec.history_needed if spec else 1, self._context)
        rotate = self.split.is_short and not self.plan.candidates
        return self.split.folds(history, self.plan.max_history, shared=bool(spec and spec.shared), rotate=rotate)

    def _validation(self, fold: Fold, data: Trajectories, history: int, folds: int) -> Validation:
        return Validation.spread(
            data, fold.starts, max(history, self._context), _STARTS if folds == 1 else _STARTS // 2
        )

    def _spread(self, fold: Fold) -> Floats:
        return np.asarray(self.data.columns(fold.held.schema.variables).std(axis=0))

    def conclude(
        self,
        scorecards: Sequence[Scorecard],
        load: Callable[[int], Emulator],
        deadline: float = math.inf,
        progress: Progress = ignore_progress,
    ) -> Outcome:
        """Choose, refit and calibrate. `load` gives the emulator of the trial with that index."""
        field = finishers(scorecards)
        if not field:
            raise InputError(f"No candidate could be trained. {scorecards[0].failure}")
        winner = choose(field, self.plan.rule)
        checked = load(winner.card.index)
        emulator = self._refit(winner, deadline, progress) or checked
        folds = self._folds(checked.spec)
        baselines = self._baselines(folds, checked.spec.history_needed)
        unbeaten = [name for name, baseline in baselines.items() if not beats(winner.skill, baseline)]
        summary = Summary(
            candidates=sorted(scorecards, key=lambda card: card.index),
            chosen=winner.card.index,
            refitted=emulator is not checked,
            baselines=baselines,
            beats_baselines=not unbeaten,
            notes=_notes(winner, unbeaten),
        )
        last = folds[0]
        return Outcome(
            calibrate(emulator, checked, self.data, last.held, self.plan.seed, held_out_starts=last.starts), summary
        )

    def _refit(self, winner: Finisher, deadline: float, progress: Progress) -> Emulator | None:
        """The winner on all the data, unless that makes it worse. Given candidates stay as they were scored."""
        card = winner.card
        if self.plan.candidates and not card.spec.shared:
            return None
        if self.plan.rule != "skill":
            return None  # the other rules judge this very fit's luck, which another fit would not share
        try:
            # A refit is never cut short, as it would then be worse than the fit that it replaces.
            refit = _fit(card.spec, self.data, card.seed, math.inf, progress)
        except (InputError, np.linalg.LinAlgError, FloatingPointError):
            return None
        fold = self._folds(card.spec)[0]
        validation = self._validation(fold, refit.standardise(fold.held), card.spec.history_needed, 1)
        errors = validation.errors(refit.stepper(fold.held.width), refit.scaling.state_std / self._spread(fold))
        verdict = judge(refit, self.data, self.plan, self.reference).verdict
        if (
            _VERDICTS.index(verdict) > _VERDICTS.index(winner.long_run.verdict)
            or errors.skill < 0.7 * winner.skill.score
        ):
            return None
        return refit

    def _baselines(self, folds: list[Fold], history: int) -> dict[str, Skill]:
        found = []
        for fold in folds:
            mean = self.data.columns(fold.held.schema.variables).mean(axis=0)
            standard = replace(fold.held, states=(fold.held.states - mean) / self._spread(fold))
            found.append(baseline_errors(self._validation(fold, standard, history, len(folds))))
        return {name: Skill.of(Errors.joined([each[name] for each in found])) for name in found[0]}


def _fit(spec: Spec, data: Trajectories, seed: int, deadline: float, progress: Progress) -> Emulator:
    emulator = Emulator.fit(spec, data, seed, deadline, progress)
    if not all(np.isfinite(array).all() for array in emulator.weights.values()):
        raise FloatingPointError
    return emulator


def _part(progress: Progress, number: int, count: int) -> Progress:
    return lambda share: progress((number + share) / count)


def _notes(winner: Finisher, unbeaten: list[str]) -> list[str]:
    notes = [f"The model does not beat {name} on held-out data." for name in unbeaten]
    if winner.long_run.verdict == "diverged":
        notes.append("The model's long run diverged: use it for short forecasts only.")
    if winner.long_run.verdict == "wrong_climate":
        notes.append("The model's long run does not keep the data's climate: use it for forecasts, not for statistics.")
    return notes


def train(
    data: Trajectories, plan: Plan | None = None, reference: Trajectories | None = None, **fields: Any
) -> Outcome:
    """A whole training in this process. Keywords are fields of `Plan`."""
    plan = Plan.model_validate(dict(plan or ()) | fields)
    search = Search(data, plan, reference)
    deadline = time.monotonic() + (plan.trials_budget or math.inf)
    cards: list[Scorecard] = []
    emulators: dict[int, Emulator] = {}
    while not (emulators and time.monotonic() > deadline) and (trials := search.next_round(cards)):
        for trial in trials:
            if emulators and time.monotonic() > deadline:
                cards.append(Scorecard.failed(trial, "The budget ran out before its turn."))
                continue
            card, emulator = search.run(trial, deadline)
            cards.append(card)
            if emulator:
                emulators[trial.index] = emulator
    return search.conclude(cards, emulators.__getitem__)
