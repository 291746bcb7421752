"""A training: rounds of trials, each of which may run anywhere, and then the choice."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chaoscast_emulators.base import InputError, Progress, ignore_progress
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.spec import Spec
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.metrics.skill import Errors, criterion
from chaoscast_emulators.selection import default_search
from chaoscast_emulators.selection.baselines import BASELINES
from chaoscast_emulators.selection.choice import Finisher, beats, choose, ranking
from chaoscast_emulators.selection.fold import Fold
from chaoscast_emulators.selection.long_run import judge
from chaoscast_emulators.selection.plan import Plan, Trial
from chaoscast_emulators.selection.profile import Profile
from chaoscast_emulators.selection.scorecard import LongRun, Scorecard, Summary
from chaoscast_emulators.selection.split import Split
from chaoscast_emulators.uncertainty.calibration import calibrate

MOST_PARAMETERS = 50_000_000
_BREAKDOWNS = (ValueError, ArithmeticError)  # NumPy and SciPy raise these on singular or infinite input
_REFIT_SLACK = 0.9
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
        return self.split.context(self.plan.max_history, [trial.spec.history_needed for trial in self.plan.trials()])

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
        except _BREAKDOWNS:
            return Scorecard.failed(trial, "The fit broke down numerically."), None
        card = Scorecard.of(
            trial,
            skill=errors.summary(),
            long_run=self._judge(emulator),
            parameters=sum(int(np.count_nonzero(array)) for array in emulator.weights.values()),
            seconds=round(time.monotonic() - began, 3),
            cut_short=time.monotonic() > deadline,
        )
        return card, emulator

    def _cross_validate(self, trial: Trial, deadline: float, progress: Progress) -> tuple[Emulator, Errors]:
        """The model of the first fold, and the errors of all."""
        spec, schema = trial.spec, self.data.schema
        spec.check(schema)
        if (count := spec.parameter_count(schema)) > self.max_parameters:
            raise InputError(f"The model would have {count:,} parameters; the limit is {self.max_parameters:,}.")
        folds = self._folds(spec)
        emulators = []
        for number, fold in enumerate(folds):
            own_deadline = time.monotonic() + (deadline - time.monotonic()) / (len(folds) - number)
            part = _part(progress, number, len(folds))
            emulators.append(self._fit(spec, fold.train, trial.seed, own_deadline, part))
        errors = [fold.errors(emulator) for fold, emulator in zip(folds, emulators, strict=True)]
        return replace(emulators[0], schema=schema), Errors.joined(errors)

    def _fit(self, spec: Spec, data: Trajectories, seed: int, deadline: float, progress: Progress) -> Emulator:
        emulator = Emulator.fit(spec, data, seed, deadline, progress, self.split.scaled_like)
        if not all(np.isfinite(array).all() for array in emulator.weights.values()):
            raise FloatingPointError
        return emulator

    def _folds(self, spec: Spec) -> list[Fold]:
        history = max(spec.history_needed, self._context)
        rotate = self.split.is_short and not self.plan.candidates
        folds = self.split.folds(history, self.plan.max_history, rotate=rotate)
        if not spec.shared:
            return folds
        all_shared = (
            all(trial.spec.shared for trial in self.plan.trials()) if self.plan.candidates else self.plan.shared
        )
        return [fold.without_sites(turn, score_all=not all_shared) for turn, fold in enumerate(folds)]

    def _judge(self, emulator: Emulator) -> LongRun:
        return judge(emulator, self.data, self._context, self.plan, self.reference)

    def conclude(
        self,
        scorecards: Sequence[Scorecard],
        load: Callable[[int], Emulator],
        deadline: float = math.inf,
        progress: Progress = ignore_progress,
    ) -> Outcome:
        """Choose, refit and calibrate. `load` gives the emulator of the trial with that index."""
        ranked = ranking(scorecards)
        if not ranked:
            raise InputError(f"No candidate could be trained. {scorecards[0].failure}")
        winner = choose(ranked, self.plan.rule)
        checked, folds = load(winner.card.index), self._folds(winner.card.spec)
        emulator = self._refit(winner, checked, folds[0], deadline, progress)
        baselines = {
            name: Errors.joined([fold.baseline_errors(stepper) for fold in folds]).summary()
            for name, stepper in BASELINES.items()
        }
        unbeaten = [name for name, baseline in baselines.items() if not beats(winner.skill, baseline)]
        summary = Summary(
            candidates=sorted(scorecards, key=lambda card: card.index),
            chosen=winner.card.index,
            criterion=criterion([each.skill for each in ranked]),
            refitted=emulator is not checked,
            baselines=baselines,
            beats_baselines=not unbeaten,
            notes=_notes(winner, unbeaten),
        )
        held, starts = folds[0].held, folds[0].starts
        return Outcome(calibrate(emulator, checked, self.data, held, self.plan.seed, held_out_starts=starts), summary)

    def _refit(self, winner: Finisher, checked: Emulator, fold: Fold, deadline: float, progress: Progress) -> Emulator:
        """The winner on all the data, unless that makes it worse.

        Given candidates stay as they were scored, except shared ones, which have yet to see some of the sites. So do
        the winners of the paper's rules, which judge one fit's luck.
        """
        card = winner.card
        if (self.plan.candidates and not card.spec.shared) or self.plan.rule != "skill":
            return checked
        try:
            refit = self._fit(card.spec, self.data, card.seed, deadline, progress)
        except _BREAKDOWNS:
            return checked
        before, after = (fold.errors(emulator).summary() for emulator in (checked, refit))
        by = criterion([before, after])
        verdict = self._judge(refit).verdict
        as_stable = _VERDICTS.index(verdict) <= _VERDICTS.index(winner.long_run.verdict)
        return refit if as_stable and after.merit(by) >= _REFIT_SLACK * before.merit(by) else checked


def _part(progress: Progress, number: int, count: int) -> Progress:
    return lambda share: progress((number + share) / count)


def _notes(winner: Finisher, unbeaten: list[str]) -> list[str]:
    notes = [f"The model does not beat {name} on held-out data." for name in unbeaten]
    if winner.long_run.verdict == "diverged":
        notes.append("The model's long run diverged: use it for short forecasts only.")
    if winner.long_run.verdict == "wrong_climate":
        notes.append("The model's long run does not keep the data's climate: use it for forecasts, not for statistics.")
    return notes
