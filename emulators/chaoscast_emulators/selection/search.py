"""A training: rounds of trials, each of which may run anywhere, and then the choice."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from chaoscast_emulators.base import InputError, Law, Progress, ignore_progress, stage
from chaoscast_emulators.data.observations import Observations
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.families.pipeline import Pipeline
from chaoscast_emulators.families.spec import Spec
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.metrics.skill import Errors, Skill, summary
from chaoscast_emulators.selection import default_search, long_run
from chaoscast_emulators.selection.baselines import baselines_for
from chaoscast_emulators.selection.chance import crps_score
from chaoscast_emulators.selection.choice import Finisher, beats, choose, ranking
from chaoscast_emulators.selection.filling import Fill, filled, training_rows
from chaoscast_emulators.selection.fold import Fold
from chaoscast_emulators.selection.notes import budget_notes, finding_notes, winner_notes
from chaoscast_emulators.selection.plan import Plan, Trial
from chaoscast_emulators.selection.profile import Profile
from chaoscast_emulators.selection.reduced import responds
from chaoscast_emulators.selection.scorecard import Scorecard, Summary
from chaoscast_emulators.selection.split import Split
from chaoscast_emulators.selection.structure import confounded_forcings
from chaoscast_emulators.training.device import device_notes
from chaoscast_emulators.uncertainty.calibration import WORK, calibrate, work_until
from chaoscast_emulators.uncertainty.hindcast_errors import HeldOut

MOST_PARAMETERS = 50_000_000
_BAR_SHARE, _BAR_SLACK = 0.5, 0.1  # below half the leader's score, less a block's luck, no other block would save it
_REFIT_SLACK = 0.9  # of the merit: a refit has seen the held-out rows, so only a fit that went wrong does worse
_ASKED_REFIT_SLACK = 0.4  # a version that lacks the newest rows is of little use to someone who asked for them
_LAW_ERROR, _ABOVE_NOISE = 1e-4, 3.0  # a law errs by the integrator's error, and by the noise of two rows
_USUAL_STEPS = 250  # for which a held-out forecast is followed
_VALUE_WORK = 150  # what it takes to copy, scale and score one value, in multiplications

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Outcome:
    emulator: Emulator
    summary: Summary


class _FitError(Exception):
    """Says why a fit gave no model."""


class _OutOfTimeError(Exception):
    pass


class Search:
    """Cheap to build and free of state, so that each worker can have its own."""

    def __init__(
        self,
        data: Observations,
        plan: Plan,
        reference: Observations | None = None,
        max_parameters: int = MOST_PARAMETERS,
        fill: Fill = filled,
    ) -> None:
        plan.check(data.schema, len(data))
        data, plan = training_rows(data, plan, fill)
        self.plan, self.max_parameters = plan, max_parameters
        self.split = Split.of(data, plan)
        self.data = self.split.data
        reference = reference.pick(self.data.schema.variables, ()).complete() if reference else self.data
        density_of = None if plan.rule in ("skill", "one_step") else reference
        self._long_run_test = cache(lambda shared: long_run.LongRunTest.of(self.data, shared, density_of))

    @cached_property
    def _context(self) -> int:
        """The rows of history that every candidate is given, so that all make the same forecasts."""
        return self.split.context(self.plan.max_history, [trial.spec.history_needed for trial in self.plan.trials()])

    @cached_property
    def _profile(self) -> Profile:
        return Profile.of(self.split, self.plan, self._context)

    @cached_property
    def _confounded(self) -> list[str]:
        return confounded_forcings(self.data, self.split.scaling)

    def next_round(self, scorecards: Sequence[Scorecard]) -> list[Trial]:
        """The trials to run next, cheapest first. None are left when it is time to conclude."""
        if self.plan.candidates:
            return [] if scorecards else self.plan.trials()
        specs = default_search.next_round(self._profile, scorecards, self.plan.repeats, self._work).specs
        leaders = ranking(scorecards)[:1] if self.plan.rule == "skill" else []
        bars = (
            _BAR_SHARE * score - _BAR_SLACK for each in leaders for score in each.skill.block_scores[:1] if score > 0
        )
        return self.plan.repeated(specs, first=len(scorecards), bar=next(bars, None))

    def _work(self, spec: Spec) -> float:
        """About how many multiplications a trial takes."""
        pipeline = self._checked(spec)
        step = pipeline.parameter_count() * (self.data.width if spec.shared else 1)
        rows, split = len(self.data), self.split
        steps = split.forecasts * min(_USUAL_STEPS, rows // 5, split.horizon)
        fold = pipeline.work(rows) + steps * step + (rows + steps) * self.data.width * _VALUE_WORK
        return split.block_count(rotate=True) * fold + long_run.WORK + self.data.states.size * _VALUE_WORK

    def _checked(self, spec: Spec) -> Pipeline:
        pipeline = Pipeline(spec, self.data.schema)
        pipeline.check()
        if (count := pipeline.parameter_count()) > self.max_parameters:
            raise InputError(f"The model would have {count:,} parameters; the limit is {self.max_parameters:,}.")
        return pipeline

    def run(
        self, trial: Trial, deadline: float = math.inf, progress: Progress = ignore_progress
    ) -> tuple[Scorecard, Emulator | None]:
        """The scorecard and, unless the candidate failed or was dropped, its model of the first fold."""
        began, emulators, errors = time.monotonic(), [], []
        notes: list[str] = []
        try:
            self._checked(trial.spec)
            folds = self._folds(trial.spec)
            for number, fold in enumerate(folds):
                own_deadline = time.monotonic() + (deadline - time.monotonic()) / (len(folds) - number)
                part = stage(progress, number / len(folds), (number + 1) / len(folds))
                with device_notes(notes):
                    emulators.append(self._fit(trial.spec, fold.train, trial.seed, own_deadline, part))
                errors.append(fold.errors(emulators[-1]))
                law = self._held_law(emulators[0], errors[0])
                dropped = trial.bar is not None and errors[0].score < trial.bar
                if law and not self.plan.candidates:
                    # An exact law needs no more blocks, and a search that found none is not worth repeating on each.
                    # An approximate PDE goes on, since little else competes with it.
                    repeated = len(folds) > 1 and not self.data.schema.domain.has_sites
                    dropped |= law == "none" or (law == "approximate" and repeated)
                if dropped or law == "exact":
                    break
        except (InputError, _FitError) as failure:
            return Scorecard.failed(trial, str(failure)), None
        emulator = replace(emulators[0], schema=self.data.schema)
        run = None if dropped else self._long_run_test(trial.spec.shared).judge(emulator, self._context)
        # A law may well run away beyond a short transient, but not from data that stayed bounded for long.
        if law == "exact" and run and run.verdict == "diverged" and not self.split.is_short:
            law = "approximate"
        skill = self._skill(errors)
        if skill.chance_rules and self.split.shows_chance and not (dropped or trial.spec.shared):
            skill = skill.model_copy(update={"crps_score": crps_score(emulator, folds[0])})
        card = Scorecard.of(
            trial,
            skill=skill,
            long_run=run,
            dropped=dropped,
            confounded=bool(self._confounded) and not responds(trial.spec),
            parameters=emulator.size,
            law=law,
            seconds=round(time.monotonic() - began, 3),
            cut_short=time.monotonic() > deadline,
            notes=notes,
        )
        return card, None if dropped else emulator

    def _held_law(self, emulator: Emulator, errors: Errors) -> Law | None:
        """A law is exact only if it leaves no more than noise in the held-out rows too."""
        if (law := emulator.law) != "exact":
            return law
        return (
            law
            if self._skill([errors]).one_step_rmse < _ABOVE_NOISE * self._profile.noise + _LAW_ERROR
            else "approximate"
        )

    def _fit(self, spec: Spec, data: Trajectories, seed: int, deadline: float, progress: Progress) -> Emulator:
        try:
            emulator = Emulator.fit(spec, data, seed, deadline, progress, self.split.scaled_like)
            if not all(np.isfinite(array).all() for array in emulator.weights.values()):
                raise FloatingPointError("Some weights are not finite.")
        except (np.linalg.LinAlgError, ArithmeticError) as error:
            _log.info("A fit of %s broke down.", spec.family, exc_info=True)
            raise _FitError("The fit broke down numerically.") from error
        except InputError:
            raise
        except ValueError as error:
            _log.exception("A fit of %s failed.", spec.family)
            raise _FitError(f"The fit failed on an error in chaoscast, which the log shows: {error}") from error
        return emulator

    def _folds(self, spec: Spec) -> list[Fold]:
        history = max(spec.history_needed, self._context)
        folds = self.split.folds(history, self.plan.max_history, rotate=not self.plan.candidates)
        if not spec.shared:
            return folds
        specs = [trial.spec for trial in self.plan.trials()]
        all_shared = all(each.shared for each in specs) if specs else self.plan.shared
        return [fold.without_sites(turn, score_all=not all_shared) for turn, fold in enumerate(folds)]

    def _skill(self, errors: Sequence[Errors]) -> Skill:
        return summary(errors, self.split.early, driven=bool(self.data.schema.forcings))

    def conclude(
        self,
        scorecards: Sequence[Scorecard],
        load: Callable[[int], Emulator],
        deadline: float = math.inf,
        progress: Progress = ignore_progress,
    ) -> Outcome:
        """Choose, refit and calibrate. `load` gives the emulator of the trial with that index."""
        plan, ranked = self.plan, ranking(scorecards)
        if not ranked:
            raise InputError(f"No candidate could be trained. {scorecards[0].failure}")
        winner = choose(ranked, plan.rule)
        checked, folds = load(winner.card.index), self._folds(winner.card.spec)
        emulator, refit_was_cut = checked, False
        notes: list[str] = []
        # Given candidates stay as they were scored, except shared ones, which have yet to see some of the sites. So
        # do the winners of the paper's rules, which judge one fit's luck.
        is_usual = plan.rule == "skill" and (winner.card.spec.shared or not plan.candidates)
        if is_usual if plan.refit is None else plan.refit:
            try:
                with device_notes(notes):
                    emulator = self._refit(winner, checked, folds, deadline, progress)
            except _OutOfTimeError:
                refit_was_cut = True
            if plan.refit and emulator is checked and not refit_was_cut:
                notes.append("The refit went wrong, so the model has not learnt from the latest, held-out rows.")
        scored = folds[: len(winner.skill.block_scores)]
        baselines = {
            name: self._skill([fold.baseline_errors(each) for fold in scored])
            for name, each in baselines_for(self.split.period(self._context)).items()
        }
        unbeaten = [name for name, baseline in baselines.items() if not beats(winner.skill, baseline)]
        left = (
            None if plan.candidates else default_search.next_round(self._profile, scorecards, plan.repeats, self._work)
        )
        notes = [*dict.fromkeys([*self.data.notes, *notes, *(note for card in scorecards for note in card.notes)])]
        is_refit = emulator is not checked
        emulator, calibration_was_cut = self._calibrated(emulator, checked, winner.card, scored, deadline)
        record = Summary(
            candidates=sorted(scorecards, key=lambda card: card.index),
            chosen=winner.card.index,
            refitted=is_refit,
            baselines=baselines,
            beats_baselines=not unbeaten,
            notes=[
                *winner_notes(winner, unbeaten, self._confounded, self._members_are_sound(winner, emulator)),
                *self.split.notes,
                *([] if plan.candidates else finding_notes(emulator.spec, emulator.schema)),
                *budget_notes(plan, scorecards, winner, left, refit_was_cut, calibration_was_cut),
                *notes,
            ],
        )
        return Outcome(emulator, record)

    def _members_are_sound(self, winner: Finisher, emulator: Emulator) -> bool:
        """Whether a member of an ensemble keeps the climate that the run without noise loses."""
        if winner.long_run.verdict != "wrong_climate" or not winner.skill.chance_rules:
            return False
        return self._long_run_test(emulator.spec.shared).judge(emulator, self._context, member=True).verdict == "sound"

    def _calibrated(
        self, emulator: Emulator, checked: Emulator, card: Scorecard, folds: list[Fold], deadline: float
    ) -> tuple[Emulator, bool]:
        """And whether the deadline cut it. A trial keeps its first fold's model alone, so others are fitted again."""
        held, is_late = [HeldOut(checked, folds[0].held, folds[0].starts)], False
        for fold in folds[1:]:
            if is_late := time.monotonic() + 2 * (card.seconds or 0) / len(folds) > deadline:
                break
            with suppress(InputError, _FitError):
                model = self._fit(card.spec, fold.train, card.seed, deadline, ignore_progress)
                held.append(HeldOut(model, fold.held, fold.starts))
        fitted, lost_at = None if held[1:] else folds[0].train, self.split.tolerance(emulator.scaling)
        work = work_until(deadline)
        trust = calibrate(emulator, self.data, held, fitted, tolerance=lost_at, seed=self.plan.seed, work=work)
        return replace(emulator, trust=trust), is_late or work < WORK / 2

    def _refit(
        self, winner: Finisher, checked: Emulator, folds: list[Fold], deadline: float, progress: Progress
    ) -> Emulator:
        """The winner on all the data, unless that makes it worse. A fit that the deadline reaches is never kept."""

        def watched(share: float) -> None:
            if time.monotonic() > deadline:
                raise _OutOfTimeError
            progress(share)

        card = winner.card
        if time.monotonic() + (card.seconds or 0) / len(folds) / 2 > deadline:
            raise _OutOfTimeError
        try:
            refit = self._fit(card.spec, self.data, card.seed, deadline, watched)
        except _FitError:
            return checked
        watched(1)
        verdict = self._long_run_test(card.spec.shared).judge(refit, self._context)
        before, after = (
            Finisher(card, self._skill([folds[0].errors(emulator)]), run).merit
            for emulator, run in ((checked, winner.long_run), (refit, verdict))
        )
        slack = _ASKED_REFIT_SLACK if self.plan.refit else _REFIT_SLACK
        return refit if after >= before - (1 - slack) * abs(before) else checked
